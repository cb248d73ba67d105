"""ALT's evidence by frequency and channel, beside its families' shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.evidence import Contrast
from tsfeat._core.input import check_series
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt.default import evidence_by_frequency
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

_MOST_COLUMNS = 128  # of the map; a narrower one could fall between pixels


@dataclass(eq=False)
class FrequencyDisplay(Drawn):
    """At which frequencies, and in which channels and families, the evidence for a class lies.

    Attributes
    ----------
    frequencies : ndarray of shape (n_frequencies,)
        In cycles per time point.
    evidence : dict of ndarray of shape (n_channels, n_frequencies)
        For each family in use, in logits and averaged over the series. Together they add up as
        `explain` does. The envelope's frequencies are those of the modulation.
    family_weights : dict
        The estimator's `family_weights_`.
    label : object
        The class that is explained, or None for each series' predicted class.
    channel_names : sequence or None
    sampling_rate : float or None
        In Hz.
    """

    frequencies: np.ndarray
    evidence: dict[str, np.ndarray]
    family_weights: dict[str, float]
    label: Any = None
    channel_names: Sequence[Any] | None = None
    sampling_rate: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: ALTTransformer,
        X: Any,
        *,
        target: Any = None,
        channel_names: Sequence[Any] | None = None,
        sampling_rate: float | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the mean evidence of a batch of series, such as those of one class.

        `target` is the class to explain; by default, each series' predicted one.
        """
        check_kind(estimator, ALTTransformer)
        stages = estimator._stages("FrequencyDisplay")
        series = check_series(estimator, X, reset=False)
        contrast = Contrast.of_classes(estimator.classes_, target, None, len(series))
        frequencies, evidence = evidence_by_frequency(stages, series, contrast)
        label = target if np.ndim(target) == 0 else None
        weights = estimator.family_weights_
        return cls(frequencies, evidence, weights, label, channel_names, sampling_rate).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a curve for each family, a map of all by channel, and the families' shares."""
        total = np.sum(list(self.evidence.values()), axis=0)
        names = name_channels(self.channel_names, len(total))
        rate, _, frequency_label = units(self.sampling_rate)
        ax = open_axes(self, ax, (10, 4 + min(0.2 * len(total), 3)))
        grid = Grid(ax, 2, 3, width_ratios=[40, 1, 12])
        curves, by_channel = grid.panel(0, 0), grid.panel(1, 0)
        shares = grid.panel(slice(None), 2)
        self.axes_ = [curves, by_channel, shares]
        colours = {name: f"C{i}" for i, name in enumerate(self.family_weights)}

        for name, evidence in self.evidence.items():
            curves.plot(rate * self.frequencies, evidence.sum(axis=0), color=colours[name])
        what = "the predicted class" if self.label is None else shorten(self.label, 50)
        curves.set_title(f"Evidence for {what}", **PLAIN)
        curves.set_ylabel("Logits")
        curves.tick_params(labelbottom=False)

        n_bins = len(self.frequencies) - 1
        columns = np.add.reduceat(total, np.arange(0, n_bins, -(-n_bins // _MOST_COLUMNS)), axis=1)
        limit = np.abs(columns).max() or 1
        image = by_channel.imshow(
            columns,
            extent=(0, rate / 2, len(total) - 0.5, -0.5),
            cmap="RdBu_r",
            vmin=-limit,
            vmax=limit,
            aspect="auto",
            interpolation="nearest",
        )
        by_channel.sharex(curves)
        by_channel.set(xlim=(0, rate / 2), xlabel=frequency_label)
        label_rows(by_channel, names, 12)
        self.figure_.colorbar(image, grid.panel(1, 1), label="against ← → for")

        percent = [100 * weight for weight in self.family_weights.values()]
        shares.barh(list(colours), percent, color=list(colours.values()))
        shares.invert_yaxis()
        shares.set(title="Families", xlabel="% of the model")
        return self
