"""A fitted ALT as a torch module that the exporter can trace."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt.default._torch import Network


class ALTLogits(nn.Module):
    def __init__(self, alt: ALTTransformer) -> None:
        super().__init__()
        method, scaling, readout = alt._stages("to_onnx")
        self.network = Network(method.in_use(readout), scaling, readout)
        self.full_length = torch.tensor([alt.n_timepoints_in_])
        shift = torch.tensor(readout.calibration.shift)
        self.calibration = replace(readout.calibration, shift=shift)

    def forward(self, z: Tensor, lengths: Tensor | None = None) -> Tensor:
        scores = self.network(z, self.full_length if lengths is None else lengths)
        return self.calibration.logits(scores).float()
