"""The inner loops of the per-law statistics, on the CPU.

One series at a time meets one panel at a time. A panel's banks sit side by side in the lanes and
their laws in the rows, so a short series, a lone series and a ragged batch all fill the registers.
Where a register is narrower than a panel, the banks take turns.
"""

from typing import Any

import numpy as np

from tsfeat._core.compiling import inline, kernel
from tsfeat._core.vectors import (
    LANES,
    WIDTH,
    absolute,
    both_signs,
    count_where,
    fma,
    full,
    full_narrow,
    keep_where,
    load_narrow,
    max_of_rows,
    minimum,
    nan_outside,
    same_bits,
    sqrt,
    store,
    sum_of_rows,
    to_float32,
    total,
    where,
)
from tsfeat.alt.default._views import fill_tile, geometry, tabulate

RELATIONS = 4  # per bank; each is two laws, one of either sign, for the price of one
LAWS = 2 * RELATIONS
PANEL = LAWS * LANES  # laws per panel
RUN = 32  # positions whose responses wait in the first-level cache
_HALF = RELATIONS * LANES  # of a panel: from a law to its negative
# A position's entry among the responses: the relations', the largest in size, and its negative
_AT_BEST, _AT_WORST, _ENTRY = _HALF, _HALF + LANES, _HALF + 2 * LANES


@inline
def _counted(bounds: np.ndarray, kind: int, g: int, lane: int) -> tuple[Any, Any]:
    """Return the first position of the banks from `lane` on, and how many they count."""
    at = (kind * bounds.shape[1] + g) * 2 * LANES + lane
    first = load_narrow(bounds, at, 1)
    return first, load_narrow(bounds, at + LANES, 1) - first


@inline
def _respond(
    laws: np.ndarray,
    taps: int,
    l: int,
    view: np.ndarray,
    points: tuple[int, int],
    gap: int,
    place: Any,
    size: Any,
) -> tuple[Any, Any]:
    """Return the relations' responses at two positions, which share the loads of the taps.

    `place` is the first one's rank among the `size` that each bank counts. Where a bank does not
    count, its responses are NaN, which wins nothing. Elsewhere they start from +0, which keeps a
    zero from being -0, whose bits differ.
    """
    law = load_narrow(laws, taps, RELATIONS)
    u = fma(law, load_narrow(view, points[0], 1), nan_outside(place, size))
    v = fma(law, load_narrow(view, points[1], 1), nan_outside(place + 1, size))
    for j in range(1, l):
        law = load_narrow(laws, taps + j * _HALF, RELATIONS)
        u = fma(law, load_narrow(view, points[0] + j * gap * LANES, 1), u)
        v = fma(law, load_narrow(view, points[1] + j * gap * LANES, 1), v)
    return u, v


@inline
def _note(responses: np.ndarray, at: int, v: Any) -> None:
    store(responses, at, v)
    best = minimum(max_of_rows(absolute(v)), np.inf)  # turns NaN into what no response equals
    store(responses, at + _AT_BEST, best)
    store(responses, at + _AT_WORST, 0 - best)


@inline
def _tally(
    responses: np.ndarray, n: int, thresholds: np.ndarray, t: int, out: np.ndarray, o: int
) -> None:
    """Add `n` positions to the sums at `out[o:]`.

    Each loop takes two relations, for both their signs, and no more than AVX2's registers hold.
    """
    for row in range(0, _HALF, 2 * LANES):
        upper = load_narrow(thresholds, t + row, 2)
        lower = 0 - load_narrow(thresholds, t + _HALF + row, 2)
        above = below = full_narrow(np.int32(0), 2)
        for at in range(row, n * _ENTRY, _ENTRY):
            v = load_narrow(responses, at, 2)
            above, below = count_where(v > upper, above), count_where(v < lower, below)
        _add(out, o + row, to_float32(above), to_float32(below))

        wins = losses = full_narrow(np.int32(0), 2)
        won = lost = full_narrow(np.float32(0), 2)
        for at in range(0, n * _ENTRY, _ENTRY):
            v, best = load_narrow(responses, at + row, 2), load_narrow(responses, at + _AT_BEST, 1)
            worst = load_narrow(responses, at + _AT_WORST, 1)
            is_top, is_bottom = same_bits(v, best), same_bits(v, worst)
            wins, losses = count_where(is_top, wins), count_where(is_bottom, losses)
            won, lost = won + keep_where(is_top, best), lost + keep_where(is_bottom, best)
        _add(out, o + PANEL + row, to_float32(wins), to_float32(losses))
        _add(out, o + 2 * PANEL + row, won, lost)


