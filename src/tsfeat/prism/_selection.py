"""Which series train and which validate, and how much each counts."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from tsfeat._core.folds import stratified_folds
from tsfeat._core.series import Series
from tsfeat._core.weights import class_weights
from tsfeat.prism._records import TrainingSet


def make_training_set(
    series: Series,
    classes: np.ndarray,
    codes: np.ndarray,
    groups: np.ndarray | None,
    sample_weight: np.ndarray | None,
    class_weight: Any,
    validation_fraction: float | None,
    rng: np.random.Generator,
) -> TrainingSet:
    """Drop the series of weight zero, hold some out, and combine the two kinds of weight."""
    own = np.ones(len(series)) if sample_weight is None else sample_weight / sample_weight.max()
    if len(rows := np.flatnonzero(own)) < len(series):
        series = series.select(rows)
        codes, own = codes[rows], own[rows]
        groups = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
    held = hold_out(codes, groups, validation_fraction, rng)
    weights = own * class_weights(class_weight, classes, codes[~held], own[~held])[codes]
    if not (mean := weights[~held].mean()):
        raise ValueError("class_weight is zero for every class in y. Make one positive.")
    return TrainingSet(series, codes, weights / mean, held)


def hold_out(
    codes: np.ndarray, groups: np.ndarray | None, fraction: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Mark about `fraction` of each class, in whole groups, leaving every class in training."""
    if fraction is None:
        return np.zeros(len(codes), dtype=bool)
    units = np.arange(len(codes)) if groups is None else groups
    n_units = int(units.max()) + 1
    # Write the fraction as so many of so many folds, in steps of a twentieth or finer.
    finest = max(20, math.ceil(1 / min(fraction, 1 - fraction)))
    share = Fraction(float(fraction)).limit_denominator(finest)
    n_folds = min(share.denominator, n_units)
    n_held = max(1, min(round(fraction * n_folds), n_folds - 1))
    # Classes are dealt to the folds in turn, so evenly spaced folds get their share of each.
    folds = stratified_folds(codes, units, n_folds, rng)
    held = np.isin(folds, np.arange(n_held) * n_folds // n_held)
    # A class that is wholly held out gets one unit back. That unit may bring others back too.
    for code in np.setdiff1d(codes, codes[~held]):
        if held[codes == code].all():
            held[units == units[np.argmax(codes == code)]] = False
    if not held.any():
        noun = "series" if groups is None else "group(s)"
        raise ValueError(
            f"validation_fraction={fraction} cannot hold out any of the {n_units} {noun} and still "
            f"train on every class. Use validation_fraction=None, or pass more {noun}."
        )
    return held
