"""A recording above the stretches that a model finds in it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.checks import is_integer, require, require_kind
from tsfeat.datasets._columns import encode_partly
from tsfeat.datasets._recording import runs_of
from tsfeat.datasets._times import seconds_since
from tsfeat.plot._canvas import PLAIN, Drawn, Grid, name_channels, open_axes, shorten
from tsfeat.recordings._estimator import RecordingClassifier
from tsfeat.recordings._judging import judge, open_recordings
from tsfeat.recordings._tables import per_row
from tsfeat.recordings._timeline import label_runs, timeline_of
from tsfeat.recordings._timing import time_after

# A longer signal is drawn as the least and greatest value of this many spans: more than pixels.
_SPANS = 4000


@dataclass(eq=False)
class TimelineDisplay(Drawn):
    """One recording's signal, its predicted stretches and, if they are known, the true ones.

    Attributes
    ----------
    times : ndarray of shape (n_readings,)
    signal : ndarray of shape (n_channels, n_readings)
    channel_names : list
    predicted, true : dict of ndarray
        The `start`, `end` and `label` of each stretch. `true` is None without labels.
    breaks : ndarray
        The readings that follow a dropout.
    time_label, title : str
    zone : tzinfo, str or None
        The time zone of the axis. If there is one, the arrays above are in UTC.
    """

    times: np.ndarray
    signal: np.ndarray
    channel_names: list[Any]
    predicted: dict[str, np.ndarray]
    true: dict[str, np.ndarray] | None
    breaks: np.ndarray
    time_label: str = "Time"
    title: str = ""
    zone: Any = None

    @classmethod
    def from_estimator(
        cls,
        estimator: RecordingClassifier,
        X: Any,
        y: Any = None,
        *,
        recording: Any = None,
        max_channels: int = 6,
        ax: Any = None,
    ) -> Self:
        """Draw the timeline of one recording in `X`, with its true labels `y` if given.

        `recording` is its id; by default, the one that sorts first.
        """
        require_kind(estimator, (RecordingClassifier,), "This display")
        readings, recordings = open_recordings(estimator, X)
        chosen = [r for r in recordings if recording is None or r.owner == recording]
        ids = np.array([r.owner for r in recordings[:10]]).tolist()
        require(chosen, "recording", recording, f"an id in X, such as {ids}")
        one, timed = chosen[0], readings.time is not None
        [plan], found = judge(estimator, [one])

        true = None
        if y is not None:
            classes, codes = encode_partly(per_row(y, readings.data, "y"), "y")
            codes = codes[one.rows]
            firsts, _ = runs_of(codes)
            runs = label_runs(estimator, plan, firsts, codes[firsts], {})
            true = {name: column[runs["label"] >= 0] for name, column in runs.items()}
            true["label"] = classes[true["label"]]

        assert one.clock is not None
        times = time_after(estimator, one.clock.times, 0.0, timed)
        zone = readings.zone()
        time_label = "Reading" if estimator.rate_ is None else "Time (s)"
        if times.dtype.kind == "M":
            time_label = "Time" if zone is None else f"Time ({zone})"
        return cls(
            times,
            one.read(slice(None)),
            estimator.channels_,
            timeline_of(estimator, plan, found),
            true,
            np.array([stretch.start for stretch in plan.stretches[1:]], dtype=np.intp),
            time_label,
            "" if readings.recording is None else f"Recording {shorten(one.owner, 50)}",
            zone,
        ).plot(ax, max_channels=max_channels)

    def plot(self, ax: Any = None, *, max_channels: int = 6) -> Self:
        """Draw the first `max_channels` channels, and a band of stretches for each timeline."""
        require(is_integer(max_channels), "max_channels", max_channels, "a positive integer")
        names = name_channels(self.channel_names, len(self.signal))[:max_channels]
        ax = open_axes(self, ax, (10, 2.2 + 0.9 * len(names)))
        grid = Grid(ax, len(names) + 1, 1, height_ratios=[1] * len(names) + [1.1])
        self.axes_ = [grid.panel(row, 0) for row in range(len(names) + 1)]
        for panel in self.axes_[1:]:
            panel.sharex(ax)
        for panel, name, values in zip(self.axes_, names, self.signal, strict=False):
            rows, outline = _outline(values, self.breaks)
            panel.plot(_drawable(self.times[rows]), outline, color="black", linewidth=0.6)
            panel.set_ylabel(name, rotation=0, ha="right", va="center", **PLAIN)
            panel.tick_params(labelbottom=False)
            panel.margins(x=0)
        ax.set_title(self.title, **PLAIN)
        self._draw_bands(self.axes_[-1])
        return self

    def _draw_bands(self, panel: Any) -> None:
        from matplotlib import colormaps, dates
        from matplotlib.patches import Patch

        bands = {"predicted": self.predicted} | ({} if self.true is None else {"true": self.true})
        labels = sorted({x for band in bands.values() for x in band["label"].tolist()}, key=str)
        palette = colormaps["tab10" if len(labels) <= 10 else "tab20"]
        if len(labels) > palette.N:
            palette = colormaps["turbo"].resampled(len(labels))
        for row, band in enumerate(bands.values()):
            start, end = (panel.convert_xunits(_drawable(band[side])) for side in ("start", "end"))
            colours = palette([labels.index(label) for label in band["label"].tolist()])
            panel.broken_barh(np.c_[start, end - start], (row - 0.4, 0.8), facecolors=colours)
        panel.set_yticks(range(len(bands)), list(bands))
        panel.set(ylim=(len(bands) - 0.5, -0.5), xlabel=self.time_label)
        panel.margins(x=0)
        if self.times.dtype.kind == "M":
            locator = dates.AutoDateLocator(self.zone)
            panel.xaxis.set_major_locator(locator)
            panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, self.zone))
        legend = panel.legend(
            [Patch(color=palette(i)) for i in range(len(labels))],
            [""] * len(labels),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            borderaxespad=4,
            ncols=5,
            fontsize="small",
            frameon=False,
        )
        # Set afterwards, as matplotlib leaves out an entry whose text starts with an underscore.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=shorten(label), **PLAIN)


def _drawable(times: np.ndarray) -> np.ndarray:
    """matplotlib draws dates but not durations, so those become seconds."""
    return seconds_since(np.timedelta64(0, "s"), times) if times.dtype.kind == "m" else times


def _outline(values: np.ndarray, breaks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return readings and values of a line that looks like the signal, with NaN at each break."""
    rows = np.arange(0, len(values), len(values) // _SPANS + 1)
    if len(rows) < len(values):
        rows = np.union1d(rows, breaks)
        values = np.c_[np.fmin.reduceat(values, rows), np.fmax.reduceat(values, rows)].ravel()
        rows = np.repeat(rows, 2)
    at = rows.searchsorted(breaks)
    return np.insert(rows, at, breaks), np.insert(values, at, np.nan)
