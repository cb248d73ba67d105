"""The skorch callbacks of a fit: ours, and checked copies of the user's."""

import copy
import inspect
import math
from functools import partial
from typing import Any

from skorch.callbacks import Callback, LRScheduler, PassthroughScoring
from torch.optim.lr_scheduler import LambdaLR
from tqdm.auto import tqdm

from tsfeat._core.checks import require
from tsfeat.prism._records import Recipe, Weights

DIVERGED = (
    "Training diverged: the loss or the weights became NaN or infinite. Lower learning_rate or "
    "weight_decay, and use standardize=True if the values are far from 1."
)


def make_callbacks(recipe: Recipe, n_steps: int) -> list[Any]:
    """Return ours first, so that the user's find the epoch's losses in the history."""
    callbacks = [
        PassthroughScoring("train_loss", on_train=True),
        PassthroughScoring("valid_loss"),
        RefuseDivergence(),
    ]
    if recipe.lr_schedule == "cosine":
        factor = partial(_warm_cosine, n_steps=n_steps)
        schedule = LRScheduler(LambdaLR, event_name=None, step_every="batch", lr_lambda=factor)
        callbacks.append(schedule)
    if recipe.validation_fraction is not None:
        callbacks.append(KeepBest())
    _check_user_callbacks(recipe)
    return callbacks + copy.deepcopy(recipe.callbacks)  # fitting changes them


def _warm_cosine(step: int, n_steps: int) -> float:
    """Rise to one over the first tenth of the steps, then fall to zero."""
    warm_up = n_steps // 10
    if step < warm_up:
        return (step + 1) / warm_up
    return (1 + math.cos(math.pi * (step - warm_up) / (n_steps - warm_up))) / 2


def _check_user_callbacks(recipe: Recipe) -> None:
    """Refuse now what would be overridden, or would fail after the first epoch."""
    recorded: list[Any] = []
    for item in recipe.callbacks:
        # skorch takes an instance, a class, or a pair of a name and one of those.
        callback = item[-1] if isinstance(item, tuple | list) and len(item) == 2 else item
        kind = callback if isinstance(callback, type) else type(callback)
        is_callback = issubclass(kind, Callback)
        require(is_callback, "callbacks", recipe.callbacks, "a list of skorch callbacks")
        if issubclass(kind, LRScheduler) and recipe.lr_schedule != "constant":
            raise ValueError(
                f"lr_schedule={recipe.lr_schedule!r} would override the LRScheduler callback. Use "
                "lr_schedule='constant' with it."
            )
        default = inspect.signature(kind).parameters.get("monitor")
        monitor = str(getattr(callback, "monitor", default.default if default else ""))
        if monitor.startswith("valid_acc") and "valid_acc" not in recorded:
            raise ValueError(
                f"{kind.__name__} monitors {monitor!r}, which nothing records. Put "
                "EpochScoring('accuracy', name='valid_acc', lower_is_better=False) before it."
            )
        recorded.append(getattr(callback, "name", None))
        if monitor.startswith("valid_loss") and recipe.validation_fraction is None:
            raise ValueError(
                f"{kind.__name__} monitors {monitor!r}, but nothing is held out. Set "
                "validation_fraction, or monitor the training loss."
            )


def _last_losses(net: Any) -> dict[str, float]:
    return {key: value for key, value in net.history[-1].items() if key.endswith("_loss")}


class RefuseDivergence(Callback):
    """Raise at the end of the first epoch whose loss is not finite."""

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        if not all(map(math.isfinite, _last_losses(net).values())):
            raise ValueError(DIVERGED)


class KeepBest(Callback):
    """End with the weights of the epoch of least validation loss, if any epoch was finished."""

    best_: Weights | None = None

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        if net.history[-1]["valid_loss_best"]:
            self.best_ = net.module_.arrays()

    def on_train_end(self, net: Any, **_: Any) -> None:
        if self.best_ is not None:
            net.module_.load_arrays(self.best_)


class Progress(Callback):
    """Move one bar along the whole fit."""

    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_batch_end(self, net: Any, training: bool, **_: Any) -> None:
        self.bar.update(int(training))

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        self.bar.set_postfix(_last_losses(net), refresh=False)
