"""A series coloured by its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.checks import is_integer, require
from tsfeat._core.input import check_series
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.plot._canvas import (
    PLAIN,
    Drawn,
    Grid,
    check_kind,
    label_rows,
    name_channels,
    open_axes,
    shorten,
    units,
)
from tsfeat.prism._estimator import PRISMClassifier


@dataclass(eq=False)
class EvidenceDisplay(Drawn):
    """One series, red where it speaks for a class and blue where it speaks against.

    Attributes
    ----------
    series, evidence : ndarray of shape (n_channels, n_timepoints)
    label : object
        The class that is explained.
    probability : float
        The model's probability of it.
    channel_names : sequence or None
    sampling_rate : float or None
        In Hz.
    """

    series: np.ndarray
    evidence: np.ndarray
    label: Any
    probability: float
    channel_names: Sequence[Any] | None = None
    sampling_rate: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: ALTTransformer | PRISMClassifier,
        series: Any,
        *,
        target: Any = None,
        channel_names: Sequence[Any] | None = None,
        sampling_rate: float | None = None,
        max_channels: int = 6,
        ax: Any = None,
    ) -> Self:
        """Explain one series, (n_timepoints,) or (n_channels, n_timepoints), and draw it.

        `target` is the class to explain; by default, the predicted one. From a pipeline, pass
        the step, such as `model["alt"]`.
        """
        check_kind(estimator, ALTTransformer, PRISMClassifier)
        X = [series if hasattr(series, "shape") else np.asarray(series)]
        values = check_series(estimator, X, reset=False).raw()[0]
        evidence = estimator.explain(values[None], target)[0]
        chances = estimator.predict_proba(values[None])[0]
        labels = estimator.classes_.tolist()
        code = int(chances.argmax()) if target is None else labels.index(target)
        display = cls(values, evidence, labels[code], chances[code], channel_names, sampling_rate)
        return display.plot(ax, max_channels=max_channels)

    def plot(self, ax: Any = None, *, max_channels: int = 6) -> Self:
        """Draw the `max_channels` channels with most evidence and, if there are more, a map."""
        require(is_integer(max_channels), "max_channels", max_channels, "a positive integer")
        n_channels, length = self.series.shape
        names = name_channels(self.channel_names, n_channels)
        rate, time_label, _ = units(self.sampling_rate)
        shown = np.sort(np.argsort(-np.abs(self.evidence).sum(axis=1))[:max_channels])
        heights = [1.0] * len(shown) + [2.5] * (n_channels > len(shown))
        size = (9, 1.4 + min(1.3 * sum(heights), 7))
        ax = open_axes(self, ax, size)
        grid = Grid(ax, len(heights), 2, height_ratios=heights, width_ratios=[45, 1])

        limit = np.abs(self.evidence).max() or 1
        colours = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "aspect": "auto"}
        colours["interpolation"] = "nearest"
        left, right = -0.5 / rate, (length - 0.5) / rate
        self.axes_ = [grid.panel(row, 0) for row in range(len(heights))]
        for panel, c in zip(self.axes_, shown, strict=False):
            panel.plot(np.arange(length) / rate, self.series[c], color="black", linewidth=0.9)
            extent = (left, right, *panel.get_ylim())
            image = panel.imshow(self.evidence[c, None], extent=extent, alpha=0.8, **colours)
            panel.set_ylabel(names[c], rotation=0, ha="right", va="center", **PLAIN)
        if n_channels > len(shown):
            extent = (left, right, n_channels - 0.5, -0.5)
            self.axes_[-1].imshow(self.evidence, extent=extent, alpha=0.8, **colours)
            label_rows(self.axes_[-1], names, 10)
        for panel in self.axes_[1:]:
            panel.sharex(ax)
        for panel in self.axes_[:-1]:
            panel.tick_params(labelbottom=False)
        self.axes_[-1].set_xlabel(time_label)
        title = f"Evidence for {shorten(self.label, 50)} (probability {self.probability:.2f})"
        self.axes_[0].set_title(title, **PLAIN)
        self.figure_.colorbar(image, grid.panel(slice(None), 1), label="against ← → for")
        return self
