"""A fitted PRISM as a torch module that the exporter can trace."""

from torch import Tensor, nn

from tsfeat.prism._estimator import PRISMClassifier
from tsfeat.prism._network import rebuild_network


class PRISMLogits(nn.Module):
    def __init__(self, prism: PRISMClassifier) -> None:
        super().__init__()
        model = prism._model()
        self.network = rebuild_network(model.architecture, model.weights)
        self.folded = self.network.front.fold()  # so that the file holds only the result

    def forward(self, z: Tensor, lengths: Tensor | None = None) -> Tensor:
        return self.network.classify(self.network.front.embed(z, lengths, self.folded))
