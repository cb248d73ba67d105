"""Correcting a classifier's read-out for one subject, from a few of their series."""

from dataclasses import replace

import numpy as np

from tsfeat.alt.readout import Block, Readout, fit_with_shares

_CAUTION = 0.25  # where classes are missing, the share of a correction that only lowers scores
_ADAPTING_PENALTY = 0.3


def adapt_readout(
    readout: Readout, blocks: list[Block], features: np.ndarray, codes: np.ndarray
) -> Readout:
    """Fit the read-out's errors on a few series, and add that fit to it."""
    present = np.isin(np.arange(len(readout.intercept)), codes)
    errors = np.where(codes[:, None] == np.arange(len(present)), 1, -1) - readout.scores(features)
    # Raising the given classes together would take series from the classes that were not given.
    errors = (errors - errors[:, present].mean(axis=1, keepdims=True)) * present
    if not present.all():
        errors -= _CAUTION * errors.max(axis=1, keepdims=True) * present
    # Mirrored rows leave the fit no intercept, which would shift every series alike.
    features, errors = np.vstack([features, -features]), np.vstack([errors, -errors])
    correction = fit_with_shares(features, blocks, readout.shares, errors, _ADAPTING_PENALTY)
    coef, intercept = readout.coef + correction.coef, readout.intercept + correction.intercept
    return replace(readout, coef=coef, intercept=intercept)
