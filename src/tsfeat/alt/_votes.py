"""Classes through the read-out: their targets, their folds, and votes that do not leak."""

from dataclasses import dataclass

import numpy as np

from tsfeat._core.labels import stratified_folds
from tsfeat._core.threads import one_blas_thread
from tsfeat.alt._digests import look_up
from tsfeat.alt._training import TrainingSet
from tsfeat.alt.readout import Readout, calibrate, fit_ridge
from tsfeat.alt.readout._ridge import Features

_MANY_SERIES = 5000  # beyond this, five folds lose nothing against ten


@dataclass(frozen=True, eq=False)
class TrainingScores:
    """The held-out scores of the training series, under their sorted digests."""

    digests: np.ndarray
    scores: np.ndarray

    def votes(self, scores: np.ndarray, digests: np.ndarray) -> np.ndarray:
        """Turn scores into votes, after giving any training series its held-out scores."""
        found, places = look_up(self.digests, digests)
        scores[found] = self.scores[places]
        scores[:] = soften(scores)
        return scores


def fit_classes(
    features: Features,
    n_features: int,
    training: TrainingSet,
    class_weights: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Readout, TrainingScores]:
    codes, groups = training.codes, training.groups
    n, sizes = len(codes), np.bincount(codes)
    is_member = codes[:, None] == np.arange(len(sizes))
    # Plain leave-one-out would leak through the intercept; stratified folds do not.
    n_folds = int(np.clip(np.median(sizes), 2, 10 if n <= _MANY_SERIES else 5))
    fold = stratified_folds(codes, groups, n_folds, rng)
    targets = np.where(is_member, np.float32(1), np.float32(-1))
    ridge = fit_ridge(features, n_features, targets, fold)

    # A class with few series outside a group could not be recognised without that group.
    _, cell, inside = np.unique(
        groups * len(sizes) + codes, return_inverse=True, return_counts=True
    )
    share = 1 / (1 + sizes[codes] - inside[cell])[:, None]
    scores = ridge.held_out + share * (ridge.fitted - ridge.held_out)

    # A little doubt in the labels keeps the sharpness finite when every vote is right.
    doubt = 1 / (n + 2)
    wanted = np.where(is_member, 1 - doubt, doubt / (len(sizes) - 1))
    wanted *= class_weights[codes, None] * (class_weights > 0)
    with one_blas_thread():
        calibration = calibrate(scores, wanted, with_shift=bool(np.ptp(class_weights)))
    coef = np.ascontiguousarray(ridge.coef, dtype=np.float32)
    digests, first = np.unique(training.digests, return_index=True)
    return Readout(coef, ridge.intercept, calibration), TrainingScores(digests, scores[first])


def soften(votes: np.ndarray) -> np.ndarray:
    """Centre each series' votes and draw them toward unit length, which keeps their order.

    Votes of training series come from smaller fits than those of new series. This evens them out.
    """
    votes = votes - votes.mean(axis=1, keepdims=True)
    return votes / np.sqrt(0.5 + (votes * votes).sum(axis=1, keepdims=True))
