"""Long recordings -> windows, with their labels, groups and starts."""

import warnings
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from tsfeat._core.checks import check_memory, require, require_choice
from tsfeat.datasets._events import codes_with_events, find_events, place_events, starts_around
from tsfeat.datasets._gather import gather
from tsfeat.datasets._recording import BLOCK_VALUES, Recording, window_starts
from tsfeat.datasets._resample import Clock, Stretch
from tsfeat.datasets._times import check_max_gap, check_rate, count_points, join_times

Duration = str | timedelta | np.timedelta64

_SMALLER = "Raise step, lower window or rate, or pass fewer recordings at a time."


def segment(
    recordings: Any,
    window: int | Duration,
    *,
    step: int | Duration | None = None,
    labels: Any = None,
    subjects: Any = None,
    channels: Any = None,
    times: Any = None,
    rate: float | None = None,
    max_gap: float | Duration | None = None,
    min_share: float = 0.0,
    label_at: str = "majority",
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray, np.ndarray]:
    """Cut long recordings into windows, ready for `GroupKFold`.

    No window spans two recordings or a dropout, and what is left after the last whole window
    is not used. Windows without a value, or whose label is missing, are left out.

    Parameters
    ----------
    recordings : list, dict or one recording
        Each is an array, `(n_timepoints,)` or `(n_channels, n_timepoints)`, or a pandas or
        polars DataFrame with one row per reading. A dict's keys are the default `subjects`.
    window : int or duration
        Time points per window, after resampling, or a duration such as `"2.5s"`.
    step : int or duration, optional
        From one window's start to the next. By default `window`: no overlap.
    labels : column name, list, dict or Series, optional
        For each recording, one label or an array with a label per reading. A dict or a pandas
        Series is matched to the recordings' keys.
    subjects : column name, list, dict or Series, optional
        Whom each recording comes from. A table of several subjects is split.
    channels : list of column names, optional
        For tables. By default, all columns but those of `labels`, `subjects` and `times`;
        one that looks like a label, an id or the time is then an error.
    times : column name or list of arrays, optional
        Timestamps: numbers in seconds, datetimes or durations. They need `rate` and `max_gap`.
    rate : float, optional
        Time points per second to resample to, by linear interpolation. Faster readings are
        low-pass filtered, against aliasing. Labels hold from one reading to the next. Without
        `times`, the rate that the readings have.
    max_gap : float or duration, optional
        The longest time between readings, in seconds, to interpolate across. A longer dropout
        breaks the recording, or gives NaN if only some channels have it.
    min_share : float
        Leave out windows whose label covers less than this share; 1 keeps only pure ones.
    label_at : {"majority", "center"}
        A window takes its most frequent label (in a tie, the one that sorts first), or that of
        its time point `window // 2`. With "center", an event, which labels a single reading,
        gets a window centred on it, whatever `step` is.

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
    if (times is None) != (max_gap is None) or (times is not None and rate is None):
        raise ValueError(
            "times, rate and max_gap go together. Pass the timestamps, the time points per second "
            "to resample to and the longest gap in seconds to interpolate across. Without "
            "timestamps, pass rate alone or none of them."
        )
    rate = None if rate is None else check_rate(rate)
    window = count_points("window", window, rate)
    step = window if step is None else count_points("step", step, rate)
    require(isinstance(min_share, Real) and 0 <= min_share <= 1, "min_share", min_share, "0 to 1")
    require_choice("label_at", label_at, ("majority", "center"))

    records, groups, classes, n_channels = gather(
        recordings, labels, subjects, channels, times, window
    )
    for record in records:
        if record.times is not None and rate is not None:
            record.clock = Clock(record.times, rate, check_max_gap(max_gap))
    by_center = label_at == "center"
    events = [find_events(r.codes) if by_center and r.codes is not None else None for r in records]
    chosen = [
        (i, stretch, *_choose(records[i], stretch, events[i], window, step, by_center, min_share))
        for i, stretch in _long_stretches(records, window)
    ]
    total = sum(len(first) for _, _, first, _ in chosen)
    check_memory(8 * total * n_channels * window, f"{total:,} windows", _SMALLER)

    X = np.empty((total, n_channels, window))
    y, owners, starts, filled = [], [], [], 0
    for i, stretch, first, codes in chosen:
        clock, kept = records[i].clock, [np.zeros(0, dtype=bool)]
        for block in records[i].windows(stretch, first, window, n_channels):
            kept.append(_has_values(block))
            block = block if kept[-1].all() else block[kept[-1]]
            X[filled : filled + len(block)] = block
            filled += len(block)
        keep = np.concatenate(kept)
        y.append(codes[keep])
        owners.append(np.full(np.count_nonzero(keep), i))
        starts.append(first[keep] if clock is None else clock.time_at(stretch, first[keep]))
    which = np.concatenate(owners)
    if classes is not None and not by_center:
        _check_events_used(records, classes, np.concatenate(y))
    _check_all_used(which, len(records), min_share)
    found = None if classes is None else classes[np.concatenate(y)]
    return X[:filled], found, groups[which], join_times(starts)


def _long_stretches(records: list[Recording], window: int) -> list[tuple[int, Stretch]]:
    """Return the stretches that hold a window, each with the index of its recording."""
    stretches = [(i, stretch) for i, record in enumerate(records) for stretch in record.stretches()]
    longest = max((stretch.n_points for _, stretch in stretches), default=0)
    if not longest:
        raise ValueError("There is no series: every value is NaN. Pass at least one value.")
    if longest < window:
        timed = records[0].clock is not None
        raise ValueError(
            f"window={window} is longer than the longest unbroken stretch, {longest} time "
            "point(s). Shorten it, or check that "
            + ("times and max_gap are in seconds." if timed else "time is the last axis.")
        )
    check_memory(
        8 * longest, f"{longest:,} time points", f"{_SMALLER} Numeric times are in seconds."
    )
    for record in records:
        if record.clock is not None:
            record.clock.check_pace(record.name)
    return [(i, stretch) for i, stretch in stretches if stretch.n_points >= window]


def _choose(
    record: Recording,
    stretch: Stretch,
    events: np.ndarray | None,
    window: int,
    step: int,
    by_center: bool,
    min_share: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts of the windows whose label is good enough, and its code for each."""
    first = window_starts(stretch, window, step)
    if record.codes is None:
        return first, np.zeros_like(first)
    points = np.arange(stretch.n_points)
    if events is None:
        codes = record.codes_at(stretch, points)
    else:
        placed = place_events(record, stretch, events)
        first = np.union1d(first, starts_around(placed, stretch, window))
        codes = codes_with_events(record, stretch, points, placed)
    winner, counts = _window_labels(codes, first, window, by_center)
    keep = (winner >= 0) & (counts / window >= min_share)
    return first[keep], winner[keep]


