"""A fitted ALT as a torch module that the exporter can trace."""

import torch
from torch import Tensor, nn

from tsfeat.alt._base import ALTBase
from tsfeat.alt.default._torch import Network
from tsfeat.alt.readout import Calibration


class ALTLogits(nn.Module):
    """Standardised series -> logits or a regressor's targets, in float64."""

    def __init__(self, alt: ALTBase, who: str) -> None:
        super().__init__()
        method, scaling, readout = alt._stages(who)
        self.network = Network(method.in_use(readout), scaling, readout)
        self.full_length = torch.tensor([alt.n_timepoints_in_])
        fields = vars(readout.calibration).values()
        self.calibration = Calibration(*(torch.tensor(f, dtype=torch.float64) for f in fields))

    def forward(self, z: Tensor, lengths: Tensor | None = None) -> Tensor:
        scores = self.network(z, self.full_length if lengths is None else lengths)
        return self.calibration.logits(scores)
