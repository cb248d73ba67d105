"""From labelled series to a trained network."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from skorch.dataset import Dataset
from skorch.helper import predefined_split
from tqdm.auto import tqdm

from tsfeat._core.devices import free_bytes, plain_torch
from tsfeat._core.series import Reader, Series
from tsfeat.prism._batches import Batches, Loader
from tsfeat.prism._callbacks import DIVERGED, Progress, make_callbacks
from tsfeat.prism._inference import Predictor
from tsfeat.prism._layers import CrossEntropy, Dropout, TokenSampler
from tsfeat.prism._memory import step_bytes, weight_bytes
from tsfeat.prism._net import Net
from tsfeat.prism._network import Network
from tsfeat.prism._records import Architecture, Model, Recipe, Trained, TrainingSet
from tsfeat.prism._rehearsal import Rehearsal, head_only_rate
from tsfeat.prism._runtime import kernel_team
from tsfeat.prism._settings import PAPER_LEARNING_RATE, patch_stride, tokens_to_read
from tsfeat.prism._start import start_from_bands

# The mean embedding and the whitening each read about this many values, of this many series.
_EMBEDDING_VALUES, _WHITENING_VALUES, _SAMPLE_SERIES = 2**24, 2**20, (8, 512)
# A training set up to this size is standardised once, and a larger one batch by batch.
_CPU_COPY_BYTES = 2**26


@plain_torch()
@torch.inference_mode(False)
@torch.enable_grad()
def train(
    shape: Architecture,
    reader: Reader,
    data: TrainingSet,
    recipe: Recipe,
    rng: np.random.Generator,
    start: Model | None = None,
) -> Trained:
    """Train a new network, or go on from `start` and keep the classes that `data` lacks."""
    network, generator = _make_network(shape, recipe, rng)
    rehearsal = None
    if start is not None:
        network.load_arrays(start.weights)
        seen = data.codes[~data.held_out & (data.loss_weights > 0)]
        if len(absent := np.setdiff1d(np.arange(shape.n_classes), seen)):
            rehearsal = Rehearsal(network, start.mean_embedding, absent, generator)
            network.train_only_head()
            recipe = recipe._replace(learning_rate=head_only_rate(network, recipe.learning_rate))
    elif recipe.standardize and shape.n_channels == 1:
        sample = _sample(data.series, _WHITENING_VALUES, rng)
        start_from_bands(network.front, shape, sample, reader, rng)

    history = _run_epochs(network, shape, reader, data, recipe, rehearsal, rng)
    network.front.absorb_whitening()
    weights = network.arrays()
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError(DIVERGED)
    if start is not None and rehearsal is not None:
        mean_embedding = start.mean_embedding  # the front end is the same, and this saw all classes
    else:
        predictor = Predictor(shape, reader, weights, recipe.device)
        mean_embedding = _mean_embedding(predictor, data.series, rng)
    return Trained(
        Model(shape, reader, weights, mean_embedding),
        filters=network.front.filters().detach().cpu().numpy(),
        n_parameters=sum(weight.numel() for weight in network.parameters()),
        history=history,
    )


def _make_network(
    shape: Architecture, recipe: Recipe, rng: np.random.Generator
) -> tuple[Network, torch.Generator]:
    """Return a network on the device, and the private generator for its training there."""
    weight_seed, training_seed = rng.integers(2**63, size=2).tolist()
    network = Network(shape, recipe.dropout, torch.Generator().manual_seed(weight_seed))
    generator = torch.Generator(recipe.device).manual_seed(training_seed)
    for module in network.modules():
        if isinstance(module, Dropout | TokenSampler):
            module.generator = generator
    return network.to(recipe.device), generator


def _run_epochs(
    network: Network,
    shape: Architecture,
    reader: Reader,
    data: TrainingSet,
    recipe: Recipe,
    rehearsal: Rehearsal | None,
    rng: np.random.Generator,
) -> list[dict[str, Any]]:
    """Have skorch train `network` in place, and return the history."""
    rows, held_rows = np.flatnonzero(~data.held_out), np.flatnonzero(data.held_out)
    steps_per_epoch = -(-len(rows) // recipe.batch_size)
    n_epochs = max(recipe.min_epochs, -(-recipe.min_steps // steps_per_epoch))
    n_steps = n_epochs * steps_per_epoch
    callbacks = make_callbacks(recipe, n_steps)
    split = predefined_split(Dataset(held_rows, data.codes[held_rows])) if len(held_rows) else None

    loader = Loader(data.series, reader, recipe.device)
    if recipe.device == "cpu":
        loader.keep_on_device(_CPU_COPY_BYTES)
    else:
        needed = weight_bytes(shape) + step_bytes(shape, data, recipe)
        loader.keep_on_device((free_bytes(recipe.device) - needed) // 2)
    batches = partial(Batches, loader=loader, loss_weights=data.loss_weights)
    n_starts = patch_stride(shape.patch_size) if recipe.random_shift else 1
    network.front.sampler.size = tokens_to_read(recipe, len(rows), shape.n_channels)

    with ExitStack() as stack:
        stack.enter_context(kernel_team())
        if recipe.verbose:
            callbacks.append(Progress(stack.enter_context(tqdm(desc="PRISM", total=n_steps))))
        net = Net(
            network,
            rehearsal=rehearsal,
            criterion=CrossEntropy(recipe.label_smoothing),
            optimizer=partial(torch.optim.AdamW, weight_decay=recipe.weight_decay, fused=True),
            lr=recipe.learning_rate,
            optimizer__param_groups=_own_rates(shape.head, recipe.learning_rate),
            max_epochs=n_epochs,
            batch_size=recipe.batch_size,
            iterator_train=partial(batches, rng=rng, n_starts=n_starts),
            iterator_valid=batches,
            train_split=split,
            callbacks=callbacks,
            classes=np.arange(shape.n_classes),
            predict_nonlinearity=partial(torch.softmax, dim=-1),
            device=recipe.device,
            verbose=recipe.verbose,
        )
        net.fit_interruptibly(rows, data.codes[rows], may_stop=bool(recipe.callbacks))
    # An epoch that a callback cut short has no loss.
    return [_as_builtins(epoch) for epoch in net.history if "train_loss" in epoch]


def _own_rates(head: str, rate: float) -> list[tuple[str, dict[str, float]]]:
    """Slow a transformer head: attention is unstable at our rate, though not at the paper's."""
    if not head.startswith("transformer"):
        return []
    return [("head.*", {"lr": min(rate, max(rate / 10, PAPER_LEARNING_RATE))})]


def _as_builtins(epoch: dict[str, Any]) -> dict[str, Any]:
    """Drop skorch's bookkeeping from an epoch's record, and make the rest plain."""
    return {
        key: value.tolist() if hasattr(value, "tolist") else value
        for key, value in epoch.items()
        if not key.endswith(("batches", "_batch_count", "_best"))
    }


def _sample(series: Series, n_values: int, rng: np.random.Generator) -> Series:
    size = np.clip(n_values // (series.n_channels * series.lengths.max()), *_SAMPLE_SERIES)
    return series.take(rng.permutation(len(series))[:size])


def _mean_embedding(predictor: Predictor, series: Series, rng: np.random.Generator) -> np.ndarray:
    sample = _sample(series, _EMBEDDING_VALUES, rng)
    return predictor.run(sample, embed=True).mean(axis=0).reshape(series.n_channels, -1)
