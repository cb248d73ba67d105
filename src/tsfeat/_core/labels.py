"""Class labels and groups, checked and numbered."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

_ONE_EACH = {
    "label": "Pass one label per series. For several at once, wrap the model in scikit-learn's "
    "OneVsRestClassifier, and pass one column of 0 or 1 per label, as MultiLabelBinarizer gives.",
    "group": "Pass one group per series; join several parts into a string.",
}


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
