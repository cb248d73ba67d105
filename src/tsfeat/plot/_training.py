"""PRISM's training curves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat.plot._canvas import PLAIN, Drawn, check_kind, open_axes
from tsfeat.prism._estimator import PRISMClassifier


@dataclass(eq=False)
class TrainingCurveDisplay(Drawn):
    """Loss by epoch.

    Attributes
    ----------
    train_loss, valid_loss : ndarray of shape (n_epochs,)
        The second is NaN for epochs with nothing held out.
    name : str or None
        Goes into the legend, to tell models apart that share the axes.
    """

    train_loss: np.ndarray
    valid_loss: np.ndarray
    name: str | None = None

    @classmethod
    def from_estimator(
        cls, estimator: PRISMClassifier, *, name: str | None = None, ax: Any = None
    ) -> Self:
        """Draw the estimator's `history_`. Pass another display's `ax_` to overlay the two."""
        check_kind(estimator, PRISMClassifier)
        losses = [(e["train_loss"], e.get("valid_loss", np.nan)) for e in estimator.history_]
        train_loss, valid_loss = np.reshape(losses, (-1, 2)).T
        return cls(train_loss, valid_loss, name).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves, and mark the least validation loss."""
        ax = open_axes(self, ax, (6.5, 4))
        epochs = np.arange(1, len(self.train_loss) + 1)
        marker = "." if len(epochs) <= 50 else ""
        whose = "" if self.name is None else f" ({self.name})"
        (line,) = ax.plot(epochs, self.train_loss, marker=marker, label=f"training{whose}")
        if not np.isnan(self.valid_loss).all():
            color = line.get_color()  # one colour for each model
            label = f"validation{whose}"
            ax.plot(epochs, self.valid_loss, "--", marker=marker, color=color, label=label)
            best = epochs[np.nanargmin(self.valid_loss)]
            ax.axvline(best, color=color, linestyle=":", label=f"least, epoch {best}")
        ax.set(xlabel="Epoch", ylabel="Loss")
        if ax.get_xscale() == "linear":
            ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        for text in ax.legend().get_texts():
            text.set(**PLAIN)
        return self
