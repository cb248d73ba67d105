"""What the parameters allow and imply. Needs no torch, so a mistake is reported at once."""

from numbers import Real
from typing import Any

import numpy as np

from tsfeat._core.checks import check_device, is_integer, is_one_of, require, require_choice

HEADS = ("linear", "mlp", "transformer", "transformer-unpooled")
HIDDEN_UNITS = 128

_SIZES = ("n_filters", "patch_size", "embed_dim")
_SWITCHES = ("symmetric", "mix_channels", "batch_norm", "pool_channels")
_AUTO_EPOCHS, _AUTO_STEPS = 30, 1000


def patch_stride(patch_size: int) -> int:
    return max(1, patch_size // 2)


def count_epochs(max_epochs: Any, steps_per_epoch: int) -> int:
    if max_epochs != "auto":
        return int(max_epochs)
    return max(_AUTO_EPOCHS, -(-_AUTO_STEPS // steps_per_epoch))


def _require_number(name: str, value: Any, below: float, *, zero: bool = True) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    ok = is_number and 0 <= value < below and (zero or value > 0)
    lower = "of 0 or more" if zero else "above 0"
    require(ok, name, value, f"a number {lower}" + (f", below {below}" if below < np.inf else ""))


def check_front_end(
    n_channels: Any,
    kernel_sizes: Any,
    n_filters: Any,
    patch_size: Any,
    embed_dim: Any,
    dropout: Any,
) -> None:
    sizes = kernel_sizes.tolist() if isinstance(kernel_sizes, np.ndarray) else kernel_sizes
    is_sequence = isinstance(sizes, list | tuple | range) and len(sizes) > 0
    require(
        is_sequence and all(is_integer(size) and size % 2 for size in sizes),
        "kernel_sizes",
        kernel_sizes,
        "a sequence of odd positive integers, such as (11, 21): a filter has a centre tap",
    )
    counts = {"n_channels": n_channels, "n_filters": n_filters, "patch_size": patch_size}
    for name, value in counts.items():
        require(is_integer(value), name, value, "an integer of 1 or more")
    wanted = "an integer of 2 or more: LayerNorm erases a single value"
    require(is_integer(embed_dim, 2), "embed_dim", embed_dim, wanted)
    _require_number("dropout", dropout, 1)


def check_parameters(p: Any) -> None:
    """Refuse what the `PRISMClassifier` `p` cannot train with."""
    check_front_end(1, p.kernel_sizes, p.n_filters, p.patch_size, p.embed_dim, p.dropout)
    require_choice("head", p.head, HEADS)
    require_choice("lr_schedule", p.lr_schedule, ("cosine", "constant"))
    for name in (*_SWITCHES, "standardize", "warm_start", "random_shift"):
        value = getattr(p, name)
        require(isinstance(value, bool | np.bool_), name, value, "True or False")
    if p.pool_channels and p.head == "transformer-unpooled":
        raise ValueError(
            "head='transformer-unpooled' takes one token per channel, which pool_channels=True "
            "would average away. Use pool_channels=False, or head='transformer'."
        )
    epochs_ok = is_one_of(p.max_epochs, "auto") or is_integer(p.max_epochs)
    require(epochs_ok, "max_epochs", p.max_epochs, "'auto' or an integer of 1 or more")
    require(is_integer(p.batch_size), "batch_size", p.batch_size, "an integer of 1 or more")
    _require_number("learning_rate", p.learning_rate, np.inf, zero=False)
    _require_number("weight_decay", p.weight_decay, np.inf)
    _require_number("label_smoothing", p.label_smoothing, 1)
    if p.validation_fraction is not None:
        _require_number("validation_fraction", p.validation_fraction, 1, zero=False)
    callbacks_ok = p.callbacks is None or isinstance(p.callbacks, list | tuple)
    require(callbacks_ok, "callbacks", p.callbacks, "None or a list of skorch callbacks")
    verbose_ok = isinstance(p.verbose, bool) or is_integer(p.verbose, 0)
    require(verbose_ok, "verbose", p.verbose, "0 or 1")
    check_device(p.device)


def architecture(p: Any, n_channels: int, n_classes: int) -> dict[str, Any]:
    """Return, as builtins, the arguments that fix the network's shape."""
    return {
        "n_channels": n_channels,
        "n_classes": n_classes,
        "head": str(p.head),
        "kernel_sizes": [int(size) for size in p.kernel_sizes],
        **{name: int(getattr(p, name)) for name in _SIZES},
        **{name: bool(getattr(p, name)) for name in _SWITCHES},
    }


def weight_bytes(shape: dict[str, Any]) -> int:
    """Estimate the memory that training needs whatever the batch, for an `architecture`."""
    C, D, p, head = (shape[name] for name in ("n_channels", "embed_dim", "patch_size", "head"))
    F = shape["n_filters"] * len(shape["kernel_sizes"])
    n_taps = max(shape["kernel_sizes"]) + p
    n_weights = C * F * (n_taps + D + C * shape["mix_channels"])
    if head.startswith("transformer"):
        n_weights += D * (8 * D + shape["n_classes"])
    else:
        n_inputs = D if shape["pool_channels"] else C * D
        n_weights += n_inputs * (HIDDEN_UNITS if head == "mlp" else shape["n_classes"])
    # Each weight has a gradient, two moments and a saved copy; folding takes an outer product.
    return 4 * (5 * n_weights + 3 * C * F * p * n_taps)


def series_bytes(shape: dict[str, Any], n_timepoints: int, *, fused: bool = True) -> int:
    """Estimate the memory that each series of a batch adds to a training step."""
    D, p = shape["embed_dim"], shape["patch_size"]
    F = shape["n_filters"] * len(shape["kernel_sizes"])
    per_token = F * (2 + 3 * shape["mix_channels"] + 4 * shape["batch_norm"])
    if not fused:
        per_token += max(shape["kernel_sizes"]) + p + 6 * D
    n_tokens = n_timepoints // patch_stride(p) + 1
    return 4 * shape["n_channels"] * (6 * n_timepoints + n_tokens * per_token + 6 * D)
