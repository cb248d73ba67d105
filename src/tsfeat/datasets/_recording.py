"""One recording, read piece by piece and cut into windows, for `segment` and its classifier."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tsfeat.datasets._columns import channel_values
from tsfeat.datasets._resample import SCAN_ROWS, Clock, Stretch
from tsfeat.datasets._times import check_unit, time_order

RowIndex = slice | np.ndarray
RowReader = Callable[[RowIndex], np.ndarray]  # rows of the user's data -> (n_channels, n_rows)

# Windows are made in blocks of about this many values (8 MB), from at most so many grid points.
BLOCK_VALUES = 2**20
_BLOCK_POINTS = 2**16


def take(data: Any, rows: RowIndex) -> Any:
    """Return rows by position, of a pandas or polars table or column, or of an array."""
    return getattr(data, "iloc", data)[rows]


def array_reader(values: np.ndarray) -> RowReader:
    """Read an array, (n_channels, n_rows)."""
    return lambda rows: values[:, rows]


def table_reader(table: Any, channels: Any, taken: list[Any], what: str) -> RowReader:
    """Read named columns, without ever copying them whole. `taken` have other roles."""
    return lambda rows: channel_values(take(table, rows), channels, taken, what)


def split_rows(codes: np.ndarray, long_block: float = np.inf) -> list[tuple[int, RowIndex]]:
    """Return each code and its rows, in the order of the codes.

    Rows of one code that lie apart are joined, as when devices take turns to write. But where
    blocks usually have `long_block` rows or more, each is taken for a recording of its own.
    """
    changes = codes[1:] != codes[:-1]
    n_blocks = np.count_nonzero(changes) + 1
    if n_blocks > int(codes.max()) + 1 and len(codes) / n_blocks < long_block:
        return [(code, rows) for code, rows in enumerate(_rows_by_code(codes)) if len(rows)]
    edges = [0, *(np.flatnonzero(changes) + 1).tolist(), len(codes)]
    blocks = sorted(zip(codes[edges[:-1]].tolist(), edges[:-1], edges[1:], strict=True))
    return [(code, slice(start, stop)) for code, start, stop in blocks]


def _rows_by_code(codes: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.searchsorted(codes[order], np.arange(1, int(codes.max()) + 1)))


@dataclass
class Recording:
    """Some rows of the user's data. A reading's index counts along `rows`."""

    name: str  # for messages
    source: RowReader
    rows: RowIndex
    owner: Any = None  # its subject, group or id
    times: np.ndarray | None = None  # (n_readings,)
    codes: np.ndarray | None = None  # (n_readings,), each label's index; -1 for a missing one
    clock: Clock | None = None  # without one, the readings are the grid

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start if isinstance(self.rows, slice) else len(self.rows)

    def rows_of(self, readings: RowIndex) -> RowIndex:
        if not isinstance(self.rows, slice):
            return self.rows[readings]
        if not isinstance(readings, slice):
            return self.rows.start + readings
        chosen = range(self.rows.start, self.rows.stop)[readings]
        return slice(chosen.start, chosen.stop)

    def read(self, readings: slice) -> np.ndarray:
        return self.source(self.rows_of(readings))

    def sort_by(self, times: np.ndarray, cure: str) -> None:
        """Take this recording's times from those of all rows, and put its rows in their order."""
        self.times = times[self.rows]
        check_unit(self.times, self.name)
        order = time_order(self.times, self.name, cure)
        if order is not None:
            self.times, self.rows = self.times[order], self.rows_of(order)

    def stretches(self) -> list[Stretch]:
        """Return the runs of readings between dropouts; without a clock, all but the padding."""
        if self.clock is None and not np.isnan(self.read(slice(-1, None))).all():
            return [Stretch(0, len(self), len(self))]
        present = np.empty(len(self), dtype=bool)
        for i in range(0, len(self), SCAN_ROWS):
            values = self.read(slice(i, i + SCAN_ROWS))
            present[i : i + SCAN_ROWS] = has_value(values, self.name, i)
        if not present.any():
            return []
        if self.clock is not None:
            return self.clock.stretches(present)
        n = len(self) - int(present[::-1].argmax())
        return [Stretch(0, n, n)]

    def values(self, stretch: Stretch, points: range) -> np.ndarray:
        """Return some of a stretch's grid points, (n_channels, len(points))."""

        def read(part: slice) -> np.ndarray:
            return self.read(slice(stretch.start + part.start, stretch.start + part.stop))

        if self.clock is None:
            return read(slice(points.start, points.stop))
        seconds = self.clock.seconds[stretch.start : stretch.stop]
        return self.clock.grid.resample(seconds, read, seconds[0], points)

    def codes_at(self, stretch: Stretch, points: np.ndarray) -> np.ndarray:
        """Return the labels at grid points. A label holds until the next reading."""
        assert self.codes is not None
        return self.codes[self.readings_at(stretch, points)]

    def readings_at(self, stretch: Stretch, points: np.ndarray) -> np.ndarray:
        """Return the last reading at or before each grid point."""
        return points if self.clock is None else self.clock.latest(stretch, points)

    def windows(
        self, stretch: Stretch, starts: np.ndarray, window: int, n_channels: int
    ) -> Iterator[np.ndarray]:
        """Yield the windows at increasing grid points, in blocks (n, n_channels, window).

        A block may be a read-only view of the user's data.
        """
        most, i = BLOCK_VALUES // (window * n_channels) + 1, 0
        while i < len(starts):
            block = starts[i : min(i + most, starts.searchsorted(starts[i] + _BLOCK_POINTS))]
            values = self.values(stretch, range(block[0], block[-1] + window))
            every = sliding_window_view(values, window, axis=1).transpose(1, 0, 2)
            steps = np.diff(block)
            even = len(steps) and (steps == steps[0]).all()
            yield every[:: steps[0]] if even else every[block - block[0]]
            i += len(block)


def window_starts(stretch: Stretch, window: int, step: int) -> np.ndarray:
    """Return the first grid point of each whole window."""
    return np.arange(0, stretch.n_points - window + 1, step)


def has_value(values: np.ndarray, what: str, first: int = 0) -> np.ndarray:
    """Tell which readings of (n_channels, n_readings) have a value, and refuse infinity."""
    if np.isinf(values).any():
        channel, reading = np.argwhere(np.isinf(values))[0]
        raise ValueError(
            f"Channel {channel} of {what} is infinite at reading {first + reading}. Replace that "
            "with a finite value, or with NaN to have it interpolated."
        )
    return ~np.isnan(values).all(axis=0)


def runs_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each run of equal values starts, and its length. There must be a value."""
    firsts = np.r_[0, np.flatnonzero(values[1:] != values[:-1]) + 1]
    return firsts, np.diff(firsts, append=len(values))
