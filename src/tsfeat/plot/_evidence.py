"""A series coloured by its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.input import check_one_series
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt._regressor import ALTRegressor
from tsfeat.plot._canvas import (
    PLAIN,
    Drawn,
    Grid,
    check_kind,
    draw_channel_map,
    heaviest_channels,
    name_channels,
    open_axes,
    red_and_blue,
    units,
)
from tsfeat.plot._question import class_captions, column_captions, read_question
from tsfeat.prism._estimator import PRISMClassifier


@dataclass(eq=False)
class EvidenceDisplay(Drawn):
    """One series, red where it speaks for a class and blue where it speaks against.

    With `versus`, blue speaks for that other class. For a regressor, red raises the prediction.

    Attributes
    ----------
    series, evidence : ndarray of shape (n_channels, n_timepoints)
    label : object
        The class that is explained. For a regressor, the column of `y`, if one was given.
    probability : float or None
        A classifier's probability of `label`.
    channel_names : sequence or None
    sampling_rate : float or None
        In Hz.
    versus : object or None
        The class that `label` is set against.
    versus_probability : float or None
    prediction : float or None
        A regressor's.
    """

    series: np.ndarray
    evidence: np.ndarray
    label: Any
    probability: float | None
    channel_names: Sequence[Any] | None = None
    sampling_rate: float | None = None
    versus: Any = None
    versus_probability: float | None = None
    prediction: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: ALTTransformer | PRISMClassifier | ALTRegressor,
        series: Any,
        *,
        target: Any = None,
        versus: Any = None,
        channel_names: Sequence[Any] | None = None,
        sampling_rate: float | None = None,
        max_channels: int = 6,
        ax: Any = None,
    ) -> Self:
        """Explain one series, (n_timepoints,) or (n_channels, n_timepoints), and draw it.

        `target` and `versus` are those of the estimator's `explain`: the class to explain, by
        default the predicted one, and a class to set it against. From a pipeline, pass the step,
        such as `model["alt"]`.
        """
        check_kind(estimator, ALTTransformer, PRISMClassifier, ALTRegressor)
        X = check_one_series(estimator, series).raw()
        contrast = read_question(estimator, target, versus, 1)
        if isinstance(estimator, ALTRegressor):
            evidence = estimator.explain(X, target)[0]
            display = cls(X[0], evidence, target, None, channel_names, sampling_rate)
            display.prediction = float(estimator.predict(X).flat[target or 0])
            return display.plot(ax, max_channels=max_channels)
        chances, labels = estimator.predict_proba(X), estimator.classes_.tolist()
        [code] = contrast.chosen(chances)
        evidence = estimator.explain(X, labels[code], versus=versus)[0]
        display = cls(X[0], evidence, labels[code], chances[0, code], channel_names, sampling_rate)
        if versus is not None:
            rival = contrast.against[0].argmax()
            display.versus, display.versus_probability = labels[rival], chances[0, rival]
        return display.plot(ax, max_channels=max_channels)

    def plot(self, ax: Any = None, *, max_channels: int = 6) -> Self:
        """Draw the `max_channels` channels with most evidence and, if there are more, a map."""
        n_channels, length = self.series.shape
        names = name_channels(self.channel_names, n_channels)
        rate, time_label, _ = units(self.sampling_rate)
        shown = heaviest_channels(self.evidence, max_channels)
        heights = [1.0] * len(shown) + [2.5] * (n_channels > len(shown))
        size = (9, 1.4 + min(1.3 * sum(heights), 7))
        ax = open_axes(self, ax, size)
        grid = Grid(ax, len(heights), 2, height_ratios=heights, width_ratios=[45, 1])

        colours = red_and_blue(self.evidence) | {"alpha": 0.8}
        left, right = -0.5 / rate, (length - 0.5) / rate
        self.axes_ = [grid.panel(row, 0) for row in range(len(heights))]
        for panel, c in zip(self.axes_, shown, strict=False):
            panel.plot(np.arange(length) / rate, self.series[c], color="black", linewidth=0.9)
            extent = (left, right, *panel.get_ylim())
            image = panel.imshow(self.evidence[c, None], extent=extent, **colours)
            panel.set_ylabel(names[c], rotation=0, ha="right", va="center", **PLAIN)
        if n_channels > len(shown):
            draw_channel_map(self.axes_[-1], self.evidence, names, (left, right), **colours)
        for panel in self.axes_[1:]:
            panel.sharex(ax)
        for panel in self.axes_[:-1]:
            panel.tick_params(labelbottom=False)
        self.axes_[-1].set_xlabel(time_label)
        title, ends = self._captions()
        self.axes_[0].set_title(title, **PLAIN)
        self.figure_.colorbar(image, grid.panel(slice(None), 1), label=ends)
        return self

    def _captions(self) -> tuple[str, str]:
        if self.prediction is not None:
            title, ends = column_captions(self.label)
            return f"{title} by {self.evidence.sum():+.3g}, to {self.prediction:.5g}", ends
        title, ends = class_captions(self.label, self.versus)
        if self.versus is None:
            return f"{title} (probability {self.probability:.2f})", ends
        return (
            f"{title}\n(probability {self.probability:.2f} against {self.versus_probability:.2f})",
            ends,
        )
