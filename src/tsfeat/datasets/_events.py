"""Labels that mark one reading, such as a heartbeat's, and the grid point that each moves to.

Held until the next reading, as other labels are, they would cover no point or several.
"""

from typing import NamedTuple

import numpy as np

from tsfeat.datasets._recording import Recording, runs_of
from tsfeat.datasets._resample import Stretch

_RARE_SHARE = 0.05  # of a recording's readings
_FEWEST_FOR_STATE = 10  # labels, before their spacing says anything


class Events(NamedTuple):
    """The events of one stretch."""

    readings: np.ndarray
    points: np.ndarray  # the nearest grid point of each; sorted, and may repeat
    codes: np.ndarray


def find_events(codes: np.ndarray) -> np.ndarray:
    """Return the readings that are events.

    Such a reading's label is not that of its neighbours. Either they have none, or it seldom lasts
    longer, as with triggers on a background label. Otherwise it is only a short stretch.
    """
    if not len(codes):
        return np.zeros(0, dtype=np.intp)
    firsts, lengths = runs_of(codes)
    labels, brief = codes[firsts], lengths == 1
    unlabelled = np.r_[True, labels < 0, True]
    alone = unlabelled[:-2] & unlabelled[2:]
    n_runs, n_brief, n_readings = (np.bincount(labels + 1, w) for w in (None, brief, lengths))
    # A label that flickers is mostly brief too, but it is not rare.
    is_trigger = (2 * n_brief > n_runs) & (n_readings <= _RARE_SHARE * len(codes))
    # Where the label changes at every reading, there is no background.
    is_trigger |= (n_brief == n_runs) & ~brief.all()
    # Nor is there one where most readings would be triggers, as with a measured number.
    is_trigger &= 2 * n_readings[1:][is_trigger[1:]].sum() <= len(codes)
    return firsts[brief & (labels >= 0) & (alone | is_trigger[labels + 1])]


def place_events(recording: Recording, stretch: Stretch, readings: np.ndarray) -> Events:
    """Move those of a recording's events, `readings`, that lie in `stretch` to its grid."""
    assert recording.codes is not None
    readings = readings[slice(*readings.searchsorted((stretch.start, stretch.stop)))]
    codes, clock = recording.codes[readings], recording.clock
    if clock is None:
        return Events(readings, readings, codes)
    points = clock.nearest(stretch, readings)
    clashes = np.flatnonzero((points[1:] == points[:-1]) & (codes[1:] != codes[:-1]))
    # Labels about as dense as the grid are a state that only some rows give, as in merged tables.
    is_state = len(points) > _FEWEST_FOR_STATE and np.median(np.diff(points)) <= 2
    if len(clashes) and not is_state:
        a, b = clock.times[readings[clashes[0] : clashes[0] + 2]]
        raise ValueError(
            f"Two events of {recording.name}, at times {a} and {b}, have different labels but fall "
            f"on one time point at rate={clock.grid.rate:g}. Raise rate, or remove one label."
        )
    return Events(readings, points, codes)


def starts_around(events: Events, stretch: Stretch, window: int) -> np.ndarray:
    """Return the first grid point of the window centred on each event that has room for one."""
    starts = events.points - window // 2
    return starts[(starts >= 0) & (starts + window <= stretch.n_points)]


def codes_with_events(
    recording: Recording, stretch: Stretch, points: np.ndarray, events: Events
) -> np.ndarray:
    """Return the labels at grid points, with each event's at its own point alone."""
    codes = recording.codes_at(stretch, points)
    if len(events.readings):
        codes[np.isin(recording.readings_at(stretch, points), events.readings)] = -1
        marked = np.isin(points, events.points)
        codes[marked] = events.codes[events.points.searchsorted(points[marked])]
    return codes
