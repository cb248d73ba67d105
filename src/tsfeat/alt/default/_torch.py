"""The default's inner loops again, in plain torch: for a GPU, and for export to ONNX."""

import numpy as np
import torch
from torch import Tensor

from tsfeat._core.vectors import LANES
from tsfeat.alt._devices import batch_bytes
from tsfeat.alt._scaling import Scaling
from tsfeat.alt.default._banks import Banks
from tsfeat.alt.default._kernels import PANEL
from tsfeat.alt.default._panels import counted_positions
from tsfeat.alt.readout import Readout


class _Arrays(torch.nn.Module):
    """A module whose buffers come from numpy."""

    def hold(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(np.ascontiguousarray(array)))


class BanksTwin(_Arrays):
    def __init__(self, banks: Banks) -> None:
        super().__init__()
        self.grid = banks.panels.grid.tolist()
        l, step, stride = banks.windows.T
        by_bank = {
            "mix": banks.signs,
            "laws": banks.signed_laws,
            "thresholds": banks.thresholds[..., None],
            "reach": np.where(banks.padded, 0, (l - 1) * step),
            "stride": stride,
            "begin": banks.parts[:, 0],
            "end": banks.parts[:, 1],
        }
        shape = (-1, banks.panel_size)
        self.hold(**{name: a.reshape(*shape, *a.shape[1:]) for name, a in by_bank.items()})
        self.hold(sources=banks.panels.sources)

    def forward(self, z: Tensor, lengths: Tensor) -> Tensor:
        held = self.get_buffer
        firsts, stops = counted_positions(
            lengths[:, None, None], held("reach"), held("stride"), held("begin"), held("end"), torch
        )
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
            first, stop = (edge[:, g, :, None, None].long() for edge in (firsts, stops))
            on = (points[:n] >= first) & (points[:n] < stop)
            best = v.amax(dim=2, keepdim=True)
            wins, size = ((v == best) & on).float(), (stop - first)[..., 0].clamp(min=1)
            statistics = [
                ((v > held("thresholds")[g]) & on).float().sum(dim=3) / size,
                (wins.sum(dim=3) / size).sqrt(),
                ((wins * best).sum(dim=3) / size).sqrt(),
            ]
            panels.append(torch.stack(statistics, dim=1).transpose(2, 3).flatten(1))
        return torch.cat(panels, dim=1)


class Network(_Arrays):
    """Standardised series -> raw features, scaled features or scores, as far as it is given."""

    def __init__(self, families: list[Banks], scaling: Scaling | None, readout: Readout | None):
        super().__init__()
        self.families = torch.nn.ModuleList(BanksTwin(banks) for banks in families)
        self.n_taps = max(banks.laws.shape[2] for banks in families)
        self.scales, self.scores = scaling is not None, readout is not None
        if scaling is not None:
            self.hold(**vars(scaling))
        if readout is not None:
            self.hold(coef=readout.coef, intercept=readout.intercept)

    def forward(self, z: Tensor, lengths: Tensor) -> Tensor:
        """`z` is (n, n_channels, T), zero in the padding. `lengths` has n entries, or one."""
        held = self.get_buffer
        out = torch.cat([family(z, lengths) for family in self.families], dim=1)
        if self.scales:
            out = ((out - held("center")) * held("gain")).clamp(held("low"), held("high"))
        return (out @ held("coef").T).double() + held("intercept") if self.scores else out


def run_network(network: Network, z: np.ndarray, lengths: np.ndarray, device: str) -> np.ndarray:
    network = network.to(device)
    per_point = 24 * PANEL + 8 * LANES * network.n_taps + 48 * z.shape[1]
    size = max(1, batch_bytes(device) // (per_point * z.shape[2]))
    outputs = []
    for start in range(0, len(z), size):
        some = lengths[start : start + size]
        some = some[:1] if (some == some[0]).all() else some
        batch = torch.from_numpy(z[start : start + size]).to(device)
        outputs.append(network(batch, torch.tensor(some, device=device)))
    return torch.cat(outputs).cpu().numpy()
