"""Judged windows -> runs of one label, with their start and end."""

from typing import Any

import numpy as np

from tsfeat.recordings._judging import Plan
from tsfeat.recordings._timing import time_after


def timeline_of(model: Any, plan: Plan, found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the columns of one recording's timeline."""
    probability = found["probability"][plan.windows]
    values = {name: column[plan.windows] for name, column in found.items()}
    values["probability"] = probability.max(axis=1)
    runs = label_runs(model, plan, plan.firsts, probability.argmax(axis=1), values)
    runs["label"] = model.classes_[runs["label"]]
    return {"recording": np.full(len(runs["label"]), plan.recording.owner), **runs}


def label_runs(
    model: Any, plan: Plan, firsts: np.ndarray, codes: np.ndarray, values: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Merge parts of a recording, which begin at the readings `firsts`, into runs of one code.

    Return each run's start, end and code, and the mean of `values` over its readings. No run
    covers a dropout.
    """
    clock = plan.recording.clock
    assert clock is not None
    starts, stops, _ = np.array(plan.stretches).T
    # Cut at the parts and at the stretches, and keep the pieces that lie in a stretch.
    edges = np.unique(np.r_[firsts, starts, stops])
    stretch = starts.searchsorted(edges[:-1], "right") - 1
    inside = (stretch >= 0) & (edges[:-1] < stops[stretch])
    first, stop, stretch = edges[:-1][inside], edges[1:][inside], stretch[inside]
    part = firsts.searchsorted(first, "right") - 1

    opens = np.flatnonzero(np.r_[True, (np.diff(codes[part]) != 0) | (np.diff(stretch) != 0)])
    closes = np.r_[opens[1:], len(first)] - 1
    # A run ends where the next begins or, before a dropout, one interval after its last reading.
    at_break = stop[closes] == stops[stretch[closes]]
    last_interval = clock.interval if clock.interval <= clock.grid.max_gap else 1 / clock.grid.rate
    timed = plan.recording.times is not None
    runs = {
        "start": time_after(model, clock.times[first[opens]], 0.0, timed),
        "end": time_after(
            model, clock.times[stop[closes] - at_break], at_break * last_interval, timed
        ),
        "label": codes[part[opens]],
    }
    weights = stop - first
    for name, column in values.items():
        sums = np.add.reduceat(weights * column[part], opens)
        runs[name] = sums / np.add.reduceat(weights, opens)
    return runs
