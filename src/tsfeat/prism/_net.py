"""skorch's net, with our batches and our loss."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from skorch import NeuralNetClassifier
from torch import Tensor

from tsfeat.prism._batches import Parts
from tsfeat.prism._rehearsal import Rehearsal


class Net(NeuralNetClassifier):
    """Trains a `Network` on `Batches`. Its criterion gives one loss for each series."""

    def __init__(self, *args: Any, rehearsal: Rehearsal | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.rehearsal = rehearsal

    def get_default_callbacks(self) -> list[Any]:
        return []

    def infer(self, x: dict[str, Any], **_: Any) -> Tensor:
        if isinstance(x["x"], Parts):
            return self.module_.score_parts(x["x"].parts)
        return self.module_(x["x"], x.get("lengths"))

    def get_loss(
        self, y_pred: Tensor, y_true: Tensor, X: Any = None, training: bool = False
    ) -> Tensor:
        """Return the mean of the weighted losses.

        The `weight` of torch's criterion divides by the batch's total, which cancels it in small
        batches, and it also tilts the label smoothing.
        """
        losses = self.criterion_(y_pred, y_true)
        loss = losses.mean() if X is None else losses @ X["loss_weights"] / len(losses)
        return loss + self.rehearsal.loss() if training and self.rehearsal else loss

    def fit_interruptibly(self, rows: np.ndarray, codes: np.ndarray, *, may_stop: bool) -> None:
        """Do what `fit` does, but let Ctrl-C through.

        A skorch callback ends training by raising `KeyboardInterrupt`, so skorch swallows every
        one. We swallow it only if a callback `may_stop` and no key was pressed.
        """
        self.initialize()
        self.notify("on_train_begin", X=rows, y=codes)
        with _noting_ctrl_c() as presses:
            try:
                self.fit_loop(rows, codes)
            except KeyboardInterrupt:
                if presses or not may_stop:
                    raise
        self.notify("on_train_end", X=rows, y=codes)


@contextmanager
def _noting_ctrl_c() -> Iterator[list[int]]:
    """Yield a list that grows with each Ctrl-C, which is then handled as it would have been."""
    presses: list[int] = []
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield presses  # no signal reaches this code
        return

    def note(number: int, frame: Any) -> None:
        presses.append(number)
        handler(number, frame)

    signal.signal(signal.SIGINT, note)
    try:
        yield presses
    finally:
        signal.signal(signal.SIGINT, handler)
