"""Where ALT's weight lies, and its heaviest laws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.checks import is_integer, require
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt._regressor import ALTRegressor
from tsfeat.alt.default import weight_by_scale
from tsfeat.plot._canvas import (
    PLAIN,
    Drawn,
    Grid,
    check_kind,
    draw_families,
    family_colours,
    frequency_response,
    heaviest_channels,
    name_channels,
    open_axes,
    shorten,
    units,
)

_MOST_TICKS = 12


@dataclass(eq=False)
class LawsDisplay(Drawn):
    """Where a fitted model's weight lies: by time scale, channel and family of features.

    A family's share in `family_weights_` is divided among its features by their squared
    coefficients, and a feature's evenly among its channels. Its time scales are the periods of
    the waves that it can follow: for a law, from two of its steps to twice its length.

    Attributes
    ----------
    scales : ndarray of shape (n_scales + 1,)
        The edges of the time scales, in time points: 2, 4, 8, ...
    by_family : dict of ndarray of shape (n_channels, n_scales)
        Each family's weight.
    weights : ndarray of shape (n_channels, n_scales)
        The sum over the families, which adds up to one.
    laws : list of dict
        Rows of `law_table`, heaviest first; of those that share a `bank`, only the heaviest. Each
        has a `kernel` too: the filter that the law amounts to, with a number for each time point.
    channel_names : sequence or None
    sampling_rate : float or None
        In Hz.
    """

    scales: np.ndarray
    by_family: dict[str, np.ndarray]
    laws: list[dict[str, Any]]
    channel_names: Sequence[Any] | None = None
    sampling_rate: float | None = None

    @property
    def weights(self) -> np.ndarray:
        return np.sum(list(self.by_family.values()), axis=0)

    @classmethod
    def from_estimator(
        cls,
        estimator: ALTTransformer | ALTRegressor,
        *,
        channel_names: Sequence[Any] | None = None,
        sampling_rate: float | None = None,
        max_channels: int = 12,
        n_laws: int = 0,
        ax: Any = None,
    ) -> Self:
        """Draw the weights of a model that predicts. From a pipeline, pass the step."""
        check_kind(estimator, ALTTransformer, ALTRegressor)
        scales, by_family = weight_by_scale(
            estimator._stages("LawsDisplay"), estimator.n_channels_in_, estimator.n_timepoints_in_
        )
        laws = _heaviest_laws(estimator.law_table())
        display = cls(scales, by_family, laws, channel_names, sampling_rate)
        return display.plot(ax, max_channels=max_channels, n_laws=n_laws)

    def plot(self, ax: Any = None, *, max_channels: int = 12, n_laws: int = 0) -> Self:
        """Draw a map of the weight with its totals around it, and below them `n_laws` laws.

        The `max_channels` heaviest channels get a row each, and the others share one.
        """
        require(is_integer(n_laws, 0), "n_laws", n_laws, "an integer of zero or more")
        names = name_channels(self.channel_names, len(self.weights))
        units(self.sampling_rate)  # refuses a bad rate before anything is drawn
        rows, percent = self._rows(names, max_channels)
        laws = self.laws[:n_laws]
        heights = [1.8, 0.5 + 0.28 * len(rows)] + [1.2] * len(laws)
        ax = open_axes(self, ax, (10, 1.3 + sum(heights) + 0.4 * len(laws)))
        grid = Grid(ax, len(heights), 3, height_ratios=heights, width_ratios=[4, 4, 3])
        self.axes_ = [grid.panel(row, part) for row in (0, 1) for part in (slice(2), 2)]
        by_scale, by_family, both, by_channel = self.axes_

        _draw_map(both, percent.sum(axis=0))
        both.set_yticks(range(len(rows)), rows, **PLAIN)
        both.set_title("By channel and time scale (%)")

        colours = family_colours(self.by_family).values()
        below = np.concatenate([np.zeros_like(percent[:1]), percent.cumsum(axis=0)])
        middles = np.arange(percent.shape[2]) + 0.5
        for colour, part, base in zip(colours, percent, below, strict=False):
            by_scale.bar(middles, part.sum(axis=0), bottom=base.sum(axis=0), color=colour)
            by_channel.barh(range(len(rows)), part.sum(axis=1), left=base.sum(axis=1), color=colour)
        self._label_scales(by_scale)
        self._label_scales(both)
        by_scale.set(title="By time scale", ylabel="% of the weight")
        by_scale.set_ylim(0, 1.05 * below[-1].sum(axis=0).max() or 1)
        by_channel.set(
            title="By channel", xlabel="% of the weight", ylim=both.get_ylim(), yticks=[]
        )
        by_channel.set_xlim(0, 1.05 * below[-1].sum(axis=1).max() or 1)
        families = {name: 100 * part.sum() for name, part in self.by_family.items()}
        draw_families(by_family, families, "% of the weight")

        for row, law in enumerate(laws, 2):
            panels = grid.panel(row, 0), grid.panel(row, slice(1, None))
            self._draw_law(*panels, law, names)
            self.axes_ += panels
        return self

    def _rows(self, names: list[str], max_channels: int) -> tuple[list[str], np.ndarray]:
        """Return the map's rows: their names, and percentages by (family, row, scale)."""
        percent = 100 * np.array(list(self.by_family.values()))
        shown = heaviest_channels(self.weights, max_channels)
        if len(names) - len(shown) <= 1:
            return names, percent
        others = np.delete(percent, shown, axis=1)
        rows = [names[c] for c in shown] + [f"{others.shape[1]:,} others"]
        return rows, np.hstack([percent[:, shown], others.sum(axis=1, keepdims=True)])

    def _label_scales(self, ax: Any) -> None:
        edges, unit = self.scales, "time points"
        if self.sampling_rate:
            edges, unit = edges / self.sampling_rate, "s"
            if edges[0] < 0.01:
                edges, unit = 1000 * edges, "ms"
        labels = [f"{edge:.3g}" if edge < 100 else f"{edge:,.0f}" for edge in edges]
        every = -(-len(edges) // _MOST_TICKS)
        ax.set_xticks(range(0, len(edges), every), labels[::every])
        ax.set(xlim=(0, len(edges) - 1), xlabel=f"Time scale ({unit})")

    def _draw_law(self, shape: Any, response: Any, law: dict[str, Any], names: list[str]) -> None:
        rate, time_label, frequency_label = units(self.sampling_rate)
        colour = family_colours(self.by_family)[law["family"]]
        times = np.arange(len(law["kernel"]) + 1) / rate
        shape.axhline(0, color="0.7", linewidth=0.6)
        shape.stairs(law["kernel"], times, color=colour, linewidth=1.5)
        shape.locator_params(axis="x", nbins=5)
        shape.set_xlabel(time_label)
        signed = zip(law["signs"], law["channels"], strict=True)
        reads = " ".join(f"{'+' if sign > 0 else '-'} {names[c]}" for sign, c in signed)
        signal = "" if law["family"] == "laws" else f"{law['family']} of "
        reads = "slope of " * law["slope"] + signal + reads.removeprefix("+ ")
        caption = {"loc": "left", "fontsize": "small", **PLAIN}
        shape.set_title(f"Law {law['law']}: {shorten(reads, 40)}", **caption)

        frequencies, gains = frequency_response(law["kernel"])
        response.semilogx(rate * frequencies[1:], gains[1:], color=colour)
        response.set(xlabel=frequency_label, ylabel="Gain", ylim=(0, None))
        origin = "" if law["class"] is None else f", from class {shorten(law['class'])}"
        response.set_title(f"{law['weight']:.2%} of the laws' weight{origin}", **caption)


def _draw_map(ax: Any, percent: np.ndarray) -> None:
    """Draw a cell for each value. Column `j` runs from `j` to `j + 1`, and row `i` lies on `i`."""
    n_rows, n_columns = percent.shape
    top, extent = percent.max() or 1, (0, n_columns, n_rows - 0.5, -0.5)
    colours = {"cmap": "Greys", "vmin": 0, "vmax": 1.2 * top, "interpolation": "nearest"}
    ax.imshow(percent, extent=extent, aspect="auto", **colours)
    for row, column in np.argwhere(percent > 0.5):
        value = percent[row, column]
        ink = "white" if value > 0.65 * top else "black"
        ax.text(column + 0.5, row, f"{value:.0f}", color=ink, ha="center", va="center")


def _heaviest_laws(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Take one law of some weight from each bank, since a bank's laws read the same signal."""
    order = np.argsort(-table["weight"], kind="stable")
    firsts = order[np.sort(np.unique(table["bank"][order], return_index=True)[1])]
    laws = [{name: table[name][i] for name in table} for i in firsts if table["weight"][i]]
    for law in laws:
        kernel = np.repeat(law["taps"], law["step"]) / law["step"]
        law["kernel"] = np.convolve(kernel, [-1, 1]) if law["slope"] else kernel
    return laws
