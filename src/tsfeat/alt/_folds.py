"""Which series are held out together: when choosing, and for the training votes."""

import numpy as np

from tsfeat._core.folds import sort_by_class, stratified_folds
from tsfeat.alt._training import TrainingSet
from tsfeat.alt.readout import Trial, thin

_TRIAL_SERIES = 640  # enough to choose on, and cheap beside the final solve
_TRIAL_FOLDS = 5
_FEW_SERIES = 500  # beyond this, five folds lose nothing against ten
_ENOUGH_GROUPS = 10  # in each class, to hold them out for the votes
_FEWEST_GROUPS = 4  # in the median class, for the trial to say how sure one may be of new groups
_CAUTIOUS_SOFTENING = 0.3
_MOST_LENIENT = 0.1


def make_trial(training: TrainingSet, weights: np.ndarray, rng: np.random.Generator) -> Trial:
    rows, weights = thin(weights, _TRIAL_SERIES, rng)
    # Without groups, new series may well be of known subjects. Those suit a smaller penalty,
    # and the more so the more series there are.
    leniency = 1.0 if training.has_groups else max(len(rows) / len(training.codes), _MOST_LENIENT)
    return Trial(rows, weights, subject_folds(training, rows, rng), leniency)


def subject_folds(training: TrainingSet, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return folds of `rows` that ask what will carry over to new subjects.

    Without groups they are runs of each class in row order: rows usually come by subject and
    time, so that nearly holds subjects out.
    """
    codes, groups = training.codes[rows], np.unique(training.groups[rows], return_inverse=True)[1]
    if training.has_groups and groups.any():
        # With more folds than a class has groups, each would upset the balance of the classes.
        n_folds = int(np.clip(np.median(_groups_per_class(codes, groups)).round(), 2, _TRIAL_FOLDS))
        return stratified_folds(codes, groups, n_folds, rng)
    _, first, copies = np.unique(training.copies[rows], return_index=True, return_inverse=True)
    return _runs(codes, _count_folds(codes, _TRIAL_FOLDS))[first[copies]]


def vote_folds(
    training: TrainingSet, rng: np.random.Generator, most: int = 10
) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' fold, and the sets of series that were kept together.

    Votes must serve the classifier that follows. Without the few groups that hold most of a
    class, a fit gives that class useless or even reversed votes; so then groups are split.
    """
    codes, together = training.codes, training.groups
    if not training.has_groups or _groups_per_class(codes, together).min() < _ENOUGH_GROUPS:
        # Copies are split too, but only in a class that has no other series.
        n_classes = codes.max() + 1
        lone = np.bincount(np.unique(training.copies * n_classes + codes) % n_classes)[codes] < 2
        together = np.where(lone, training.copies.max() + np.cumsum(lone), training.copies)
        together = np.unique(together, return_inverse=True)[1]
    # Plain leave-one-out would leak through the intercept; stratified folds do not.
    n_folds = _count_folds(codes, most if len(codes) <= _FEW_SERIES else min(most, 5))
    return stratified_folds(codes, together, n_folds, rng), together


def least_softening(training: TrainingSet) -> float:
    """Return the smallest factor by which the trial may soften the logits.

    Votes that had to split the groups are too sure of new groups. The trial kept them whole, but
    with only two or three a class its scores may be useless by chance.
    """
    spread = _groups_per_class(training.codes, training.groups)
    if not training.has_groups or spread.min() >= _ENOUGH_GROUPS or np.median(spread) < 1.5:
        return 1.0
    return 0.0 if np.median(spread) >= _FEWEST_GROUPS else _CAUTIOUS_SOFTENING


def _groups_per_class(codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Over how many groups each class is spread: one over the sum of their squared shares."""
    n_classes = codes.max() + 1
    cells, sizes = np.unique(groups * n_classes + codes, return_counts=True)
    return np.bincount(codes) ** 2 / np.maximum(np.bincount(cells % n_classes, sizes**2.0), 1)


def _count_folds(codes: np.ndarray, most: int) -> int:
    return int(np.clip(np.median(np.bincount(codes)), 2, most))


def _runs(codes: np.ndarray, n_folds: int) -> np.ndarray:
    """Cut each class, in row order, into `n_folds` runs."""
    order, sorted_rank = sort_by_class(codes)
    rank, sizes = np.empty_like(sorted_rank), np.bincount(codes)
    rank[order] = sorted_rank
    # Classes start in different folds, so that small ones do not crowd the first.
    return (rank * n_folds // sizes[codes] + codes) % n_folds
