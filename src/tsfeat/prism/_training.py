"""Training through skorch."""

import copy
import inspect
import math
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import Callback, EarlyStopping, LRScheduler
from skorch.dataset import Dataset
from skorch.helper import predefined_split
from torch import Tensor, nn
from tqdm.auto import tqdm

from tsfeat._core.checks import require
from tsfeat.prism._batches import Batches, Reader, free_bytes
from tsfeat.prism._callbacks import KeepBest, Progress, WarmCosine
from tsfeat.prism._fused import kernel_threads
from tsfeat.prism._layers import Dropout
from tsfeat.prism._network import Network
from tsfeat.prism._settings import count_epochs, patch_stride

_DIVERGED = (
    "Training diverged: the loss or the weights became NaN or infinite. Lower learning_rate or "
    "weight_decay, and use standardize=True if the values are far from 1."
)


class _Loss(nn.Module):
    """Smoothed cross-entropy, each series weighted by its class.

    torch's own `weight` divides by the batch's total, which cancels it in small batches, and also
    tilts the smoothing.
    """

    weights: Tensor

    def __init__(self, weights: np.ndarray, smoothing: float) -> None:
        super().__init__()
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32))
        self.smoothing = smoothing

    def forward(self, scores: Tensor, y: Tensor) -> Tensor:
        losses = nn.functional.cross_entropy(
            scores, y, reduction="none", label_smoothing=self.smoothing
        )
        return losses @ self.weights[y] / len(y)


class _Net(NeuralNetClassifier):
    """skorch's loop with less work per step, and no wait for the device until an epoch ends."""

    def get_default_callbacks(self) -> list[Any]:
        return []

    def on_train_begin(self, net: Any, **_: Any) -> None:
        self.least_loss_ = {"train": math.inf, "valid": math.inf}

    def train_step_single(self, batch: Any, **_: Any) -> dict[str, Tensor]:
        if not self.module_.training:
            self.module_.train()
        scores = self.module_(**batch[0])
        loss = self.criterion_(scores, batch[1])
        loss.backward()
        return {"loss": loss.detach(), "y_pred": scores.detach()}

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **_: Any
    ) -> None:
        if iterator is None:
            return
        losses, sizes = [], []
        for batch in iterator:
            self.notify("on_batch_begin", batch=batch, training=training)
            step = step_fn(batch)
            losses.append(step["loss"])
            sizes.append(len(batch[1]))
            self.history.record_batch(f"{prefix}_loss", step["loss"])
            self.history.record_batch(f"{prefix}_batch_size", sizes[-1])
            self.notify("on_batch_end", batch=batch, training=training, **step)
        values = torch.stack(losses).tolist()
        for record, value in zip(self.history[-1]["batches"][-len(values) :], values, strict=True):
            record[f"{prefix}_loss"] = value
        loss = float(np.average(values, weights=sizes))
        if not math.isfinite(loss):
            raise ValueError(_DIVERGED)
        self.history.record(f"{prefix}_batch_count", len(values))
        self.history.record(f"{prefix}_loss", loss)
        self.history.record(f"{prefix}_loss_best", loss < self.least_loss_[prefix])
        self.least_loss_[prefix] = min(loss, self.least_loss_[prefix])

    def train_to_end(self, rows: np.ndarray, codes: np.ndarray) -> None:
        """Do what `fit` does, but let Ctrl-C through."""
        self.initialize()
        self.notify("on_train_begin", X=rows, y=codes)
        try:
            self.fit_loop(rows, codes)
        except KeyboardInterrupt:  # which is also how EarlyStopping ends a run
            stoppers = [cb for _, cb in self.callbacks_ if isinstance(cb, EarlyStopping)]
            if not any(cb.misses_ == cb.patience for cb in stoppers):
                raise
        self.notify("on_train_end", X=rows, y=codes)