@inline
def _add(out: np.ndarray, at: int, for_law: Any, for_negative: Any) -> None:
    store(out, at, load_narrow(out, at, 2) + for_law)
    store(out, at + _HALF, load_narrow(out, at + _HALF, 2) + for_negative)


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
    n_banks: int,  # in a panel
    responses: np.ndarray,  # (RUN, RELATIONS + 2, LANES), scratch
    out: np.ndarray,  # (n, n_panels, 3, LAWS, LANES)
) -> None:
    n_panels = len(grid)
    for i in range(len(z)):
        length = lengths[i]
        tabulate(z, i, length, table)
        for g in range(n_panels):
            l, _, stride, gap, hop, tile = geometry(grid, g)
            o = (i * n_panels + g) * 3 * PANEL
            for at in range(o, o + 3 * PANEL, PANEL):
                store(out, at, full(np.float32(0), LAWS))
            n_positions = (length + stride - 1) // stride
            for begin in range(0, n_positions, tile):
                n = min(tile, n_positions - begin)
                fill_tile(table, length, sources, mix, grid, g, begin, n, smooth, view)
                for lane in range(0, n_banks, WIDTH):
                    first, size = _counted(bounds, kinds[i], g, lane)
                    place, taps = begin - first, g * laws.shape[1] * _HALF + lane
                    for top in range(0, n, RUN):
                        end = min(top + RUN, n)
                        for p in range(top, end, 2):
                            here = p * hop * LANES + lane
                            points = here, here + (hop * LANES if p + 1 < end else 0)
                            u, v = _respond(laws, taps, l, view, points, gap, place, size)
                            _note(responses, (p - top) * _ENTRY, u)
                            _note(responses, (p + 1 - top) * _ENTRY, v)
                            place += 2
                        _tally(responses, end - top, thresholds, g * PANEL + lane, out, o + lane)
            for lane in range(0, n_banks, WIDTH):
                size = to_float32(_counted(bounds, kinds[i], g, lane)[1])
                share = where(size > 0, 1 / size, 0)
                store(out, o + lane, load_narrow(out, o + lane, LAWS) * share)
                for at in range(o + PANEL + lane, o + 3 * PANEL, PANEL):
                    store(out, at, sqrt(load_narrow(out, at, LAWS) * share))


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
    n_banks: int,
    effect: np.ndarray,  # like count's `out`: the logit of a crossing, a win or a unit of strength
    usual: np.ndarray,  # (n, n_panels, LANES), the effect of an average position of a bank
    shares: np.ndarray,  # like `mix`: how a bank's evidence divides among its sources
    steps: np.ndarray,  # added to: (n, n_channels, T + 1), whose running sum is the evidence
) -> None:
    """Walk as `count` does, and spread each position's effect over the time points that it read."""
    n_panels, n_sources = sources.shape
    for i in range(len(z)):
        length = lengths[i]
        tabulate(z, i, length, table)
        for g in range(n_panels):
            l, step, stride, gap, hop, tile = geometry(grid, g)
            o = (i * n_panels + g) * 3 * PANEL
            n_positions = (length + stride - 1) // stride
            for begin in range(0, n_positions, tile):
                n = min(tile, n_positions - begin)
                start = fill_tile(table, length, sources, mix, grid, g, begin, n, smooth, view)
                for p in range(n):
                    edge = start + p * stride - step // 2
                    low, high = max(edge, 0), min(edge + l * step, length)
                    for lane in range(0, n_banks, WIDTH):
                        first, size = _counted(bounds, kinds[i], g, lane)
                        place, taps = begin + p - first, g * laws.shape[1] * _HALF + lane
                        here = p * hop * LANES + lane
                        v = _respond(laws, taps, l, view, (here, here), gap, place, size)[0]
                        value = _effect(
                            both_signs(v), thresholds, g * PANEL + lane, effect, o + lane
                        )
                        mean = load_narrow(usual, (i * n_panels + g) * LANES + lane, 1)
                        value -= where((place >= 0) & (place < size), mean, 0)
                        for m in range(n_sources):
                            share = load_narrow(shares, (g * n_sources + m) * LANES + lane, 1)
                            height = np.float64(total(value * share)) / (high - low)
                            steps[i, sources[g, m] // 2, low] += height
                            steps[i, sources[g, m] // 2, high] -= height


@inline
def _effect(v: Any, thresholds: np.ndarray, t: int, effect: np.ndarray, o: int) -> Any:
    """Return what each bank adds to the logit, given its laws' responses at one position."""
    best = max_of_rows(v)
    won = fma(best, load_narrow(effect, o + 2 * PANEL, LAWS), load_narrow(effect, o + PANEL, LAWS))
    crossed = where(v > load_narrow(thresholds, t, LAWS), load_narrow(effect, o, LAWS), 0)
    return sum_of_rows(crossed + where(v == best, won, 0))
