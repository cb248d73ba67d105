"""Keeping the classes that fine-tuning does not see.

Trained on only some classes, a network learns that the others never occur. The old training series
are gone, but the head still knows the kind of embedding that it gives to each class. So we make up
such embeddings for the absent classes, and penalise any change in their scores, above all a fall in
their own class's log-odds. The idea is known as pseudo-rehearsal. It holds only while embeddings
keep their meaning, so the front end stays as it is.
"""

import copy

import numpy as np
import torch
from torch import Tensor

from tsfeat.prism._layers import CrossEntropy
from tsfeat.prism._network import Network

_EMBEDDINGS_PER_STEP = 48
# The scatter of made-up embeddings, in deviations of a token. Real ones scatter less overall, but
# along a few directions that we do not know, so we go wide in all.
_SPREAD = 2
_FALL_WEIGHT = 10  # beside any other change in the scores, and the loss of the new series
_SEARCH_STEPS = 30
_TYPICAL_SMOOTHING = 0.1  # a typical embedding gets about 0.9 for its class, not certainty


class Rehearsal:
    """The penalty for giving the `absent` classes less than `network` gives them now."""

    def __init__(
        self,
        network: Network,
        mean_embedding: np.ndarray,
        absent: np.ndarray,
        generator: torch.Generator,
    ) -> None:
        self.network, self.generator = network, generator
        self.original = copy.deepcopy(network).requires_grad_(False).eval()
        start = torch.tensor(mean_embedding, device=generator.device)
        self.codes = torch.tensor(absent, device=generator.device)
        self.typical = _typical_embeddings(self.original, start, self.codes)
        self.spread = _SPREAD * self.original.front.norm_weight

    def loss(self) -> Tensor:
        """Return the penalty, over freshly made-up embeddings."""
        chosen = self.codes.new_empty(_EMBEDDINGS_PER_STEP)
        chosen.random_(len(self.codes), generator=self.generator)
        centers, codes = self.typical[chosen], self.codes[chosen]
        noise = torch.empty_like(centers).normal_(generator=self.generator)
        embeddings = centers + self.spread * noise
        before, now = self.original.classify(embeddings), self.network.classify(embeddings)
        fall = (_log_odds(before, codes) - _log_odds(now, codes)).relu()
        drift = (now - before).var(dim=1)  # as in the softmax, a change shared by all is none
        return (_FALL_WEIGHT * fall.square() + drift).mean()


def _log_odds(scores: Tensor, codes: Tensor) -> Tensor:
    """Return each row's log-odds of the class in `codes` against all the others."""
    own = codes[:, None]
    return scores.gather(1, own)[:, 0] - scores.scatter(1, own, -torch.inf).logsumexp(1)


def _typical_embeddings(network: Network, start: Tensor, codes: Tensor) -> Tensor:
    """For each class, go downhill from `start`, (C, D), to an embedding that the head gives it."""
    embeddings = start.repeat(len(codes), 1, 1).requires_grad_()
    search = torch.optim.LBFGS([embeddings], max_iter=_SEARCH_STEPS, line_search_fn="strong_wolfe")
    criterion = CrossEntropy(_TYPICAL_SMOOTHING)

    def loss() -> Tensor:
        search.zero_grad()
        total = criterion(network.classify(embeddings), codes).sum()
        total.backward()
        return total

    search.step(loss)
    return embeddings.detach()


def head_only_rate(network: Network, rate: float) -> float:
    """Slow a head with many inputs: AdamW moves every weight by `rate`, and those moves add up."""
    n_channels, width = network.front.norm_weight.shape
    return min(rate, 0.5 / (width if network.pool_channels else n_channels * width))
