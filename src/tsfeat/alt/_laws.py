"""The law of a stretch: the linear relation that it most nearly obeys (the paper's step 3)."""

from typing import Any

import numpy as np

from tsfeat._core.compiling import inline, kernel
from tsfeat._core.vectors import (
    LANES,
    absolute,
    aligned,
    both_signs,
    fma,
    full,
    load,
    max_of_rows,
    sqrt,
    store,
    where,
)


def find_laws(points: np.ndarray) -> np.ndarray:
    """Return the laws, (n, l), of stretches of `2l - 1` points, (n, 2l - 1).

    A law is the unit eigenvector of the Hankel matrix `S[i, j] = points[i + j]` for the eigenvalue
    smallest in absolute value. Where several qualify, as on a flat stretch, the same points
    always give the same one. `eigh` would find all `l` eigenvectors of one matrix at a time; this
    finds one, of `LANES` matrices at once.
    """
    n, l = len(points), (points.shape[1] + 1) // 2
    size = np.abs(points).max(axis=1, keepdims=True)
    scaled = np.zeros((n + -n % LANES, 2 * l - 1))
    np.divide(points, size, out=scaled[:n], where=size > 0)
    batches = np.ascontiguousarray(scaled.reshape(-1, LANES, 2 * l - 1).transpose(0, 2, 1))
    laws = np.empty((len(batches), l, LANES))
    _solve(batches, laws, aligned((l * (l + 1) // 2 + 5 * l, LANES), np.float64))
    return laws.transpose(0, 2, 1).reshape(-1, l)[:n]


@kernel
def _solve(batches: np.ndarray, laws: np.ndarray, work: np.ndarray) -> None:
    """`work` holds the lower triangle, row by row, and then five vectors of length `l`."""
    l = laws.shape[1]
    span = l * LANES
    diagonal = l * (l + 1) // 2 * LANES
    beside, beta = diagonal + span, diagonal + 2 * span
    down, up = diagonal + 3 * span, diagonal + 4 * span
    zero = full(0.0, 1)
    for b in range(len(batches)):
        for i in range(l):
            for j in range(i + 1):
                store(
                    work, _row(i) + j * LANES, load(batches, (b * (2 * l - 1) + i + j) * LANES, 1)
                )

        # Householder reflections make the matrix tridiagonal. Row m keeps its reflection, u.
        for m in range(l - 1, -1, -1):
            u, end = _row(m), m * LANES
            store(work, diagonal + end, load(work, u + end, 1))
            norm = zero
            for j in range(0, end, LANES):
                norm = fma(load(work, u + j, 1), load(work, u + j, 1), norm)
            last = load(work, u + end - LANES, 1) if m else zero
            live = norm > 1e-30  # below this the row is rounding noise
            alpha = where(live, where(last > 0, 0 - sqrt(norm), sqrt(norm)), 0)
            factor = where(live, 1 / (norm - last * alpha), 0)
            store(work, beside + end, alpha)
            store(work, beta + end, factor)
            if m:
                store(work, u + end - LANES, last - alpha)
                _reflect(work, m, u, down, factor)

        # Bisect, on a log scale, for the smallest radius that holds an eigenvalue.
        low, high = zero + 1e-18, zero + (l + 1)
        sign, negative = zero + 1, _count_below(work, diagonal, beside, span, both_signs(zero))
        for _ in range(54):
            radius = sqrt(low * high)
            gained = _count_below(work, diagonal, beside, span, both_signs(radius)) - negative
            found = max_of_rows(absolute(gained)) > 0
            low, high = where(found, low, radius), where(found, radius, high)
            sign = where(found, where(max_of_rows(gained) > 0, zero + 1, -1), sign)
        shift = sign * high

        # Its eigenvector comes from a twisted factorisation (Parlett and Dhillon): eliminate from
        # both ends, and start where the two pivots say that the vector is largest.
        pivot = zero + 1
        for i in range(0, span, LANES):
            pivot = _pivot(load(work, diagonal + i, 1) - shift, load(work, beside + i, 1), pivot)
            store(work, down + i, pivot)
        link, least, twist = zero, zero + np.inf, zero
        for i in range(span - LANES, -1, -LANES):
            shifted = load(work, diagonal + i, 1) - shift
            pivot, link = _pivot(shifted, link, pivot), load(work, beside + i, 1)
            store(work, up + i, pivot)
            gamma = absolute(load(work, down + i, 1) + pivot - shifted)
            twist, least = where(gamma < least, i, twist), where(gamma < least, gamma, least)
        out, z, link = b * span, zero, zero
        for i in range(span - LANES, -1, -LANES):
            z = where(twist == i, 1, 0 - link * z / load(work, down + i, 1))
            link = load(work, beside + i, 1)
            store(laws, out + i, z)
        norm = zero
        for i in range(0, span, LANES):
            onward = 0 - load(work, beside + i, 1) * z / load(work, up + i, 1)
            z = where(twist < i, onward, load(laws, out + i, 1))
            norm = fma(z, z, norm)
            store(laws, out + i, z)

        # Undo the reflections, which keep the norm.
        for m in range(1, l):
            u, dot = _row(m), zero
            for j in range(0, m * LANES, LANES):
                dot = fma(load(work, u + j, 1), load(laws, out + j, 1), dot)
            dot = 0 - dot * load(work, beta + m * LANES, 1)
            for j in range(0, m * LANES, LANES):
                store(laws, out + j, fma(dot, load(work, u + j, 1), load(laws, out + j, 1)))
        for i in range(0, span, LANES):
            store(laws, out + i, load(laws, out + i, 1) / sqrt(norm))


@inline
def _row(i: int) -> int:
    return i * (i + 1) // 2 * LANES


@inline
def _reflect(work: np.ndarray, m: int, u: int, w: int, factor: Any) -> None:
    """Replace the leading m x m block `A` by `H A H`, with `H = I - factor * u u'`."""
    for i in range(m):
        row, end = _row(i), i * LANES
        ui = load(work, u + end, 1)
        dot = load(work, row + end, 1) * ui
        for j in range(0, end, LANES):
            a = load(work, row + j, 1)
            dot = fma(a, load(work, u + j, 1), dot)
            store(work, w + j, fma(a, ui, load(work, w + j, 1)))
        store(work, w + end, dot)
    dot = full(0.0, 1)
    for j in range(0, m * LANES, LANES):
        dot = fma(load(work, u + j, 1), load(work, w + j, 1), dot)
    dot = dot * factor * 0.5
    for j in range(0, m * LANES, LANES):
        store(work, w + j, factor * (dot * load(work, u + j, 1) - load(work, w + j, 1)))
    for i in range(m):
        row, end = _row(i), i * LANES
        ui, wi = load(work, u + end, 1), load(work, w + end, 1)
        for j in range(0, end + LANES, LANES):
            a = fma(ui, load(work, w + j, 1), load(work, row + j, 1))
            store(work, row + j, fma(wi, load(work, u + j, 1), a))


@inline
def _pivot(shifted: Any, link: Any, previous: Any) -> Any:
    pivot = shifted - link * link / previous
    return where(absolute(pivot) < 1e-40, 1e-40, pivot)


@inline
def _count_below(work: np.ndarray, diagonal: int, beside: int, span: int, shift: Any) -> Any:
    """Count the tridiagonal matrix's eigenvalues below `shift`: one per negative pivot."""
    count, pivot = shift * 0, shift * 0 + 1
    for i in range(0, span, LANES):
        pivot = _pivot(load(work, diagonal + i, 1) - shift, load(work, beside + i, 1), pivot)
        count = where(pivot < 0, count + 1, count)
    return count
