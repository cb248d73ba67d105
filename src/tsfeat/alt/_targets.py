"""Numbers through the read-out: checking them, scaling them, and how far to trust the fit."""

from dataclasses import replace
from typing import Any

import numpy as np

from tsfeat._core.tables import as_real
from tsfeat.alt._fitting import TrainingFeatures
from tsfeat.alt._folds import make_trial, subject_folds
from tsfeat.alt._training import TrainingSet
from tsfeat.alt.readout import Calibration, Readout, fit_readout

_BINS = 3


def check_targets(y: Any, n_series: int) -> np.ndarray:
    """Return float64 targets, (n_series,) or (n_series, n_outputs)."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None. Pass a number for "
            "each series."
        )
    if np.asarray(y).dtype.kind in "SUT":
        raise ValueError("y holds text, but numbers are needed. For classes, use ALTTransformer.")
    targets = as_real(y, "y").astype(np.float64)
    if targets.ndim not in (1, 2) or len(targets) != n_series or not targets.size:
        raise ValueError(
            f"y has shape {targets.shape}, but there are {n_series} series. Pass one number for "
            "each, or a table with one row for each."
        )
    if not np.isfinite(targets).all():
        raise ValueError(
            f"y contains NaN or infinity, for series {np.argwhere(~np.isfinite(targets))[0, 0]}. "
            "Give it a value, or remove the series."
        )
    return targets


def target_bins(targets: np.ndarray) -> np.ndarray:
    """Stand-in classes, so that laws come from the whole range and channels can be screened.

    One target's bins would screen out the channels that only another needs, so several get none.
    """
    if targets.shape[1] > 1:
        return np.zeros(len(targets), dtype=np.intp)
    edges = np.quantile(targets, np.arange(1, _BINS) / _BINS)
    at_top = edges[0] == targets.max()  # most targets are the largest, as oxygen saturations are
    bins = np.searchsorted(edges, targets[:, 0], "right" if at_top else "left")
    return np.unique(bins, return_inverse=True)[1]


def fit_targets(
    features: TrainingFeatures, training: TrainingSet, targets: np.ndarray, rng: np.random.Generator
) -> Readout:
    weights = training.weights
    offsets = targets - targets[0]
    spread = np.where(offsets.any(axis=0), np.abs(offsets).max(axis=0), 1)
    offsets /= spread  # first, so that no square overflows
    mean = np.average(offsets, axis=0, weights=weights)
    deviation = np.sqrt(np.average((offsets - mean) ** 2, axis=0, weights=weights))
    standard = (offsets - mean) / np.where(deviation > 0, deviation, 1)

    training = replace(training, codes=np.zeros_like(training.codes))
    fold = subject_folds(training, np.arange(len(targets)), rng)
    problem = features.problem(standard, weights, fold)
    solution = fit_readout(problem, make_trial(training, weights, rng), rng)

    gain = _trust(solution.held_out, standard, weights, fold) * deviation * spread
    calibration = Calibration(gain, targets[0] + mean * spread)
    return Readout(solution.coef, solution.intercept, calibration, solution.shares)


def _trust(
    held_out: np.ndarray, targets: np.ndarray, weights: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """How far the scores can be trusted: the targets' slope on them, less its standard error."""
    # A fit without high targets has a low mean. Left in, that would make any fit look reversed.
    means = np.zeros(targets.shape)
    for inside in (fold == f for f in np.unique(fold)):
        if not inside.all():
            means[inside] = np.average(targets[~inside], axis=0, weights=weights[~inside])
    x, y = held_out - means, targets - means
    squares = np.maximum(weights @ x**2, 1e-12)
    slope = weights @ (x * y) / squares
    error = np.sqrt(weights**2 @ (x * (y - slope * x)) ** 2) / squares
    return (slope - error).clip(0, 1)
