"""Drawing banks at random: their views from the channels, their laws from the training series."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tsfeat._core.series import Series
from tsfeat._core.threads import on_threads
from tsfeat._core.vectors import LANES
from tsfeat.alt._laws import find_laws
from tsfeat.alt.default._banks import Banks
from tsfeat.alt.default._kernels import LAWS, RELATIONS
from tsfeat.alt.default._panels import Panels, make_grid, scratch
from tsfeat.alt.default._views import sample_views

_POOL = 6  # channels that a panel's banks choose from, and as many for their slopes


class _Views(NamedTuple):
    """What the banks read, and where, in the layout of `Panels`."""

    sources: np.ndarray
    mix: np.ndarray
    padded: np.ndarray
    parts: np.ndarray


def draw_banks(
    name: str,
    series: Series,
    read: Callable[[Series], np.ndarray],
    rows: np.ndarray,
    codes: np.ndarray,
    windows: np.ndarray,
    n_banks: int,
    live: np.ndarray,
    useful: np.ndarray,
    rng: np.random.Generator,
    n_threads: int = 1,
) -> Banks:
    """Draw `n_banks` banks for each of `windows`, with laws from the series in `rows`.

    `codes` are the classes of those rows. Views mix the `useful` channels; one panel in eight
    mixes any `live` ones, in case a channel matters only together with another.
    """
    views = _draw_views(len(windows), live, useful, rng)
    grid, n_points = make_grid(windows)
    shape = (len(windows), RELATIONS, LANES)

    # The classes take turns within each bank.
    sizes = np.bincount(codes)
    turns = np.resize(rng.permutation(np.flatnonzero(sizes)), np.prod(shape))
    origins = turns.reshape(-1, LANES, RELATIONS).transpose(0, 2, 1)
    picks = (np.cumsum(sizes) - sizes)[origins] + rng.integers(sizes[origins])
    law_rows = rows[np.argsort(codes, kind="stable")[picks]]
    probed = rows[rng.integers(len(rows), size=(len(windows), LAWS, LANES))]

    l, s = windows[:, 0, None, None], windows[:, 1, None, None]
    overhang = np.where(views.padded[:, None], (l - 1) * s // 2, 0)
    free = np.hstack(
        [
            series.lengths[law_rows] - (2 * l - 2) * s,
            series.lengths[probed] - (l - 1) * s + 2 * overhang,
        ]
    )
    begin, end = views.parts[:, :1], views.parts[:, 1:]
    starts = (rng.uniform(begin, end, free.shape) * np.maximum(free, 1)).astype(np.int64)
    starts[:, RELATIONS:] -= overhang
    sampled = np.hstack([law_rows, probed])
    points = _views_at(views, grid, series, read, sampled, starts, n_threads)
    stretches, probes = np.split(points, [RELATIONS], axis=1)

    # A flat stretch has many laws. The noise picks one at random, so that a bank's laws differ.
    stretches = stretches + rng.uniform(-1e-6, 1e-6, stretches.shape)
    laws = np.zeros((*shape, l.max()))
    for length in np.unique(l):
        these = windows[:, 0] == length
        found = find_laws(stretches[these, ..., : 2 * length - 1].reshape(-1, 2 * length - 1))
        laws[these, ..., :length] = found.reshape(-1, RELATIONS, LANES, length)
    taps = np.ascontiguousarray(laws.transpose(0, 3, 1, 2), dtype=np.float32)
    signed = np.concatenate([taps, -taps], axis=2)
    responses = np.einsum("gjab,gabj->gab", signed, probes[..., : l.max()])
    # Nudged, so that the series that gave a threshold does not tie with it.
    thresholds = responses + 1e-4 * np.abs(responses) + 1e-5
    panels = Panels(grid, n_points, *views, taps, thresholds)
    return Banks.from_panels(name, panels, np.hstack([origins, origins]).astype(np.int32), n_banks)


def _draw_views(
    n_panels: int, live: np.ndarray, useful: np.ndarray, rng: np.random.Generator
) -> _Views:
    """Half the banks read slopes, half are padded, and a quarter count only a part.

    The kinds alternate, so that a panel with few banks has its share of each.
    """
    lane = np.arange(LANES) + np.arange(n_panels)[:, None]
    slope = lane % 2
    width = rng.uniform(0.2, 0.6, lane.shape)
    start = rng.uniform(-0.1, 1.1 - width)
    partial = rng.permuted(lane % 4 == 0, axis=1)
    parts = np.clip([np.where(partial, start, 0), np.where(partial, start + width, 1)], 0, 1)

    barred = ~np.isin(live, useful) & (np.arange(n_panels) % 8 != 5)[:, None]
    # Each pool takes the channels that have waited longest, so that all get read.
    pool = np.zeros((n_panels, 2, min(len(live), _POOL)), dtype=np.int64)
    uses = np.zeros(len(live))
    for g, kind in np.ndindex(n_panels, 2) if len(live) > 1 else ():
        waiting = np.where(barred[g], np.inf, uses + rng.random(len(live)))
        pool[g, kind] = np.argsort(waiting)[:_POOL]
        uses[pool[g, kind]] += 1
    pool = live[pool]
    size = np.minimum((~barred).sum(axis=1), _POOL)[:, None, None]  # the pool's first channels
    ranks = np.argsort(
        rng.random((*lane.shape, pool.shape[2])) + (np.arange(pool.shape[2]) >= size)
    )
    chosen = ranks.argsort() < rng.integers(1, np.minimum(size, 3) + 1, (*lane.shape, 1))
    signs = chosen * rng.choice([-1, 1], chosen.shape)
    mix = np.concatenate([signs * (slope == kind)[..., None] for kind in (0, 1)], axis=2)
    return _Views(
        sources=(2 * pool + np.arange(2)[:, None]).reshape(n_panels, -1),
        mix=np.ascontiguousarray(mix.transpose(0, 2, 1), dtype=np.float32),
        padded=lane // 2 % 2 == 0,
        parts=parts.transpose(1, 0, 2),
    )


def _views_at(
    views: _Views,
    grid: np.ndarray,
    series: Series,
    read: Callable[[Series], np.ndarray],
    rows: np.ndarray,
    starts: np.ndarray,
    n_threads: int,
) -> np.ndarray:
    """Return `2l - 1` points of each bank's view; `rows` and `starts` are (G, any, LANES)."""
    panel, _, bank = np.indices(rows.shape)
    places = np.stack([rows.ravel(), panel.ravel(), bank.ravel(), starts.ravel()], axis=1)
    n_points = 2 * int(grid[:, 0].max()) - 1
    points = np.empty((len(places), n_points), dtype=np.float32)

    def sample(here: np.ndarray, local_rows: np.ndarray, part: Series) -> None:
        wanted = places[here]
        wanted[:, 0] = local_rows
        z, out = read(part), np.empty((len(here), n_points), dtype=np.float32)
        work = scratch(z, views.sources.shape[1], n_points)
        sample_views(z, part.lengths.copy(), wanted, grid, views.sources, views.mix, *work, out)
        points[here] = out

    list(on_threads(sample, series.visit(rows.ravel()), n_threads))
    return points.reshape(*rows.shape, n_points)
