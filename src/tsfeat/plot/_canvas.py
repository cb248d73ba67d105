"""What the displays share: a place to draw, units, and users' text."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from tsfeat._core.checks import require
from tsfeat._core.input import check_fitted

PLAIN = {"parse_math": False, "usetex": False}  # a label with $ or _ stays as it is


class Drawn:
    """What `plot` leaves on a display."""

    figure_: Any
    ax_: Any
    axes_: list[Any]


def open_grid(
    display: Drawn, ax: Any, size: tuple[float, float], *shape: int, **ratios: Any
) -> Any:
    """Divide `ax`, or a new figure, into a grid, and record both on the display."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Plots need the plot extra: pip install matplotlib") from error
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.set_axis_off()
    display.ax_, display.figure_ = ax, ax.figure
    return ax.get_subplotspec().subgridspec(*shape, **ratios)


def check_kind(estimator: Any, *kinds: type) -> None:
    if not isinstance(estimator, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise ValueError(
            f"This display needs a fitted {wanted}, not a {type(estimator).__name__}. From a "
            "pipeline, pass that step."
        )
    check_fitted(estimator)


def units(sampling_rate: float | None) -> tuple[float, str, str]:
    """Return the rate, and the labels of a time axis and of a frequency axis."""
    if sampling_rate is None:
        return 1.0, "Time points", "Cycles per time point"
    valid = isinstance(sampling_rate, Real) and 0 < sampling_rate < np.inf
    require(valid, "sampling_rate", sampling_rate, "None or a positive number of samples a second")
    return float(sampling_rate), "Time (s)", "Frequency (Hz)"


def name_channels(names: Sequence[Any] | None, n_channels: int) -> list[str]:
    if names is None:
        return [f"channel {c}" for c in range(n_channels)]
    require(len(names) == n_channels, "channel_names", names, f"{n_channels} names, one a channel")
    return [shorten(name) for name in names]


def shorten(text: Any, width: int = 24) -> str:
    text = str(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def label_rows(ax: Any, names: list[str], most: int) -> None:
    """Name the rows of an image, or evenly spaced ones if there are too many."""
    rows = range(0, len(names), -(-len(names) // most))
    ax.set_yticks(rows, [names[row] for row in rows], fontsize="small", **PLAIN)


def frequency_response(taps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies in cycles per time point, and the gain at each along the last axis."""
    size = max(512, 8 * taps.shape[-1])
    return np.fft.rfftfreq(size), np.abs(np.fft.rfft(taps, size))
