"""The whole torch network, and its passage to and from a fitted estimator's plain arrays."""

import os
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tsfeat.prism._frontend import PRISM
from tsfeat.prism._heads import make_head

# OpenMP's threads do not survive a fork, and a child that waits for them hangs. torch's own data
# loader workers take the same cure.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class Network(nn.Module):
    """Front end and head: standardised series (B, C, T) to class scores (B, n_classes)."""

    def __init__(
        self,
        generator: torch.Generator,
        dropout: float,
        *,
        n_classes: int,
        head: str,
        pool_channels: bool,
        **front: Any,
    ) -> None:
        super().__init__()
        self.pool_channels = pool_channels or head == "transformer"
        self.front = PRISM(**front, dropout=dropout, generator=generator)
        n_tokens = 1 if self.pool_channels else front["n_channels"]
        self.head = make_head(head, n_tokens, front["embed_dim"], n_classes, dropout, generator)
        self.float()  # whatever torch's default dtype is

    def classify(self, embedding: Tensor) -> Tensor:
        """Score the pooled embedding, (B, C, D)."""
        return self.head(embedding.mean(1, keepdim=True) if self.pool_channels else embedding)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.classify(self.front(x, lengths))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})


def rebuild_network(estimator: Any, *, fused: bool = False) -> Network:
    """Return a fitted estimator's network as a new CPU module in evaluation mode.

    It takes series that are already standardised by `center_` and `scale_`. Unless `fused`, it is
    plain torch throughout.
    """
    network = Network(torch.Generator(), 0.0, **estimator.architecture_)
    network.load_arrays(estimator.weights_)
    network.front.fused = fused
    return network.eval()
