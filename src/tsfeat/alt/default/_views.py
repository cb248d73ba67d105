"""What the banks read: mixes of channels and of their slopes, smoothed over a window's step."""

import numpy as np

from tsfeat._core.compiling import inline, kernel
from tsfeat._core.vectors import LANES, fma, full, load, spread, store, to_float32


@inline
def tabulate(z: np.ndarray, i: int, length: int, table: np.ndarray) -> None:
    """Fill row 2c with channel c's running sum and row 2c + 1 with its values.

    A difference within the first is a moving sum, and within the second a moving sum of slopes.
    """
    for c in range(z.shape[1]):
        running = 0.0
        for t in range(length):
            table[2 * c, t] = running
            table[2 * c + 1, t] = z[i, c, t]
            running += z[i, c, t]
        table[2 * c, length] = running
        table[2 * c + 1, length] = z[i, c, length - 1]


@inline
def _fill_view(
    table: np.ndarray,
    length: int,
    sources: np.ndarray,
    mix: np.ndarray,
    g: int,
    start: int,
    spacing: int,
    step: int,
    n_points: int,
    smooth: np.ndarray,
    view: np.ndarray,
) -> None:
    """Fill `view[p]` with panel g's views at the times `start + p * spacing`."""
    n_sources, width = sources.shape[1], smooth.shape[1]
    edge, share = start - step // 2, 1.0 / step
    # Between these two points a moving average lies within the series.
    inner = min(max(0, -(edge // spacing)), n_points)
    outer = max(min((length - step - edge) // spacing + 1, n_points), inner)
    for m in range(n_sources):
        row = np.uintp(sources[g, m])
        if spacing == 1 and outer - inner >= LANES:
            for next_p in range(inner, outer, LANES):
                p = min(next_p, outer - LANES)
                at = sources[g, m] * table.shape[1] + edge + p
                moving = load(table, at + step, 1) - load(table, at, 1)
                store(smooth, m * width + p, to_float32(moving * share))
        else:
            for p in range(inner, outer):
                t = edge + p * spacing
                moving = table[row, np.uintp(t + step)] - table[row, np.uintp(t)]
                smooth[m, np.uintp(p)] = moving * share
    for outside in range(n_points - (outer - inner)):
        p = outside if outside < inner else outside + outer - inner
        t = edge + p * spacing
        low, high = np.uintp(min(max(t, 0), length)), np.uintp(min(max(t + step, 0), length))
        for m in range(n_sources):
            row = np.uintp(sources[g, m])
            smooth[m, np.uintp(p)] = (table[row, high] - table[row, low]) * share
    for p in range(0, n_points, 4):
        mixed = full(np.float32(0), 4)
        for m in range(n_sources):
            weight = load(mix, (g * n_sources + m) * LANES, 1)
            mixed = fma(weight, spread(smooth, m * width + p, 4), mixed)
        store(view, p * LANES, mixed)


@inline
def geometry(grid: np.ndarray, g: int) -> tuple[int, int, int, int, int, int]:
    """Return panel g's `l, step, stride, gap, hop, tile`; see `_panels.make_grid`."""
    return grid[g, 0], grid[g, 1], grid[g, 2], grid[g, 4], grid[g, 5], grid[g, 6]


@inline
def fill_tile(
    table: np.ndarray,
    length: int,
    sources: np.ndarray,
    mix: np.ndarray,
    grid: np.ndarray,
    g: int,
    begin: int,
    n: int,
    smooth: np.ndarray,
    view: np.ndarray,
) -> int:
    """Fill `view` for the `n` positions from `begin`, and return the time of its first point."""
    l, step, stride, gap, hop, _ = geometry(grid, g)
    spacing = grid[g, 3]
    start, n_points = begin * stride - (l - 1) * step // 2, (n - 1) * hop + (l - 1) * gap + 1
    _fill_view(table, length, sources, mix, g, start, spacing, step, n_points, smooth, view)
    return start


@kernel
def sample_views(
    z: np.ndarray,
    lengths: np.ndarray,
    places: np.ndarray,  # (n_places, 4): series, panel, bank and time, sorted by series
    grid: np.ndarray,
    sources: np.ndarray,
    mix: np.ndarray,
    table: np.ndarray,
    smooth: np.ndarray,
    view: np.ndarray,
    out: np.ndarray,  # (n_places, n_points), a step apart
) -> None:
    n_points = out.shape[1]
    for n in range(len(places)):
        i, g, bank, start = places[n, 0], places[n, 1], places[n, 2], places[n, 3]
        if n == 0 or i != places[n - 1, 0]:
            tabulate(z, i, lengths[i], table)
        step = grid[g, 1]
        _fill_view(table, lengths[i], sources, mix, g, start, step, step, n_points, smooth, view)
        for p in range(n_points):
            out[n, p] = view[p, bank]
