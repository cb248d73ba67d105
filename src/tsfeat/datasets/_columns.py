"""Columns of pandas and polars tables, or plain sequences -> checked numpy arrays."""

from typing import Any

import numpy as np

from tsfeat._core.tables import as_real, is_pandas, is_table

Batch = np.ndarray | list[np.ndarray]


def column(table: Any, name: Any, what: str = "the table", cure: str = "") -> Any:
    """Return the one column of this name. `cure` is the advice to give if there is none."""
    if not hasattr(table, "__len__") or not is_table(table):
        raise ValueError(
            f"Column {name!r} was asked for, but {what} is of type {type(table).__name__}. "
            "Pass a pandas or polars DataFrame; read a file, or collect a lazy table, first."
        )
    if isinstance(name, list):
        raise ValueError(
            f"One column of {what} is needed, but got the list {name}. Pass a name by itself; "
            "if several columns make up an id, join them into one first."
        )
    names = list(table.columns)
    if name not in names:
        if is_pandas(table) and name in table.index.names:
            cure = "It is in the index, so call reset_index() first."
        raise ValueError(
            f"There is no column {name!r} in {what}. {cure or f'Add it, or use one of {names}.'}"
        )
    if names.count(name) > 1:
        raise ValueError(f"Several columns of {what} are named {name!r}. Rename or drop the rest.")
    return table[name]


def channel_values(table: Any, channels: Any, taken: list[Any], what: str) -> np.ndarray:
    """Return the named columns as (n_channels, n_rows); `taken` names those with other roles."""
    names = [channels] if np.ndim(channels) == 0 else list(channels)
    if not names or any(name in taken for name in names):
        raise ValueError(
            f"channels={names} is not valid. Name one or more columns of readings, other than "
            f"{[name for name in taken if name is not None]}."
        )
    frames = [column(table, name, what).to_frame() for name in names]
    return np.array([as_real(frame, what)[:, 0] for frame in frames], dtype=np.float64)


def encode(values: Any, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct values, in their own type, and each row's index into them."""
    # As objects, a NaN or a number among strings is not turned into text.
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.dtype.kind not in "OU":
        refuse_missing(find_missing(array), what)
        return np.unique(array, return_inverse=True)
    # Hashing is several times faster than sorting a million strings.
    items = array.tolist()
    distinct = set(items)
    if any(map(_is_missing, distinct)):
        refuse_missing(find_missing(array), what)
    try:
        index = {value: i for i, value in enumerate(sorted(distinct))}
    except TypeError as error:
        kinds = sorted({type(value).__name__ for value in distinct})
        raise ValueError(f"{what} mixes the types {kinds}. Convert it to one type.") from error
    return np.array(list(index)), np.fromiter(map(index.__getitem__, items), np.intp, len(items))


def encode_partly(labels: Any, what: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted labels that occur, and each reading's index into them, or -1 for none."""
    # With its missing values, a column of integers would reach numpy as floats.
    if hasattr(labels, "isna"):  # pandas
        known, values = ~np.asarray(labels.isna()), np.asarray(labels.dropna())
    elif hasattr(labels, "is_null"):  # polars or pyarrow
        known, values = ~np.asarray(labels.is_null()), np.asarray(labels.drop_nulls())
    else:
        known = np.broadcast_to(~np.ma.getmask(labels), len(labels)).copy()
        values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
        values = values[known]
    known[known] = given = ~find_missing(values)
    codes = np.full(len(known), -1, dtype=np.int32)
    classes, codes[known] = encode(values[given], what)
    return classes, codes


def check_aligned(table: Any, given: Any, noun: str) -> None:
    """Refuse a pandas column that has the table's rows in another order."""
    if not (is_pandas(table) and is_pandas(given)) or given.index.equals(table.index):
        return
    if given.index.isin(table.index).all() and table.index.isin(given.index).all():
        raise ValueError(
            f"The {noun} have the table's index in another order. Pass {noun}.loc[table.index] "
            f"to match them by index, or {noun}.to_numpy() to match them by position."
        )


def find_missing(values: np.ndarray) -> np.ndarray:
    """Tell which labels or ids are missing."""
    if values.dtype.kind not in "OUT":
        return values != values
    items = values.tolist()
    if missing := set(filter(_is_missing, set(items))):
        return np.array([item in missing for item in items])
    return np.zeros(len(items), dtype=bool)


def _is_missing(value: Any) -> bool:
    # pandas' NA is known by its text, since comparing it gives neither True nor False.
    return value is None or str(value).strip() in ("", "<NA>") or value != value


def refuse_missing(missing: np.ndarray, what: str) -> None:
    if missing.any():
        raise ValueError(
            f"{what} has a missing value at position {missing.argmax()} ({missing.sum()} in all). "
            "Fill it in, or remove it with its readings."
        )
