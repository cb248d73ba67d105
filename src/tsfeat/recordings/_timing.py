"""Splitting readings into recordings, and settling their rate, window and longest gap."""

from typing import Any

import numpy as np

from tsfeat._core.checks import is_one_of, require
from tsfeat.datasets._recording import Recording, split_rows
from tsfeat.datasets._resample import Clock, is_coarse
from tsfeat.datasets._times import (
    IN_SECONDS,
    MOSTLY_REPEATED,
    check_max_gap,
    check_rate,
    duration,
    pace,
    shift,
)
from tsfeat.recordings._tables import Readings

_NAME_RECORDING = "If X holds several recordings, name the column of their ids in recording=."


def split(readings: Readings, groups: np.ndarray | None = None, window: int = 1) -> list[Recording]:
    """Return the recordings, sorted by id and within each by time.

    `groups` has a code for each row; a recording with rows of several groups is split too.
    """
    if not len(readings):
        raise ValueError("X has no rows. Pass at least one reading.")
    ids, codes = readings.ids()
    read, times = readings.reader(), readings.times()
    recordings = []
    for code, rows in split_rows(codes):
        name = "X" if readings.recording is None else f"recording {ids[code]}"
        whole = Recording(name, read, rows, ids[code])
        if groups is None:
            recordings.append(whole)
        else:
            parts = split_rows(groups[rows], window if times is None else np.inf)
            recordings += [Recording(name, read, whole.rows_of(p), ids[code]) for _, p in parts]
    if times is not None:
        for recording in recordings:
            recording.sort_by(times, _NAME_RECORDING)
    return recordings


def choose_rate(rate: Any, timed: list[Recording] | None) -> float | None:
    """Return the rate in Hz: as given, or the middle one of the recordings', or None if unknown."""
    if not is_one_of(rate, "auto"):
        require(not isinstance(rate, str), "rate", rate, "'auto' or Hz, above 0")
        return check_rate(rate)
    if timed is None:
        return None
    ticks = []
    for recording in timed:
        assert recording.times is not None
        tick, sharing = pace(recording.times)
        if sharing > MOSTLY_REPEATED:
            raise ValueError(
                f"Most timestamps of {recording.name} repeat, so its rate is unclear. If the "
                f"clock is coarser than the sensor, pass rate, in Hz. {_NAME_RECORDING}"
            )
        ticks.append(tick)
    if np.isnan(ticks).all():
        raise ValueError("Every recording has one reading. Check the column named in recording=.")
    tick = float(np.nanquantile(ticks, 0.5, method="lower"))
    # Sensors run at round rates, or round intervals; a hair's difference is noise in the estimate.
    for rounded in (float(f"{1 / tick:.3g}"), 1 / float(f"{tick:.3g}")):
        if abs(rounded * tick - 1) < 2e-4:
            return rounded
    return 1 / tick


def choose_max_gap(max_gap: Any, window: int, rate: float | None) -> float:
    """Return the longest gap to interpolate across: in seconds or, without a rate, in readings."""
    if is_one_of(max_gap, "auto"):
        return max(window / 10, 5) / (rate or 1)
    valid = rate is not None or duration(max_gap) is None
    require(valid, "max_gap", max_gap, "a number of readings, or give time or rate")
    return check_max_gap(max_gap)


def set_clocks(model: Any, recordings: list[Recording]) -> None:
    """Give each recording a clock at the model's rate. Rows without times have that rate."""
    rate = grid_rate(model, timed=recordings[0].times is not None)
    for recording in recordings:
        times = recording.times
        if times is None:
            times = np.arange(len(recording), dtype=np.float64)
            times /= rate
        else:
            _check_repeats(times, recording.name, rate, named=model.recording is not None)
        recording.clock = clock = Clock(times, rate, model.max_gap_)
        if clock.interval > model.max_gap_ + clock.grid.slack and len(recording) > model.window_:
            raise ValueError(too_slow(model, recording.name, f"usually {clock.interval:.4g}"))
        clock.check_pace(recording.name)


def grid_rate(model: Any, timed: bool) -> float:
    """Return the model's rate. Without one, time is counted in readings."""
    if timed and model.rate_ is None:
        raise ValueError(
            "This model was fitted without time or rate, so it cannot resample. Fit it with "
            "one of them, or set time=None."
        )
    return model.rate_ or 1.0


def too_slow(model: Any, name: str, seconds: str) -> str:
    """Return the message for readings that lie further apart than `max_gap`."""
    return (
        f"The readings of {name} are {seconds} s apart, but the model works at "
        f"{model.rate_ or 1:.4g} Hz and takes over {model.max_gap_:.4g} s for a dropout. "
        f"{IN_SECONDS} For a slower sensor, fit with a lower rate or a longer max_gap."
    )


def _check_repeats(times: np.ndarray, name: str, rate: float, named: bool) -> None:
    """Refuse timestamps that tell nothing, or whose repeats may be recordings taking turns."""
    tick, sharing = pace(times)
    stuck = np.isnan(tick) and len(times) > 2
    mixed = (
        not named
        and sharing > MOSTLY_REPEATED
        and tick * rate > 2 / 3
        and not is_coarse(times, rate)
    )
    if stuck or mixed:
        raise ValueError(
            f"Most timestamps of {name} repeat. {_NAME_RECORDING} Otherwise give each reading its "
            "own time, or drop the repeats."
        )


def time_after(model: Any, times: Any, seconds: Any, timed: bool) -> np.ndarray:
    """Return `times + seconds` as users see it: without timestamps or a rate, as a row number."""
    later = shift(times, seconds)
    return later if timed or model.rate_ is not None else np.rint(later).astype(np.int64)
