"""The inner loops again, in plain torch: for a GPU, and for export to ONNX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsfeat._core.vectors import LANES
from tsfeat.alt._bank_kernels import PANEL
from tsfeat.alt._banks import Banks, make_grid, position_bounds, signed_laws
from tsfeat.alt._scaling import Scaling


class BankNetwork(torch.nn.Module):
    """Standardised series -> raw features, scaled features or votes, as far as it is given."""

    def __init__(self, banks: Banks, scaling: Scaling | None, readout: dict[str, Any] | None):
        super().__init__()
        self.banks, self.scaled, self.votes = banks, scaling is not None, readout is not None
        self.grid = make_grid(banks["windows"])[0].tolist()
        n_banks = banks["origins"].shape[2]
        arrays = {
            "sources": banks["sources"],
            "mix": banks["mix"].transpose(0, 2, 1)[:, :n_banks],
            "laws": signed_laws(banks).transpose(0, 3, 2, 1)[:, :n_banks],
            "thresholds": banks["thresholds"].transpose(0, 2, 1)[:, :n_banks, :, None],
            **(scaling or {}),
            **{name: readout[name] for name in ("coef", "intercept") if readout},
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(np.ascontiguousarray(array)))

    def bounds(self, lengths: np.ndarray) -> Tensor:
        bounds = position_bounds(self.banks, lengths)[..., : self.banks["origins"].shape[2]]
        return torch.tensor(bounds[..., None, None], device=self.get_buffer("laws").device)

    def forward(self, z: Tensor, lengths: Tensor, bounds: Tensor) -> Tensor:
        """`z` is (n, n_channels, T); `lengths` and `bounds` have n rows, or one for all."""
        held = self.get_buffer
        times = torch.arange(z.shape[2] + 1, device=z.device)
        last = torch.minimum(times, lengths[:, None, None] - 1).expand(*z.shape[:2], -1)
        running = torch.nn.functional.pad(z, (1, 0)).double().cumsum(2)
        table = torch.stack([running, z.gather(2, last).double()], dim=2).flatten(1, 2)
        panels = []
        for g, (l, step, stride, spacing, gap, hop, _) in enumerate(self.grid):
            n = -(-z.shape[2] // stride)
            points = torch.arange((n - 1) * hop + (l - 1) * gap + 1, device=z.device)
            low = points * spacing - (l - 1) * step // 2 - step // 2
            rows = table.index_select(1, held("sources")[g])
            left, right = (rows.index_select(2, t.clamp(0, z.shape[2])) for t in (low, low + step))
            moving = right - left
            view = held("mix")[g] @ (moving / step).float()  # (n, bank, point)
            taps = [view[..., j * gap : j * gap + (n - 1) * hop + 1 : hop] for j in range(l)]
            v = held("laws")[g, ..., :l] @ torch.stack(taps, dim=2)  # (n, bank, law, position)
            first, stop = bounds[:, g, 0], bounds[:, g, 1]
            on = (points[:n] >= first) & (points[:n] < stop)
            best = v.amax(dim=2, keepdim=True)
            wins, size = ((v == best) & on).float(), (stop - first)[..., 0].clamp(min=1)
            statistics = [
                ((v > held("thresholds")[g]) & on).float().sum(dim=3) / size,
                (wins.sum(dim=3) / size).sqrt(),
                ((wins * best).sum(dim=3) / size).sqrt(),
            ]
            panels.append(torch.stack(statistics, dim=1).transpose(2, 3).flatten(1))
        out = torch.cat(panels, dim=1)
        if self.scaled:
            out = ((out - held("center")) * held("gain")).clamp(held("low"), held("high"))
        return (out @ held("coef").T).double() + held("intercept") if self.votes else out


def _room(device: str) -> int:
    """Bytes for one batch's intermediates: half of what the card has free."""
    return torch.cuda.mem_get_info(device)[0] // 2 if device.startswith("cuda") else 2**27


def run_banks(network: BankNetwork, z: np.ndarray, lengths: np.ndarray, device: str) -> np.ndarray:
    network = network.to(device)
    per_point = 24 * PANEL + 8 * LANES * network.banks["laws"].shape[1] + 48 * z.shape[1]
    size = max(1, _room(device) // (per_point * z.shape[2]))
    outputs = []
    for start in range(0, len(z), size):
        some = lengths[start : start + size]
        some = some[:1] if (some == some[0]).all() else some
        batch = torch.from_numpy(z[start : start + size]).to(device)
        outputs.append(network(batch, torch.tensor(some, device=device), network.bounds(some)))
    return torch.cat(outputs).cpu().numpy()


def reducer(device: str) -> Callable[..., np.ndarray]:
    """Return the twin of `_paper.reduce_on_cpu`."""
    return partial(_reduce, device)


def _reduce(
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
    l, height = laws.shape[1] - 1, int(n_rows.max())
    a = torch.tensor(z, device=device).unfold(1, (l - 1) * step + 1, stride)[:, :height, ::step]
    columns = torch.tensor(laws, device=device).permute(1, 0, 2).flatten(1)
    shape = (len(z), ranges.shape[1], len(shares) + n_moments, height)
    out = torch.zeros(shape, dtype=torch.float64, device=device)
    room = _room(device)
    for c in range(ranges.shape[1]):
        for first, stop in np.unique(ranges[:, c], axis=0).tolist():
            meeting = (ranges[:, c] == (first, stop)).all(axis=1)
            cells = np.argwhere(meeting[:, None] & (np.arange(height) < n_rows[:, None]))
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
