"""The tables and arrays of any library -> numpy arrays of real numbers."""

import datetime
import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

_TIMES = datetime.date | datetime.time | datetime.timedelta | np.datetime64 | np.timedelta64


def is_table(X: Any) -> bool:
    """Tell whether `X` has named columns, as pandas, polars and pyarrow tables have."""
    return hasattr(X, "columns")


def is_pandas(X: Any) -> bool:
    return hasattr(X, "iloc")


def refuse_sparse(X: Any) -> None:
    if sparse.issparse(X):
        raise TypeError("Sparse input is not supported. Pass X.toarray().")


def as_real(X: Any, name: str) -> np.ndarray:
    """Return an array of real numbers, without a copy where `X` already holds one."""
    if isinstance(X, str | os.PathLike):
        raise ValueError(
            f"{name} is the text or path {str(X)[:80]!r}, not numbers. If it names a file, read "
            "that first, with pandas, polars or tsfeat.datasets.load_series."
        )
    if is_table(X):
        return _table_values(X, name)
    if hasattr(X, "detach"):  # torch; numpy has no bfloat16
        X = X.detach().cpu()
        X = X.float() if X.is_floating_point() and X.element_size() < 4 else X
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        values = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} has channels of unequal length. Pad them with NaN.") from error
    if values.dtype.kind in "fiub":
        return values
    if values.dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported in {name}. Pass the real and imaginary parts as channels."
        )
    cure = "Convert it to numbers, or leave it out; labels go in y."
    if values.dtype.kind != "O":
        raise ValueError(f"{name} holds text or dates ({values.dtype}), not numbers. {cure}")
    return _objects_as_real(values, name, cure)


def _objects_as_real(objects: np.ndarray, name: str, cure: str) -> np.ndarray:
    values = objects.copy()
    for index, value in np.ndenumerate(objects):
        if type(value).__name__ == "NAType":  # pandas' NA, which numpy cannot convert
            values[index] = np.nan
        elif isinstance(value, _TIMES | complex | np.complexfloating):
            raise ValueError(f"{name} holds {value!r} at index {index}, not a real number. {cure}")
        elif isinstance(value, str | bytes):
            raise ValueError(f"{name} holds the text {value!r} at index {index}. {cure}")
        elif isinstance(value, list | tuple | np.ndarray) or is_pandas(value):
            raise ValueError(
                f"{name} holds whole series in its cells. Pass that column by itself or, for "
                "several channels, [np.stack(row) for row in table.to_numpy()]."
            )
    return values.astype(np.float64)


def _table_values(table: Any, name: str) -> np.ndarray:
    if not _merges_wrongly(table) and (values := np.asarray(table)).dtype.kind in "fiub":
        return values
    columns = []
    for label, column in _columns(table):
        try:
            columns.append(as_real(column, f"Column {label!r} of {name}"))
        except TypeError as error:
            raise ValueError(
                f"Column {label!r} of {name} does not hold numbers. Convert it, or leave it out."
            ) from error
    return np.column_stack(columns) if columns else np.empty(table.shape)


def _merges_wrongly(table: Any) -> bool:
    """Whether the table's library would make up numbers if it merged the columns itself."""
    if is_pandas(table):  # a missing value among integer categories becomes -9.2e18
        return any(hasattr(dtype, "categories") for dtype in table.dtypes.tolist())
    # polars turns dates into numbers
    return hasattr(table, "to_series") and any(dtype.is_temporal() for dtype in table.dtypes)


def _columns(table: Any) -> Iterable[tuple[Any, Any]]:
    """Return the label and the values of each column of a pandas, pyarrow or polars table."""
    if is_pandas(table):
        return table.items()
    return [(label, table[label]) for label in getattr(table, "column_names", table.columns)]
