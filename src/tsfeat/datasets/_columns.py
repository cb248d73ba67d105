"""Columns of pandas and polars tables, or plain sequences -> checked numpy arrays."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from tsfeat._core.input import as_real

Batch = np.ndarray | list[np.ndarray]

# numpy alone would read 29-01-24 as a day in the year 29, and "now" as a date.
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[T ][\d:.]+(Z|[-+][\d:]+)?)?)?")


def column(table: Any, name: Any, what: str = "the table") -> Any:
    if not hasattr(table, "__len__") or not hasattr(table, "columns"):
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
        _refuse_missing(find_missing(array), what)
        return np.unique(array, return_inverse=True)
    # Hashing is several times faster than sorting a million strings.
    items = array.tolist()
    distinct = set(items)
    if any(map(_is_missing, distinct)):
        _refuse_missing(find_missing(array), what)
    try:
        index = {value: i for i, value in enumerate(sorted(distinct))}
    except TypeError as error:
        kinds = sorted({type(value).__name__ for value in distinct})
        raise ValueError(f"{what} mixes the types {kinds}. Convert it to one type.") from error
    return np.array(list(index)), np.fromiter(map(index.__getitem__, items), np.intp, len(items))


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


def as_times(values: Any, what: str) -> np.ndarray:
    """Return numbers, datetime64 (in UTC, given a time zone) or timedelta64."""
    dtype = getattr(values, "dtype", None)
    times = np.asarray(values, dtype=f"M8[{dtype.unit}]" if hasattr(dtype, "tz") else None)  # type: ignore[union-attr]
    if times.dtype.kind in "OUT":
        distinct, codes = encode(times, what)
        times = parse_times([str(value) for value in distinct.tolist()], lambda _: what)[codes]
    _refuse_missing(~np.isfinite(times), what)
    return times


def parse_times(texts: list[str], where: Callable[[int], str]) -> np.ndarray:
    """Read numbers or ISO dates, the only texts whose order is beyond doubt.

    `where(i)` starts a message about text `i`.
    """
    for dtype in (np.int64, np.float64):
        with suppress(ValueError, OverflowError):
            np.array(texts[:1], dtype=dtype)  # failing on the first text alone is cheap
            return np.array(texts, dtype=dtype)
    texts = [text.strip() for text in texts]
    # Dates have few layouts, so each layout is checked and not each date.
    layouts = set("\n".join(texts).translate(str.maketrans("123456789", "0" * 9)).split("\n"))
    dates = [_ISO_DATE.fullmatch(layout) for layout in layouts]
    if all(dates) and len({date and date[1] is None for date in dates}) == 1:
        with suppress(ValueError), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*timezone")  # numpy converts to UTC, as we want
            times = np.array(texts, dtype="datetime64")
            if np.datetime_data(times.dtype)[0] in ("ns", "ps", "fs", "as"):
                # Such fine units wrap around outside a span of years.
                coarse = np.array(texts, dtype="datetime64[us]")
                return times if (times.astype(coarse.dtype) == coarse).all() else coarse
            return times
    kinds = [_kind_of_time(text) for text in texts]
    odd = kinds.index("") if "" in kinds else int(np.argmax(np.array(kinds) != kinds[0]))
    raise ValueError(
        f"{where(odd)} holds the text {texts[odd]!r}, whose place in time is unclear. Use numbers "
        "or dates such as 2024-01-31 09:00:00 throughout, with a time zone on all or on none; "
        "pandas.to_datetime(..., format=...) converts others."
    )


def _kind_of_time(text: str) -> str:
    """Return "number", "date" or "date in a zone", or "" for any other text."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        if date := _ISO_DATE.fullmatch(text):
            np.datetime64(text)
            return "date in a zone" if date[1] else "date"
        float(text)
        return "number"
    return ""


def _refuse_missing(missing: np.ndarray, what: str) -> None:
    if missing.any():
        raise ValueError(
            f"{what} has a missing value at position {missing.argmax()} ({missing.sum()} in all). "
            "Fill it in, or remove it with its readings."
        )
