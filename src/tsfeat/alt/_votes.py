"""Classes through the read-out: their targets, their folds, and votes that do not leak."""

from dataclasses import dataclass

import numpy as np

from tsfeat._core.threads import one_blas_thread
from tsfeat.alt._digests import look_up
from tsfeat.alt._fitting import TrainingFeatures
from tsfeat.alt._folds import least_softening, make_trial, vote_folds
from tsfeat.alt._training import TrainingSet
from tsfeat.alt.readout import Calibration, Readout, calibrate, fit_readout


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
    sizes = np.bincount(codes)
    is_member = codes[:, None] == np.arange(len(sizes))
    # Halfway to balanced, so that a large penalty does not erase a rare class.
    totals = np.bincount(codes, training.weights)
    weights = training.weights / np.sqrt(totals[codes])
    weights /= weights.mean()
    fold, together = vote_folds(training, rng)
    targets = np.where(is_member, np.float32(1), np.float32(-1))
    problem = features.problem(targets, weights, fold)
    trial = make_trial(training, weights, rng)
    solution = fit_readout(problem, trial, rng)

    # A class with few series beside those held out together could not be recognised without them.
    cells = together * len(sizes) + codes
    _, cell, inside = np.unique(cells, return_inverse=True, return_counts=True)
    share = 1 / (1 + sizes[codes] - inside[cell])[:, None]
    scores = solution.held_out + share * (solution.fitted - solution.held_out)

    wanted = _wanted_probabilities(codes, training.weights, class_weights)
    odds = class_weights * totals / np.bincount(codes, weights)  # what the ridge has left undone
    expected = np.log(np.maximum(odds / odds.max(), 1e-200))
    with one_blas_thread():
        calibration = calibrate(scores, wanted, expected)
        if solution.in_trial is not None and (least := least_softening(training)) < 1:
            # These scores have seen their own groups. Soften the logits, which keeps their order.
            sampled = wanted[trial.rows] * (trial.weights / weights[trial.rows])[:, None]
            modest = calibrate(solution.in_trial, sampled, expected).sharpness
            factor = min(1.0, max(modest / calibration.sharpness, least))
            calibration = Calibration(factor * calibration.sharpness, factor * calibration.shift)
    readout = Readout(solution.coef, solution.intercept, calibration, solution.shares)
    digests, first = np.unique(training.digests, return_index=True)
    return readout, TrainingScores(digests, scores[first])


def _wanted_probabilities(
    codes: np.ndarray, weights: np.ndarray, class_weights: np.ndarray
) -> np.ndarray:
    """Return what calibration aims at: (n, n_classes), each row times its weight."""
    # A little doubt in the labels keeps the sharpness finite when every vote is right.
    doubt, classes = 1 / (len(codes) + 2), np.arange(len(class_weights))
    wanted = np.where(codes[:, None] == classes, 1 - doubt, doubt / (len(classes) - 1))
    # That doubt weighs as the lighter class does, or a heavy class's would swamp a light one.
    mean_weights = np.bincount(codes, weights) / np.bincount(codes)
    usual = class_weights * mean_weights
    return wanted * (weights / mean_weights[codes])[:, None] * np.minimum(usual[codes, None], usual)


def soften(votes: np.ndarray) -> np.ndarray:
    """Centre each series' votes and draw them toward unit length, which keeps their order.

    Votes of training series come from smaller fits than those of new series. This evens them out.
    """
    votes = votes - votes.mean(axis=1, keepdims=True)
    return votes / np.sqrt(0.5 + (votes * votes).sum(axis=1, keepdims=True))