def _window_labels(
    codes: np.ndarray, first: np.ndarray, window: int, by_center: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's central or most frequent code (the lowest in a tie), and its count."""
    winner, counts = codes[first + window // 2], np.full(len(first), window)
    changes = np.flatnonzero(codes[1:] != codes[:-1])
    mixed = changes.searchsorted(first) != changes.searchsorted(first + window - 1)
    undecided = np.flatnonzero(mixed & (winner >= 0) if by_center else mixed)
    place, size = np.arange(window), BLOCK_VALUES // window + 1
    for j in range(0, len(undecided), size):
        chunk = undecided[j : j + size]
        block = codes[first[chunk, None] + place]
        if not by_center:
            block.sort()
            opened = np.maximum.accumulate(place * (np.diff(block, prepend=-1) != 0), axis=1)
            run = place - opened + 1  # how many equal codes end here
            winner[chunk] = block[np.arange(len(chunk)), run.argmax(axis=1)]
        counts[chunk] = np.count_nonzero(block == winner[chunk, None], axis=1)
    return winner, counts


def _has_values(windows: np.ndarray) -> np.ndarray:
    """Tell which windows are not all NaN. For most, the first value settles it."""
    found = ~np.isnan(windows[:, 0, 0])
    found[~found] = ~np.isnan(windows[~found]).all(axis=(1, 2))
    return found


def _check_events_used(records: list[Recording], classes: np.ndarray, won: np.ndarray) -> None:
    """Tell of classes that won no window because they are events, which are never a majority."""
    lost = np.setdiff1d(np.arange(len(classes)), won)
    if not len(lost):
        return
    marked = [r.codes[find_events(r.codes)] for r in records if r.codes is not None]
    if len(lost := np.intersect1d(lost, np.concatenate(marked))):
        message = (
            f"The labels {classes[lost[:10]].tolist()} mark single readings, so they are the most "
            'frequent label of no window. Pass label_at="center" for a window centred on each.'
        )
        if not len(won):
            raise ValueError(message)
        warnings.warn(message, stacklevel=3)


def _check_all_used(which: np.ndarray, n_recordings: int, min_share: float) -> None:
    if not len(which) and min_share:
        raise ValueError(
            f"No window reaches min_share={min_share} with a label that is not missing, and has "
            "values. Lower min_share, shorten window or step, or check the labels."
        )
    if not len(which):
        raise ValueError(
            "No window has values and a label that is not missing. Shorten window or step, or "
            "check the labels."
        )
    if len(unused := np.flatnonzero(np.bincount(which, minlength=n_recordings) == 0)):
        warnings.warn(
            f"{len(unused)} recording(s) gave no window, at positions {unused[:10].tolist()}. To "
            "use them, shorten window, raise max_gap, lower min_share or label them.",
            stacklevel=3,
        )
