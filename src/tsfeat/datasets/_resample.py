"""Timestamped readings -> evenly spaced stretches between dropouts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tsfeat.datasets._times import IN_SECONDS, MOSTLY_REPEATED, is_dated, pace, seconds_since, shift

# scipy's low-pass filter reads this many grid points to each side.
FILTER_REACH = 10
# Rows that are scanned at a time, so that no temporary array is as long as a recording.
SCAN_ROWS = 2**18
# With more grid points than this to a reading, numeric times are surely not seconds.
_MOST_UPSAMPLING = 100


class Stretch(NamedTuple):
    """The readings between two dropouts, and the number of grid points that they cover."""

    start: int
    stop: int
    n_points: int


class Grid(NamedTuple):
    """Evenly spaced points. Each stretch has its own, which start at its first reading."""

    rate: float
    max_gap: float
    slack: float  # seconds; rounding in timestamps must not open a gap or lose a last point

    @classmethod
    def for_times(cls, times: np.ndarray, span: float, rate: float, max_gap: float) -> "Grid":
        """Allow for the rounding of sorted `times`, which cover `span` seconds."""
        largest = np.abs(times[[0, -1]]).max() if times.dtype.kind == "f" else span
        return cls(rate, max_gap, min(2 * float(np.spacing(largest)) + 1e-6 / rate, 0.25 / rate))

    def breaks(self, seconds: np.ndarray) -> np.ndarray:
        """Return the readings that follow a dropout."""
        return (seconds[1:] - seconds[:-1] > self.max_gap + self.slack).nonzero()[0] + 1

    def count(self, span: float) -> int:
        """Return the number of points in a stretch of `span` seconds."""
        return int((span + self.slack) * self.rate) + 1

    def resample(
        self, seconds: np.ndarray, read: Callable[[slice], np.ndarray], origin: float, points: range
    ) -> np.ndarray:
        """Return the values at some of a stretch's grid points, (n_channels, len(points)).

        `seconds` are the times of the stretch's readings, `read` gives the values of a slice of
        them, and `origin` is the time of point 0. Only readings near the points are read.
        """
        wanted = origin + np.arange(points.start, points.stop) / self.rate
        a, b = seconds.searchsorted((wanted[0] - self.slack, wanted[-1] + self.slack))
        if b - a == len(points) and np.abs(seconds[a:b] - wanted).max() <= self.slack:
            values = read(slice(a, b))
            if not np.isnan(values).any():
                return values

        def nearby(reach: float) -> tuple[np.ndarray, np.ndarray]:
            a, b = seconds.searchsorted((wanted[0] - reach, wanted[-1] + reach))
            a, b = seconds.searchsorted(seconds[max(a - 1, 0)]), min(b, len(seconds) - 1)
            b = seconds.searchsorted(seconds[b], "right")
            return _average_repeats(seconds[a:b] - origin, read(slice(a, b)))

        t, values = nearby(FILTER_REACH / self.rate)
        if np.isnan(values).any():  # the next value may be further away than the next row
            t, values = nearby(FILTER_REACH / self.rate + self.max_gap)
        start = max(points.start - FILTER_REACH, 0)
        stop = max(points.stop, min(points.stop + FILTER_REACH, self.count(seconds[-1] - origin)))
        wider = self._interpolate(t, values, start, stop)
        return wider[:, points.start - start : points.stop - start]

    def _interpolate(self, t: np.ndarray, values: np.ndarray, start: int, stop: int) -> np.ndarray:
        n, missing = stop - start, np.isnan(values)
        # Faster readings are low-pass filtered on a grid `k` times finer. It has four points per
        # reading, or the corners of the interpolation would alias. The bound on the step keeps
        # that grid small when readings arrive in bursts.
        steps = np.diff(t[~missing.all(axis=0)])
        step = max(np.median(steps), steps.mean() / 4) if len(steps) else np.inf
        ratio = 1 / (step * self.rate)
        k = round(4 * ratio) if ratio > 1.05 else 1
        fine = (start * k + np.arange(max((n - 1) * k + 1, 2))) / (self.rate * k)
        grid = fine[::k][:n]
        out = np.full((len(values), n), np.nan)
        for target, x, present in zip(out, values, ~missing, strict=True):
            if not present.any():
                continue
            even = np.interp(fine, t[present], x[present])
            target[:] = (_decimate(even, k) if k > 1 else even)[:n]
            if not present.all():  # a dropout of this channel alone stays missing
                known = np.r_[t[0], t[present], t[-1]]
                before = known[np.searchsorted(known, grid + self.slack, "right") - 1]
                after = known[np.searchsorted(known[:-1], grid - self.slack)]
                target[after - before > self.max_gap + self.slack] = np.nan
        return out


class Clock:
    """The sorted times of one recording's readings, and the grid to move them to."""

    def __init__(self, times: np.ndarray, rate: float, max_gap: float) -> None:
        tick, sharing = pace(times)
        if sharing > 1 and is_coarse(times, rate):
            times, tick = _spread_repeats(times, tick), tick / sharing
        self.times, self.interval = times, tick
        self.seconds = times
        if times.dtype != np.float64 or times[0] != 0:
            self.seconds = np.empty(len(times))
            for i in range(0, len(times), SCAN_ROWS):
                self.seconds[i : i + SCAN_ROWS] = seconds_since(times[0], times[i : i + SCAN_ROWS])
        self.grid = Grid.for_times(times, self.seconds[-1], rate, max_gap)

    def check_pace(self, what: str) -> None:
        """Refuse numeric times that would be stretched beyond reason."""
        if not is_dated(self.times) and self.interval * self.grid.rate > _MOST_UPSAMPLING:
            raise ValueError(
                f"The readings of {what} are {self.interval:.4g} s apart, but rate is "
                f"{self.grid.rate:.4g} Hz. {IN_SECONDS}"
            )

    def stretches(self, present: np.ndarray) -> list[Stretch]:
        """Split at dropouts. A row that is not `present`, as it has no value, is no reading."""
        firsts, lasts = [int(present.argmax())], []
        latest = firsts[0]
        for i in range(0, len(present), SCAN_ROWS):
            rows = np.append(latest, i + np.flatnonzero(present[i : i + SCAN_ROWS]))
            breaks = self.grid.breaks(self.seconds[rows])
            firsts += rows[breaks].tolist()
            lasts += rows[breaks - 1].tolist()
            latest = int(rows[-1])
        return [
            Stretch(a, b + 1, self.grid.count(self.seconds[b] - self.seconds[a]))
            for a, b in zip(firsts, [*lasts, latest], strict=True)
        ]

    def seconds_at(self, stretch: Stretch, points: Any) -> np.ndarray:
        """Return the times of a stretch's grid points, in seconds since the first reading."""
        return self.seconds[stretch.start] + points / self.grid.rate

    def time_at(self, stretch: Stretch, points: np.ndarray) -> np.ndarray:
        """Return the times of a stretch's grid points, as seconds or in the timestamps' type."""
        return shift(self.times[stretch.start], points / self.grid.rate)

    def latest(self, stretch: Stretch, points: np.ndarray) -> np.ndarray:
        """Return the last reading at or before each of a stretch's grid points."""
        when = self.seconds_at(stretch, points) + self.grid.slack
        return np.minimum(self.seconds.searchsorted(when, "right"), stretch.stop) - 1

    def nearest(self, stretch: Stretch, readings: np.ndarray) -> np.ndarray:
        """Return the grid point nearest to each of a stretch's readings; in a tie, the later."""
        since = self.seconds[readings] - self.seconds[stretch.start]
        points = np.floor(since * self.grid.rate + 0.5 + 1e-6).astype(np.intp)
        return np.minimum(points, stretch.n_points - 1)


