"""Any accepted input -> one checked `Series`."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from tsfeat._core.series import CHUNK_VALUES, Series
from tsfeat._core.tables import as_real, is_pandas, is_table, refuse_sparse

_FORMS = (
    "a table (n_series, n_timepoints), an array (n_series, n_channels, n_timepoints) "
    "or a list of arrays"
)
# Sizes that suggest swapped axes: series this short with even more channels, or a table this
# narrow for a model of far longer series.
_FEW_TIMEPOINTS, _FEW_COLUMNS = 64, 8
_TRANSPOSE_EACH = "[np.asarray(x).T for x in X]"  # a polars table has no T


def check_fitted(estimator: Any) -> None:
    # scikit-learn's check builds the tags each time, which shows when predicting one series.
    if not hasattr(estimator, "n_channels_in_"):
        name = type(estimator).__name__
        raise NotFittedError(f"This {name} is not fitted yet. Call fit with training data first.")


def check_series(estimator: Any, X: Any, *, reset: bool) -> Series:
    """Check `X`, and record its shape on the estimator (`reset`) or compare it with the record.

    The record is `n_channels_in_` and `n_timepoints_in_` (the longest length), and for a table
    scikit-learn's `n_features_in_` and `feature_names_in_`. That holds only names that are text;
    others, such as numbers, go in `column_labels_in_`.
    """
    if not reset:
        check_fitted(estimator)
    source, is_2d = _as_source(X)
    n_channels = len(source[0])
    if not reset and n_channels != estimator.n_channels_in_:
        raise ValueError(
            f"X has {n_channels} channel(s), but {type(estimator).__name__} was fitted on "
            f"{estimator.n_channels_in_}. Pass the same channels, as (n_series, "
            f"{estimator.n_channels_in_}, n_timepoints). {_layout_cure(X, source, is_2d)}"
        )
    if is_2d:
        _check_table(estimator, X, source[0].shape[1], reset=reset)
    series = Series(source, _lengths(source))
    if reset:
        longest = int(series.lengths.max())
        estimator.n_channels_in_, estimator.n_timepoints_in_ = n_channels, longest
        if n_channels > longest and longest <= _FEW_TIMEPOINTS:
            warnings.warn(
                f"X has {n_channels} channels but only {longest} time points. "
                + _layout_cure(X, source, is_2d),
                stacklevel=3,
            )
    return series


def check_one_series(estimator: Any, series: Any) -> Series:
    """Check one series for a fitted estimator, and return it as a batch."""
    [values] = _as_list([series])
    if len(values) != estimator.n_channels_in_:
        raise ValueError(
            f"The series has {len(values)} channel(s), but {type(estimator).__name__} was fitted "
            f"on {estimator.n_channels_in_}. Pass the same channels, one in each row. If they are "
            "in the columns, as in a DataFrame of readings, pass np.asarray(series).T."
        )
    return check_series(estimator, [values], reset=False)


def _layout_cure(X: Any, source: np.ndarray | list[np.ndarray], is_2d: bool) -> str:
    """Say how to put channels before time, in code that works on this kind of `X`."""
    if isinstance(source, list):
        return f"If each series has a row for each time point, pass {_TRANSPOSE_EACH}."
    if not is_2d:
        return "If time is the middle axis, pass X.transpose(0, 2, 1)."
    array = "X" if isinstance(X, np.ndarray) else "np.asarray(X)"
    return f"If X is one series, pass {array}[None], or {array}.T[None] if time runs down its rows."


def _check_table(estimator: Any, X: Any, width: int, *, reset: bool) -> None:
    """Record a table's columns, or compare them with the record."""
    if not reset and not hasattr(estimator, "n_features_in_"):
        _refuse_series_in_columns(width, estimator.n_timepoints_in_)
    is_named = is_table(X)
    is_new_width = width != getattr(estimator, "n_features_in_", width)
    # scikit-learn's check is slow, so a plain array of the known width goes without it.
    if reset or is_named or is_new_width or hasattr(estimator, "feature_names_in_"):
        table = X if is_named else np.empty((1, width))
        validate_data(estimator, table, reset=reset, skip_check_array=True)
    if is_pandas(X) and not hasattr(estimator, "feature_names_in_"):
        labels = np.array(X.columns)
        if labels.dtype.kind not in "fiu":
            labels = np.array([str(label) for label in X.columns])
        if reset:
            estimator.column_labels_in_ = labels
        elif hasattr(estimator, "column_labels_in_"):
            _refuse_other_order(labels, estimator.column_labels_in_)


