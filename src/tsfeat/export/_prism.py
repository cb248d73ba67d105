"""A fitted PRISM as a torch module that the exporter can trace."""

import torch
from torch import Tensor, nn

from tsfeat.prism._estimator import PRISMClassifier
from tsfeat.prism._network import rebuild_network

_PIECE_VALUES = 1024  # in the tokens that are held at once: 4 kB
_MOST_PIECES = 16  # each one lengthens the graph, and so the code


class PRISMLogits(nn.Module):
    def __init__(self, prism: PRISMClassifier) -> None:
        super().__init__()
        model = prism._model()
        self.network = rebuild_network(model.architecture, model.weights)
        self.folded = self.network.front.fold()  # so that the file holds only the result
        n_channels, n_filters, width = self.folded.weight.shape
        n_tokens = int(self.network.front.count_tokens(torch.tensor(prism.n_timepoints_in_)))
        fitting = _PIECE_VALUES // (n_channels * max(n_filters, width))
        self.piece_size = max(fitting, -(-n_tokens // _MOST_PIECES))

    def forward(self, z: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Without `lengths` the series are whole, and the graph is shaped for little memory."""
        front = self.network.front
        if lengths is None:
            return self.network.classify(front.embed_in_pieces(z, self.folded, self.piece_size))
        return self.network.classify(front.embed(z, lengths, self.folded))
