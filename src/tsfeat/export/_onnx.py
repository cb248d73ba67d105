"""ONNX files, from each method's torch code."""

import json
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsfeat._core.devices import plain_torch
from tsfeat.export._graph import Fitted, require_float32, trace
from tsfeat.export._labels import label_table


class _Predictor(Fitted):
    """Series in the user's units -> probabilities and the best class's index, or the targets.

    A graph cannot raise. So a series with a gap, an infinity or no value at all gets NaN, and the
    index one past the last class. NaN at the end of every channel is padding.
    """

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        z = ((x.double() - self.center) * self.gain).float().clamp(-self.limit, self.limit)
        is_good = (x - x == 0).float()  # false for NaN and infinity
        has_value = (x == x).float().amax(dim=1)  # (n, T)
        ends = torch.arange(1, x.shape[2] + 1)
        # A series of only padding keeps its first NaN, and so is refused like a gap.
        lengths = (has_value.long() * ends).amax(dim=1).clamp(min=1)
        is_padding = (ends > lengths[:, None])[:, None]
        z, is_good = z.masked_fill(is_padding, 0), is_good.masked_fill(is_padding, 1)
        is_bad = is_good.amin(dim=(1, 2)) == 0
        outputs = self.logits(z, lengths)
        if self.target_shape is not None:
            return (
                outputs.masked_fill(is_bad[:, None], torch.nan).reshape(-1, *self.target_shape),
            )
        probabilities = outputs.float().softmax(dim=1)
        best = probabilities.argmax(dim=1).masked_fill(is_bad, probabilities.shape[1])
        return probabilities.masked_fill(is_bad[:, None], torch.nan), best


@plain_torch()
def export(estimator: Any, path: str | PathLike[str], dtype: Any) -> None:
    predictor, dtype = _Predictor(estimator, "to_onnx"), np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise ValueError(f"dtype={dtype} is not valid. Use 'float32' or 'float64'.")
    if dtype == np.float32:
        require_float32("Channel", estimator.center_, estimator.scale_, "Pass dtype='float64'.")
    try:
        import onnx
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise ImportError("to_onnx needs the onnx extra: pip install onnx onnxscript") from error

    labels = label_table(estimator.classes_) if predictor.target_shape is None else None
    shape = (2, estimator.n_channels_in_, estimator.n_timepoints_in_)
    program = trace(
        predictor,
        torch.from_numpy(np.zeros(shape, dtype)),
        input_names=["X"],
        output_names=["prediction"] if labels is None else ["probabilities", "best_class"],
        dynamic_shapes=({0: "n_series"},),
        optimize=False,
    )
    _simplify(program.model)
    model = program.model_proto
    if not model.graph.input[0].type.tensor_type.shape.dim[0].dim_param:
        raise RuntimeError(
            f"torch {torch.__version__} fixed the number of series in the file. Upgrade torch."
        )
    # The exporter notes a stack trace, with this machine's paths, on every node.
    graph = model.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        del part.metadata_props[:]
    del graph.value_info[:]
    if labels is not None:
        _add_labels(model, labels)
    onnx.checker.check_model(model)
    onnx.save(model, path, format="protobuf")


def _simplify(model: Any) -> None:
    """Do what the exporter's optimiser does, except for its search for patterns to rewrite.

    That search takes about a fifth of an ALT's export, and onnxruntime has its own when it loads.
    """
    from onnx_ir.passes import common
    from onnxscript.optimizer import fold_constants

    common.InlinePass()(model)
    fold_constants(model, onnx_shape_inference=True)
    common.RemoveUnusedNodesPass()(model)
    common.RemoveUnusedOpsetsPass()(model)
    common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(model)
    common.DeduplicateInitializersPass()(model)
    common.CommonSubexpressionEliminationPass()(model)
    common.NameFixPass()(model)


def _add_labels(model: Any, labels: np.ndarray) -> None:
    """Replace the output `best_class` by `label`, and list the classes in the metadata."""
    from onnx import helper, numpy_helper

    table, graph = numpy_helper.from_array(labels, "labels"), model.graph
    graph.initializer.append(table)
    graph.node.append(helper.make_node("Gather", ["labels", "best_class"], ["label"]))
    graph.output.pop()
    graph.output.append(helper.make_tensor_value_info("label", table.data_type, ["n_series"]))
    helper.set_model_props(model, {"classes": json.dumps(labels[:-1].tolist())})