def _refuse_series_in_columns(width: int, fitted_length: int) -> None:
    if width < fitted_length and width <= np.clip(fitted_length // _FEW_COLUMNS, 1, _FEW_COLUMNS):
        raise ValueError(
            f"X has {width} column(s), so each row would be a series of {width} time point(s), "
            f"but the training series had up to {fitted_length}. If the series run down the "
            "columns, pass X.T. If they really are this short, pass X[:, None]."
        )


def _refuse_other_order(labels: np.ndarray, fitted: np.ndarray) -> None:
    """Columns may be numbered anew, but those with a known label must keep their order."""
    if np.array_equal(labels, fitted):
        return
    shared = set(labels.tolist()) & set(fitted.tolist())
    now, before = ([x for x in side.tolist() if x in shared] for side in (labels, fitted))
    for found, expected in zip(now, before, strict=False):
        if found != expected:
            raise ValueError(
                f"X has its columns in another order than in fit: {found!r} comes before "
                f"{expected!r}. Columns are time points, so put them in the training table's "
                "order, as with X[X_train.columns]."
            )


def _as_source(X: Any) -> tuple[np.ndarray | list[np.ndarray], bool]:
    """Return a 3-D array or a list of 2-D ones, and whether `X` is a table."""
    refuse_sparse(X)
    if _is_list_of_series(X):
        return _as_list(X), False
    values = as_real(X, "X")
    if values.ndim not in (2, 3):
        cure = (
            "Reshape your data with X.reshape(1, -1) if it is one series."
            if values.ndim < 2
            else "Merge the extra axes into channels with X.reshape(len(X), -1, X.shape[-1])."
        )
        raise ValueError(f"X is {values.ndim}-D, shape {values.shape}; expected {_FORMS}. {cure}")
    if not values.size:
        what = "feature(s)" if len(values) else "sample(s)"
        raise ValueError(
            f"X is empty: it has 0 {what} (shape={values.shape}) while a minimum of 1 is "
            "required. Pass at least one series with one value."
        )
    return (values[:, None], True) if values.ndim == 2 else (values, False)


def _is_list_of_series(X: Any) -> bool:
    if not isinstance(X, list | tuple):
        # An object array or a pandas or polars column, with a series in each cell
        if getattr(X, "ndim", len(getattr(X, "shape", ()))) != 1:
            return False
        return len(X) > 0 and hasattr(next(iter(X)), "__len__")
    if not any(hasattr(item, "__len__") and not isinstance(item, str) for item in X):
        return False
    if not isinstance(X[0], list | tuple):
        return True
    is_nested_table = all(isinstance(row, list | tuple) and len(row) == len(X[0]) for row in X)
    return not (is_nested_table and len(X[0]) and np.ndim(X[0][0]) == 0)


def _as_list(X: Any) -> list[np.ndarray]:
    source: list[np.ndarray] = []
    for i, item in enumerate(X):
        values = as_real(item, f"Series {i}")
        if values.ndim not in (1, 2):
            raise ValueError(
                f"Series {i} has shape {values.shape}. Pass each series as (n_timepoints,) or "
                "(n_channels, n_timepoints)."
            )
        if not values.size:
            raise ValueError(f"Series {i} is empty. Remove it, and its label.")
        source.append(values if values.ndim == 2 else values[None])
        if len(source[i]) != len(source[0]):
            raise ValueError(
                f"Series {i} has {len(source[i])} channels but series 0 has {len(source[0])}. "
                "Give each series the same channels (NaN for a missing one); if time is the "
                f"first axis, pass {_TRANSPOSE_EACH}."
            )
    return source


def _lengths(source: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """Return each length without trailing padding, refusing infinity and series with no value."""
    if isinstance(source, list):
        return np.concatenate([_block_lengths(x[None], i) for i, x in enumerate(source)])
    if source.size <= CHUNK_VALUES:
        return _block_lengths(source, 0)
    # Until some series is padded, the lengths take no memory.
    lengths = np.broadcast_to(np.int64(source.shape[2]), len(source))
    step = max(1, CHUNK_VALUES // source[0].size)
    for i in range(0, len(source), step):
        found = _block_lengths(source[i : i + step], i)
        if found.min() < source.shape[2]:
            lengths = lengths if lengths.flags.writeable else lengths.copy()
            lengths[i : i + step] = found
    return lengths


def _block_lengths(block: np.ndarray, first: int) -> np.ndarray:
    """Do the same for one array, whose series are numbered from `first` in errors."""
    finite = np.isfinite(block)
    if finite.all():
        return np.full(len(block), block.shape[2], dtype=np.int64)
    if np.isinf(block).any():
        i, channel, t = np.argwhere(np.isinf(block))[0]
        raise ValueError(
            f"Series {first + i} holds infinity in channel {channel} at time point {t}. Replace "
            "it with a finite value, or with NaN to have it interpolated."
        )
    present = finite.any(axis=1)
    empty = np.flatnonzero(~present.any(axis=1))
    if len(empty):
        raise ValueError(f"Series {first + empty[0]} is all NaN. Remove it, and its label.")
    return (block.shape[2] - present[:, ::-1].argmax(axis=1)).astype(np.int64)


def check_input_features(estimator: Any, input_features: Any) -> None:
    """Check the argument of `get_feature_names_out`, in scikit-learn's words."""
    check_fitted(estimator)
    if input_features is None:
        return
    names = getattr(estimator, "feature_names_in_", None)
    if names is not None and not np.array_equal(names, input_features):
        raise ValueError("input_features is not equal to feature_names_in_. Leave it out.")
    if len(input_features) != (width := getattr(estimator, "n_features_in_", len(input_features))):
        raise ValueError(
            f"input_features should have length equal to number of features ({width}), got "
            f"{len(input_features)}. Leave it out."
        )
