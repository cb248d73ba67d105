"""Finding the channels that say something about the class, so that noise does not dilute them.

Favouring whichever channels fit the labels best would leak the labels. So a channel is set aside
only when others pass a significance test, which under meaningless labels they seldom do.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, ndtri
from scipy.stats import false_discovery_control

from tsfeat._core.folds import shuffle_by_class
from tsfeat._core.series import Series
from tsfeat._core.threads import on_threads, one_blas_thread
from tsfeat._core.vectors import LANES
from tsfeat.alt._scaling import Scaling
from tsfeat.alt._windows import spread_over
from tsfeat.alt.default._banks import Banks
from tsfeat.alt.default._drawing import draw_banks

_Moments = tuple[np.ndarray, float, float]

_SAMPLE_VALUES = 2**25  # 128 MB
_SAMPLE_SERIES = 16, 160  # the fewest and the most


@one_blas_thread()
def useful_channels(
    series: Series,
    read: Callable[[Series], np.ndarray],
    live: np.ndarray,
    codes: np.ndarray,
    groups: np.ndarray,
    windows: np.ndarray,
    n_workers: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return those of the `live` channels that deserve the banks."""
    if len(live) < 2 or not codes.any():
        return live
    # Series are taken four at a time from each class, so that the sample has pairs of one class.
    order, rank = shuffle_by_class(codes, rng)
    size = np.clip(_SAMPLE_VALUES // (series.n_channels * series.lengths.max()), *_SAMPLE_SERIES)
    rows = order[np.argsort(rank // 4, kind="stable")[:size]]
    # A group's series are not independent evidence, so they count once per class.
    _, first, cell = np.unique(
        groups[rows] * (codes.max() + 1) + codes[rows], return_index=True, return_inverse=True
    )
    labels = codes[rows[first]]
    if len(labels) < 6 or not 1 < len(np.unique(labels)) < len(labels):
        return live

    # Two panels, with laws from all channels, describe one channel at a time.
    by_cell = np.argsort(cell, kind="stable")
    sample = series.take(rows[by_cell])
    z = read(sample)[:, live]
    pooled = Series(z.reshape(-1, 1, z.shape[2]), np.repeat(sample.lengths, len(live)))
    every, only = np.arange(len(pooled)), np.zeros(1, dtype=np.intp)
    panels = spread_over(windows, 2)
    banks = draw_banks("laws", pooled, _as_it_is, every, 0 * every, panels, LANES, only, only, rng)
    same = _moments((labels[:, None] == labels) / np.bincount(labels)[labels])
    common = (banks, sample.lengths, np.bincount(cell), same)
    jobs = ((np.ascontiguousarray(z[:, c : c + 1]), *common) for c in range(len(live)))
    p = np.ones(len(live))
    for c, value in enumerate(on_threads(_test_channel, jobs, n_workers)):
        p[c] = value
        if np.mean(p < 1e-4) > 0.5:  # most are clearly useful, so the rest can do little harm
            return live

    # Beside a strong channel the bar is higher, since a lucky one would only dilute it. Channels
    # too weak to pass one by one may still pass together, and then none is set aside.
    scores = (-ndtri(p)).clip(-3, 8)
    bar = scores.max() / 2
    passed = (false_discovery_control(p) < 0.1) & (scores > bar)
    together = scores[~passed].sum() > bar * np.sqrt(np.count_nonzero(~passed))
    return live if together or not passed.any() else live[passed]


def _as_it_is(part: Series) -> np.ndarray:
    return np.ascontiguousarray(part.source)


def _test_channel(
    z: np.ndarray, banks: Banks, lengths: np.ndarray, sizes: np.ndarray, same: _Moments
) -> float:
    """Return the channel's p-value, after averaging each run of `sizes` series."""
    raw = banks.features(z, lengths)
    x = Scaling.fit(raw).apply(raw)
    if len(sizes) < len(x):
        x = np.add.reduceat(x, np.cumsum(sizes) - sizes) / sizes[:, None].astype(np.float32)
    return _p_value((x @ x.T).astype(np.float64), same)


def _p_value(kernel: np.ndarray, same: _Moments) -> float:
    """How often shuffled labels would make the series of one class look as much alike.

    A chi-squared curve with about the same first three moments stands in for the shuffling.
    """
    n = len(kernel)
    # Shrinking the strongest directions lets a subtle difference show.
    shrunk = np.linalg.solve(kernel + (np.trace(kernel) / n + 1e-9) * np.eye(n), kernel)
    (a, a2, a3), (b, b2, b3) = _moments(shrunk), same
    variance = 2 * a2 * b2 / (n * (n - 3))
    if not variance > 1e-20:
        return 0.5
    freedom = 8 / max(8 * a3 * b3 / n**3 / variance**1.5, 1e-2) ** 2
    return float(chdtrc(freedom, max(freedom + (a * b).sum() * np.sqrt(2 * freedom / variance), 0)))


def _moments(matrix: np.ndarray) -> _Moments:
    """Make the diagonal and the row sums zero; add the traces of the square and of the cube."""
    n = len(matrix)
    sums = matrix.sum(axis=0) - matrix.diagonal()
    centred = matrix - (sums + sums[:, None]) / (n - 2) + sums.sum() / ((n - 1) * (n - 2))
    np.fill_diagonal(centred, 0)
    square = centred @ centred
    return centred, np.trace(square), (square * centred).sum()
