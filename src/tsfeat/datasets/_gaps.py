"""Times of readings -> their columns in a series, so that a skipped time stays a gap."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import numpy as np

# A *step* is the time from one reading to the next, and a *tick* is the period of their clock.
_JITTER = 1 / 3  # of a tick: enough for rounded times, unequal months and a change of the clocks
_MOST = 0.9  # the share of steps that must be whole ticks
_ENOUGH_STEPS = 10  # a series with fewer says little about its own clock
_MOST_GAPS, _MOST_GAPS_PER_READING = 100_000, 10  # a result past both is refused


def place_on_clock(
    times: np.ndarray, lengths: np.ndarray, name: Callable[[int], str], stacklevel: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each reading's column, with the series laid end to end, and their new lengths.

    `times` holds one series after another, each increasing, and `lengths` counts their readings.
    `name(i)` starts a message about series `i`.
    """
    ends = np.cumsum(lengths)
    inside = np.ones(len(times) - 1, dtype=bool)
    inside[ends[:-1] - 1] = False
    steps = _steps(times)[inside]
    if not len(steps) or steps.max() <= (1 + _JITTER) * steps.min():
        return np.arange(len(times)), lengths

    steps = _steps(_unpack_dates(times))[inside]
    series = np.repeat(np.arange(len(lengths)), lengths - 1)
    ticks = steps / _tick_of_each(steps, series)[series]  # NaN in a series without a clock
    is_gap = ticks >= 2 - _JITTER
    skipped = np.where(is_gap, np.rint(ticks) - 1, 0)

    def describe(step: int) -> str:
        before = step + series[step]
        return f"from {times[before]} to {times[before + 1]}"

    if skipped.sum() > max(_MOST_GAPS, _MOST_GAPS_PER_READING * len(times)):
        widest = int(skipped.argmax())
        raise ValueError(
            f"{name(series[widest])}: the times jump {describe(widest)}, and gaps would add "
            f"{skipped.sum():,.0f} missing points to {len(times):,} readings. Correct the time, "
            "split the series there, or number the readings 0, 1, 2, ... to close the gaps."
        )
    if (uneven := ~is_gap & ~_is_whole(ticks)).any():
        first = int(uneven.argmax())
        warnings.warn(
            f"{name(series[first])}: timestamps are unevenly spaced, as {describe(first)}, and X "
            "keeps only the order of such readings. Resample them with segment, or number them "
            "0, 1, 2, ... if only their order matters.",
            stacklevel=stacklevel + 1,
        )
    advance = np.ones(len(times), dtype=np.intp)
    advance[1:][inside] += skipped.astype(np.intp)
    columns = np.cumsum(advance) - 1
    return columns, np.diff(columns[ends - 1], prepend=-1)


def _steps(times: np.ndarray) -> np.ndarray:
    # Integers are subtracted as integers: float64 cannot hold an epoch to the nanosecond.
    wide = times.astype(np.float64 if times.dtype.kind == "f" else np.int64, copy=False)
    return np.diff(wide).astype(np.float64, copy=False)


def _unpack_dates(times: np.ndarray) -> np.ndarray:
    """Read numbers such as 20240131 as dates, or the turn of a month would look like a gap."""
    digits = str(int(times.min())) if times.dtype.kind in "iuf" else ""
    if len(digits) in (6, 8, 10, 12, 14) and digits[:2] in ("19", "20") and not (times % 1).any():
        distinct, codes = np.unique(times, return_inverse=True)
        layout = "%Y%m%d%H%M%S"[: len(digits) - 2]
        with suppress(ValueError):  # some number is no date, so they are all plain numbers
            dates = [datetime.strptime(str(int(number)), layout) for number in distinct]
            return np.array(dates, dtype="datetime64[s]")[codes]
    return times


def _tick_of_each(steps: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Return each series' tick, or NaN if its times lie on no regular clock."""
    own = _usual_step(steps, series)
    shared = _usual_step(steps, np.zeros_like(series))[0]
    if np.isnan(shared):
        # When most readings are skipped, the usual step is several ticks. The shortest is then
        # the tick, if it divides all others and is not merely the unit that they are written in.
        ticks = steps / steps.min()
        if np.median(ticks) <= 5 and np.abs(ticks - np.rint(ticks)).max() < 0.02:
            shared = steps.min()
    trust_own = (np.bincount(series) >= _ENOUGH_STEPS) & ~np.isnan(own)
    on_shared = _mean_of_each(_is_whole(steps / shared), series) >= _MOST
    return np.where(on_shared & ~trust_own, shared, own)


def _usual_step(steps: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Return each series' usual step, or NaN unless the others are whole multiples of it."""
    counts = np.bincount(series)
    median = steps[np.lexsort((steps, series))][np.cumsum(counts) - counts // 2 - 1]
    usual = np.abs(steps / median[series] - 1) <= _JITTER
    # The mean undoes rounding: at 30 Hz, steps of 33 and 34 ms give a tick of 33.3.
    tick = _mean_of_each(steps[usual], series[usual])
    regular = _mean_of_each(_is_whole(steps / tick[series]), series) >= _MOST
    return np.where(regular & (_mean_of_each(usual, series) >= 0.5), tick, np.nan)


def _is_whole(ticks: np.ndarray) -> np.ndarray:
    return np.abs(ticks - np.maximum(np.rint(ticks), 1)) <= _JITTER


def _mean_of_each(values: np.ndarray, series: np.ndarray) -> np.ndarray:
    return np.bincount(series, values) / np.maximum(np.bincount(series), 1)
