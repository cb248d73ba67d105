"""Columns of pandas and polars tables, or plain sequences -> checked numpy arrays."""

from contextlib import suppress
from typing import Any

import numpy as np

from tsfeat._core.input import as_real

Batch = np.ndarray | list[np.ndarray]


def column(table: Any, name: Any, what: str = "the table") -> Any:
    if not hasattr(table, "columns"):
        raise ValueError(
            f"Column {name!r} was asked for, but {what} is of type {type(table).__name__}. "
            "Pass a pandas or polars DataFrame."
        )
    names = list(table.columns)
    if name not in names:
        raise ValueError(
            f"There is no column {name!r} in {what}. Use one of {names}, or call reset_index() "
            "if it is the index."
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
        _refuse_missing(array != array, what)
        return np.unique(array, return_inverse=True)
    # Hashing is several times faster than sorting a million strings.
    items = array.tolist()
    distinct = set(items)
    if missing := {v for v in distinct if v is None or str(v).strip() in ("", "<NA>") or v != v}:
        _refuse_missing(np.array([item in missing for item in items]), what)
    try:
        index = {value: i for i, value in enumerate(sorted(distinct))}
    except TypeError as error:
        kinds = sorted({type(value).__name__ for value in distinct})
        raise ValueError(f"{what} mixes the types {kinds}. Convert it to one type.") from error
    return np.array(list(index)), np.fromiter(map(index.__getitem__, items), np.intp, len(items))


def as_times(values: Any, what: str) -> np.ndarray:
    """Return numbers, datetime64 (in UTC, given a time zone) or timedelta64."""
    dtype = getattr(values, "dtype", None)
    times = np.asarray(values, dtype=f"M8[{dtype.unit}]" if hasattr(dtype, "tz") else None)  # type: ignore[union-attr]
    if times.dtype.kind in "OU":
        distinct, codes = encode(times, what)
        times = parse_times([str(value).strip() for value in distinct.tolist()], what)[codes]
    _refuse_missing(~np.isfinite(times), what)
    return times


def parse_times(texts: list[str], what: str) -> np.ndarray:
    """Read numbers or ISO dates, the only texts whose order is beyond doubt."""
    # Failing on the first text alone is cheap.
    for dtype in (np.int64, np.float64, "datetime64"):
        with suppress(ValueError, OverflowError):
            np.array(texts[:1], dtype=dtype)
            return np.array(texts, dtype=dtype)
    if len(texts) > 1:
        for text in texts:
            parse_times([text], what)
    raise ValueError(
        f"{what} holds the text {texts[0]!r}, whose place in time is unclear. Use numbers or "
        "dates such as 2024-01-31 09:00:00 throughout; pandas.to_datetime(..., format=...) "
        "converts others."
    )


def _refuse_missing(missing: np.ndarray, what: str) -> None:
    if missing.any():
        raise ValueError(
            f"{what} has a missing value at position {missing.argmax()} ({missing.sum()} in all). "
            "Fill it in, or remove it with its readings."
        )
