"""C files, generated from the ONNX graph for one whole series."""

import sys
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tsfeat._core.checks import require
from tsfeat._core.devices import plain_torch
from tsfeat.alt.default._torch import BanksTwin
from tsfeat.export._c_source import identifier, string_literal, write_out
from tsfeat.export._generator import generate
from tsfeat.export._graph import Fitted, require_float32, trace
from tsfeat.export._labels import label_texts

_RESCALE = "Shift or rescale it, in training and on the device, and fit again."


class _OneSeries(Fitted):
    """A finite series in the user's units -> probabilities and the best class, or the targets."""

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator, "to_c")
        for part in self.modules():
            if isinstance(part, BanksTwin):
                part.sum_type = torch.float32  # small devices are slow at float64

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        # To do without float64, the centre is taken off in two float32 parts.
        center = self.center.float()
        rest = ((self.center - center.double()) * self.gain).float()
        z = ((x - center) * self.gain.float() - rest).clamp(-self.limit, self.limit)
        outputs = self.logits(z).float()
        if self.target_shape is not None:
            return (outputs,)
        return outputs.softmax(dim=1), outputs.argmax(dim=1)


@plain_torch()
def export(estimator: Any, path: str | PathLike[str]) -> None:
    module, path = _OneSeries(estimator), Path(path)
    require(path.suffix == ".c", "path", str(path), "a name that ends in '.c'")
    require_float32("Channel", estimator.center_, estimator.scale_, _RESCALE)
    if module.target_shape is None:
        literals = [string_literal(text) for text in label_texts(estimator.classes_)]
        names, n_outputs = ["outputs", "best"], len(literals)
    else:
        calibration = estimator.model_.readout.calibration
        require_float32("Target", calibration.shift, calibration.sharpness, _RESCALE)
        literals, names, n_outputs = None, ["outputs"], estimator.n_outputs_
    if not (find_spec("emx_onnx_cgen") and find_spec("onnxscript")):
        raise ImportError("to_c needs the c extra: pip install 'emx-onnx-cgen<1.5' onnxscript")

    shape = (estimator.n_channels_in_, estimator.n_timepoints_in_)
    example = torch.zeros(1, *shape, dtype=torch.float32)
    program = trace(module, example, input_names=["series"], output_names=names, optimize=False)
    _fold_constants(program.model)
    source, header = write_out(
        generate(program.model_proto),
        identifier(path.stem),
        type(estimator).__name__,
        (*shape, n_outputs),
        literals,
    )
    path.write_text(source, encoding="ascii")
    path.with_suffix(".h").write_text(header, encoding="ascii")


def _fold_constants(model: Any) -> None:
    """Compute all that does not depend on the series, however large, and store each result once."""
    from onnx_ir.passes.common import DeduplicateInitializersPass
    from onnxscript.optimizer import optimize

    optimize(model, input_size_limit=sys.maxsize, output_size_limit=sys.maxsize)
    DeduplicateInitializersPass(size_limit=sys.maxsize)(model)
