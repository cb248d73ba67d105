"""Estimates of the memory that the network needs, and the divisions of work that bound it."""

from collections.abc import Iterator

import numpy as np

from tsfeat._core.checks import check_memory
from tsfeat._core.series import Series
from tsfeat.prism._records import Architecture, Recipe, TrainingSet
from tsfeat.prism._settings import HIDDEN_UNITS, patch_stride, tokens_to_read

# A batch of at most this many values, about 300 MB in training, is padded whatever its lengths.
_FREELY_PADDED_VALUES = 2**22


def weight_bytes(shape: Architecture) -> int:
    """Estimate the memory that training needs whatever the batch."""
    C, F, D = shape.n_channels, shape.bank_size, shape.embed_dim
    n_taps = max(shape.kernel_sizes) + shape.patch_size
    n_weights = C * F * (n_taps + D + C * shape.mix_channels)
    if shape.head.startswith("transformer"):
        n_weights += D * (8 * D + shape.n_classes)
    else:
        n_inputs = D if shape.pool_channels else C * D
        n_weights += n_inputs * (HIDDEN_UNITS if shape.head == "mlp" else shape.n_classes)
    # Each weight has a gradient, two moments and a saved copy; folding takes an outer product.
    return 4 * (5 * n_weights + 3 * C * F * shape.patch_size * n_taps)


def series_bytes(
    shape: Architecture, n_timepoints: int, *, fused: bool, max_tokens: int | None = None
) -> int:
    """Estimate the memory that each series of a batch adds to a step that reads `max_tokens`.

    Only the CPU has `fused` kernels.
    """
    n_tokens = n_timepoints // patch_stride(shape.patch_size) + 1
    n_read = min(n_tokens, max_tokens or n_tokens)
    # Each token has its filters' outputs and their gradients; the options make further copies.
    per_token = shape.bank_size * (2 + 3 * shape.mix_channels + 4 * shape.batch_norm)
    if not fused:  # plain torch also stores the token's window, and each stage of its embedding
        per_token += max(shape.kernel_sizes) + shape.patch_size + 6 * shape.embed_dim
    return 4 * shape.n_channels * (6 * n_timepoints + n_read * per_token + 6 * shape.embed_dim)


def chunks_within(
    n_bytes: int, shape: Architecture, series: Series, *, fused: bool
) -> Iterator[np.ndarray]:
    """Split the rows into sets that each need about `n_bytes`, or hold a single series."""
    shortest, longest = int(series.lengths.min()), int(series.lengths.max())
    max_values = n_bytes * series.n_channels * longest // series_bytes(shape, longest, fused=fused)
    return series.chunks(max_values, max(1, n_bytes // series_bytes(shape, shortest, fused=fused)))


def split_by_length(lengths: np.ndarray, n_channels: int) -> list[np.ndarray]:
    """Return the places in a batch, in parts that are padded separately.

    There is one part, unless the batch is large and mostly padding. Then no series is padded to
    more than twice its length.
    """
    padded = len(lengths) * int(lengths.max())
    if padded * n_channels <= _FREELY_PADDED_VALUES or padded <= 2 * lengths.sum():
        return [np.arange(len(lengths))]
    octaves = np.log2(lengths.max() / lengths).astype(int)
    return [np.flatnonzero(octaves == octave) for octave in np.unique(octaves)]


def step_bytes(shape: Architecture, data: TrainingSet, recipe: Recipe) -> int:
    """Estimate the memory for the largest batch of a fit on its device, beyond `weight_bytes`."""

    def batch_bytes(lengths: np.ndarray, size: int, max_tokens: int | None) -> int:
        if not len(lengths):
            return 0
        longest, fused = np.sort(lengths)[-size:], recipe.device == "cpu"
        return sum(
            len(part)
            * series_bytes(shape, int(longest[part].max()), fused=fused, max_tokens=max_tokens)
            for part in split_by_length(longest, shape.n_channels)
        )

    lengths = data.series.lengths
    training = lengths[~data.held_out]
    max_tokens = tokens_to_read(recipe, len(training), shape.n_channels)
    return max(
        batch_bytes(training, recipe.batch_size, max_tokens),
        batch_bytes(lengths[data.held_out], recipe.batch_size, None),  # validation reads all
        batch_bytes(lengths, 1, None),  # and so does the mean embedding, if need be one by one
    )


def check_training_memory(shape: Architecture, data: TrainingSet, recipe: Recipe) -> None:
    """Refuse a network, or a step on the longest series, that the device cannot hold."""
    fixed, lengths = weight_bytes(shape), data.series.lengths
    cure = "Lower embed_dim, n_filters, kernel_sizes or patch_size, or turn off mix_channels."
    check_memory(fixed, "Training this network", cure, recipe.device)
    n_series = min(len(lengths), recipe.batch_size)
    check_memory(
        fixed + step_bytes(shape, data, recipe),
        f"A training step on {n_series} series of up to {lengths.max()} time points",
        "Lower batch_size or n_filters, or raise patch_size.",
        recipe.device,
    )
