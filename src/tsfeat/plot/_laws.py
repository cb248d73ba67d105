"""ALT's leading laws, and where its weight lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.checks import is_integer, require
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.plot._canvas import (
    PLAIN,
    Drawn,
    Grid,
    check_kind,
    frequency_response,
    label_rows,
    name_channels,
    open_axes,
    shorten,
    units,
)


@dataclass(eq=False)
class LawsDisplay(Drawn):
    """The laws of most weight with their frequency responses, and weight by scale and channel.

    Attributes
    ----------
    laws : list of dict
        Rows of `law_table`, heaviest first. Each has a `kernel` too: its taps, with the moving
        average and the slope of its view folded in.
    steps : ndarray of shape (n_steps,)
    weights : ndarray of shape (n_channels, n_steps)
        Shares of the read-out's weight. A law's is split evenly among its channels.
    channel_names : sequence or None
    sampling_rate : float or None
        In Hz.
    """

    laws: list[dict[str, Any]]
    steps: np.ndarray
    weights: np.ndarray
    channel_names: Sequence[Any] | None = None
    sampling_rate: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: ALTTransformer,
        *,
        n_laws: int = 5,
        channel_names: Sequence[Any] | None = None,
        sampling_rate: float | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the heaviest law of each of `n_laws` banks. It needs `output="votes"`."""
        check_kind(estimator, ALTTransformer)
        require(is_integer(n_laws), "n_laws", n_laws, "a positive integer")
        estimator._readout()
        table = estimator.law_table()
        if not table["weight"].any():
            raise ValueError(
                f"No law has a weight among the families {estimator.family_weights_}. "
                "Use FrequencyDisplay."
            )
        steps, columns = np.unique(table["step"], return_inverse=True)
        weights = np.zeros((estimator.n_channels_in_, len(steps)))
        for channels, column, weight in zip(
            table["channels"], columns, table["weight"], strict=True
        ):
            weights[list(channels), column] += weight / len(channels)
        order = np.argsort(-table["weight"], kind="stable")
        leading = order[np.sort(np.unique(table["bank"][order], return_index=True)[1])[:n_laws]]
        laws = [{name: column[i] for name, column in table.items()} for i in leading]
        for law in laws:
            kernel = np.repeat(law["taps"], law["step"]) / law["step"]
            law["kernel"] = np.convolve(kernel, [-1, 1]) if law["slope"] else kernel
        return cls(laws, steps, weights, channel_names, sampling_rate).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw a row for each law, beside the map of weights."""
        names, n = name_channels(self.channel_names, len(self.weights)), len(self.laws)
        rate, time_label, frequency_label = units(self.sampling_rate)
        grid = Grid(open_axes(self, ax, (12, 1.5 + 1.2 * n)), n, 4, width_ratios=[24, 20, 18, 1])
        self.axes_ = []
        for row, law in enumerate(self.laws):
            shape, response = grid.panel(row, 0), grid.panel(row, 1)
            shape.axhline(0, color="0.7", linewidth=0.6)
            shape.stairs(law["kernel"], np.arange(len(law["kernel"]) + 1) / rate, linewidth=1.5)
            shape.locator_params(axis="x", nbins=5)
            signed = zip(law["signs"], law["channels"], strict=True)
            reads = " ".join(f"{'+' if sign > 0 else '-'} {names[c]}" for sign, c in signed)
            signal = "" if law["family"] == "laws" else f"{law['family']} of "
            reads = "slope of " * law["slope"] + signal + reads.removeprefix("+ ")
            shape.set_title(
                f"Law {law['law']}: {shorten(reads, 48)}", loc="left", fontsize="small", **PLAIN
            )
            frequencies, gains = frequency_response(law["kernel"])
            response.semilogx(rate * frequencies[1:], gains[1:], color="C1")
            response.set_ylim(bottom=0)
            origin = f"from {shorten(law['class'])}; weight {law['weight']:.2%}"
            response.set_title(origin, loc="left", fontsize="small", **PLAIN)
            if self.axes_:
                response.sharex(self.axes_[1])
            self.axes_ += [shape, response]
        shape.set_xlabel(time_label)
        response.set_xlabel(frequency_label)

        panel = grid.panel(slice(None), 2)
        image = panel.imshow(
            100 * self.weights, aspect="auto", cmap="Blues", interpolation="nearest", vmin=0
        )
        ticks = [f"{step / rate:.3g}" for step in self.steps]
        panel.set_xticks(range(len(ticks)), ticks, rotation=90, fontsize="small")
        panel.set_xlabel("Step (s)" if self.sampling_rate else "Step (time points)")
        panel.set_title("Weight by scale and channel", fontsize="medium")
        label_rows(panel, names, 7 * n)
        self.figure_.colorbar(image, grid.panel(slice(None), 3), label="% of weight")
        self.axes_.append(panel)
        return self
