"""Long recordings -> windows, with their labels, groups and starts."""

import warnings
from collections.abc import Mapping
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsfeat._core.checks import check_memory, is_integer, require
from tsfeat._core.input import as_real
from tsfeat.datasets._columns import as_times, channel_values, column, encode
from tsfeat.datasets._resample import Clock
from tsfeat.datasets._rows import unpadded_length


class _Recording(NamedTuple):
    values: np.ndarray  # (n_channels, n_readings)
    labels: tuple[np.ndarray, np.ndarray] | None  # classes, and each reading's index into them
    clock: Clock | None

    def stretches(self) -> list[tuple[slice, int]]:
        n = self.values.shape[1]
        return self.clock.stretches() if self.clock else [(slice(0, n), n)]


def segment(
    recordings: Any,
    window: int,
    *,
    step: int | None = None,
    labels: Any = None,
    subjects: Any = None,
    channels: Any = None,
    times: Any = None,
    rate: float | None = None,
    max_gap: float | timedelta | np.timedelta64 | None = None,
    min_share: float = 0.0,
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
    """Cut long recordings into windows, ready for `GroupKFold`.

    No window spans two recordings or a dropout, and what is left after the last whole window
    is not used. A window of mixed labels takes the most frequent one; in a tie, the one that
    sorts first.

    Parameters
    ----------
    recordings : list, dict or one recording
        Each is an array, `(n_timepoints,)` or `(n_channels, n_timepoints)`, or a pandas or
        polars DataFrame with one row per reading. A dict's keys are the default `subjects`.
    window : int
        Time points per window, after resampling.
    step : int, optional
        Time points from one window's start to the next. By default `window`: no overlap.
    labels : column name or list, optional
        For each recording, one label or an array with a label per reading.
    subjects : column name or list, optional
        Whom each recording comes from.
    channels : list of column names, optional
        For tables. By default, all columns but those of `labels`, `subjects` and `times`.
    times : column name or list of arrays, optional
        Increasing timestamps: numbers in seconds, datetimes or durations. They need `rate`
        and `max_gap`.
    rate : float, optional
        Time points per second to resample to, by linear interpolation. Faster readings are
        low-pass filtered, against aliasing. Labels hold from one reading to the next.
    max_gap : float or timedelta, optional
        The longest time between readings, in seconds, to interpolate across. A longer dropout
        breaks the recording, or gives NaN if only some channels have it.
    min_share : float
        Leave out windows whose label covers less than this share; 1 keeps only pure ones.

    Returns
    -------
    X : ndarray of shape (n_windows, n_channels, window)
    y : ndarray of shape (n_windows,), or None without `labels`
    groups : ndarray of shape (n_windows,)
        The subject or, without subjects, the recording's index.
    starts : ndarray of shape (n_windows,)
        Each window's first index in its recording or, given `times`, its first time: seconds,
        timedelta64, or datetime64 (in UTC if the timestamps have a time zone).

    Examples
    --------
    >>> X, y, groups, starts = segment([np.arange(9), np.arange(5)], 4, labels=["walk", "sit"])
    >>> X.shape, y.tolist(), groups.tolist(), starts.tolist()
    ((3, 1, 4), ['walk', 'walk', 'sit'], [0, 0, 1], [0, 4, 0])
    """
    step = window if step is None else step
    for name, value in (("window", window), ("step", step)):
        require(is_integer(value), name, value, "a whole number of time points, 1 or more")
    window, step = int(window), int(step)
    require(isinstance(min_share, Real) and 0 <= min_share <= 1, "min_share", min_share, "0 to 1")
    timing = _timing(times, rate, max_gap)
    records, owners = _gather(recordings, labels, subjects, channels, times, timing)

    stretches = [(i, run, n) for i, record in enumerate(records) for run, n in record.stretches()]
    longest = max(n for _, _, n in stretches)
    if longest < window:
        raise ValueError(
            f"window={window} is longer than the longest unbroken stretch, {longest} time "
            "point(s). Shorten it, or check that "
            + ("times and max_gap are in seconds." if timing else "time is the last axis.")
        )
    stretches = [(i, run, n) for i, run, n in stretches if n >= window]
    total = sum((n - window) // step + 1 for _, _, n in stretches)
    n_channels = len(records[0].values)
    check_memory(
        8 * (total * n_channels * window + (longest * (n_channels + 3) if timing else 0)),
        f"{total:,} windows",
        "Raise step, lower window or rate, or pass fewer recordings at a time.",
    )

    X = np.empty((total, n_channels, window))
    y, starts, counts, filled = [], [], np.zeros(len(records), dtype=np.intp), 0
    for i, run, n in stretches:
        values, labelled, clock = records[i]
        first = np.arange(0, n - window + 1, step)
        keep: slice | np.ndarray = slice(None)
        if labelled:
            classes, codes = labelled
            winner, votes = _majority(
                codes[clock.latest(run, n)] if clock else codes, first, window
            )
            keep = votes / window >= min_share if min_share else keep
            y.append(classes[winner[keep]])
        values = clock.resample(values, run, n) if clock else values
        first = first[keep]
        windows = sliding_window_view(values, window, axis=1).transpose(1, 0, 2)
        X[filled : filled + len(first)] = windows[::step][keep]
        starts.append(clock.time_at(run, first) if clock else first)
        counts[i] += len(first)
        filled += len(first)
    if not filled:
        raise ValueError(f"No window reaches min_share={min_share}. Lower it, or shorten window.")
    if len(unused := np.flatnonzero(counts == 0)):
        warnings.warn(
            f"{len(unused)} recording(s) gave no window, at positions {unused[:10].tolist()}. To "
            "use them, shorten window, raise max_gap or lower min_share.",
            stacklevel=2,
        )
    groups = np.repeat(owners, counts)
    return X[:filled], np.concatenate(y) if y else None, groups, np.concatenate(starts)


def _timing(times: Any, rate: Any, max_gap: Any) -> tuple[float, float] | None:
    """Return the rate and the longest gap in seconds, or None without timestamps."""
    if len({times is None, rate is None, max_gap is None}) > 1:
        raise ValueError(
            "times, rate and max_gap go together. Pass the timestamps, the time points per second "
            "to resample to and the longest gap in seconds to interpolate across, or none of them."
        )
    if times is None:
        return None
    if isinstance(max_gap, timedelta | np.timedelta64):
        max_gap = np.timedelta64(max_gap) / np.timedelta64(1, "s")
    require(isinstance(rate, Real) and 0 < float(rate) < np.inf, "rate", rate, "Hz, above 0")
    require(
        isinstance(max_gap, Real) and float(max_gap) > 0, "max_gap", max_gap, "seconds, above 0"
    )
    return float(rate), float(max_gap)


def _gather(
    recordings: Any,
    labels: Any,
    subjects: Any,
    channels: Any,
    times: Any,
    timing: tuple[float, float] | None,
) -> tuple[list[_Recording], np.ndarray]:
    """Return every recording checked, and the group of each."""
    keys = list(recordings) if isinstance(recordings, Mapping) else None
    single = hasattr(recordings, "columns")
    if keys is not None:
        recordings = list(recordings.values())
    elif not single:
        if getattr(recordings, "ndim", None) == 2:
            raise ValueError(
                "A 2-D array may be one recording or several. Pass [X] for one of shape "
                "(n_channels, n_timepoints), or list(X) for one recording a row."
            )
        recordings = recordings if hasattr(recordings, "__len__") else list(recordings)
        single = len(recordings) > 0 and np.isscalar(next(iter(recordings)))
    recordings = [recordings] if single else list(recordings)
    if not recordings:
        raise ValueError("There are no recordings. Pass at least one.")
    names = [f"recording {key!r}" for key in keys or range(len(recordings))]

    def each(given: Any, parameter: str) -> list[Any]:
        if isinstance(given, str):
            return [column(r, given, name) for r, name in zip(recordings, names, strict=True)]
        if given is None or single:
            return [given] * len(names)
        if isinstance(given, Mapping):
            given = [given[key] for key in keys or range(len(names)) if key in given]
        if not hasattr(given, "__len__") or len(given) != len(names):
            raise ValueError(
                f"{parameter} does not match the {len(names)} recording(s). Pass a list with one "
                "entry for each, or a column name."
            )
        return list(given)

    taken = [name for name in (labels, subjects, times) if isinstance(name, str)]
    if channels is None:
        # By name, so that tables may order their columns differently, but not lack one
        found = (name for r in recordings for name in getattr(r, "columns", ()))
        channels = [name for name in dict.fromkeys(found) if name not in taken] or None
    records: list[_Recording] = []
    for data, name, label, time in zip(
        recordings, names, each(labels, "labels"), each(times, "times"), strict=True
    ):
        if channels is None and not hasattr(data, "columns"):
            values = np.atleast_2d(as_real(data, name.capitalize()))
        else:
            values = channel_values(data, [] if channels is None else channels, taken, name)
        if records and len(values) != len(records[0].values):
            raise ValueError(
                f"There are {len(values)} channels in {name} but {len(records[0].values)} in "
                f"{names[0]}. Give each the same channels; if time is the first axis, pass x.T."
            )
        records.append(_check(values, name, None if labels is None else [label], time, timing))
    if labels is not None:
        # Joining text and numbers would turn all into text.
        encode([r.labels[0][0] for r in records if r.labels], "labels")
    if subjects is None and keys is None:
        return records, np.arange(len(records))
    owners = []
    for name, subject in zip(
        names, keys if subjects is None and keys else each(subjects, "subjects"), strict=True
    ):
        distinct = encode(subject if np.ndim(subject) else [subject], f"The subject of {name}")[0]
        if len(distinct) != 1:
            raise ValueError(
                f"There are {len(distinct)} subjects in {name}. Give each recording one; "
                "dict(list(table.groupby('subject'))) splits a table."
            )
        owners.append(distinct[0])
    distinct, codes = encode(owners, "subjects")
    return records, distinct[codes]


def _check(
    values: np.ndarray,
    name: str,
    label: list[Any] | None,
    times: Any,
    timing: tuple[float, float] | None,
) -> _Recording:
    """Line up one recording's values, labels and times. `label` is boxed, as None is missing."""
    if values.ndim != 2 or np.isnan(values).all():
        raise ValueError(
            f"There is no series in {name}, of shape {values.shape}. Pass (n_channels, "
            "n_timepoints) with at least one value, or remove it."
        )
    n = values.shape[1]

    def per_reading(given: Any, noun: str) -> Any:
        if np.shape(given) != (n,):
            raise ValueError(
                f"There are {n} time points in {name}, but its {noun} have shape "
                f"{np.shape(given)}. Pass one per time point; if time is the first axis, pass x.T."
            )
        return given

    used: slice | np.ndarray = slice(unpadded_length(values) if np.isnan(values[0, -1]) else n)
    clock = labels = None
    if timing:
        times = as_times(per_reading(times, "times"), f"The time in {name}")
        if (stuck := times[1:] <= times[:-1]).any():
            j = stuck.argmax()
            raise ValueError(
                f"Time does not increase in {name}: {times[j + 1]} follows {times[j]} at position "
                f"{j + 1}. Sort by time and drop or average duplicates, or split the recording "
                "where its clock restarts."
            )
        if (empty := np.isnan(values).all(axis=0)).any():  # such a row is no reading
            used = ~empty
        clock = Clock(times[used], *timing)
    if label:
        given = per_reading(label[0], "labels") if np.ndim(label[0]) else label
        classes, codes = encode(given, f"The label in {name}")
        labels = classes, np.broadcast_to(codes, n)[used]
    return _Recording(values[:, used], labels, clock)


def _majority(codes: np.ndarray, first: np.ndarray, window: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's most frequent code, the lowest in a tie, and its count."""
    winner, votes = codes[first], np.full(len(first), window)
    changes = np.flatnonzero(codes[1:] != codes[:-1])
    mixed = np.flatnonzero(changes.searchsorted(first) != changes.searchsorted(first + window - 1))
    place, size = np.arange(window), 2**20 // window + 1
    for j in range(0, len(mixed), size):
        chunk = mixed[j : j + size]
        block = np.sort(codes[first[chunk, None] + place])
        opened = np.maximum.accumulate(place * (np.diff(block, prepend=-1) != 0), axis=1)
        run = place - opened + 1  # how many equal codes end here
        winner[chunk] = block[np.arange(len(chunk)), run.argmax(axis=1)]
        votes[chunk] = run.max(axis=1)
    return winner, votes
