"""The whole torch network, and its passage to and from plain arrays."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from tsfeat.prism._frontend import PRISM, Padded
from tsfeat.prism._heads import make_head
from tsfeat.prism._records import Architecture, Weights


class Network(nn.Module):
    """Front end and head: standardised series (B, C, T) to class scores (B, n_classes)."""

    def __init__(self, shape: Architecture, dropout: float, generator: torch.Generator) -> None:
        super().__init__()
        self.pool_channels = shape.pool_channels or shape.head == "transformer"
        self.trains_only_head = False
        self.front = PRISM(
            shape.n_channels,
            shape.kernel_sizes,
            shape.n_filters,
            shape.patch_size,
            shape.embed_dim,
            symmetric=shape.symmetric,
            mix_channels=shape.mix_channels,
            batch_norm=shape.batch_norm,
            dropout=dropout,
            generator=generator,
        )
        n_tokens = 1 if self.pool_channels else shape.n_channels
        self.head = make_head(
            shape.head, n_tokens, shape.embed_dim, shape.n_classes, dropout, generator
        )
        self.float()  # whatever torch's default dtype is

    def classify(self, embedding: Tensor) -> Tensor:
        """Score the pooled embedding, (B, C, D)."""
        return self.head(embedding.mean(1, keepdim=True) if self.pool_channels else embedding)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.classify(self.front(x, lengths))

    def score_parts(self, parts: Sequence[Padded]) -> Tensor:
        """Do what `forward` does, for a batch whose parts are padded separately."""
        return self.classify(self.front.embed_parts(parts, self.front.fold()))

    def train_only_head(self) -> None:
        """Fix the front end with its BatchNorm statistics, and train without dropout."""
        self.trains_only_head = True
        self.front.requires_grad_(False)
        self.eval()

    def train(self, mode: bool = True) -> Self:
        # skorch calls this before each step, and going through every layer would show.
        mode = mode and not self.trains_only_head
        return self if mode == self.training else super().train(mode)

    def arrays(self) -> Weights:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_arrays(self, arrays: Weights) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})


def rebuild_network(shape: Architecture, weights: Weights, *, fused: bool = False) -> Network:
    """Return a fitted network as a new CPU module, with fixed weights and in evaluation mode.

    It takes series that are already standardised. Unless `fused`, it is plain torch throughout.
    """
    network = Network(shape, 0.0, torch.Generator())
    network.load_arrays(weights)
    network.front.fused = fused
    return network.requires_grad_(False).eval()
