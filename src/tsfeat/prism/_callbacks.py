"""The skorch callbacks behind `lr_schedule`, `validation_fraction` and `verbose`."""

import math
from typing import Any

from skorch.callbacks import Callback
from tqdm.auto import tqdm


class WarmCosine(Callback):
    """Raise the learning rate over the first tenth of the steps, then lower it to zero."""

    def __init__(self, n_steps: int) -> None:
        self.n_steps = n_steps

    def on_train_begin(self, net: Any, **_: Any) -> None:
        self.step_ = 0

    def on_batch_begin(self, net: Any, training: bool, **_: Any) -> None:
        if not training:
            return
        warm_up = self.n_steps // 10
        if self.step_ < warm_up:
            factor = (self.step_ + 1) / warm_up
        else:
            factor = (1 + math.cos(math.pi * (self.step_ - warm_up) / (self.n_steps - warm_up))) / 2
        for group in net.optimizer_.param_groups:
            group["lr"] = group.setdefault("peak_lr", group["lr"]) * factor
        self.step_ += 1


class KeepBest(Callback):
    """End with the weights of the epoch of least validation loss."""

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        if net.history[-1]["valid_loss_best"]:
            self.arrays_ = net.module_.arrays()

    def on_train_end(self, net: Any, **_: Any) -> None:
        net.module_.load_arrays(self.arrays_)


class Progress(Callback):
    """Move one bar along the whole fit."""

    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_batch_end(self, net: Any, training: bool, **_: Any) -> None:
        self.bar.update(int(training))

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        losses = {key: value for key, value in net.history[-1].items() if key.endswith("_loss")}
        self.bar.set_postfix(losses, refresh=False)