def is_coarse(times: np.ndarray, rate: float) -> bool:
    """Tell whether readings usually share a timestamp, on a clock too slow for `rate`."""
    tick, sharing = pace(times)
    return sharing > MOSTLY_REPEATED and tick * rate > 1.5


def _average_repeats(t: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Merge the readings that have the same time."""
    if (t[1:] > t[:-1]).all():
        return t, values
    t, first = np.unique(t, return_index=True)
    counts = np.add.reduceat(~np.isnan(values), first, axis=1, dtype=np.intp)
    sums = np.add.reduceat(np.nan_to_num(values), first, axis=1, dtype=np.float64)
    return t, sums / np.where(counts, counts, np.nan)


def _spread_repeats(times: np.ndarray, tick: float) -> np.ndarray:
    """Space evenly the readings that share a tick of a coarse clock, such as whole seconds."""
    distinct, first, counts = np.unique(times, return_index=True, return_counts=True)
    to_next = np.diff(seconds_since(distinct[0], distinct), append=np.inf)
    # The last tick before a dropout may be cut short, so it keeps the usual spacing.
    usual = tick / np.maximum(counts, np.median(counts))
    spacing = np.where(to_next < 1.5 * tick, to_next / counts, usual)
    place = np.arange(len(times)) - np.repeat(first, counts)
    return shift(times, place * np.repeat(spacing, counts))


def _decimate(x: np.ndarray, k: int) -> np.ndarray:
    from scipy.signal import resample_poly  # slow to import

    return resample_poly(x, 1, k, padtype="reflect")
