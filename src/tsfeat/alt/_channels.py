"""Finding the channels that say something about the class, so that noise does not dilute them.

Favouring whichever channels fit the labels best would leak the labels. So a channel is set aside
only when others pass a significance test, which under meaningless labels they seldom do.
"""

from collections.abc import Callable

import numpy as np
from scipy.stats import chi2, false_discovery_control, norm

from tsfeat._series import Series
from tsfeat._simd import LANES
from tsfeat.alt._banks import bank_features
from tsfeat.alt._drawing import draw_banks
from tsfeat.alt._scaling import apply_scaling, fit_scaling
from tsfeat.alt._windows import spread_over


def useful_channels(
    series: Series,
    read: Callable[[Series], np.ndarray],
    live: np.ndarray,
    codes: np.ndarray,
    units: np.ndarray,
    windows: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return those of the `live` channels that deserve the banks."""
    if len(live) < 2 or not codes.any():
        return live
    # Whole handfuls of each class, so that the sample has pairs however many classes there are.
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    rank = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    size = np.clip(2**25 // (series.n_channels * series.lengths.max()), 16, 160)
    rows = order[np.argsort(rank // 4, kind="stable")[:size]]
    # A unit's series are not independent evidence, so they count once per class.
    _, first, cell = np.unique(
        units[rows] * (codes.max() + 1) + codes[rows], return_index=True, return_inverse=True
    )
    labels = codes[rows[first]]
    if len(labels) < 6 or not 1 < len(np.unique(labels)) < len(labels):
        return live

    # Two panels, with laws from all channels, describe one channel at a time.
    sample = series.take(rows)
    z = read(sample)[:, live]
    pooled = Series(z.reshape(-1, 1, z.shape[2]), np.repeat(sample.lengths, len(live)))
    every, only = np.arange(len(pooled)), np.zeros(1, dtype=np.intp)
    panels = spread_over(windows, 2)
    banks = draw_banks(pooled, _as_it_is, every, 0 * every, panels, LANES, only, only, rng)
    merge = (cell == np.arange(len(labels))[:, None]) / np.bincount(cell)[:, None]
    p = np.empty(len(live))
    for c in range(len(live)):
        raw = bank_features(banks, np.ascontiguousarray(z[:, c : c + 1]), sample.lengths)
        x = apply_scaling(raw, fit_scaling(raw, None, ()))
        p[c] = _p_value(merge @ (x @ x.T) @ merge.T, labels)

    # Beside a strong channel the bar is higher, since a lucky one would only dilute it. Channels
    # too weak to pass one by one may still pass together, and then none is set aside.
    scores = norm.isf(p).clip(-3, 8)
    bar = scores.max() / 2
    passed = (false_discovery_control(p) < 0.1) & (scores > bar)
    together = scores[~passed].sum() > bar * np.sqrt(np.count_nonzero(~passed))
    return live if together or not passed.any() else live[passed]


def _as_it_is(part: Series) -> np.ndarray:
    return np.ascontiguousarray(part.source)


def _p_value(kernel: np.ndarray, labels: np.ndarray) -> float:
    """How often shuffled labels would make the series of one class look as much alike.

    A chi-squared curve with about the same first three moments stands in for the shuffling.
    """
    n = len(labels)
    # Shrinking the strongest directions lets a subtle difference show.
    kernel = np.linalg.solve(kernel + (np.trace(kernel) / n + 1e-9) * np.eye(n), kernel)
    a, b = _centre(kernel), _centre((labels[:, None] == labels) / np.bincount(labels)[labels])
    variance = 2 * (a * a).sum() * (b * b).sum() / (n * (n - 3))
    if not variance > 1e-20:
        return 0.5
    skew = 8 * (a @ a * a).sum() * (b @ b * b).sum() / n**3 / variance**1.5
    freedom = 8 / max(skew, 1e-2) ** 2
    return float(chi2.sf(freedom + (a * b).sum() * np.sqrt(2 * freedom / variance), freedom))


def _centre(matrix: np.ndarray) -> np.ndarray:
    """Make the diagonal, and every row's and column's sum, zero."""
    n = len(matrix)
    matrix = matrix * (1 - np.eye(n))
    sums = matrix.sum(axis=0)
    centred = matrix - (sums + sums[:, None]) / (n - 2) + sums.sum() / ((n - 1) * (n - 2))
    return centred * (1 - np.eye(n))
