"""Ways to deal series out that respect their classes and groups."""

import numpy as np

# Placing units one by one is a Python loop, so only this many of the largest get that care.
_CAREFULLY_PLACED_UNITS = 1000


def sort_by_class(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows class by class, in order within each, and each one's rank in its class."""
    order = np.argsort(codes, kind="stable")
    return order, np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])


def shuffle_by_class(codes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows class by class, shuffled within each, and each one's rank in its class."""
    shuffled = rng.permutation(len(codes))
    order, rank = sort_by_class(codes[shuffled])
    return shuffled[order], rank


def stratified_folds(
    codes: np.ndarray, units: np.ndarray, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Return each series' fold, with classes spread evenly and every unit kept whole.

    `units` numbers the groups from zero. Unlike `StratifiedGroupKFold`, this takes classes
    smaller than `n_folds` and a million units. With fewer units than folds, some folds are empty.
    """
    sizes = np.bincount(units)
    n_classes = codes.max() + 1
    fold_of_unit = np.zeros(len(sizes), dtype=np.intp)
    shares = np.zeros((n_folds, n_classes))  # share of each class in each fold
    totals = np.maximum(np.bincount(codes), 1)

    # The largest units go, one by one, where their classes are scarcest.
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    n_large = min(np.count_nonzero(sizes > 1), _CAREFULLY_PLACED_UNITS)
    # The classes of all series, unit after unit, and where each unit ends among them
    by_unit, ends = codes[np.argsort(units, kind="stable")], np.cumsum(sizes)
    for unit in order[:n_large]:
        members = by_unit[ends[unit] - sizes[unit] : ends[unit]]
        share = np.bincount(members, minlength=n_classes) / totals
        fold = np.lexsort((shares.sum(axis=1), shares @ share))[0]
        fold_of_unit[unit] = fold
        shares[fold] += share

    # The rest are dealt out in turn, class by class.
    rest = order[n_large:]
    rest = rest[np.argsort(by_unit[ends[rest] - 1], kind="stable")]
    turns = np.argsort(shares.sum(axis=1), kind="stable")
    fold_of_unit[rest] = turns[np.arange(len(rest)) % n_folds]
    return fold_of_unit[units]
