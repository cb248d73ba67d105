"""A column or the texts of timestamps -> numbers, datetime64 or timedelta64."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta, timezone
from typing import Any

import numpy as np

from tsfeat.datasets._columns import encode, refuse_missing

# numpy alone would read 29-01-24 as a day in the year 29, and "now" as a date.
_ISO_DATE = re.compile(r"\d{4}-\d\d(?:-\d\d(?:[T ][\d:.]+(Z|[-+][\d:]+)?)?)?")


def as_times(values: Any, what: str) -> np.ndarray:
    """Return numbers, datetime64 (in UTC, given a time zone) or timedelta64."""
    dtype = getattr(values, "dtype", None)
    times = np.asarray(values, dtype=f"M8[{dtype.unit}]" if hasattr(dtype, "tz") else None)  # type: ignore[union-attr]
    if times.dtype.kind in "OUT":
        distinct, codes = encode(times, what)
        times = parse_times([str(value) for value in distinct.tolist()], lambda _: what)[codes]
    refuse_missing(~np.isfinite(times), what)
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


def zone_of_text(text: str) -> timezone | None:
    """Return the offset from UTC that ends an ISO date, if one does."""
    date = _ISO_DATE.fullmatch(text.strip())
    if not date or not date[1]:
        return None
    digits = date[1][1:].replace(":", "")
    offset = timedelta(hours=int(digits[:2] or 0), minutes=int(digits[2:] or 0))
    return timezone(-offset if date[1][0] == "-" else offset)


def _kind_of_time(text: str) -> str:
    """Return "number", "date" or "date in a zone", or "" for any other text."""
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        if date := _ISO_DATE.fullmatch(text):
            np.datetime64(text)
            return "date in a zone" if date[1] else "date"
        float(text)
        return "number"
    return ""
