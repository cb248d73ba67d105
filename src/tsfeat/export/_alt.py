"""A fitted ALT as a torch module that the exporter can trace."""

import torch
from torch import Tensor, nn

from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt._torch import BankNetwork


class ALTLogits(nn.Module):
    def __init__(self, alt: ALTTransformer) -> None:
        super().__init__()
        readout = alt._fitted_readout()
        alt._require_banks("to_onnx")
        self.network = BankNetwork(alt.laws_, alt.scaling_, readout)
        self.lengths = torch.tensor([alt.n_timepoints_in_])
        self.bounds = self.network.bounds(self.lengths.numpy())
        self.sharpness, self.shift = readout["sharpness"], torch.tensor(readout["shift"])

    def forward(self, z: Tensor) -> Tensor:
        return (self.sharpness * self.network(z, self.lengths, self.bounds) + self.shift).float()
