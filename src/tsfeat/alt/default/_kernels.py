"""The inner loops of the per-law statistics, on the CPU.

One series at a time meets one panel at a time. A panel's banks sit side by side in the lanes and
their laws in the rows, so a short series, a lone series and a ragged batch all fill the registers.
"""

from typing import Any

import numpy as np

from tsfeat._core.compiling import inline, kernel
from tsfeat._core.vectors import (
    LANES,
    absolute,
    both_signs,
    count_where,
    fma,
    full,
    keep_where,
    load,
    max_of_rows,
    same_bits,
    spread,
    sqrt,
    store,
    sum_of_rows,
    to_float32,
    total,
    where,
)
from tsfeat.alt._windows import LAW_LENGTH

RELATIONS = 4  # per bank; each is two laws, one of either sign, for the price of one
LAWS = 2 * RELATIONS
PANEL = LAWS * LANES  # laws per panel
RUN = 32  # positions whose responses wait in the first-level cache
_HALF = RELATIONS * LANES
_WORST = _HALF + LANES  # an entry has the responses, the largest in size, and its negative
_ENTRY = _WORST + LANES


@inline
def _tabulate(z: np.ndarray, i: int, length: int, table: np.ndarray) -> None:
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
        row = sources[g, m]
        p = 0
        while p < n_points:
            t = edge + p * spacing
            if spacing == 1 and inner <= p <= outer - LANES:
                at = row * table.shape[1] + t
                moving = load(table, at + step, 1) - load(table, at, 1)
                store(smooth, m * width + p, to_float32(moving * share))
                p += LANES
            else:
                low, high = (
                    np.uintp(min(max(t, 0), length)),
                    np.uintp(min(max(t + step, 0), length)),
                )
                moving = table[np.uintp(row), high] - table[np.uintp(row), low]
                smooth[np.uintp(m), np.uintp(p)] = moving * share
                p += 1
    for p in range(0, n_points, 8):
        mixed = full(np.float32(0), 8)
        for m in range(n_sources):
            weight = load(mix, (g * n_sources + m) * LANES, 1)
            mixed = fma(weight, spread(smooth, m * width + p, 8), mixed)
        store(view, p * LANES, mixed)


@inline
def _geometry(grid: np.ndarray, g: int) -> tuple[int, int, int, int, int, int]:
    return grid[g, 0], grid[g, 1], grid[g, 2], grid[g, 4], grid[g, 5], grid[g, 6]


@inline
def _bounds(bounds: np.ndarray, kind: int, g: int) -> tuple[Any, Any]:
    at = (kind * bounds.shape[1] + g) * 2 * LANES
    return load(bounds, at, 1), load(bounds, at + LANES, 1)


