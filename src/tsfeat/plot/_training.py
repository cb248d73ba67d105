"""PRISM's training curves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat.plot._canvas import Drawn, check_kind, open_grid
from tsfeat.prism._estimator import PRISMClassifier


@dataclass(eq=False)
class TrainingCurveDisplay(Drawn):
    """Loss by epoch.

    Attributes
    ----------
    train_loss, valid_loss : ndarray of shape (n_epochs,)
        The second is NaN for epochs with nothing held out.
    """

    train_loss: np.ndarray
    valid_loss: np.ndarray

    @classmethod
    def from_estimator(cls, estimator: PRISMClassifier, *, ax: Any = None) -> Self:
        """Draw the estimator's `history_`."""
        check_kind(estimator, PRISMClassifier)
        losses = [(e["train_loss"], e.get("valid_loss", np.nan)) for e in estimator.history_]
        return cls(*np.transpose(losses)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the curves, and mark the least validation loss."""
        grid = open_grid(self, ax, (6.5, 4), 1, 1)
        panel = self.figure_.add_subplot(grid[0])
        epochs = np.arange(1, len(self.train_loss) + 1)
        marker = "." if len(epochs) <= 50 else ""
        panel.plot(epochs, self.train_loss, marker=marker, label="training")
        if not np.isnan(self.valid_loss).all():
            panel.plot(epochs, self.valid_loss, marker=marker, label="validation")
            best = epochs[np.nanargmin(self.valid_loss)]
            panel.axvline(best, color="0.5", linestyle=":", label=f"least, epoch {best}")
        panel.set(xlabel="Epoch", ylabel="Loss")
        panel.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)
        panel.legend()
        self.axes_ = [panel]
        return self
