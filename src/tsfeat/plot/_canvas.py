"""What the displays share: a place to draw, units, and users' text."""

from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from tsfeat._core.checks import is_integer, require, require_kind
from tsfeat._core.input import check_fitted

PLAIN = {"parse_math": False, "usetex": False}  # a label with $ or _ stays as it is
_MOST_ROWS, _MOST_NAMES = 64, 10  # in a map of channels
_EDGE_TO_EDGE: dict[str, Any] = dict(left=0, right=1, bottom=0, top=1, wspace=0.3, hspace=0.4)


class Drawn:
    """What `plot` leaves on a display."""

    figure_: Any
    ax_: Any
    axes_: list[Any]


def open_axes(display: Drawn, ax: Any, size: tuple[float, float]) -> Any:
    """Return `ax`, or the axes of a new figure of this size, and record them on the display."""
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError("Plots need the plot extra: pip install matplotlib") from error
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
    display.ax_, display.figure_, display.axes_ = ax, ax.figure, [ax]
    return ax


class Grid:
    """Divides the place of `ax` among several panels. `ax` itself becomes the first of them.

    `ratios` are the `width_ratios` and `height_ratios` of matplotlib's `GridSpec`.
    """

    def __init__(self, ax: Any, n_rows: int, n_columns: int, **ratios: Any) -> None:
        from matplotlib.gridspec import GridSpec

        self.ax, self.is_taken = ax, False
        self.is_subplot = ax.get_subplotspec() is not None
        if self.is_subplot:
            self.cells = ax.get_subplotspec().subgridspec(n_rows, n_columns, **ratios)
        else:  # from `add_axes` or `inset_axes`: cells are shares of the place that it has now
            self.cells = GridSpec(n_rows, n_columns, **_EDGE_TO_EDGE, **ratios)
            self.locator, self.position = ax.get_axes_locator(), ax.get_position(original=True)

    def panel(self, rows: int | slice, columns: int | slice) -> Any:
        """Return axes that fill these cells."""
        ax, cell = self.ax, self.cells[rows, columns]
        is_first, self.is_taken = not self.is_taken, True
        if not self.is_subplot:
            panel = ax if is_first else ax.inset_axes((0, 0, 1, 1))
            panel.set_axes_locator(partial(self._locate, cell.get_position(ax.figure)))
            return panel
        if not is_first:
            return ax.figure.add_subplot(cell)
        ax.set_subplotspec(cell)
        return ax

    def _locate(self, share: Any, _: Any, renderer: Any) -> Any:
        """Return a panel's place in the figure. An inset moves with the axes that hold it."""
        from matplotlib.transforms import BboxTransformTo

        whole = self.locator(self.ax, renderer) if self.locator else self.position
        return share.transformed(BboxTransformTo(whole))


def check_kind(estimator: Any, *kinds: type) -> None:
    require_kind(estimator, kinds, "This display")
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


def heaviest_channels(values: np.ndarray, max_channels: int) -> np.ndarray:
    """Return, in their own order, the rows of `values` with the largest absolute sums."""
    require(is_integer(max_channels), "max_channels", max_channels, "a positive integer")
    return np.sort(np.argsort(-np.abs(values).sum(axis=1), kind="stable")[:max_channels])


def shorten(text: Any, width: int = 24) -> str:
    text = str(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def red_and_blue(values: np.ndarray) -> dict[str, Any]:
    """Return the arguments of `imshow` that draw these values red above zero and blue below."""
    limit = np.abs(values).max() or 1
    return dict(cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")


def draw_channel_map(
    ax: Any, values: np.ndarray, names: list[str], span: tuple[float, float], **style: Any
) -> Any:
    """Draw a row for each channel, and name some of them.

    Where rows would fall between pixels, neighbours share one, which shows their strongest value.
    """
    n_channels, size = len(values), -(-len(values) // _MOST_ROWS)
    padded = np.pad(values, [(0, -n_channels % size), (0, 0)])
    runs = padded.reshape(-1, size, values.shape[1])
    strongest = np.take_along_axis(runs, np.abs(runs).argmax(axis=1, keepdims=True), axis=1)
    image = ax.imshow(strongest[:, 0], extent=(*span, len(padded) - 0.5, -0.5), **style)
    named = range(0, n_channels, -(-n_channels // _MOST_NAMES))
    ax.set_yticks(named, [names[c] for c in named], fontsize="small", **PLAIN)
    ax.set_ylim(n_channels - 0.5, -0.5)
    return image


def family_colours(families: Iterable[str]) -> dict[str, str]:
    return {name: f"C{i}" for i, name in enumerate(families)}


def draw_families(ax: Any, amounts: dict[str, float], label: str) -> None:
    """Draw a bar for each family. The bars are also the key to the families' colours."""
    colours = list(family_colours(amounts).values())
    ax.barh(range(len(amounts)), list(amounts.values()), color=colours, tick_label=list(amounts))
    ax.invert_yaxis()
    ax.set(title="By family", xlabel=label)


def frequency_response(taps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies in cycles per time point, and the gain at each along the last axis."""
    size = max(512, 8 * taps.shape[-1])
    return np.fft.rfftfreq(size), np.abs(np.fft.rfft(taps, size))
