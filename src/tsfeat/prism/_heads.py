"""Heads: from the pooled embedding (B, C, D) to class scores (B, n_classes)."""

import math

import torch
from torch import Tensor, nn

from tsfeat.prism._layers import Dropout, Linear, uniform
from tsfeat.prism._settings import HIDDEN_UNITS


def make_head(
    name: str,
    n_tokens: int,
    width: int,
    n_classes: int,
    dropout: float,
    generator: torch.Generator,
) -> nn.Module:
    """Return a head for input of shape (B, n_tokens, width)."""
    if name == "linear":
        return nn.Sequential(nn.Flatten(), Linear(n_tokens * width, n_classes, generator))
    if name == "mlp":
        return nn.Sequential(
            nn.Flatten(), *_mlp(n_tokens * width, HIDDEN_UNITS, n_classes, dropout, generator)
        )
    return TransformerHead(width, n_classes, dropout, generator)


def _mlp(
    n_in: int, n_hidden: int, n_out: int, dropout: float, generator: torch.Generator
) -> nn.Sequential:
    return nn.Sequential(
        Linear(n_in, n_hidden, generator),
        nn.ReLU(),
        Dropout(dropout, generator),
        Linear(n_hidden, n_out, generator),
    )


class TransformerHead(nn.Module):
    """One pre-norm encoder layer over a class token and the input's tokens.

    Only the class token is read out, so only its row of the attention is computed. Tokens need no
    position code: each channel already has its own bias.
    """

    def __init__(
        self, width: int, n_classes: int, dropout: float, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.n_heads = math.gcd(width, 4)
        self.token = uniform((1, 1, width), width, generator)
        self.attention_norm = nn.LayerNorm(width)
        self.query = Linear(width, width, generator)
        self.key_value = Linear(width, 2 * width, generator)
        self.merge = Linear(width, width, generator)
        self.feed_norm = nn.LayerNorm(width)
        self.feed = _mlp(width, 2 * width, width, dropout, generator)
        self.dropout = Dropout(dropout, generator)
        self.out_norm = nn.LayerNorm(width)
        self.out = Linear(width, n_classes, generator)

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention_norm(torch.cat([self.token.expand(x.shape[0], -1, -1), x], dim=1))
        query = self.query(x[:, :1]).unflatten(2, (self.n_heads, -1))
        key, value = self.key_value(x).unflatten(2, (2, self.n_heads, -1)).unbind(2)
        scores = (query * key).sum(3, keepdim=True) / math.sqrt(key.shape[3])  # (B, n, heads, 1)
        attended = (scores.softmax(1) * value).sum(1).flatten(1)
        state = self.token[0] + self.dropout(self.merge(attended))
        state = state + self.dropout(self.feed(self.feed_norm(state)))
        return self.out(self.out_norm(state))
