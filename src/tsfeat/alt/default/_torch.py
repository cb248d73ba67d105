"""The default's inner loops again, in plain torch: for a GPU, and for export."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from tsfeat._core.devices import plain_torch
from tsfeat._core.vectors import LANES
from tsfeat.alt._devices import batch_bytes
from tsfeat.alt._scaling import Scaling
from tsfeat.alt.default._banks import Banks
from tsfeat.alt.default._covariance import Covariance, describe
from tsfeat.alt.default._family import Family
from tsfeat.alt.default._kernels import PANEL
from tsfeat.alt.default._panels import counted_positions
from tsfeat.alt.default._signals import ENVELOPE_FLOOR, ENVELOPE_POINTS, FLAT
from tsfeat.alt.default._spectrum import BAND_RATIO, Spectrum, add_floor, place_segments
from tsfeat.alt.readout import Readout


class _Buffers(torch.nn.Module):
    """A module whose buffers come from numpy."""

    def hold(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.register_buffer(name, torch.tensor(np.ascontiguousarray(array)))


def _inside(lengths: Tensor, size: int) -> Tensor:
    """(n, 1, size): one before each length, and zero from there on."""
    return (torch.arange(size, device=lengths.device) < lengths[:, None, None]).float()


def _signal(family: str, z: Tensor, lengths: Tensor) -> Tensor:
    """The twin of `signal_of`."""
    if family == "laws":
        return z
    inside, n = _inside(lengths, z.shape[2]), lengths[:, None, None].float()
    if family == "shape":
        offsets = (z - z[..., :1]) * inside
        centred = (offsets - offsets.sum(2, keepdim=True) / n) * inside
        return centred / (((centred * centred).sum(2, keepdim=True) / n).sqrt() + FLAT)
    activity = (pad(z, (0, 1))[..., 1:] - z).abs() * _inside(lengths - 1, z.shape[2])
    earlier = pad(activity, (ENVELOPE_POINTS - 1, 0))
    local = sum(earlier[..., t : t + z.shape[2]] for t in range(ENVELOPE_POINTS)) / ENVELOPE_POINTS
    return (local / (activity.sum(2, keepdim=True) / n + FLAT) + ENVELOPE_FLOOR).log() * inside


def _running_sum(x: Tensor) -> Tensor:
    """`x.cumsum(2)`, which torch lists as an error on a GPU in deterministic mode."""
    if torch.compiler.is_exporting():
        return x.cumsum(2)
    for doubling in range((x.shape[2] - 1).bit_length()):
        x = x + pad(x[..., : -(2**doubling)], (2**doubling, 0))
    return x


def _tabulate(z: Tensor, lengths: Tensor, margin: int) -> Tensor:
    """The twin of the kernels' table, whose ends are repeated for `margin` more points.

    The result is (n, 2 * n_channels, 2, margin + T + 1 + margin), in the type of `z`. So that
    float32 will do, each entry is two terms: a value, and what its rounding has lost.
    """
    size = z.shape[2]
    running = _running_sum(pad(z, (1, 0)))
    before, after = running[..., :-1], running[..., 1:]
    added = after - before
    lost = _running_sum(pad((z - added) + (before - (after - added)), (1, 0)))  # Knuth's two-sum
    last = z.gather(2, (lengths - 1)[:, None, None].expand(*z.shape[:2], 1))
    values = torch.where(_inside(lengths, size + 1) > 0, pad(z, (0, 1)), last)
    # Values lose nothing. Zeros made by subtraction need no room in an exported file.
    table = torch.stack([running, lost, values, values - values], dim=2)
    times = torch.arange(-margin, size + 1 + margin, device=z.device).clamp(0, size)
    return table.index_select(3, times).unflatten(2, (2, 2)).flatten(1, 2)


class BanksTwin(_Buffers):
    def __init__(self, banks: Banks) -> None:
        super().__init__()
        self.name, self.grid = banks.name, banks.panels.grid.tolist()
        self.sum_type = torch.float64  # which rounds each view just as the kernels do
        l, step, stride = banks.windows.T
        # A padded window's moving averages reach this far beyond either end of the series.
        self.margin = int((l * step).max()) // 2 + 1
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
        held, z = self.get_buffer, _signal(self.name, z, lengths)
        firsts, stops = counted_positions(
            lengths[:, None, None], held("reach"), held("stride"), held("begin"), held("end"), torch
        )
        table = _tabulate(z.to(self.sum_type), lengths, self.margin)
        panels = []
        for g, (l, step, stride, spacing, gap, hop, _) in enumerate(self.grid):
            n = -(-z.shape[2] // stride)
            low = self.margin - (l - 1) * step // 2 - step // 2
            span = ((n - 1) * hop + (l - 1) * gap) * spacing + 1
            rows = table.index_select(1, held("sources")[g])
            left, right = (rows[..., t : t + span : spacing] for t in (low, low + step))
            view = held("mix")[g] @ ((right - left).sum(2) / step).float()  # (n, bank, point)
            taps = [view[..., j * gap : j * gap + (n - 1) * hop + 1 : hop] for j in range(l)]
            v = held("laws")[g, ..., :l] @ torch.stack(taps, dim=2)  # (n, bank, law, position)
            first, stop = (edge[:, g, :, None, None].long() for edge in (firsts, stops))
            positions = torch.arange(n, device=z.device)
            on, size = (positions >= first) & (positions < stop), (stop - first).clamp(min=1)
            above = ((v > held("thresholds")[g]) & on).float().sum(dim=3, keepdim=True) / size
            best = v.amax(dim=2, keepdim=True)
            # Where a bank does not count, no law can equal its best.
            wins = (v == torch.where(on, best, -torch.inf)).float()
            statistics = [
                above,
                (wins.sum(dim=3, keepdim=True) / size).sqrt(),
                ((wins * best).sum(dim=3, keepdim=True) / size).sqrt(),
            ]
            panels.append(torch.cat(statistics, dim=3).transpose(1, 3).flatten(1))
        return torch.cat(panels, dim=1)


class SpectrumTwin(_Buffers):
    def __init__(self, spectrum: Spectrum) -> None:
        super().__init__()
        self.spectrum = spectrum
        self.hold(channels=spectrum.channels, whitening=spectrum.whitening)
        self.hold(taper=spectrum.taper, widest=spectrum.widest)

    def forward(self, z: Tensor, lengths: Tensor) -> Tensor:
        held, size, n_bins = self.get_buffer, self.spectrum.segment, self.spectrum.n_bins
        white = held("whitening") @ z.index_select(1, held("channels"))
        white = pad(white, (0, max(size - z.shape[2], 0)))
        starts, counts = place_segments(lengths, z.shape[2], size, torch)
        times = (starts[..., None] + torch.arange(size, device=z.device)).flatten(1)
        cut = white.gather(2, times[:, None].expand(*white.shape[:2], -1)).unflatten(2, (-1, size))
        inside = _inside(lengths, size)[:, None]
        cut = (cut - cut[..., :1]) * inside
        cut = (cut - cut.sum(3, keepdim=True) / inside.sum(3, keepdim=True)) * inside
        spectra = torch.fft.rfft(pad(cut * held("taper"), (0, 2 * n_bins - size)))
        parts = torch.view_as_real(spectra)[..., 1:, :]
        power = (parts * parts).sum(4)
        share = _inside(counts, starts.shape[1]) / counts[:, None, None]
        bands = [(power * share[..., None]).sum(2)]
        for _ in self.spectrum.widths[1:]:
            bands.append(bands[-1].unflatten(2, (-1, BAND_RATIO)).mean(3))
        whole = bands[0].mean(2, keepdim=True)
        power = torch.cat([*bands, whole], dim=2)
        power = add_floor(power + power.index_select(2, held("widest")), whole)
        return self.spectrum.describe(power, torch)


class CovarianceTwin(_Buffers):
    def __init__(self, covariance: Covariance) -> None:
        super().__init__()
        self.hold(channels=covariance.channels, whitening=covariance.whitening)
        self.hold(rows=covariance.pairs[0], columns=covariance.pairs[1])

    def forward(self, z: Tensor, lengths: Tensor) -> Tensor:
        held, matrices = self.get_buffer, []
        shortest = 2 ** len(held("whitening"))  # that still has a step at the coarsest scale
        runs = pad(z.index_select(1, held("channels")), (0, max(shortest - z.shape[2], 0)))
        for scale in range(len(held("whitening"))):
            n_steps = lengths // 2**scale - 1
            steps = runs[..., 1:] - runs[..., :-1]
            white = held("whitening")[scale] @ (steps * _inside(n_steps, steps.shape[2]))
            matrices.append(white @ white.mT / n_steps.clamp(min=1)[:, None, None])
            runs = (runs[..., :-1] + steps / 2)[..., ::2]
        return describe(torch.stack(matrices, 1), held("rows"), held("columns"), torch).flatten(1)


_TWINS: dict[type, Any] = {Banks: BanksTwin, Spectrum: SpectrumTwin, Covariance: CovarianceTwin}


class Network(_Buffers):
    """Standardised series -> raw features, scaled features or scores, as far as it is given."""

    def __init__(
        self, families: list[tuple[Family, slice]], scaling: Scaling | None, readout: Readout | None
    ) -> None:
        """Each family comes with its columns in the scaling and the read-out."""
        super().__init__()
        self.families = torch.nn.ModuleList(_TWINS[type(f)](f) for f, _ in families)
        self.n_taps = max(f.laws.shape[2] if isinstance(f, Banks) else 0 for f, _ in families)
        self.scales, self.scores = scaling is not None, readout is not None
        used = np.r_[tuple(columns for _, columns in families)]
        if scaling is not None:
            self.hold(**{name: array[used] for name, array in vars(scaling).items()})
        if readout is not None:
            self.hold(coef=readout.coef[:, used], intercept=readout.intercept)

    def forward(self, z: Tensor, lengths: Tensor) -> Tensor:
        """`z` is (n, n_channels, T), zero in the padding. `lengths` has n entries, or one."""
        held = self.get_buffer
        out = torch.cat([family(z, lengths) for family in self.families], dim=1)
        if self.scales:
            out = ((out - held("center")) * held("gain")).clamp(held("low"), held("high"))
        return (out @ held("coef").T).double() + held("intercept") if self.scores else out


@plain_torch()
def run_network(network: Network, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Run a chunk where the network is, with no transfer between its batches."""
    device = next(network.buffers()).device
    values, ends = torch.from_numpy(z).to(device), torch.tensor(lengths, device=device)
    per_point = 24 * PANEL + 8 * LANES * network.n_taps + 128 * z.shape[1]
    size = max(1, batch_bytes(str(device)) // (per_point * z.shape[2]))
    outputs = []
    for start in range(0, len(z), size):
        n_lengths = 1 if (lengths[start : start + size] == lengths[start]).all() else size
        outputs.append(network(values[start : start + size], ends[start : start + n_lengths]))
    return torch.cat(outputs).cpu().numpy()