@inline
def _fill_tile(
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
    l, step, stride, gap, hop, _ = _geometry(grid, g)
    start, n_points = begin * stride - (l - 1) * step // 2, (n - 1) * hop + (l - 1) * gap + 1
    _fill_view(table, length, sources, mix, g, start, grid[g, 3], step, n_points, smooth, view)
    return start


@inline
def _respond(laws: np.ndarray, g: int, l: int, view: np.ndarray, at: int, gap: int, on: Any) -> Any:
    """Return the relations' responses; NaN, which wins nothing, for the banks that are not `on`."""
    taps = g * laws.shape[1] * _HALF
    # Starting from +0 keeps a zero from being -0, whose bits differ.
    start = where(on, full(np.float32(0), 1), np.nan)
    v = fma(load(laws, taps, RELATIONS), load(view, at * LANES, 1), start)
    for j in range(1, l):
        v = fma(load(laws, taps + j * _HALF, RELATIONS), load(view, (at + j * gap) * LANES, 1), v)
    return v


@inline
def _tally(
    responses: np.ndarray, n: int, thresholds: np.ndarray, g: int, out: np.ndarray, o: int
) -> None:
    """Add `n` positions to the sums at `out[o:]`.

    Each loop takes one relation, for both its signs, and no more than AVX2's registers hold.
    """
    for row in range(0, _HALF, LANES):
        upper = load(thresholds, g * PANEL + row, 1)
        lower = 0 - load(thresholds, g * PANEL + _HALF + row, 1)
        above = below = full(np.int32(0), 1)
        for at in range(row, n * _ENTRY, _ENTRY):
            v = load(responses, at, 1)
            above, below = count_where(v > upper, above), count_where(v < lower, below)
        _add(out, o + row, to_float32(above), to_float32(below))

        wins = losses = full(np.int32(0), 1)
        won = lost = full(np.float32(0), 1)
        for at in range(0, n * _ENTRY, _ENTRY):
            v, best = load(responses, at + row, 1), load(responses, at + _HALF, 1)
            is_top, is_bottom = same_bits(v, best), same_bits(v, load(responses, at + _WORST, 1))
            wins, losses = count_where(is_top, wins), count_where(is_bottom, losses)
            won, lost = won + keep_where(is_top, best), lost + keep_where(is_bottom, best)
        _add(out, o + PANEL + row, to_float32(wins), to_float32(losses))
        _add(out, o + 2 * PANEL + row, won, lost)


@inline
def _add(out: np.ndarray, at: int, for_law: Any, for_negative: Any) -> None:
    store(out, at, load(out, at, 1) + for_law)
    store(out, at + _HALF, load(out, at + _HALF, 1) + for_negative)


@kernel
def count(
    z: np.ndarray,  # (n, n_channels, T)
    lengths: np.ndarray,  # (n,)
    kinds: np.ndarray,  # (n,), each series' row of `bounds`
    bounds: np.ndarray,  # (n_lengths, n_panels, 2, LANES), first and past-the-last positions
    grid: np.ndarray,  # (n_panels, 7), see `_panels.make_grid`
    sources: np.ndarray,
    mix: np.ndarray,
    laws: np.ndarray,
    thresholds: np.ndarray,
    table: np.ndarray,
    smooth: np.ndarray,
    view: np.ndarray,
    responses: np.ndarray,  # (RUN, RELATIONS + 2, LANES), scratch
    out: np.ndarray,  # (n, n_panels, 3, LAWS, LANES)
) -> None:
    n_panels = len(grid)
    for i in range(len(z)):
        length = lengths[i]
        _tabulate(z, i, length, table)
        for g in range(n_panels):
            l, _, stride, gap, hop, tile = _geometry(grid, g)
            first, stop = _bounds(bounds, kinds[i], g)
            o = (i * n_panels + g) * 3 * PANEL
            for at in range(o, o + 3 * PANEL, PANEL):
                store(out, at, full(np.float32(0), LAWS))
            n_positions = (length + stride - 1) // stride
            for begin in range(0, n_positions, tile):
                n = min(tile, n_positions - begin)
                _fill_tile(table, length, sources, mix, grid, g, begin, n, smooth, view)
                for top in range(0, n, RUN):
                    end = min(top + RUN, n)
                    for p in range(top, end):
                        on = (first <= begin + p) & (stop > begin + p)
                        if l == LAW_LENGTH:  # a constant, so that the taps unroll
                            v = _respond(laws, g, np.intp(LAW_LENGTH), view, p * hop, gap, on)
                        else:
                            v = _respond(laws, g, l, view, p * hop, gap, on)
                        store(responses, (p - top) * _ENTRY, v)
                        best = where(on, max_of_rows(absolute(v)), np.inf)
                        store(responses, (p - top) * _ENTRY + _HALF, best)
                        store(responses, (p - top) * _ENTRY + _WORST, 0 - best)
                    _tally(responses, end - top, thresholds, g, out, o)
            size = to_float32(stop - first)
            share = where(size > 0, 1 / size, 0)
            store(out, o, load(out, o, LAWS) * share)
            for at in range(o + PANEL, o + 3 * PANEL, PANEL):
                store(out, at, sqrt(load(out, at, LAWS) * share))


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
            _tabulate(z, i, lengths[i], table)
        step = grid[g, 1]
        _fill_view(table, lengths[i], sources, mix, g, start, step, step, n_points, smooth, view)
        for p in range(n_points):
            out[n, p] = view[p, bank]


@kernel
def trace(
    z: np.ndarray,
    lengths: np.ndarray,
    kinds: np.ndarray,
    bounds: np.ndarray,
    grid: np.ndarray,
    sources: np.ndarray,
    mix: np.ndarray,
    laws: np.ndarray,
    thresholds: np.ndarray,
    table: np.ndarray,
    smooth: np.ndarray,
    view: np.ndarray,
    effect: np.ndarray,  # like count's `out`: the logit of a crossing, a win or a unit of strength
    usual: np.ndarray,  # (n, n_panels, LANES), the effect of an average position of a bank
    shares: np.ndarray,  # like `mix`: how a bank's evidence divides among its sources
    steps: np.ndarray,  # added to: (n, n_channels, T + 1), whose running sum is the evidence
) -> None:
    """Walk as `count` does, and spread each position's effect over the time points that it read."""
    n_panels, n_sources = sources.shape
    for i in range(len(z)):
        length = lengths[i]
        _tabulate(z, i, length, table)
        for g in range(n_panels):
            l, step, stride, gap, hop, tile = _geometry(grid, g)
            first, stop = _bounds(bounds, kinds[i], g)
            o = (i * n_panels + g) * 3 * PANEL
            n_positions = (length + stride - 1) // stride
            for begin in range(0, n_positions, tile):
                n = min(tile, n_positions - begin)
                start = _fill_tile(table, length, sources, mix, grid, g, begin, n, smooth, view)
                for p in range(n):
                    on = (first <= begin + p) & (stop > begin + p)
                    v = both_signs(_respond(laws, g, l, view, p * hop, gap, on))
                    best = max_of_rows(v)
                    won = fma(
                        best,
                        load(effect, o + 2 * PANEL, LAWS),
                        load(effect, o + PANEL, LAWS),
                    )
                    crossed = where(v > load(thresholds, g * PANEL, LAWS), load(effect, o, LAWS), 0)
                    value = sum_of_rows(crossed + where(v == best, won, 0))
                    value -= where(on, load(usual, (i * n_panels + g) * LANES, 1), 0)
                    edge = start + p * stride - step // 2
                    low, high = max(edge, 0), min(edge + l * step, length)
                    for m in range(n_sources):
                        part = total(value * load(shares, (g * n_sources + m) * LANES, 1))
                        height = np.float64(part) / (high - low)
                        steps[i, sources[g, m] // 2, low] += height
                        steps[i, sources[g, m] // 2, high] -= height
