"""What the parameters allow and imply. Needs no torch, so a mistake is reported at once."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from tsfeat._core.checks import check_verbose, is_integer, is_one_of, require, require_choice
from tsfeat.prism._records import Architecture, Recipe

if TYPE_CHECKING:
    from tsfeat.prism._estimator import PRISMClassifier

HEADS = ("linear", "mlp", "transformer", "transformer-unpooled")
HIDDEN_UNITS = 128  # of the "mlp" head
PAPER_LEARNING_RATE = 1e-3

_SWITCHES = ("symmetric", "mix_channels", "batch_norm", "pool_channels")
# Training lasts for whichever is longer.
_AUTO_EPOCHS, _AUTO_STEPS = 30, 1000
_ADAPT_EPOCHS, _ADAPT_STEPS = 10, 50
# `max_tokens="auto"` reads this many in a step, where they cost about as much as the rest of the
# step, but no fewer than this many of each series.
_AUTO_TOKENS_PER_STEP, _AUTO_TOKENS_PER_SERIES = 4096, 12


def patch_stride(patch_size: int) -> int:
    return max(1, patch_size // 2)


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


def check_parameters(prism: "PRISMClassifier") -> None:
    """Refuse parameters that cannot be trained with. The device is checked by itself."""
    check_front_end(
        1, prism.kernel_sizes, prism.n_filters, prism.patch_size, prism.embed_dim, prism.dropout
    )
    require_choice("head", prism.head, HEADS)
    require_choice("lr_schedule", prism.lr_schedule, ("cosine", "constant"))
    for name in (*_SWITCHES, "standardize", "warm_start", "random_shift"):
        value = getattr(prism, name)
        require(isinstance(value, bool | np.bool_), name, value, "True or False")
    if prism.pool_channels and prism.head == "transformer-unpooled":
        raise ValueError(
            "head='transformer-unpooled' takes one token per channel, which pool_channels=True "
            "would average away. Use pool_channels=False, or head='transformer'."
        )
    epochs_ok = is_one_of(prism.max_epochs, "auto") or is_integer(prism.max_epochs)
    require(epochs_ok, "max_epochs", prism.max_epochs, "'auto' or an integer of 1 or more")
    tokens = prism.max_tokens
    tokens_ok = tokens is None or is_one_of(tokens, "auto") or is_integer(tokens)
    require(tokens_ok, "max_tokens", tokens, "'auto', None or an integer of 1 or more")
    require(is_integer(prism.batch_size), "batch_size", prism.batch_size, "an integer of 1 or more")
    _require_number("learning_rate", prism.learning_rate, np.inf, zero=False)
    _require_number("weight_decay", prism.weight_decay, np.inf)
    _require_number("label_smoothing", prism.label_smoothing, 1)
    if prism.validation_fraction is not None:
        _require_number("validation_fraction", prism.validation_fraction, 1, zero=False)
    callbacks_ok = prism.callbacks is None or isinstance(prism.callbacks, list | tuple)
    require(callbacks_ok, "callbacks", prism.callbacks, "None or a list of skorch callbacks")
    check_verbose(prism.verbose)


def read_architecture(prism: "PRISMClassifier", n_channels: int, n_classes: int) -> Architecture:
    """Return the shape that checked parameters ask for, as builtins."""
    return Architecture(
        n_channels=n_channels,
        n_classes=n_classes,
        head=str(prism.head),
        kernel_sizes=[int(size) for size in prism.kernel_sizes],
        n_filters=int(prism.n_filters),
        patch_size=int(prism.patch_size),
        embed_dim=int(prism.embed_dim),
        symmetric=bool(prism.symmetric),
        mix_channels=bool(prism.mix_channels),
        batch_norm=bool(prism.batch_norm),
        pool_channels=bool(prism.pool_channels),
    )


def read_recipe(prism: "PRISMClassifier") -> Recipe:
    """Return the training that checked parameters ask for."""
    is_auto = prism.max_epochs == "auto"
    return Recipe(
        min_epochs=_AUTO_EPOCHS if is_auto else int(prism.max_epochs),
        min_steps=_AUTO_STEPS if is_auto else 0,
        batch_size=int(prism.batch_size),
        learning_rate=float(prism.learning_rate),
        lr_schedule=prism.lr_schedule,
        weight_decay=float(prism.weight_decay),
        label_smoothing=float(prism.label_smoothing),
        dropout=float(prism.dropout),
        random_shift=bool(prism.random_shift),
        standardize=bool(prism.standardize),
        max_tokens=prism.max_tokens,
        validation_fraction=prism.validation_fraction,
        callbacks=list(prism.callbacks or []),
        device=prism.device,
        verbose=prism.verbose,
    )


def tokens_to_read(recipe: Recipe, n_series: int, n_channels: int) -> int | None:
    """Return the most tokens of one series that a training step reads, or `None` for all."""
    if recipe.max_tokens != "auto":
        return None if recipe.max_tokens is None else int(recipe.max_tokens)
    if not recipe.random_shift:  # the patches are to stay where they are, as in the paper
        return None
    n_signals = min(recipe.batch_size, n_series) * n_channels
    return max(_AUTO_TOKENS_PER_SERIES, _AUTO_TOKENS_PER_STEP // n_signals)


def adapting(recipe: Recipe) -> Recipe:
    """Return the short and gentle form of `recipe` that suits a few series of one subject."""
    return recipe._replace(
        min_epochs=_ADAPT_EPOCHS,
        min_steps=_ADAPT_STEPS,
        learning_rate=min(recipe.learning_rate, PAPER_LEARNING_RATE),
        lr_schedule="cosine",
        max_tokens=None,
        validation_fraction=None,
        callbacks=[],
    )