def _user_callbacks(p: Any) -> list[Any]:
    """Return copies of the user's callbacks, because fitting changes them."""
    names: list[Any] = []
    for item in p.callbacks or []:
        callback = item[-1] if isinstance(item, tuple | list) and len(item) == 2 else item
        kind = callback if isinstance(callback, type) else type(callback)
        require(issubclass(kind, Callback), "callbacks", p.callbacks, "a list of skorch callbacks")
        if issubclass(kind, LRScheduler) and p.lr_schedule != "constant":
            raise ValueError(
                f"lr_schedule={p.lr_schedule!r} would override the LRScheduler callback. Use "
                "lr_schedule='constant' with it."
            )
        default = inspect.signature(kind).parameters.get("monitor")
        monitor = str(getattr(callback, "monitor", default.default if default else ""))
        if monitor.startswith("valid_acc") and "valid_acc" not in names:
            raise ValueError(
                f"{kind.__name__} monitors {monitor!r}, which nothing records. Put "
                "EpochScoring('accuracy', name='valid_acc', lower_is_better=False) before it."
            )
        names.append(getattr(callback, "name", None))
        if monitor.startswith("valid_loss") and p.validation_fraction is None:
            raise ValueError(
                f"{kind.__name__} monitors {monitor!r}, but nothing is held out. Set "
                "validation_fraction, or monitor the training loss."
            )
    return copy.deepcopy(list(p.callbacks or []))


def _start_network(p: Any, rng: np.random.Generator) -> Network:
    """Build the network, from `weights_` if there are any, with private generators."""
    first, second = rng.integers(2**63, size=2).tolist()
    network = Network(torch.Generator().manual_seed(first), float(p.dropout), **p.architecture_)
    if hasattr(p, "weights_"):
        network.load_arrays(p.weights_)
    on_device = torch.Generator(p.device).manual_seed(second)
    for module in network.modules():
        if isinstance(module, Dropout):
            module.generator = on_device
    return network


@torch.inference_mode(False)
@torch.enable_grad()
def train(
    p: Any,
    reader: Reader,
    codes: np.ndarray,
    held: np.ndarray,
    class_weights: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Network, list[dict[str, Any]]]:
    """Train as the `PRISMClassifier` `p` says, validating on the series marked in `held`.

    Returns the network and one record of builtins per epoch.
    """
    rows, held_rows = np.flatnonzero(~held), np.flatnonzero(held)
    steps_per_epoch = -(-len(rows) // p.batch_size)
    n_epochs = count_epochs(p.max_epochs, steps_per_epoch)
    n_steps = n_epochs * steps_per_epoch
    callbacks = _user_callbacks(p)
    split = None
    if len(held_rows):
        split = predefined_split(Dataset(held_rows, codes[held_rows]))
        callbacks.insert(0, KeepBest())
    if p.lr_schedule == "cosine":
        callbacks.insert(0, WarmCosine(n_steps))
    if p.device != "cpu":
        reader.keep_on_device(free_bytes(p.device) // 2)

    n_starts = patch_stride(int(p.patch_size)) if p.random_shift else 1
    # Attention is unstable at the fast recipe's rate. Rates as low as the paper's are left alone.
    slower = [("head.*", {"lr": float(min(p.learning_rate, max(p.learning_rate / 10, 1e-3)))})]

    with ExitStack() as stack:
        stack.enter_context(kernel_threads())
        if p.verbose:
            callbacks.append(Progress(stack.enter_context(tqdm(desc="PRISM", total=n_steps))))
        net = _Net(
            _start_network(p, rng),
            criterion=_Loss(class_weights, float(p.label_smoothing)),
            optimizer=partial(torch.optim.AdamW, weight_decay=float(p.weight_decay), fused=True),
            lr=float(p.learning_rate),
            optimizer__param_groups=slower if p.head.startswith("transformer") else [],
            max_epochs=n_epochs,
            batch_size=int(p.batch_size),
            iterator_train=partial(Batches, reader=reader, rng=rng, n_starts=n_starts),
            iterator_valid=partial(Batches, reader=reader),
            train_split=split,
            callbacks=callbacks,
            classes=np.arange(len(class_weights)),
            predict_nonlinearity=partial(torch.softmax, dim=-1),
            device=p.device,
            verbose=p.verbose,
        )
        net.train_to_end(rows, codes[rows])
    if not all(weight.isfinite().all() for weight in net.module_.state_dict().values()):
        raise ValueError(_DIVERGED)
    history = [
        {
            key: value.tolist() if hasattr(value, "tolist") else value
            for key, value in record.items()
            if not key.endswith(("batches", "_batch_count", "_best"))
        }
        for record in net.history
    ]
    return net.module_, history
