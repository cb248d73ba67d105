"""Labelled recordings -> the windows that the inner estimator is fitted on."""

from typing import Any, NamedTuple

import numpy as np

from tsfeat._core.checks import check_memory, require
from tsfeat.datasets._recording import Recording, window_starts
from tsfeat.datasets._roles import check_aligned, determines, encode_partly
from tsfeat.datasets._times import IN_SECONDS
from tsfeat.recordings._tables import Readings, as_rows, column_names, is_table

# Training windows are thinned where they would hold each reading more often than this...
_MOST_OVERLAP = 8
# ...unless all of them together have no more values than this (32 MB).
_FEW_VALUES = 2**22


class TrainingSet(NamedTuple):
    X: np.ndarray  # (n_windows, n_channels, window)
    codes: np.ndarray  # (n_windows,), the label at each one's centre
    recordings: np.ndarray  # (n_windows,), the index of each one's recording
    sequences: list[np.ndarray]  # for each recording, the codes of its windows before thinning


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


def choose_columns(model: Any, X: Any, y: Any, groups: Any) -> Readings:
    """Settle which columns are channels. One that `y` or `groups` was taken from is none."""
    data = as_rows(X)
    readings = Readings(data, [], model.time, model.recording)
    names = column_names(data)
    taken = [name for name in (model.time, model.recording) if name is not None]
    for name in taken:
        readings.column(name)
    for given in (y, groups):
        name = getattr(given, "name", None)
        if is_table(data) and name in names and _same(readings.column(name), given):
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


def _same(column: Any, given: Any) -> bool:
    """Tell whether `given` is `column`, perhaps with some labels blanked or renamed."""
    mine, theirs = (encode_partly(values, "y")[1] for values in (column, given))
    known = (mine >= 0) & (theirs >= 0)
    return determines(mine[known], theirs[known]) and determines(theirs[known], mine[known])


def cut(recordings: list[Recording], window: int, step: int, n_channels: int) -> TrainingSet:
    """Cut the whole windows whose centre has a label."""
    plans, sequences, longest = [], [], 0
    for i, recording in enumerate(recordings):
        sequence = []
        for stretch in recording.stretches():
            longest = max(longest, stretch.n_points)
            starts = window_starts(stretch, window, step)
            codes = recording.codes_at(stretch, starts + window // 2)
            if (known := codes >= 0).any():
                plans.append((i, stretch, starts[known], codes[known]))
                sequence.append(codes[known])
        sequences += [np.concatenate(sequence)] if sequence else []
    if longest < window:
        raise ValueError(
            f"A window has {window} time points, but the longest unbroken stretch has {longest}. "
            f"Shorten window, or raise max_gap. {IN_SECONDS}"
        )
    if not plans:
        raise ValueError("No window has a label at its centre. Lower step, or label more readings.")

    if sum(map(len, sequences)) * n_channels * window > _FEW_VALUES:
        every = max(window // (_MOST_OVERLAP * step), 1)
        kept = [_thin(codes, every) for *_, codes in plans]
        plans = [(i, s, a[k], c[k]) for (i, s, a, c), k in zip(plans, kept, strict=True)]
    codes = np.concatenate([codes for *_, codes in plans])
    check_memory(
        8 * len(codes) * n_channels * window,
        f"{len(codes):,} training windows",
        "Raise step, lower rate, or fit on fewer recordings.",
    )
    X, filled = np.empty((len(codes), n_channels, window)), 0
    for i, stretch, starts, _ in plans:
        for block in recordings[i].windows(stretch, starts, window, n_channels):
            X[filled : filled + len(block)] = block
            filled += len(block)
    owners = np.repeat([i for i, *_ in plans], [len(codes) for *_, codes in plans])
    return TrainingSet(X, codes, owners, sequences)


def _thin(codes: np.ndarray, every: int) -> np.ndarray:
    """Choose one window in `every`, always with the middle one of each run of a label."""
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    lengths = np.diff(first, append=len(codes))
    return (np.arange(len(codes)) - np.repeat(first + lengths // 2, lengths)) % every == 0
