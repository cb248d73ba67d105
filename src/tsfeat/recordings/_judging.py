"""Recordings -> probabilities for their windows, and the readings that each window speaks for."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tsfeat.datasets._recording import Recording, window_starts
from tsfeat.datasets._resample import Stretch
from tsfeat.recordings._inner import ask
from tsfeat.recordings._smoothing import Smoother
from tsfeat.recordings._tables import Readings, match_columns
from tsfeat.recordings._timing import set_clocks, split


class Plan(NamedTuple):
    """Where one recording's windows lie."""

    recording: Recording
    stretches: list[Stretch]
    judged: list[tuple[Stretch, np.ndarray]]  # stretches that have windows, and their starts
    firsts: np.ndarray  # (n_windows,), the first reading that each window speaks for
    windows: slice  # their place among the windows of all recordings


def open_recordings(model: Any, X: Any) -> tuple[Readings, list[Recording]]:
    """Find a fitted model's columns in `X`, and split it into recordings on the model's grid."""
    check_is_fitted(model)
    readings = match_columns(model, X)
    recordings = split(readings)
    set_clocks(model, recordings)
    return readings, recordings


def judge(
    model: Any, recordings: list[Recording], *, familiarity: bool = False
) -> tuple[list[Plan], dict[str, np.ndarray]]:
    """Return each recording's plan, and what `ask` finds for all windows, smoothed."""
    plans: list[Plan] = []
    for recording in recordings:
        before = plans[-1].windows.stop if plans else 0
        plans.append(_plan(recording, model.window_, model.step_, before))
    blocks = (b for plan in plans for b in _blocks(plan, model.window_, len(model.channels_)))
    n_windows = plans[-1].windows.stop
    found = ask(model.estimator_, model.classes_, blocks, n_windows, familiarity=familiarity)
    if model.smooth:
        sizes = [len(starts) for plan in plans for _, starts in plan.judged]
        smoother = Smoother(**model.smoothing_)
        for stretch in np.split(found["probability"], np.cumsum(sizes)[:-1]):
            smoother.smooth(stretch)
    return plans, found


def _plan(recording: Recording, window: int, step: int, before: int) -> Plan:
    clock, stretches = recording.clock, recording.stretches()
    assert clock is not None
    if not stretches:
        raise ValueError(f"Every value of {recording.name} is NaN. Remove its rows.")
    long_enough = [stretch for stretch in stretches if 2 * stretch.n_points >= window]
    judged, borders, end_before = [], [], -np.inf
    for stretch in long_enough or stretches:
        starts = window_starts(stretch, window, step)
        starts = starts if len(starts) else np.zeros(1, dtype=starts.dtype)
        # A window speaks from halfway between its centre and the last one's; the first of a
        # stretch, from the middle of the dropout before it.
        border = clock.seconds_at(stretch, starts + window // 2 - step / 2) - clock.grid.slack
        border[0] = (end_before + clock.seconds[stretch.start]) / 2
        end_before = clock.seconds[stretch.stop - 1]
        judged.append((stretch, starts))
        borders.append(border)
    firsts = clock.seconds.searchsorted(np.concatenate(borders))
    return Plan(recording, stretches, judged, firsts, slice(before, before + len(firsts)))


def _blocks(plan: Plan, window: int, n_channels: int) -> Iterator[np.ndarray]:
    for stretch, starts in plan.judged:
        if stretch.n_points >= window:
            yield from plan.recording.windows(stretch, starts, window, n_channels)
        else:
            values = plan.recording.values(stretch, range(stretch.n_points))
            lacking = window - stretch.n_points
            margins = (lacking // 2, lacking - lacking // 2)
            yield np.pad(values, ((0, 0), margins), "symmetric")[None]


def window_of_rows(plans: list[Plan], n_rows: int) -> np.ndarray:
    """Return the window that speaks for each row of the user's table."""
    which = np.empty(n_rows, np.min_scalar_type(plans[-1].windows.stop))
    for plan in plans:
        windows = np.arange(plan.windows.start, plan.windows.stop, dtype=which.dtype)
        counts = np.diff(plan.firsts, append=len(plan.recording))
        which[plan.recording.rows] = np.repeat(windows, counts)
    return which
