"""What the estimator hands to its helpers. They never see the estimator itself."""

from typing import Any, NamedTuple

import numpy as np

from tsfeat._core.series import Reader, Series

Weights = dict[str, np.ndarray]  # a torch state dict, as plain arrays


class Architecture(NamedTuple):
    """The parameters that fix the network's shape. `architecture_` is this as a dict."""

    n_channels: int
    n_classes: int
    head: str
    kernel_sizes: list[int]
    n_filters: int
    patch_size: int
    embed_dim: int
    symmetric: bool
    mix_channels: bool
    batch_norm: bool
    pool_channels: bool

    @property
    def bank_size(self) -> int:
        """Filters for each channel: the paper's `F`."""
        return self.n_filters * len(self.kernel_sizes)


class Recipe(NamedTuple):
    """The parameters that say how to train."""

    min_epochs: int
    min_steps: int  # small data gets more epochs, to reach this
    batch_size: int
    learning_rate: float
    lr_schedule: str
    weight_decay: float
    label_smoothing: float
    dropout: float
    random_shift: bool
    standardize: bool
    max_tokens: int | str | None
    validation_fraction: float | None
    callbacks: list[Any]
    device: str
    verbose: int


class TrainingSet(NamedTuple):
    """Labelled series. The arrays have one entry for each."""

    series: Series
    codes: np.ndarray  # the index of its class
    loss_weights: np.ndarray  # its own weight times its class's; one on average in training
    held_out: np.ndarray  # whether it is for validation


class Model(NamedTuple):
    """A fitted network, and how it reads series."""

    architecture: Architecture
    reader: Reader
    weights: Weights
    mean_embedding: np.ndarray  # (n_channels, embed_dim)


class Trained(NamedTuple):
    """What training gives."""

    model: Model
    filters: np.ndarray
    n_parameters: int
    history: list[dict[str, Any]]  # builtins, for each finished epoch
