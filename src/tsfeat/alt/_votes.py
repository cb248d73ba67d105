"""Classes through the read-out: their targets, their folds, and votes that do not leak."""

from dataclasses import dataclass, replace

import numpy as np

from tsfeat._core.threads import one_blas_thread
from tsfeat.alt._digests import look_up
from tsfeat.alt._fitting import TrainingFeatures
from tsfeat.alt._folds import make_trial, vote_folds
from tsfeat.alt._training import TrainingSet
from tsfeat.alt.readout import Block, Readout, calibrate, fit_readout, fit_with_shares

_ADAPTING_PENALTY = 0.3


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
    features: TrainingFeatures,
    training: TrainingSet,
    class_weights: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Readout, TrainingScores]:
    codes = training.codes
    n, sizes = len(codes), np.bincount(codes)
    is_member = codes[:, None] == np.arange(len(sizes))
    # Halfway to balanced, so that a large penalty does not erase a rare class.
    totals = np.bincount(codes, training.weights)
    weights = training.weights / np.sqrt(totals[codes])
    weights /= weights.mean()
    fold, together = vote_folds(training, rng)
    targets = np.where(is_member, np.float32(1), np.float32(-1))
    problem = features.problem(targets, weights, fold)
    solution = fit_readout(problem, make_trial(training, weights, rng), rng)

    # A class with few series beside those held out together could not be recognised without them.
    cells = together * len(sizes) + codes
    _, cell, inside = np.unique(cells, return_inverse=True, return_counts=True)
    share = 1 / (1 + sizes[codes] - inside[cell])[:, None]
    scores = solution.held_out + share * (solution.fitted - solution.held_out)

    # A little doubt in the labels keeps the sharpness finite when every vote is right.
    doubt = 1 / (n + 2)
    wanted = np.where(is_member, 1 - doubt, doubt / (len(sizes) - 1))
    wanted *= (class_weights[codes] * training.weights)[:, None] * (class_weights > 0)
    odds = class_weights * totals / np.bincount(codes, weights)  # what the ridge has left undone
    with one_blas_thread():
        calibration = calibrate(scores, wanted, np.log(np.maximum(odds / odds.max(), 1e-200)))
    readout = Readout(solution.coef, solution.intercept, calibration, solution.shares)
    digests, first = np.unique(training.digests, return_index=True)
    return readout, TrainingScores(digests, scores[first])


def adapt_readout(
    readout: Readout, blocks: list[Block], features: np.ndarray, codes: np.ndarray
) -> Readout:
    """Fit the read-out's errors on a few series, and add that fit to it."""
    present = np.isin(np.arange(len(readout.intercept)), codes)
    errors = np.where(codes[:, None] == np.arange(len(present)), 1, -1) - readout.scores(features)
    # Raising the given classes together would take series from the classes that were not given.
    errors = (errors - errors[:, present].mean(axis=1, keepdims=True)) * present
    # Mirrored rows leave the fit no intercept, which would shift every series alike.
    features, errors = np.vstack([features, -features]), np.vstack([errors, -errors])
    correction = fit_with_shares(features, blocks, readout.shares, errors, _ADAPTING_PENALTY)
    coef, intercept = readout.coef + correction.coef, readout.intercept + correction.intercept
    return replace(readout, coef=coef, intercept=intercept)


def soften(votes: np.ndarray) -> np.ndarray:
    """Centre each series' votes and draw them toward unit length, which keeps their order.

    Votes of training series come from smaller fits than those of new series. This evens them out.
    """
    votes = votes - votes.mean(axis=1, keepdims=True)
    return votes / np.sqrt(0.5 + (votes * votes).sum(axis=1, keepdims=True))
