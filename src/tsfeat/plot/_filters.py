"""PRISM's filters and their frequency responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import pdist

from tsfeat._core.checks import is_integer, require
from tsfeat.plot._canvas import (
    PLAIN,
    Drawn,
    Grid,
    check_kind,
    frequency_response,
    name_channels,
    open_axes,
    units,
)
from tsfeat.prism._estimator import PRISMClassifier


def filter_distances(filters: np.ndarray) -> np.ndarray:
    """Return the cosine distance between the FFT magnitudes of each pair of `filters`.

    `filters` is one channel's taps, (n_filters, n_taps). The mean of the result is the PRISM
    paper's measure of diversity.

    Examples
    --------
    >>> filter_distances(np.array([[1, 2, 1], [2, 4, 2], [-1, 2, -1]])).round(2).tolist()
    [0.0, 0.67, 0.67]
    """
    return pdist(frequency_response(filters)[1], "cosine")


@dataclass(eq=False)
class FiltersDisplay(Drawn):
    """One channel's filters, a row for each size, with their frequency responses.

    Attributes
    ----------
    filters : ndarray of shape (n_sizes, n_filters, n_taps)
    kernel_sizes : sequence of int
    diversity : float
        The mean of `filter_distances`; zero for a single filter.
    channel_name : str
    sampling_rate : float or None
        In Hz.
    """

    filters: np.ndarray
    kernel_sizes: Sequence[int]
    diversity: float
    channel_name: str
    sampling_rate: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: PRISMClassifier,
        *,
        channel: int = 0,
        channel_names: Sequence[Any] | None = None,
        sampling_rate: float | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the filters of the channel with this index."""
        check_kind(estimator, PRISMClassifier)
        names = name_channels(channel_names, estimator.n_channels_in_)
        valid = is_integer(channel, 0) and channel < len(names)
        require(valid, "channel", channel, f"an index from 0 to {len(names) - 1}")
        taps, sizes = estimator.filters_[channel], estimator.architecture_["kernel_sizes"]
        diversity = float(filter_distances(taps).mean()) if len(taps) > 1 else 0.0
        filters = taps.reshape(len(sizes), -1, taps.shape[1])
        return cls(filters, sizes, diversity, names[channel], sampling_rate).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the taps one above another on the left, and their gains on the right."""
        rate, time_label, frequency_label = units(self.sampling_rate)
        n, centre = len(self.filters), self.filters.shape[2] // 2
        grid = Grid(open_axes(self, ax, (10, 1.2 + 1.7 * n)), n, 2)
        self.axes_ = []
        for row, (filters, size) in enumerate(zip(self.filters, self.kernel_sizes, strict=True)):
            shape, response = grid.panel(row, 0), grid.panel(row, 1)
            lags = np.arange(size) - size // 2
            taps = filters[:, centre + lags]
            shape.plot(
                lags / rate,
                taps.T / np.ptp(taps, axis=1).max(initial=1e-3) - np.arange(len(taps)),
                marker="." if size < 3 else "",
            )
            shape.set(xlim=(-(centre + 1) / rate, (centre + 1) / rate), yticks=[])
            shape.set_ylabel(f"{size} taps")
            frequencies, gains = frequency_response(taps)
            response.plot(rate * frequencies, gains.T, linewidth=1)
            response.set(xlim=(0, rate / 2), ylim=(0, None), ylabel="Gain")
            self.axes_ += [shape, response]
        shape.set_xlabel(time_label)
        response.set_xlabel(frequency_label)
        self.axes_[0].set_title(f"Filters of {self.channel_name}", **PLAIN)
        self.axes_[1].set_title(f"Frequency responses (diversity {self.diversity:.3f})")
        return self
