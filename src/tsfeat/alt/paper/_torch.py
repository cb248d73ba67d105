"""The paper's inner loop again, in plain torch, for a GPU."""

import numpy as np
import torch
from torch import Tensor

from tsfeat.alt._devices import batch_bytes


def reduce_with_torch(
    device: str,
    z: np.ndarray,
    offset: float,
    n_rows: np.ndarray,
    step: int,
    stride: int,
    laws: np.ndarray,
    ranges: np.ndarray,
    shares: np.ndarray,
    n_moments: int,
) -> np.ndarray:
    """The twin of `reduce_on_cpu`."""
    l, height = laws.shape[1] - 1, int(n_rows.max())
    a = torch.tensor(z, device=device).unfold(1, (l - 1) * step + 1, stride)[:, :height, ::step]
    columns = torch.tensor(laws, device=device).permute(1, 0, 2).flatten(1)
    shape = (len(z), ranges.shape[1], len(shares) + n_moments, height)
    out = torch.zeros(shape, dtype=torch.float64, device=device)
    room = batch_bytes(device)
    for c in range(ranges.shape[1]):
        for first, stop in np.unique(ranges[:, c], axis=0).tolist():
            using = (ranges[:, c] == (first, stop)).all(axis=1)
            cells = np.argwhere(using[:, None] & (np.arange(height) < n_rows[:, None]))
            size = max(1, room // (40 * (stop - first + l)))
            for i, r in (piece.T for piece in torch.tensor(cells, device=device).split(size)):
                rows = a[i, r]
                rows = torch.cat([rows - rows[:, :1], rows[:, :1] + offset], dim=1)
                out[i, c, :, r] = _reduce_block(rows @ columns[:, first:stop], shares, n_moments)
    return out.cpu().numpy()


def _reduce_block(v: Tensor, shares: np.ndarray, n_moments: int) -> Tensor:
    v, results = v.abs_(), []
    for place in (shares * (v.shape[1] - 1)).tolist():
        least = v.topk(min(int(place) + 2, v.shape[1]), largest=False, sorted=False).values
        pair = least.topk(min(2, v.shape[1])).values.double().square()
        low = pair[:, -1] if int(place) + 1 < v.shape[1] else pair[:, 0]
        results.append(low + (place - int(place)) * (pair[:, 0] - low))
    if n_moments:
        squares = v.double().square_()
        results.append(squares.sum(dim=1))
        squares -= squares.mean(dim=1, keepdim=True)
        results += [squares.pow(power).mean(dim=1) for power in range(2, n_moments + 1)]
    return torch.stack(results, dim=1)
