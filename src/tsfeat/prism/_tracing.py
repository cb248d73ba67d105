"""Tracing logits back to tokens.

The embedding is a mean of tokens. So once the head is written as a linear map, between the mean
training embedding and a series' own, the logit divides exactly among the tokens. The linear head
is such a map; for the others it is the mean gradient along the way (integrated gradients).
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tsfeat._core.evidence import contrasts
from tsfeat._core.series import Series
from tsfeat.prism._batches import Reader
from tsfeat.prism._frontend import PRISM
from tsfeat.prism._network import Network, rebuild_network
from tsfeat.prism._settings import series_bytes


def trace_logits(
    estimator: Any, series: Series, codes: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows, and their evidence for the classes in `codes`, (n, n_channels, longest)."""
    reader = Reader(series, estimator.center_, estimator.scale_, estimator.limit_, "cpu")
    longest = int(series.lengths.max())
    n_rows = max(1, 2**25 // series_bytes(estimator.architecture_, longest, fused=False))
    n_steps = 1 if estimator.architecture_["head"] == "linear" else 32
    with torch.inference_mode(False):
        network = rebuild_network(estimator, fused=True).requires_grad_(False)
        network.front.pool = False
        usual = torch.tensor(estimator.mean_embedding_)
    for rows in series.chunks(n_rows * series.n_channels * longest, n_rows):
        x, _ = reader.read(rows)
        yield rows, _trace(network, usual, x, series.lengths[rows], codes[rows], n_steps)


@torch.inference_mode(False)
@torch.enable_grad()
def _trace(
    network: Network,
    usual: Tensor,  # (C, D)
    x: Tensor,
    lengths: np.ndarray,
    codes: np.ndarray,
    n_steps: int,
) -> np.ndarray:
    front = network.front
    tokens = front(x, torch.tensor(lengths))  # (B, C, L, D), zero in the padding
    counts = np.maximum((lengths - front.patch_size) // front.stride + 1, 1)[:, None, None]
    embedding = tokens.sum(2) / torch.tensor(counts)
    weights = torch.tensor(contrasts(codes, network.classify(embedding).numpy()), dtype=x.dtype)
    slope = torch.zeros_like(embedding)
    for step in range(n_steps):
        point = torch.lerp(usual, embedding, (step + 0.5) / n_steps).requires_grad_()
        slope += torch.autograd.grad(network.classify(point), point, weights)[0] / n_steps
    worth = (tokens @ slope[..., None])[..., 0] - (slope * usual).sum(2, keepdim=True)
    if front.mix is not None:  # a mixed channel's evidence goes to those that it is made of
        energy = front.mix.square().sum(0)
        worth = (energy / energy.sum(1, keepdim=True)).T @ worth

    worth *= torch.tensor((np.arange(tokens.shape[2]) < counts) / counts)
    return _share_out(front, x, torch.tensor(lengths), worth).double().numpy()


def _share_out(front: PRISM, x: Tensor, lengths: Tensor, worth: Tensor) -> Tensor:
    """Divide each token's worth among the time points that drive its filters.

    The filters reach far beyond the patch. Their output `z = window @ taps` has the energy
    `sum(window * (taps @ z))`, and each point gets a share for what it adds to that.
    """
    taps, n_timepoints = front.fold().taps, x.shape[2]
    size, margin = taps.shape[1], (taps.shape[1] - front.patch_size) // 2
    windows = pad(x, (margin, size)).unfold(2, size, front.stride)[:, :, : worth.shape[2]]
    shares = (windows * (windows @ (taps @ taps.mT))).relu_()  # (B, C, L, K)
    times = torch.arange(worth.shape[2])[:, None] * front.stride + torch.arange(size)
    inside = (times >= margin) & (times < margin + lengths[:, None, None, None])
    shares += 1e-12 * inside  # for a window of zeros
    shares *= (worth / shares.sum(3).clamp(min=1e-12))[..., None]
    evidence = x.new_zeros(*x.shape[:2], margin + n_timepoints + size)
    evidence.index_add_(2, times.flatten(), shares.flatten(2))
    return evidence[..., margin : margin + n_timepoints]
