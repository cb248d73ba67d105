"""Tracing logits back to tokens, and from them to time points.

The embedding is a mean of tokens. So once the head is written as a linear map, between the mean
training embedding and a series' own, the logit divides exactly among the tokens. The linear head
is such a map; for the others it is the mean gradient along the way (integrated gradients).
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tsfeat._core.devices import plain_torch
from tsfeat._core.evidence import Contrast
from tsfeat._core.series import Series
from tsfeat.prism._memory import chunks_within
from tsfeat.prism._network import rebuild_network
from tsfeat.prism._records import Model

_CHUNK_BYTES = 2**25
_GRADIENT_STEPS = 32  # along the way, for a head that is not linear
_TINY_SHARE = 1e-12  # that every point gets, so that a window of zeros is divided evenly


def trace_logits(
    model: Model, series: Series, contrast: Contrast
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows, and their evidence, (n, n_channels, longest)."""
    tracer = _Tracer(model)
    for rows in chunks_within(_CHUNK_BYTES, model.architecture, series, fused=False):
        part = series.take(rows)
        yield rows, tracer.trace(model.reader(part), part.lengths, contrast.take(rows))


class _Tracer:
    """A fitted network that gives every token, folded once for all chunks."""

    @plain_torch()
    @torch.inference_mode(False)
    def __init__(self, model: Model) -> None:
        self.network = rebuild_network(model.architecture, model.weights, fused=True)
        self.front = self.network.front
        self.front.pool = False
        self.folded = self.front.fold()
        self.mean_embedding = torch.tensor(model.mean_embedding)  # (C, D)
        self.n_steps = 1 if model.architecture.head == "linear" else _GRADIENT_STEPS

    @plain_torch()
    @torch.inference_mode(False)
    @torch.enable_grad()
    def trace(self, values: np.ndarray, lengths: np.ndarray, contrast: Contrast) -> np.ndarray:
        x, ends = torch.from_numpy(values), torch.tensor(lengths)
        tokens = self.front.embed(x, ends, self.folded)  # (B, C, L, D), zero in the padding
        counts = self.front.count_tokens(ends)[:, None, None]
        slope = self._mean_slope(tokens.sum(2) / counts, contrast)
        baseline = (slope * self.mean_embedding).sum(2, keepdim=True)
        token_evidence = (tokens @ slope[..., None])[..., 0] - baseline  # (B, C, L)
        if self.front.mix is not None:
            # A mixed channel's evidence goes to the channels that it is made of.
            energy = self.front.mix.square().sum(0)
            token_evidence = (energy / energy.sum(1, keepdim=True)).T @ token_evidence
        token_evidence *= (torch.arange(tokens.shape[2]) < counts) / counts
        return self._share_out(x, ends, token_evidence).double().numpy()

    def _mean_slope(self, embedding: Tensor, contrast: Contrast) -> Tensor:
        """Return the mean gradient of each series' contrast, on the way to `embedding`."""
        classify = self.network.classify
        weights = torch.tensor(contrast.weights(classify(embedding).numpy()), dtype=torch.float32)
        slope = torch.zeros_like(embedding)
        for step in range(self.n_steps):
            point = torch.lerp(self.mean_embedding, embedding, (step + 0.5) / self.n_steps)
            slope += torch.autograd.grad(classify(point.requires_grad_()), point, weights)[0]
        return slope / self.n_steps

    def _share_out(self, x: Tensor, lengths: Tensor, token_evidence: Tensor) -> Tensor:
        """Divide each token's evidence among the time points that drive its filters.

        The filters reach far beyond the patch. Their output `z = window @ taps` has the energy
        `sum(window * (taps @ z))`, and each point gets a share for what it adds to that.
        """
        taps, stride = self.folded.taps, self.front.stride
        n_timepoints, n_tokens, size = x.shape[2], token_evidence.shape[2], taps.shape[1]
        margin = (size - self.front.patch_size) // 2
        windows = pad(x, (margin, size)).unfold(2, size, stride)[:, :, :n_tokens]
        shares = (windows * (windows @ taps @ taps.mT)).relu_()  # (B, C, L, K)
        times = torch.arange(n_tokens)[:, None] * stride + torch.arange(size)
        inside = (times >= margin) & (times < margin + lengths[:, None, None, None])
        shares += _TINY_SHARE * inside
        shares *= (token_evidence / shares.sum(3).clamp(min=_TINY_SHARE))[..., None]
        evidence = x.new_zeros(*x.shape[:2], margin + n_timepoints + size)
        evidence.index_add_(2, times.flatten(), shares.flatten(2))
        return evidence[..., margin : margin + n_timepoints]
