"""What both kinds of file start from: a checked estimator, as a torch module and then as ONNX."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from torch import Tensor, nn

from tsfeat._core.checks import require_kind
from tsfeat._core.input import check_fitted
from tsfeat._core.series import LIMIT
from tsfeat.alt._base import ALTBase
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt._regressor import ALTRegressor
from tsfeat.export._alt import ALTLogits
from tsfeat.export._prism import PRISMLogits
from tsfeat.prism._estimator import PRISMClassifier

_OPSET = 18
_COARSEST_STEP = 1e-3  # between float32 values at a channel's level, in deviations of its signal


class Fitted(nn.Module):
    """A fitted estimator's parts. Each kind of file adds the `forward` that joins them."""

    def __init__(self, estimator: Any, who: str) -> None:
        """`who` is the function that the user called, for messages."""
        super().__init__()
        _refuse_threshold(estimator, who)
        require_kind(estimator, (ALTTransformer, ALTRegressor, PRISMClassifier), who)
        check_fitted(estimator)
        is_alt = isinstance(estimator, ALTBase)
        self.target_shape = getattr(estimator, "target_shape_", None)  # None for a classifier
        self.logits = ALTLogits(estimator, who) if is_alt else PRISMLogits(estimator)
        self.limit = LIMIT if is_alt else estimator.limit_
        self.center = torch.tensor(estimator.center_[:, None])
        self.gain = torch.tensor(1 / estimator.scale_[:, None])


def _refuse_threshold(model: Any, who: str) -> None:
    """Whoever exports the inner estimator has to know that its labels are not the wrapper's."""
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        # FixedThresholdClassifier predicts without a fit of its own, if its estimator is fitted.
        inner = "estimator_" if hasattr(model, "estimator_") else "estimator"
        raise ValueError(
            f"{who} does not export the threshold of a {type(model).__name__}. Pass "
            f"model.{inner}, and apply the threshold to the exported probabilities yourself."
        )


def require_float32(noun: str, levels: np.ndarray, deviations: np.ndarray, cure: str) -> None:
    """Refuse channels or targets whose signal float32 would round away."""
    with np.errstate(over="ignore", invalid="ignore"):
        steps = np.spacing((np.abs(levels) + deviations).astype(np.float32))
    lost = ~(steps <= _COARSEST_STEP * deviations) & (deviations > 0)
    if lost.any():
        raise ValueError(
            f"{noun} {lost.argmax()} sits at {levels[lost.argmax()]:.3g}, where float32 cannot "
            f"hold its signal. {cure}"
        )


def trace(module: nn.Module, example: Tensor, **options: Any) -> Any:
    """Return torch's ONNX program for the module. The options are its exporter's."""
    with _quiet():
        return torch.onnx.export(
            module.eval(), (example,), opset_version=_OPSET, dynamo=True, verbose=False, **options
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the exporter's notes on torchvision and on its own deprecations."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        logger.setLevel(level)
