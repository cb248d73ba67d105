"""Keeping columns that look like labels, ids or times out of the channels."""

from typing import Any

import numpy as np

from tsfeat.datasets._names import names_owner, names_time
from tsfeat.datasets._recording import Recording, runs_of
from tsfeat.datasets._times import is_dated, seconds_since

_NAME_CHANNELS = "Name the columns of readings in channels=[...]."
# A label stays the same for at least this many readings on average; a sensor rarely does.
_LASTING = 5


def refuse_lookalikes(
    channels: list[Any],
    recordings: list[Recording],
    classes: np.ndarray | None,
    window: int,
    *,
    times_named: bool = True,
) -> None:
    """Refuse a column that became a channel by default but looks like a label, an id or the time.

    A model would read the answer from it. It may also be a real channel, so it is not dropped.
    """
    try:
        parts = [recording.read(slice(None)) for recording in recordings]
    except ValueError as error:
        raise ValueError(f"{error} {_NAME_CHANNELS}") from error
    lengths = [len(recording) for recording in recordings]
    which = np.repeat(np.arange(len(recordings)), lengths)
    codes = [recording.codes for recording in recordings if recording.codes is not None]
    labels = np.concatenate(codes) if codes else None
    owners = np.array([recording.owner for recording in recordings])

    for j, name in enumerate(channels):
        x = np.concatenate([part[j] for part in parts])
        if labels is not None and (
            _equals(x, labels, classes) or _follows(x, labels) or _refines(x, labels)
        ):
            reason = "goes with the labels, so it looks like a copy of them"
        elif _equals(x, which, owners) or _follows(x, which):
            reason = "is constant within each recording, so it looks like an id or a label"
        elif len(recordings) == 1 and _numbers_blocks(x, window):
            reason = "has one value for each long block of rows, so it looks like an id"
        elif all(
            _is_time(part[j], recording.times, times_named)
            for part, recording in zip(parts, recordings, strict=True)
        ):
            reason = "goes with the timestamps, so it looks like a copy of them"
        elif _counts_rows(name, [part[j] for part in parts]):
            reason = "only rises, and its name suggests a row number or a time"
        else:
            continue
        raise ValueError(
            f"Column {name!r} {reason}. As a channel it could give the answer away. "
            f"{_NAME_CHANNELS} Include {name!r} only if it is one."
        )


def _equals(x: np.ndarray, codes: np.ndarray, values: np.ndarray | None) -> bool:
    """Tell whether `x` is `values[codes]`, wherever there is a code."""
    if values is None or values.dtype.kind not in "fiub" or codes.max() < 0:
        return False
    return np.array_equal(x[codes >= 0], values[codes[codes >= 0]])


def _follows(x: np.ndarray, codes: np.ndarray) -> bool:
    """Tell whether `x` varies, but never among the readings of one code."""
    known = (codes >= 0) & ~np.isnan(x)
    x, codes = x[known], codes[known]
    if not len(x) or x.min() == x.max():
        return False
    # Where codes hardly repeat, as with a continuous target, every column would follow them.
    return determines(codes, x) and len(x) >= 2 * len(np.unique(codes))


def _refines(x: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether `x` holds lasting whole numbers that give the label, as finer classes do."""
    known = (labels >= 0) & ~np.isnan(x)
    x, labels = x[known], labels[known]
    lasting = len(x) >= _LASTING * (np.count_nonzero(np.diff(x)) + 1)
    if not lasting or (x != np.round(x)).any() or labels.min() == labels.max():
        return False
    return determines(np.unique(x, return_inverse=True)[1], labels)


def determines(codes: np.ndarray, x: np.ndarray) -> bool:
    """Tell whether readings with the same code, which is 0 or more, always have the same `x`."""
    value_of = np.empty(codes.max(initial=0) + 1, x.dtype)
    value_of[codes] = x
    return np.array_equal(value_of[codes], x)


def _numbers_blocks(x: np.ndarray, window: int) -> bool:
    """Tell whether `x` holds whole numbers that each last a window or more and never return."""
    firsts, lengths = runs_of(x)
    if len(firsts) < 2 or lengths.min() < max(window, 2):
        return False
    values = x[firsts]
    return len(np.unique(values)) == len(values) and bool((values == np.round(values)).all())


def _counts_rows(name: Any, columns: list[np.ndarray]) -> bool:
    """Tell whether a column, given for each recording, is a saved index or a clock.

    Rising alone does not show that, since a step counter or an energy meter rises too.
    """
    if not isinstance(name, str) or not (name == "" or names_owner(name) or names_time(name)):
        return False
    steps = np.concatenate([np.diff(x[~np.isnan(x)]) for x in columns])
    return bool(steps.any() and steps.min() >= 0)


def _is_time(x: np.ndarray, times: np.ndarray | None, named: bool) -> bool:
    """Tell whether `x` is the timestamps or, if they are no column, what they were made from."""
    if times is None:
        return False
    if not is_dated(times) and np.array_equal(x, times):
        return True
    if named or len(x) < 3:
        return False
    seconds = seconds_since(times[0], times)
    return any(np.allclose((x - x[0]) / unit, seconds, atol=1e-6) for unit in (1, 1e3, 1e6, 1e9))
