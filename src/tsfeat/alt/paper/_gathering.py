"""Gathering the paper's laws: every stretch of the learn series, or a sample of them."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from tsfeat._core.checks import check_memory
from tsfeat._core.series import Series
from tsfeat._core.threads import in_parallel, one_blas_thread
from tsfeat._core.vectors import LANES
from tsfeat.alt._laws import find_laws
from tsfeat.alt.paper._pools import Pool, empty_blocks, pack_factors, put, with_sums
from tsfeat.alt.paper._statistics import extend, plan

# The size of one job: the values of its stretches, those of the series they lie in, and its laws
_JOB_POINTS, _JOB_VALUES, _JOB_LAWS = 2**19, 2**22, 2**12


@one_blas_thread()
def gather_pools(
    series: Series,
    center: np.ndarray,
    members: list[list[np.ndarray]],
    windows: np.ndarray,
    statistics: list[str],
    most: int | None,
    n_workers: int,
    rng: np.random.Generator,
) -> list[Pool]:
    """Find up to `most` laws per window, class and channel.

    `members[c][h]` are the rows of class `c` in half `h` of the learn series.
    """
    percentiles, means, moments = plan(statistics)
    keep_laws = bool(percentiles) or moments
    n_channels, longest = series.n_channels, series.lengths.max()
    n_learn = sum(len(rows) for pair in members for rows in pair)

    # A series shorter than the window is filled with its channels' means, and gives one law.
    def starts_in(rows: np.ndarray, l: int, s: int, k: int) -> np.ndarray:
        return np.maximum((series.lengths[rows] - (2 * l - 2) * s - 1) // k + 1, 1)

    counts = np.array(
        [[[starts_in(rows, *w).sum() for rows in pair] for pair in members] for w in windows]
    )  # (n_windows, n_classes, 2)
    if most is not None:
        first = np.minimum(counts[..., 0], np.maximum(most // 2, most - counts[..., 1]))
        counts = np.stack([first, np.minimum(counts[..., 1], most - first)], axis=-1)
    n_laws = counts.sum(axis=(1, 2)) * n_channels
    check_memory(
        float(n_laws @ (windows[:, 0] + 1)) * 4,
        f"{n_laws.sum():,} laws",
        "Lower max_laws or learn_size, or raise the windows' stride k.",
    )
    sets = list(product(range(len(windows)), range(len(members)), range(2)))

    # Laws per job, for each window: few enough for their stretches, and their series, to be copied
    per_series = np.maximum(counts.sum(axis=(1, 2)) // n_learn, 1)
    by_series = per_series * (_JOB_VALUES // (n_channels * longest))
    sizes = np.minimum(_JOB_POINTS // (n_channels * windows[:, 0]), by_series).clip(
        LANES, _JOB_LAWS
    )

    def jobs() -> Iterator[tuple[Any, ...]]:
        for w, c, h in sets:
            rows, size = members[c][h], sizes[w]
            available = starts_in(rows, *windows[w])
            ends, n = np.cumsum(available), counts[w, c, h]
            picks = np.sort(rng.choice(ends[-1], n, replace=False)) if n else ends
            for begin in range(0, n, size):
                owner = np.searchsorted(ends, picks[begin : begin + size], side="right")
                times = (picks[begin : begin + size] - (ends - available)[owner]) * windows[w, 2]
                needed, owner = np.unique(owner, return_inverse=True)
                yield series.take(rows[needed]), center, owner, times, windows[w], means

    results = in_parallel(_laws_of, jobs(), n_workers)
    pools = []
    for w, l in enumerate(windows[:, 0]):
        laws, at = empty_blocks(n_channels, counts[w].sum() * keep_laws, l + 1), 0
        factors = np.zeros((3, len(members), n_channels, l, l))
        for c, h in product(range(len(members)), range(2)):
            for begin in range(0, counts[w, c, h], sizes[w]):
                found, factor = next(results)
                if keep_laws:
                    put(laws, at, with_sums(found))
                    at += found.shape[1]
                if means:
                    factor = _factor(factors[1 + h, c], factor) if begin else factor
                    factors[1 + h, c, :, : factor.shape[1]] = factor
        pools.append(_make_pool(counts[w], laws if keep_laws else None, factors if means else None))
    next(results, None)  # lets the workers go
    return pools


def _make_pool(counts: np.ndarray, laws: np.ndarray | None, factors: np.ndarray | None) -> Pool:
    """`counts` are the laws of each class and half, in the order in which `laws` holds them."""
    ranges = None
    if laws is not None:
        ends = np.cumsum(counts).reshape(-1, 2)
        begins = ends - counts
        sets = [(begins[:, a], ends[:, b]) for a, b in [(0, 1), (0, 0), (1, 1)]]
        ranges = _fill_empty_halves(np.transpose(sets, (0, 2, 1)), counts)
    if factors is not None:
        factors[0] = _factor(factors[1], factors[2])
        factors = with_sums(np.moveaxis(_fill_empty_halves(factors, counts), 2, 0))
    sizes = _fill_empty_halves(np.vstack([counts.sum(axis=1), counts.T]), counts)
    return Pool(sizes, laws, ranges, *pack_factors(factors))


def _laws_of(
    part: Series,
    center: np.ndarray,
    owner: np.ndarray,
    times: np.ndarray,
    window: np.ndarray,
    factorise: bool,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the laws, (n_channels, n, l), of the stretches that start at `times`."""
    l, s, _ = window
    points = np.empty((part.n_channels, len(times), 2 * l - 1))
    for here, rows, some in part.visit(owner):
        x = some.read(center, np.ones(len(center)), np.inf, np.float64)
        x = extend(x, (2 * l - 2) * s + 1)
        at = times[here, None] + s * np.arange(2 * l - 1)
        points[:, here] = x.transpose(1, 0, 2)[:, rows[:, None], at]
    points += center[:, None, None]
    laws = find_laws(points.reshape(-1, 2 * l - 1)).reshape(part.n_channels, -1, l)
    return laws, _factor(laws) if factorise else None


def _factor(*parts: np.ndarray) -> np.ndarray:
    """Return at most `l` rows with the same sums of squares as all the rows of `parts`."""
    return np.asarray(np.linalg.qr(np.concatenate(parts, axis=-2), mode="r"))


def _fill_empty_halves(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Copy a class's whole set into a half that has no laws, as in a class of one series."""
    half, c = np.nonzero(counts.T == 0)
    values[1 + half, c] = values[0, c]
    return np.ascontiguousarray(values)
