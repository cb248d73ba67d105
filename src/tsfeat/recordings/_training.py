"""Labelled recordings -> the windows that the inner estimator is fitted on."""

from typing import NamedTuple

import numpy as np

from tsfeat._core.checks import check_memory
from tsfeat.datasets._events import codes_with_events, find_events, place_events, starts_around
from tsfeat.datasets._recording import Recording, runs_of, window_starts
from tsfeat.datasets._resample import Stretch
from tsfeat.datasets._times import IN_SECONDS

# Training windows are thinned where they would hold each reading more often than this...
_MOST_OVERLAP = 8
# ...unless all of them together have no more values than this (32 MB).
_FEW_VALUES = 2**22


class TrainingWindows(NamedTuple):
    X: np.ndarray  # (n_windows, n_channels, window)
    codes: np.ndarray  # (n_windows,), the label at each one's centre
    recordings: np.ndarray  # (n_windows,), the index of each one's recording
    sequences: list[np.ndarray]  # for each recording, the codes of its windows before thinning


class _Labelled(NamedTuple):
    """The windows of one stretch that have a label."""

    recording: int
    stretch: Stretch
    starts: np.ndarray
    codes: np.ndarray
    at_event: np.ndarray  # whether each is centred on an event


def cut_windows(
    recordings: list[Recording], window: int, step: int, n_channels: int
) -> TrainingWindows:
    """Cut the whole windows whose centre has a label: those `step` apart, and one on each event."""
    plans, sequences, longest = [], [], 0
    for i, recording in enumerate(recordings):
        assert recording.codes is not None
        sequence, marked = [], find_events(recording.codes)
        for stretch in recording.stretches():
            longest = max(longest, stretch.n_points)
            events = place_events(recording, stretch, marked)
            around = starts_around(events, stretch, window)
            starts = np.union1d(window_starts(stretch, window, step), around)
            codes = codes_with_events(recording, stretch, starts + window // 2, events)
            if (known := codes >= 0).any():
                at_event = np.isin(starts[known], around)
                plans.append(_Labelled(i, stretch, starts[known], codes[known], at_event))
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
        plans = [_thin(plan, max(window // _MOST_OVERLAP, 1), step) for plan in plans]
    codes = np.concatenate([plan.codes for plan in plans])
    check_memory(
        8 * len(codes) * n_channels * window,
        f"{len(codes):,} training windows",
        "Raise step, lower rate, or fit on fewer recordings.",
    )
    X, filled = np.empty((len(codes), n_channels, window)), 0
    for i, stretch, starts, *_ in plans:
        for block in recordings[i].windows(stretch, starts, window, n_channels):
            X[filled : filled + len(block)] = block
            filled += len(block)
    owners = np.repeat([plan.recording for plan in plans], [len(plan.codes) for plan in plans])
    return TrainingWindows(X, codes, owners, sequences)


def _thin(plan: _Labelled, spacing: int, step: int) -> _Labelled:
    """Keep windows about `spacing` apart, always with the middle one of each run of a label.

    An event is lost only to another of its label within `spacing`.
    """
    firsts, lengths = runs_of(plan.codes)
    from_middle = np.arange(len(plan.codes)) - np.repeat(firsts + lengths // 2, lengths)
    kept = (from_middle % max(spacing // step, 1) == 0) & ~plan.at_event
    events = np.flatnonzero(plan.at_event)
    places = np.column_stack([plan.starts[events] // spacing, plan.codes[events]])
    kept[events[np.unique(places, axis=0, return_index=True)[1]]] = True
    return plan._replace(
        starts=plan.starts[kept], codes=plan.codes[kept], at_event=plan.at_event[kept]
    )
