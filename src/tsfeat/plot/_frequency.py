"""ALT's evidence by frequency and channel, beside each family's total."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.input import check_series
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt._regressor import ALTRegressor
from tsfeat.alt.default import evidence_by_frequency
from tsfeat.plot._canvas import (
    PLAIN,
    Drawn,
    Grid,
    check_kind,
    draw_channel_map,
    draw_families,
    family_colours,
    name_channels,
    open_axes,
    red_and_blue,
    units,
)
from tsfeat.plot._question import class_captions, column_captions, read_question

_MOST_COLUMNS = 128  # of the map; a narrower one could fall between pixels
_MOST_LINEAR = 256  # frequencies; with more, the low ones need a logarithmic axis to be seen


@dataclass(eq=False)
class FrequencyDisplay(Drawn):
    """At which frequencies, and in which channels and families, the evidence for a class lies.

    Attributes
    ----------
    frequencies : ndarray of shape (n_frequencies,)
        In cycles per time point.
    evidence : dict of ndarray of shape (n_channels, n_frequencies)
        For each family in use, averaged over the series. Together they add up as `explain` does.
        The envelope's frequencies are those of the modulation.
    family_weights : dict
        The estimator's `family_weights_`, which give the families their order and colours.
    title, colour_label : str
        They say what is explained.
    channel_names : sequence or None
    sampling_rate : float or None
        In Hz.
    """

    frequencies: np.ndarray
    evidence: dict[str, np.ndarray]
    family_weights: dict[str, float]
    title: str = ""
    colour_label: str = ""
    channel_names: Sequence[Any] | None = None
    sampling_rate: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: ALTTransformer | ALTRegressor,
        X: Any,
        *,
        target: Any = None,
        versus: Any = None,
        channel_names: Sequence[Any] | None = None,
        sampling_rate: float | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the mean evidence of a batch of series, such as those of one class.

        `target` and `versus` are those of the estimator's `explain`.
        """
        check_kind(estimator, ALTTransformer, ALTRegressor)
        stages = estimator._stages("FrequencyDisplay")
        series = check_series(estimator, X, reset=False)
        contrast = read_question(estimator, target, versus, len(series))
        frequencies, evidence = evidence_by_frequency(stages, series, contrast)
        captions = _captions(estimator, target, versus)
        weights = estimator.family_weights_
        return cls(frequencies, evidence, weights, *captions, channel_names, sampling_rate).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a curve for each family, a map of all by channel, and each family's total."""
        total = np.sum(list(self.evidence.values()), axis=0)
        names = name_channels(self.channel_names, len(total))
        rate, _, frequency_label = units(self.sampling_rate)
        ax = open_axes(self, ax, (10, 4 + min(0.2 * len(total), 3)))
        grid = Grid(ax, 2, 3, width_ratios=[40, 1, 12])
        curves, by_channel = grid.panel(0, 0), grid.panel(1, 0)
        totals = grid.panel(slice(None), 2)
        self.axes_ = [curves, by_channel, totals]
        colours = family_colours(self.family_weights)

        for name, evidence in self.evidence.items():
            curves.plot(rate * self.frequencies, evidence.sum(axis=0), color=colours[name])
        curves.set_title(self.title, **PLAIN)
        curves.set_ylabel("Evidence")
        curves.tick_params(labelbottom=False)

        by_channel.sharex(curves)
        n_bins, spacing = len(self.frequencies) - 1, rate * self.frequencies[1]
        if n_bins > _MOST_LINEAR:
            # Linear near zero, where the evidence of a channel's level lies.
            curves.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(spacing)), linscale=0.5)
            curves.xaxis.set_major_formatter("{x:g}")
            firsts = np.unique(np.geomspace(1, n_bins, _MOST_COLUMNS).astype(int) - 1)
            left = -spacing / 2
        else:
            firsts = np.arange(0, n_bins, -(-n_bins // _MOST_COLUMNS))
            left = -max(rate / 200, spacing / 2)  # or the frame would hide that evidence
        columns = np.add.reduceat(total, firsts, axis=1)
        cells = np.repeat(columns, np.diff(firsts, append=n_bins + 1), axis=1)
        span = (-spacing / 2, spacing * (n_bins + 0.5))
        image = draw_channel_map(by_channel, cells, names, span, **red_and_blue(cells))
        by_channel.set(xlim=(left, rate / 2), xlabel=frequency_label)
        self.figure_.colorbar(image, grid.panel(1, 1), label=self.colour_label)
        sums = {name: np.sum(self.evidence.get(name, 0.0)) for name in self.family_weights}
        draw_families(totals, sums, "Evidence")
        return self


def _captions(estimator: Any, target: Any, versus: Any) -> tuple[str, str]:
    if isinstance(estimator, ALTRegressor):
        return column_captions(target)
    if target is None:
        target = "the predicted class" if versus is None else "the best other class"
    # Either may hold one label for each series.
    return class_captions(
        "each target" if np.ndim(target) else target, "each rival" if np.ndim(versus) else versus
    )
