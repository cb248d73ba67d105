"""Class labels, class weights, groups, and folds that respect them."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from tsfeat._core.checks import require
from tsfeat._core.input import as_real

_ONE_EACH = {
    "label": "Pass one label per series. For several at once, wrap the model in scikit-learn's "
    "OneVsRestClassifier, and pass one column of 0 or 1 per label, as MultiLabelBinarizer gives.",
    "group": "Pass one group per series; join several parts into a string.",
}
# Placing units one by one is a Python loop, so only this many of the largest get that care.
_CAREFULLY_PLACED_UNITS = 1000


def encode_labels(y: Any, n_series: int, *, min_classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, in the labels' own type, and each series' index into them."""
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None. Pass class labels, "
            'or use ALTTransformer(output="scaled", statistics="auto"), which alone needs none.'
        )
    y = _column(y, n_series, "label")
    if y.dtype.kind == "c" or has_fractions(y):
        raise ValueError(
            "Unknown label type: y is continuous, but class labels are needed. For regression, "
            "use ALTRegressor."
        )
    classes, codes = np.unique(y, return_inverse=True)
    if len(classes) < min_classes:
        raise ValueError(
            f"y has only one class, {classes.tolist()[0]!r}. Add series of another class, or put "
            'an outlier detector after ALTTransformer(output="scaled").'
        )
    return classes, codes


def encode_known_labels(y: Any, n_series: int, classes: np.ndarray) -> np.ndarray:
    """Return each series' index into the `classes` of a fitted model."""
    labels, codes = encode_labels(y, n_series, min_classes=1)
    known = {label: code for code, label in enumerate(classes.tolist())}
    if new := [label for label in labels.tolist() if label not in known]:
        raise ValueError(
            f"y has the new classes {new}, but the fitted model has {list(known)}. Remove those "
            "series, or fit a new model (for PRISM, with warm_start=False)."
        )
    return np.array([known[label] for label in labels.tolist()])[codes]


def holds_classes(y: Any) -> bool:
    """Tell class labels from no target, several, or one for regression.

    Numbers are a regression target if any has a fraction, or if most of them are distinct.
    """
    if y is None:
        return False
    y = np.asarray(y)
    if y.shape[1:] not in ((), (1,)):
        return False
    if y.dtype.kind == "O" and all(isinstance(value, Real | Decimal) for value in y.flat):
        y = y.astype(np.float64)
    if has_fractions(y):
        return False
    return y.dtype.kind not in "fium" or len(np.unique(y)) <= max(2, y.size / 2)


def has_fractions(y: np.ndarray) -> bool:
    return y.dtype.kind == "f" and bool((y != np.floor(y)).any())


def encode_groups(groups: Any, n_series: int) -> np.ndarray | None:
    """Number the groups from zero."""
    if groups is None:
        return None
    return np.unique(_column(groups, n_series, "group"), return_inverse=True)[1]


def _column(given: Any, n_series: int, noun: str) -> np.ndarray:
    """Return one label or group for each series, as an array of their own type."""
    # As objects all keep their type: numpy would turn a NaN or a number among strings into text.
    is_list = isinstance(given, list | tuple)
    values = np.array(given, dtype=object) if is_list else np.asarray(given)
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise ValueError(
            f"{'y' if noun == 'label' else 'groups'} should be a 1d array, got an array of shape "
            f"{getattr(given, 'shape', values.shape)} instead. {_ONE_EACH[noun]}"
        )
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if len(values) != n_series:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_series} series but {len(values)} "
            f"{noun}s. Pass one {noun} per series."
        )
    if (missing := _find_missing(values)).any():
        i = missing.argmax()
        raise ValueError(
            f"The {noun} of series {i} is missing (NaN, None or infinity): {values[i]}. "
            f"Give it a {noun}, or remove the series."
        )
    if values.dtype.kind != "O":
        return values
    if noun == "group" and all(isinstance(value, tuple) for value in values):
        return values  # such as (site, subject)
    is_text = _check_objects(values, noun)
    return values if is_text and not is_list else np.array(values.tolist())


def _check_objects(values: np.ndarray, noun: str) -> bool:
    """Refuse collections, and text among other values. Return whether all are text."""
    for i, value in enumerate(values):
        if isinstance(value, list | tuple | set | frozenset | np.ndarray):
            raise ValueError(f"Series {i} has the {noun}s {value!r}. {_ONE_EACH[noun]}")
    is_text = np.array([isinstance(value, str) for value in values])
    if is_text.any() and not is_text.all():
        i, j = int(is_text.argmax()), int(is_text.argmin())
        raise ValueError(
            f"The {noun}s mix text ({values[i]!r}, series {i}) with other values "
            f"({values[j]!r}, series {j}). Convert them to one type."
        )
    return bool(is_text.all())


def _find_missing(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "OT":  # "T" is numpy's StringDType, which can hold a missing value
        return np.array([not isinstance(value, str) and _is_missing(value) for value in values])
    return ~np.isfinite(values) if values.dtype.kind in "fMm" else np.zeros(len(values), bool)


def _is_missing(value: Any) -> bool:
    if isinstance(value, Real):
        return not np.isfinite(float(value))
    return value is None or str(value) in ("<NA>", "NaT")


def class_weights(
    class_weight: Any,
    classes: np.ndarray,
    codes: np.ndarray,
    sample_weight: np.ndarray | None = None,
) -> np.ndarray:
    """Return one weight per class, for `None`, `"balanced"` or a dict keyed by label.

    `"balanced"` gives each class the same total, with each series counted by its `sample_weight`.
    """
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, sample_weight, minlength=len(classes))
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
    wanted = "None, 'balanced' or a dict from label to weight"
    require(isinstance(class_weight, dict), "class_weight", class_weight, wanted)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so spare keys are a mistake only while some class has no weight.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, not in y. Use the labels {labels}.")
    weights = [class_weight.get(label, 1.0) for label in labels]
    valid = all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in weights) and any(weights)
    wanted = "finite weights of zero or more, at least one of them positive"
    require(valid, "class_weight", class_weight, wanted)
    return np.array(weights, dtype=np.float64)


def check_sample_weight(sample_weight: Any, n_series: int) -> np.ndarray | None:
    """Return one weight per series as a new float64 array, or `None` if all weigh one."""
    if sample_weight is None:
        return None
    weights = as_real(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape != (n_series,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_series} series. Pass one "
            f"weight per series, of shape ({n_series},)."
        )
    if (invalid := ~np.isfinite(weights) | (weights < 0)).any():
        i = invalid.argmax()
        raise ValueError(
            f"sample_weight is {weights[i]} for series {i}. Use finite weights of zero or more."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every series. Make some weights positive.")
    return None if (weights == 1).all() else weights


def shuffle_by_class(codes: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows class by class, shuffled within each, and each one's rank in its class."""
    order = rng.permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    return order, np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])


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
