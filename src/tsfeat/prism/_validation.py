"""The validation split."""

import math
from fractions import Fraction

import numpy as np

from tsfeat._core.labels import stratified_folds


def hold_out(
    codes: np.ndarray, groups: np.ndarray | None, fraction: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Mark about `fraction` of each class, in whole groups, leaving every class in training."""
    if fraction is None:
        return np.zeros(len(codes), dtype=bool)
    units = np.arange(len(codes)) if groups is None else groups
    n_units = int(units.max()) + 1
    finest = max(20, math.ceil(1 / min(fraction, 1 - fraction)))
    share = Fraction(float(fraction)).limit_denominator(finest)
    n_folds = min(share.denominator, n_units)
    n_held = max(1, min(round(fraction * n_folds), n_folds - 1))
    # Classes are dealt to the folds in turn, so evenly spaced folds get their share of each.
    folds = stratified_folds(codes, units, n_folds, rng)
    held = np.isin(folds, np.arange(n_held) * n_folds // n_held)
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
