"""Live decisions. Pickles name this module, so it stays where it is."""

import copy
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tsfeat._core.state import fitting, restore_state, saved_state
from tsfeat._core.tables import is_pandas, is_table
from tsfeat.datasets._recording import array_reader, has_value
from tsfeat.datasets._resample import FILTER_REACH, Grid, is_coarse
from tsfeat.datasets._times import check_unit, is_dated, seconds_since
from tsfeat.recordings._inner import ask
from tsfeat.recordings._results import table_like
from tsfeat.recordings._smoothing import Smoother
from tsfeat.recordings._tables import Readings, match_columns, refuse_dicts
from tsfeat.recordings._timing import grid_rate, time_after, too_slow

# This many readings in a row tell how a clock behaves.
_ENOUGH_READINGS = 20


class _Piece(NamedTuple):
    """The readings at hand of one stretch between dropouts, and the windows that they complete."""

    seconds: np.ndarray
    values: np.ndarray
    origin: float  # the time of the stretch's first reading
    starts: range
    belief: np.ndarray  # the smoother's context for the first of those windows


class Stream:
    """Decides on one recording while its readings arrive. `RecordingClassifier.stream` makes one.

    It keeps about one window of readings, and can be pickled and resumed. Each window is judged
    on the readings up to the one that completes it, so the decisions do not depend on how the
    readings are chunked.

    Attributes
    ----------
    delay : float
        How far a decision looks past its `time`: half a window, in seconds or, for a model
        without a rate, in readings. It comes with the first reading at or after that.
    """

    def __init__(self, model: Any) -> None:
        self.model = copy.copy(model)  # fitting the original again must not change this stream
        self.delay = (model.window_ - 1 - model.window_ // 2) / (model.rate_ or 1)
        self._n_rows = 0
        self._timed = False
        self._stamps = np.zeros(2)  # the first row's time, and the latest one's
        self._slack = 0.0
        self._id = np.empty(0)  # the recording, once a chunk has named it
        # The readings that later windows need; seconds count from the first row.
        self._seconds = np.empty(0)
        self._values = np.empty((len(model.channels_), 0))
        # The current stretch: its first reading, its next window and that window's context
        self._origin = 0.0
        self._next = 0
        self._belief = model.smoothing_["share"]
        self._n_alone = 0  # readings in a row that each followed a dropout

    def push(self, rows: Any) -> Any:
        """Take the next readings, and decide on the windows that they complete.

        A chunk that is refused changes nothing, and the stream goes on from the one before.

        Parameters
        ----------
        rows : DataFrame or array of shape (n_readings, n_columns)
            Any number of readings, in order. One reading may be a 1-D array or a pandas row.

        Returns
        -------
        table of the kind of `rows`, or a structured array
            One row per window, perhaps none: `time` (its centre), `label`, `probability` and, if
            the inner estimator has `score_samples`, `familiarity`.
        """
        refuse_dicts(rows)
        is_series = is_pandas(rows) and rows.ndim == 1
        if (
            is_series
            and self.model.by_name_
            and (self._width() > 1 or rows.index.dtype.kind == "O")
        ):
            rows = rows.to_frame().T.infer_objects()  # one row of a table, with its names
        elif not is_table(rows) and np.ndim(rows) == 1 and self._width() > 1:
            rows = np.reshape(rows, (1, -1) if len(rows) else (0, self._width()))
        readings = match_columns(self.model, rows, warn=not self._n_rows)
        # Attributes are replaced, never changed in place, so this block can be undone.
        with fitting(self, keep=True):
            return table_like(readings, self._decide(*self._accept(readings)), self.model.rate_)

    def _width(self) -> int:
        return len(self._values) if self.model.by_name_ else self.model.n_features_in_

    def _grid(self) -> Grid:
        return Grid(grid_rate(self.model, self._timed), self.model.max_gap_, self._slack)

    def _accept(self, readings: Readings) -> tuple[np.ndarray, np.ndarray]:
        """Check a chunk, and return the seconds and values of the kept readings and its own."""
        times, n = readings.times(), len(readings)
        timed = times is not None
        if times is None:
            times = np.arange(self._n_rows, self._n_rows + n) / grid_rate(self.model, timed)
        if not n:
            if not self._n_rows:  # the empty result still has the right type of time
                self._timed, self._stamps = timed, np.zeros(2, times.dtype)
            return self._seconds, self._values
        self._check_recording(readings)
        if not self._n_rows:
            self._timed, self._stamps = timed, times[[0, 0]]
            rate, max_gap, _ = self._grid()
            self._slack = Grid.for_times(self._stamps, 0.0, rate, max_gap).slack
        if timed or self._timed:
            self._check_times(times, timed)
        seconds = seconds_since(self._stamps[0], times)
        values = readings.reader()(slice(None))
        if not np.isfinite(values).all():
            present = has_value(values, "these rows")
            seconds, values = seconds[present], values[:, present]
        seconds = np.concatenate([self._seconds, seconds])
        if timed and len(seconds) >= _ENOUGH_READINGS and (seconds[1:] == seconds[:-1]).any():
            self._check_repeats(seconds[-max(n, _ENOUGH_READINGS) :])
        self._n_rows += n
        self._stamps = np.array([self._stamps[0], times[-1]])
        return seconds, np.concatenate([self._values, values], axis=1)

    def _check_recording(self, readings: Readings) -> None:
        name = readings.recording
        if name is None or (is_table(readings.data) and name not in list(readings.data.columns)):
            return
        ids = [*self._id.tolist(), *readings.ids()[0].tolist()]
        if len(set(ids)) > 1:
            raise ValueError(
                f"A stream follows one recording, but it was given {list(dict.fromkeys(ids))[:3]}. "
                "Call stream() once for each. Nothing of this chunk was used."
            )
        self._id = np.array(ids[:1])

    def _check_times(self, times: np.ndarray, timed: bool) -> None:
        kinds = {t.dtype.kind if is_dated(t) else "number" for t in (times, self._stamps)}
        if timed != self._timed or len(kinds) > 1:
            raise ValueError(
                "These rows tell the time in another way than the stream's first ones. Keep to "
                "one way, or start a new stream."
            )
        check_unit(times, "these rows")
        before = np.concatenate([self._stamps[1:], times[:-1]])
        if (late := times < before).any():
            j = late.argmax()
            raise ValueError(
                f"Row {j} is late or out of order: its time {times[j]} is before {before[j]}. "
                "Nothing of this chunk was used. Sort it, drop readings that are older than the "
                "last one pushed, and push it again."
            )

    def _check_repeats(self, seconds: np.ndarray) -> None:
        if seconds[0] == seconds[-1] or is_coarse(seconds, self._grid().rate):
            raise ValueError(
                "Most timestamps of these rows repeat, and a stream cannot wait to see how many "
                "readings share one. Give each reading its own time, or push arrays of the "
                "channels alone to a new stream."
            )

    def _decide(self, seconds: np.ndarray, values: np.ndarray) -> dict[str, np.ndarray]:
        """Judge the complete windows among the readings, and keep what later ones need."""
        model, grid = self.model, self._grid()
        share = model.smoothing_["share"]
        edges = [0, *grid.breaks(seconds).tolist(), len(seconds)] if len(seconds) else []
        pieces = []
        for a, b in pairwise(edges):
            if a or not len(self._seconds):
                self._origin, self._next, self._belief = float(seconds[a]), 0, share
            n_points = grid.count(seconds[b - 1] - self._origin)
            starts = range(self._next, n_points - model.window_ + 1, model.step_)
            self._next += len(starts) * model.step_
            self._belief = self._belief.copy()  # `follow` updates it in place
            pieces.append(_Piece(seconds[a:b], values[:, a:b], self._origin, starts, self._belief))
            self._n_alone = self._n_alone + bool(a) if b - a == 1 else 0
            if a and self._n_alone == _ENOUGH_READINGS:
                gap = seconds[a] - seconds[a - 1]
                warnings.warn(too_slow(model, "this stream", f"{gap:.4g}"), stacklevel=3)

        blocks = (window for piece in pieces for window in self._windows(grid, piece))
        n_windows = sum(len(piece.starts) for piece in pieces)
        found = ask(model.estimator_, model.classes_, blocks, n_windows, familiarity=True)
        probability, centres = found["probability"], np.empty(n_windows)
        done = 0
        for _, _, origin, starts, belief in pieces:
            if starts:
                rows = slice(done, done := done + len(starts))
                centres[rows] = origin + (np.array(starts) + model.window_ // 2) / grid.rate
                if model.smooth:
                    Smoother(**model.smoothing_).follow(probability[rows], belief)
        if pieces:
            seconds, values = pieces[-1].seconds, pieces[-1].values
            oldest = self._oldest_needed(grid, seconds, self._origin, self._next)
            self._seconds, self._values = seconds[oldest:].copy(), values[:, oldest:].copy()
        return {
            "time": time_after(model, self._stamps[0], centres, self._timed),
            "label": model.classes_[probability.argmax(axis=1)],
            **found,
            "probability": probability.max(axis=1),
        }

    def _windows(self, grid: Grid, piece: _Piece) -> Iterator[np.ndarray]:
        """Resample each window from the readings that it would have had if pushed one by one."""
        seconds, values, origin, starts, _ = piece
        for start in starts:
            points = range(start, start + self.model.window_)
            a = self._oldest_needed(grid, seconds, origin, start)
            b = seconds.searchsorted(origin + points[-1] / grid.rate - grid.slack) + 1
            yield grid.resample(seconds[a:b], array_reader(values[:, a:b]), origin, points)[None]

    def _oldest_needed(self, grid: Grid, seconds: np.ndarray, origin: float, start: int) -> int:
        """Return the first reading for the window at `start`, with a margin for filter and gaps."""
        margin = FILTER_REACH / grid.rate + min(grid.max_gap, self.model.window_ / grid.rate)
        return max(int(seconds.searchsorted(origin + start / grid.rate - margin)) - 1, 0)

    def __getstate__(self) -> dict[str, Any]:
        return saved_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state)
