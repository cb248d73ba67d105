"""Correcting a classifier's read-out for one subject, from a few of their series."""

from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, softmax

from tsfeat.alt.readout import Block, Readout, fit_with_shares

_PENALTY = 0.3


def adapt_readout(
    readout: Readout,
    held_out: np.ndarray,
    blocks: list[Block],
    features: np.ndarray,
    codes: np.ndarray,
) -> Readout:
    """Fit the read-out's errors on a few series, and add that fit to it.

    `held_out` has the training series' held-out scores.
    """
    errors = _aims(readout, held_out)[codes] - readout.scores(features)
    given = np.isin(np.arange(errors.shape[1]), codes)
    errors -= errors[:, given].mean(axis=1, keepdims=True)
    if not given.all():
        # The mean correction reaches all of the subject's series, so a class that it raised would
        # take series from the classes that were not given. It may only lower scores.
        errors -= errors[:, given].mean(axis=0).max()
    errors *= given
    # Mirrored rows leave the fit no intercept, which would shift every series alike.
    features, errors = np.vstack([features, -features]), np.vstack([errors, -errors])
    correction = fit_with_shares(features, blocks, readout.shares, errors, _PENALTY)
    coef, intercept = readout.coef + correction.coef, readout.intercept + correction.intercept
    return replace(readout, coef=coef, intercept=intercept)


def _aims(readout: Readout, held_out: np.ndarray) -> np.ndarray:
    """Return the scores that a series of each class should get, (n_classes, n_classes).

    A hard class falls short of the ridge's targets in every subject, and to make up all of that
    would favour it at the others' cost. Its usual scores teach nothing that is easier within one
    subject. So aim halfway.
    """
    membership = softmax(log_softmax(readout.calibration.logits(held_out), axis=1), axis=0)
    usual, targets = membership.T @ held_out, 2 * np.eye(held_out.shape[1]) - 1
    return (usual + targets) / 2
