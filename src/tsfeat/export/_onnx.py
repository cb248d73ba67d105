"""ONNX files, from each method's torch code."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tsfeat._core.checks import require_kind
from tsfeat._core.input import check_fitted
from tsfeat._core.series import LIMIT
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.export._alt import ALTLogits
from tsfeat.prism._estimator import PRISMClassifier
from tsfeat.prism._network import rebuild_network


class _PRISMLogits(nn.Module):
    def __init__(self, prism: PRISMClassifier) -> None:
        super().__init__()
        self.network = rebuild_network(prism).requires_grad_(False)
        self.folded = self.network.front.fold()  # so that the file holds only the result

    def forward(self, z: Tensor) -> Tensor:
        return self.network.classify(self.network.front.embed(z, None, self.folded))


class _Probabilities(nn.Module):
    """Series in the user's units -> probabilities."""

    def __init__(self, estimator: Any) -> None:
        super().__init__()
        is_alt = isinstance(estimator, ALTTransformer)
        self.logits = ALTLogits(estimator) if is_alt else _PRISMLogits(estimator)
        self.limit = LIMIT if is_alt else estimator.limit_
        self.center = torch.tensor(estimator.center_[:, None])
        self.gain = torch.tensor(1 / estimator.scale_[:, None])

    def forward(self, x: Tensor) -> Tensor:
        z = ((x.double() - self.center) * self.gain).float().clamp(-self.limit, self.limit)
        # A graph cannot raise, so a series with a gap or an infinity gets NaN, not a guess.
        broken = (x - x).sum(dim=(1, 2)).float()[:, None]
        return self.logits(z).softmax(dim=1) + broken


def export(estimator: Any, path: str | PathLike[str], dtype: Any) -> None:
    require_kind(estimator, (ALTTransformer, PRISMClassifier), "to_onnx")
    check_fitted(estimator)
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype={dtype} is not valid. Use 'float32' or 'float64'.")
    coarse = np.spacing(np.abs(estimator.center_).astype(dtype)) > 1e-3 * estimator.scale_
    if coarse.any() and dtype == np.float32:
        raise ValueError(
            f"Channel {coarse.argmax()} sits at {estimator.center_[coarse.argmax()]:.3g}, where "
            "float32 cannot hold its signal. Pass dtype='float64'."
        )
    try:
        import onnx
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise ImportError("to_onnx needs the onnx extra: pip install onnx onnxscript") from error

    shape = (2, estimator.n_channels_in_, estimator.n_timepoints_in_)
    with _quiet():
        program = torch.onnx.export(
            _Probabilities(estimator).eval(),
            (torch.from_numpy(np.zeros(shape, dtype)),),
            input_names=["X"],
            output_names=["probabilities"],
            dynamic_shapes=({0: "n_series"},),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes a stack trace, with this machine's paths, on every node.
    graph = model.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        del part.metadata_props[:]
    del graph.value_info[:]
    _add_labels(model, estimator.classes_)
    onnx.checker.check_model(model)
    onnx.save(model, path, format="protobuf")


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


def _add_labels(model: Any, classes: np.ndarray) -> None:
    """Add the output `label`, and list the classes in the metadata."""
    from onnx import helper, numpy_helper

    values = classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)
    table, graph = numpy_helper.from_array(values, "classes"), model.graph
    graph.initializer.append(table)
    graph.node.extend(
        [
            helper.make_node("ArgMax", ["probabilities"], ["best_class"], axis=1, keepdims=0),
            helper.make_node("Gather", ["classes", "best_class"], ["label"]),
        ]
    )
    graph.output.append(helper.make_tensor_value_info("label", table.data_type, ["n_series"]))
    helper.set_model_props(model, {"classes": json.dumps(values.tolist())})
