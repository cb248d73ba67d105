"""The inner loops of the paper's statistics, on the CPU: rows of `O = (A @ P)**2`, reduced."""

from typing import Any

import numpy as np

from tsfeat._core.compiling import inline, kernel
from tsfeat._core.vectors import (
    LANES,
    absolute,
    fma,
    full,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    spread,
    store,
    store_rows,
    sum_of_rows,
    to_float64,
    total,
    where,
)

TILE = LANES  # rows of O held at a time
_LANE = np.arange(LANES, dtype=np.int32)


@kernel
def reduce_rows(
    z: np.ndarray,  # (n, T), one standardised channel
    offset: float,  # z + offset is proportional to the series
    n_rows: np.ndarray,  # (n,)
    step: int,
    stride: int,
    laws: np.ndarray,  # (n_blocks, l + 1, LANES); the last row is each law's sum
    ranges: np.ndarray,  # (n, n_classes, 2), the laws that each series uses
    shares: np.ndarray,  # (n_percentiles,), from 0 to 1
    rows: np.ndarray,  # (l + 1, TILE), scratch
    tile: np.ndarray,  # (TILE, most laws in a range, in whole blocks), scratch
    out: np.ndarray,  # (n, n_classes, n_percentiles + n_moments, most rows in whole tiles)
) -> None:
    """Give each row's percentiles and, if `out` has room, its sum and central moments 2 to 4.

    With room for the sum alone, the ranges must start and stop at multiples of 8.
    """
    l, width = laws.shape[1] - 1, tile.shape[1]
    n_moments = out.shape[2] - len(shares)
    for i in range(len(z)):
        for top in range(0, n_rows[i], TILE):
            height = min(TILE, n_rows[i] - top)
            # a @ p = (a - a[0]) @ p + a[0] * sum(p), which cancels far less in single precision.
            for r in range(TILE):
                t, real = (top + r) * stride, r < height
                for j in range(l):
                    rows[j, r] = z[i, t + j * step] - z[i, t] if real else 0
                rows[l, r] = z[i, t] + offset if real else 0
            for c in range(ranges.shape[1]):
                first, stop = ranges[i, c, 0], ranges[i, c, 1]
                if n_moments == 1:
                    at = (i * out.shape[1] + c) * out.shape[3] + top
                    store(out, at, _sum_squares(rows, laws, first, stop))
                    continue
                base = first // LANES
                size = ((stop + LANES - 1) // LANES - base) * LANES
                _multiply(rows, laws, base, size, tile)
                # The blocks at either end may hold laws of other ranges.
                for n in (0, size - LANES):
                    number = load(_LANE, 0, 1) + base * LANES + n
                    inside = (number >= first) & (number < stop)
                    for at in range(n, height * width, width):
                        store(tile, at, where(inside, load(tile, at, 1), np.inf))
                if n_moments:
                    for r in range(height):
                        sums = _moments(tile, r * width, size, stop - first)
                        for m in range(n_moments):
                            out[i, c, len(shares) + m, top + r] = sums[m]
                for q in range(len(shares)):
                    place = shares[q] * (stop - first - 1)
                    rank, high = int(place), np.float32(0)
                    for r in range(height):
                        low, high = _select(tile, r * width, size, stop - first, rank, high)
                        square = np.float64(low) * low
                        if place > rank:
                            square += (place - rank) * (np.float64(high) * high - square)
                        out[i, c, q, top + r] = square


@inline
def _multiply(rows: np.ndarray, laws: np.ndarray, base: int, size: int, tile: np.ndarray) -> None:
    """Fill `tile` with `|A @ P|`."""
    taps, width = laws.shape[1], tile.shape[1]
    for n in range(0, size, LANES):
        for r in range(0, TILE, 8):
            v = full(np.float32(0), 8)
            for j in range(taps):
                law = load(laws, (base * LANES + n) * taps + j * LANES, 1)
                v = fma(law, spread(rows, j * TILE + r, 8), v)
            store_rows(tile, r * width + n, width, absolute(v))


@inline
def _sum_squares(rows: np.ndarray, laws: np.ndarray, first: int, stop: int) -> Any:
    """Return each row's sum over the laws, with the rows in the lanes."""
    taps, sums = laws.shape[1], full(0.0, 1)
    for n in range(first, stop, 8):
        v, at = full(np.float32(0), 8), n // LANES * taps * LANES + n % LANES
        for j in range(taps):
            v = fma(spread(laws, at + j * LANES, 8), load(rows, j * TILE, 1), v)
        sums += sum_of_rows(to_float64(v) * to_float64(v))
    return sums


@inline
def _moments(tile: np.ndarray, start: int, size: int, n: int) -> tuple[float, float, float, float]:
    first = second = third = fourth = full(0.0, 1)
    for at in range(start, start + size, LANES):
        v = to_float64(load(tile, at, 1))
        first += where(v < np.inf, v * v, 0)
    whole = total(first)
    for at in range(start, start + size, LANES):
        v = to_float64(load(tile, at, 1))
        d = where(v < np.inf, v * v - whole / n, 0)
        second, third, fourth = fma(d, d, second), fma(d * d, d, third), fma(d * d, d * d, fourth)
    return whole, total(second) / n, total(third) / n, total(fourth) / n


@inline
def _select(
    tile: np.ndarray, start: int, size: int, n: int, rank: int, guess: np.float32
) -> tuple[np.float32, np.float32]:
    """Return the values of rank `rank` and `rank + 1`, exactly, without moving any.

    Counting is far cheaper than sorting, so search for a cut with `rank + 1` values at or below
    it. Responses are spread about evenly near zero, so interpolation needs few counts.
    """
    low, high, n_low, n_high = np.float32(-1), np.float32(3e38), 0, n
    cut, tries = guess, 0
    while True:
        counts = full(np.int32(0), 1)
        for at in range(start, start + size, LANES):
            counts = where(load(tile, at, 1) <= cut, counts + 1, counts)
        below = total(counts)
        if below == rank + 1:
            above, under = _neighbours(tile, start, size, cut, cut)
            return under, above
        if below <= rank:
            low, n_low = cut, below
        else:
            high, n_high = cut, below
        tries += 1
        left = max(low, np.float32(0))
        if high < 3e38:
            cut = np.float32(left + (high - left) * (rank + 1 - n_low) / (n_high - n_low))
        else:
            cut = np.float32(left * (rank + 2) / (n_low + 0.5))
        if not low < cut < high or (tries > 8 and tries % 2):
            # Ties or an uneven spread: close in on real values, and halve what lies between.
            left, right = _neighbours(tile, start, size, low, high)
            if not left < right:
                return left, left
            cut = np.float32(np.sqrt(np.float64(left) * right))
            cut = cut if left < cut < right else left


@inline
def _neighbours(
    tile: np.ndarray, start: int, size: int, low: np.float32, high: np.float32
) -> tuple[np.float32, np.float32]:
    """Return the least value above `low` and the greatest not above `high`."""
    least, greatest = full(np.float32(np.inf), 1), full(np.float32(0), 1)
    for at in range(start, start + size, LANES):
        v = load(tile, at, 1)
        least = minimum(where(v > low, v, np.inf), least)
        greatest = maximum(where(v <= high, v, 0), greatest)
    return smallest(least), largest(greatest)
