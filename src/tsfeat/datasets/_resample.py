"""Timestamped readings -> evenly spaced stretches between dropouts."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Clock:
    """The times of one recording's readings, and the even grid to move them to."""

    times: np.ndarray  # (n_readings,), increasing
    rate: float
    max_gap: float

    def __post_init__(self) -> None:
        # Subtract first: float64 cannot hold an epoch to the nanosecond.
        times = self.times.astype(np.float64) if self.times.dtype.kind == "f" else self.times
        self.dated = times.dtype.kind in "Mm"
        self.seconds = (times - times[0]) / (np.timedelta64(1, "s") if self.dated else 1)
        # Rounding in the timestamps must not open a gap or lose a stretch's last point.
        largest = np.abs(self.times).max() if times.dtype.kind == "f" else self.seconds[-1]
        self.slack = min(2 * float(np.spacing(largest)) + 1e-6 / self.rate, 0.25 / self.rate)

    def stretches(self) -> list[tuple[slice, int]]:
        """Return the readings between dropouts, and how many grid points each run covers."""
        breaks = np.flatnonzero(np.diff(self.seconds) > self.max_gap + self.slack) + 1
        first, end = np.r_[0, breaks], np.r_[breaks, len(self.seconds)]
        spans = (self.seconds[end - 1] - self.seconds[first] + self.slack) * self.rate
        return [(slice(a, b), int(n) + 1) for a, b, n in zip(first, end, spans, strict=True)]

    def time_at(self, run: slice, points: np.ndarray) -> np.ndarray:
        """Return the times of a run's grid points, as seconds or in the timestamps' type."""
        if not self.dated:
            return float(self.times[run.start]) + points / self.rate
        return self.times[run.start] + np.round(points * (1e9 / self.rate)).astype("m8[ns]")

    def latest(self, run: slice, n: int) -> np.ndarray:
        """Return the index of the last reading at or before each of a run's `n` grid points."""
        grid = self.seconds[run.start] + np.arange(n) / self.rate
        return np.searchsorted(self.seconds[run], grid + self.slack, "right") - 1 + run.start

    def resample(self, values: np.ndarray, run: slice, n: int) -> np.ndarray:
        """Return a run of `values`, (n_channels, n_readings), on its grid: (n_channels, n)."""
        t = self.seconds[run] - self.seconds[run.start]
        # Faster readings are low-pass filtered on a grid `k` times finer. It has four points per
        # reading, or the corners of the interpolation would alias. The bound on the step keeps
        # that grid small when readings arrive in bursts.
        step = max(np.median(np.diff(t)), t[-1] / len(t) / 4) if len(t) > 1 else np.inf
        ratio = 1 / (step * self.rate)
        k = round(4 * ratio) if ratio > 1.05 else 1
        fine = np.arange(max((n - 1) * k + 1, 2)) / (self.rate * k)
        grid = fine[::k][:n]
        out = np.full((len(values), n), np.nan)
        for target, x in zip(out, values[:, run], strict=True):
            present = ~np.isnan(x)
            if not present.any():
                continue
            even = np.interp(fine, t[present], x[present])
            target[:] = (_decimate(even, k) if k > 1 else even)[:n]
            if not present.all():  # a dropout of this channel alone stays missing
                known = np.r_[-np.inf, t[present], np.inf]
                before = known[np.searchsorted(known, grid + self.slack, "right") - 1]
                after = known[np.searchsorted(known, grid - self.slack)]
                target[after - before > self.max_gap + self.slack] = np.nan
        return out


def _decimate(x: np.ndarray, k: int) -> np.ndarray:
    from scipy.signal import resample_poly  # slow to import

    return resample_poly(x, 1, k, padtype="reflect")
