"""The user's table or array of readings, and the roles of its columns."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsfeat._core.checks import require
from tsfeat._core.tables import as_real, is_table, refuse_sparse
from tsfeat.datasets._columns import check_aligned, column, encode, encode_partly
from tsfeat.datasets._lookalikes import determines
from tsfeat.datasets._recording import RowReader, table_reader, take
from tsfeat.datasets._resample import SCAN_ROWS
from tsfeat.datasets._timestamps import as_times, zone_of_text


@dataclass
class Readings:
    """A table or a 2-D array with one row per reading, and the roles of its columns.

    The columns of an array are named by position.
    """

    data: Any
    channels: list[Any]
    time: Any = None
    recording: Any = None

    def __len__(self) -> int:
        return len(self.data)

    def column(self, name: Any, cure: str = "") -> Any:
        if is_table(self.data):
            return column(self.data, name, "X", cure)
        if name not in range(self.data.shape[1]):
            raise ValueError(
                f"There is no column {name!r} in X, an array of shape {self.data.shape}. Name "
                "its columns by position, or pass a pandas or polars DataFrame."
            )
        return self.data[:, name]

    def reader(self) -> RowReader:
        if is_table(self.data):
            return table_reader(self.data, self.channels, [self.time, self.recording], "X")
        return lambda rows: self.data[rows].T[self.channels].astype(np.float64, copy=False)

    def times(self) -> np.ndarray | None:
        return None if self.time is None else as_times(self.column(self.time), "The time in X")

    def ids(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted recordings, and each row's index into them."""
        if self.recording is None:
            return np.zeros(1, dtype=np.int64), np.broadcast_to(np.uint8(0), len(self))
        # Taking such a table for one recording would join several whose column was renamed.
        cure = (
            "The model tells recordings apart by it. If X is one recording, add that column with "
            "the same id in every row; otherwise give the column of ids that name."
        )
        return encode_ids(self.column(self.recording, cure), f"Column {self.recording!r} of X")

    def zone(self) -> Any:
        """Return the timestamps' time zone, if they have one. For text, the first row's offset."""
        dtype = self._time_type()
        zone = getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)
        if zone is None and dtype is not None and len(self):
            return zone_of_text(str(take(self.column(self.time), np.zeros(1, int)).item()))
        return zone

    def unit(self) -> str:
        """Return the unit of datetimes or durations. Text has none, and gets microseconds."""
        dtype = self._time_type()
        if isinstance(dtype, np.dtype) and dtype.kind in "Mm":
            return np.datetime_data(dtype)[0]
        return getattr(dtype, "unit", None) or getattr(dtype, "time_unit", "us")

    def _time_type(self) -> Any:
        dtype = None if self.time is None else self.column(self.time).dtype
        return getattr(dtype, "pyarrow_dtype", dtype)


def as_rows(X: Any) -> Any:
    """Return a table as it is, and anything else as an array (n_readings, n_columns)."""
    if is_table(X) and hasattr(X, "__len__"):
        return X
    refuse_dicts(X)
    is_tables = isinstance(X, list | tuple) and len(X) > 0 and is_table(X[0])
    if is_tables or is_table(X) or isinstance(X, Mapping):
        raise ValueError(
            f"X is a {type(X).__name__}, but one DataFrame or array with a row per reading is "
            "needed. Make one, collect a lazy one, or concatenate several with a column of ids "
            "and name that in recording=."
        )
    refuse_sparse(X)
    values = as_real(X, "X")
    if values.ndim not in (1, 2):
        raise ValueError(
            f"X has shape {values.shape}. Pass a DataFrame or an array with one row per reading. "
            "Series that are already cut into windows go straight to ALTTransformer."
        )
    return values if values.ndim == 2 else values[:, None]


def refuse_dicts(X: Any) -> None:
    """Refuse readings in dicts. We cannot tell which library's table should come back."""
    if isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping):
        found, cure = "a list of dicts", "DataFrame(rows)"
    elif isinstance(X, Mapping) and not any(map(is_table, X.values())):
        is_row = all(np.ndim(value) == 0 for value in X.values())
        found, cure = "a dict", "DataFrame([row])" if is_row else "DataFrame(columns)"
    else:
        return
    raise ValueError(
        f"The readings are in {found}, but a table is needed. Pass {cure}, of pandas or polars."
    )


def column_names(data: Any) -> list[Any]:
    return list(data.columns if is_table(data) else range(data.shape[1]))


