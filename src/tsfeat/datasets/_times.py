"""Reckoning with time: durations, and the shifting, order and pace of timestamps."""

import re
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from tsfeat._core.checks import is_integer, require

_DURATION = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*", re.IGNORECASE)
_SECONDS_IN = {
    name: seconds
    for seconds, names in {
        1e-6: "us microsecond microseconds",
        1e-3: "ms millisecond milliseconds",
        1: "s sec second seconds",
        60: "m min minute minutes",
        3600: "h hour hours",
        86400: "d day days",
    }.items()
    for name in names.split()
}
# Seconds since 1970 reach this in the year 5138; milliseconds passed it in 1973.
_LATEST_SECOND = 1e11
# A 64-bit count of nanoseconds holds about this many seconds: the years 1678 to 2262.
_NANOSECOND_RANGE = 9.2e9
# Shuffled rows practically never rise this many times in a row.
_LONG_RISE = 16
# A clock's pace is judged on its first readings, which are plenty.
_ENOUGH_READINGS = 100_000
# Radios deliver readings in bursts, with pauses of up to about this many seconds.
_LONGEST_PAUSE = 0.5

# With more readings than this to a timestamp, most timestamps repeat.
MOSTLY_REPEATED = 1.5

IN_SECONDS = (
    "Numeric times are in seconds: divide milliseconds by 1000, or pass datetimes or durations."
)


def duration(value: Any) -> float | None:
    """Return the seconds in a text such as "2.5s" or in a timedelta, and None for anything else."""
    if isinstance(value, timedelta | np.timedelta64):
        return float(np.timedelta64(value) / np.timedelta64(1, "s"))
    match = _DURATION.fullmatch(value) if isinstance(value, str) else None
    if match and match[2].lower() in _SECONDS_IN:
        return float(match[1]) * _SECONDS_IN[match[2].lower()]
    return None


def count_points(name: str, value: Any, rate: float | None) -> int:
    """Return a length, given in time points or as a duration, in time points."""
    seconds = duration(value)
    if seconds is None:
        wanted = "a whole number of time points, 1 or more, or a duration such as '2.5s' or '30min'"
        require(is_integer(value), name, value, wanted)
        return int(value)
    if rate is None:
        raise ValueError(
            f"{name}={value!r} is a duration, but the sampling rate is unknown. Give the "
            f"timestamps or rate, in Hz, or give {name} as a number of readings."
        )
    if not seconds * rate > 0.5:
        raise ValueError(
            f"{name}={value!r} is less than one time point at {rate:.4g} Hz. Lengthen it. "
            + IN_SECONDS
        )
    return round(seconds * rate)


def check_rate(rate: Any) -> float:
    require(isinstance(rate, Real) and 0 < float(rate) < np.inf, "rate", rate, "Hz, above 0")
    return float(rate)


def check_max_gap(max_gap: Any) -> float:
    seconds = max_gap if duration(max_gap) is None else duration(max_gap)
    valid = isinstance(seconds, Real) and float(seconds) > 0
    require(valid, "max_gap", max_gap, "seconds above 0, or a duration such as '500ms'")
    return float(seconds)  # type: ignore[arg-type]


def is_dated(times: np.ndarray) -> bool:
    return times.dtype.kind in "Mm"


def check_unit(times: np.ndarray, what: str) -> None:
    """Refuse numbers that can only be milliseconds, or finer, since 1970."""
    if not is_dated(times) and len(times) and times.max() > _LATEST_SECOND:
        raise ValueError(
            f"The time in {what} reaches {times.max():.4g}, which looks like milliseconds or "
            f"finer since 1970. {IN_SECONDS} pandas.to_datetime(..., unit='ms') makes datetimes."
        )


def seconds_since(origin: Any, times: np.ndarray) -> np.ndarray:
    """Return float64 seconds. Subtracting comes first: no float holds a date to the nanosecond."""
    if not is_dated(times):
        return np.subtract(times, origin, dtype=np.float64)
    if np.datetime_data(times.dtype)[0] in "YM":  # months have no fixed length
        origin, times = origin.astype("M8[D]"), times.astype("M8[D]")
    return (times - origin) / np.timedelta64(1, "s")


def shift(times: Any, seconds: Any) -> np.ndarray:
    """Return `times` plus `seconds`, in nanoseconds where those can hold the result."""
    if not is_dated(times):
        return np.add(times, seconds, dtype=np.float64)
    whole = times.astype(f"{times.dtype.kind}8[s]").astype(np.int64)
    fits = np.all(np.maximum(np.abs(whole), np.abs(whole + seconds)) < _NANOSECOND_RANGE)
    unit, per_second = ("ns", 1e9) if fits else ("us", 1e6)
    steps = np.round(np.multiply(seconds, per_second)).astype(f"m8[{unit}]")
    return times.astype(f"{times.dtype.kind}8[{unit}]") + steps


def join_times(parts: list[np.ndarray]) -> np.ndarray:
    """Concatenate results of `shift`. numpy would pick the finer unit, in which far dates wrap."""
    kinds = {part.dtype for part in parts}
    if len(kinds) > 1 and is_dated(parts[0]):
        return np.concatenate(parts, dtype=f"{parts[0].dtype.kind}8[us]")
    return np.concatenate(parts)


def time_order(times: np.ndarray, what: str, cure: str) -> np.ndarray | None:
    """Return the order that sorts the readings, or None if they are sorted.

    Rows that pass through the same time twice are two recordings, which sorting would mix.
    """
    back = np.flatnonzero(times[1:] < times[:-1]) + 1
    if not len(back):
        return None
    j, rises = back[0], np.diff(back, prepend=0, append=len(times))
    del back
    order = np.argsort(times, kind="stable")
    twice = np.count_nonzero(np.diff(times[order]) == 0) > len(times) / 4
    if n_long := np.count_nonzero(rises >= _LONG_RISE):
        # Sorted, long rises follow each other if they came in the wrong order. If they cover the
        # same time, they take turns.
        long = rises >= _LONG_RISE
        rise = np.repeat(np.cumsum(long, dtype=np.int32) * long, rises)[order]
        twice |= np.count_nonzero(np.diff(rise[rise > 0])) > _LONG_RISE * n_long
    if twice:
        raise ValueError(
            f"The clock restarts in {what}: {times[j]} follows {times[j - 1]} at position {j}, "
            f"and the same time is covered twice. {cure} Local times need their time zone, or "
            "they restart when summer time ends."
        )
    return order


def pace(times: np.ndarray) -> tuple[float, float]:
    """Return the usual seconds between distinct sorted times, and the readings per such time.

    The first is NaN if there is only one time.
    """
    times = times[:_ENOUGH_READINGS]
    steps = np.diff(seconds_since(times[0], times))
    steps = steps[steps > 0]
    if not len(steps):
        return np.nan, len(times)
    sharing = len(times) / (len(steps) + 1)
    # A mean undoes jitter and rounded timestamps, but must leave out lost readings and dropouts.
    median, most = np.quantile(steps, [0.5, 0.99], method="lower")
    regular, frequent = steps[np.abs(steps - median) < 0.6 * median], steps[steps <= most]
    in_bursts = regular.sum() < frequent.sum() / 2 and most < _LONGEST_PAUSE
    return float((frequent if in_bursts else regular).mean()), sharing