def match_columns(model: Any, X: Any, *, warn: bool = True) -> Readings:
    """Find a fitted model's columns in `X`: by name if both have names, else by position."""
    data = as_rows(X)
    roles = model.channels_, model.time, model.recording
    if is_table(data) and model.by_name_:
        if absent := [name for name in model.channels_ if name not in list(data.columns)]:
            raise ValueError(
                f"X lacks the channel(s) {absent}. The model was fitted on {model.channels_}, "
                f"and X has {list(data.columns)}. Add or rename them."
            )
        return Readings(data, *roles)

    expected = len(model.channels_) if model.by_name_ else model.n_features_in_
    if data.shape[1] != expected:
        raise ValueError(
            f"X has {data.shape[1]} features, but {type(model).__name__} is expecting {expected} "
            "features as input. Pass one row per reading (X.T if time is the last axis), with "
            + (f"the columns {model.channels_}." if model.by_name_ else "the columns of fit.")
        )
    if model.by_name_:
        if warn:
            pace = "" if model.rate_ is None else f", evenly spaced at {model.rate_:.4g} Hz"
            warnings.warn(
                f"X has no column names, so it is taken for one recording of {model.channels_}"
                f"{pace}. Pass a DataFrame to have that checked.",
                stacklevel=4,
            )
        return Readings(data, list(range(expected)))
    if not is_table(data):
        return Readings(data, *roles)
    names = list(data.columns)
    if set(names) == set(range(expected)):
        return Readings(data, *roles)
    if warn:
        warnings.warn(
            "X has column names, but the model was fitted on an array, so its columns are taken "
            "by position. Fit on a DataFrame to match them by name.",
            stacklevel=4,
        )
    time, recording = (None if role is None else names[role] for role in roles[1:])
    return Readings(data, [names[j] for j in model.channels_], time, recording)


def encode_ids(ids: Any, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Do what `encode` does, in blocks: as Python objects, a week of ids would take gigabytes."""
    edges = range(0, len(ids), SCAN_ROWS)
    found = []
    for i in edges:
        block = take(ids, slice(i, i + SCAN_ROWS))
        constant = hasattr(block, "unique") and len(block.unique()) == 1
        distinct, codes = encode(
            take(block, slice(1)) if constant else block,
            what if not i else f"{what}, counted from row {i},",
        )
        found.append((distinct, codes.astype(np.min_scalar_type(len(distinct)))))
    everyone = encode([one for distinct, _ in found for one in distinct], what)[0]
    merged = np.empty(len(ids), np.min_scalar_type(len(everyone)))
    for i, (distinct, codes) in zip(edges, found, strict=True):
        merged[i : i + SCAN_ROWS] = everyone.searchsorted(distinct)[codes]
    return everyone, merged


def per_row(values: Any, data: Any, name: str) -> Any:
    """Return `y` or `groups` as one column that is as long as the data."""
    if values is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None. Pass one label, "
            "or a missing one, per reading."
        )
    if isinstance(values, str):
        raise ValueError(
            f"{name}={values!r} is a name, but one entry per reading is needed. "
            f"Pass table[{values!r}]."
        )
    if is_table(values) and values.shape[1] == 1:
        values = values[values.columns[0]]
    elif not hasattr(values, "shape") and not isinstance(values, list | tuple):
        values = np.asarray(values)
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    shape = (len(values),) if isinstance(values, list | tuple) else tuple(values.shape)
    if shape != (len(data),):
        raise ValueError(
            f"X has {len(data)} rows, but {name} has shape {shape}. Pass one entry per reading, "
            "such as table[column]; if time is the last axis of X, pass X.T."
        )
    check_aligned(data, values, name)
    return values


def choose_columns(model: Any, data: Any, y: Any, groups: Any) -> Readings:
    """Settle which columns are channels. One that `y` or `groups` was taken from is none."""
    readings = Readings(data, [], model.time, model.recording)
    names = column_names(data)
    taken = [name for name in (model.time, model.recording) if name is not None]
    for name in taken:
        readings.column(name)
    for given in (y, groups):
        name = getattr(given, "name", None)
        if is_table(data) and name in names and _is_copy_of(readings.column(name), given):
            taken.append(name)

    if model.channels is None:
        readings.channels = [name for name in names if name not in taken]
    else:
        one = np.isscalar(model.channels)
        readings.channels = [model.channels] if one else np.array(model.channels, object).tolist()
    valid = readings.channels and not any(name in taken for name in readings.channels)
    require(valid, "channels", model.channels, f"one or more columns of X other than {taken}")
    for name in readings.channels:
        readings.column(name)
    return readings


def _is_copy_of(column: Any, given: Any) -> bool:
    """Tell whether `given` is `column`, perhaps with some labels blanked or renamed."""
    mine, theirs = (encode_partly(values, "y")[1] for values in (column, given))
    known = (mine >= 0) & (theirs >= 0)
    return determines(mine[known], theirs[known]) and determines(theirs[known], mine[known])
