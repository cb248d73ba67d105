"""Banks of laws that compete, with three statistics for each law.

A bank is 8 laws that read one view of the series: 4 eigenvectors, then their negatives. A panel is
a run of banks that share a window and the signals that they may mix. Features are ordered panel,
statistic, law, bank.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar, Self

import numpy as np

from tsfeat._core.vectors import LANES, aligned
from tsfeat.alt.default._family import Tracer
from tsfeat.alt.default._kernels import LAWS, RELATIONS, RUN, count, trace
from tsfeat.alt.default._panels import Arguments, Panels, from_lanes, make_grid, to_lanes
from tsfeat.alt.default._signals import signal_of

STATISTICS = ("above", "wins", "strength")


@dataclass(frozen=True, eq=False)
class Banks:
    name: str  # of the family, which says what signal the banks read
    panel_size: int
    windows: np.ndarray  # (bank, 3): l, s, k
    sources: np.ndarray  # (bank, source): 2c for channel c, 2c + 1 for its slope
    signs: np.ndarray  # (bank, source): zero for a source that the bank does not read
    padded: np.ndarray  # (bank,): whether its windows may overhang the ends
    parts: np.ndarray  # (bank, 2): the share of its positions at which it starts and stops counting
    laws: np.ndarray  # (bank, 4, tap): zeros follow an eigenvector shorter than the longest
    thresholds: np.ndarray  # (bank, 8)
    origins: np.ndarray  # (bank, 8): the class that gave the law

    statistics: ClassVar[tuple[str, ...]] = STATISTICS

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """The features' axes: panel, statistic, law, bank."""
        return len(self.laws) // self.panel_size, len(STATISTICS), LAWS, self.panel_size

    @property
    def n_features(self) -> int:
        return len(self.laws) * len(STATISTICS) * LAWS

    @property
    def signed_laws(self) -> np.ndarray:
        """Every law's taps, (bank, 8, tap)."""
        return np.concatenate([self.laws, -self.laws], axis=1)

    @cached_property
    def panels(self) -> Panels:
        size = self.panel_size
        return Panels(
            *make_grid(self.windows[::size]),
            sources=np.array(self.sources[::size]),
            mix=to_lanes(self.signs, size),
            padded=to_lanes(self.padded, size),
            parts=to_lanes(self.parts, size),
            laws=to_lanes(self.laws.transpose(0, 2, 1), size),
            thresholds=to_lanes(self.thresholds, size),
        )

    @classmethod
    def from_panels(cls, name: str, panels: Panels, origins: np.ndarray, size: int) -> Self:
        """Keep the first `size` banks of each panel."""
        return cls(
            name,
            size,
            windows=panels.grid[:, :3].repeat(size, axis=0),
            sources=panels.sources.repeat(size, axis=0),
            signs=from_lanes(panels.mix, size),
            padded=from_lanes(panels.padded, size),
            parts=from_lanes(panels.parts, size),
            laws=from_lanes(panels.laws.transpose(0, 2, 1, 3), size),
            thresholds=from_lanes(panels.thresholds, size),
            origins=from_lanes(origins, size),
        )

    def features(self, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return self._count(self._arguments(z, lengths))

    def _arguments(self, z: np.ndarray, lengths: np.ndarray) -> Arguments:
        return self.panels.arguments(signal_of(self.name, z, lengths), lengths)

    def _count(self, arguments: Arguments) -> np.ndarray:
        out = aligned((len(arguments.z), *self.shape[:-1], LANES))
        count(*arguments, self.panel_size, aligned((RUN, RELATIONS + 2, LANES)), out)
        return np.ascontiguousarray(out[..., : self.panel_size]).reshape(len(out), -1)

    def explain(self, z: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, Tracer]:
        arguments = self._arguments(z, lengths)
        raw = self._count(arguments)
        return raw, partial(self._trace, arguments, raw)

    def _trace(
        self, arguments: Arguments, raw: np.ndarray, center: np.ndarray, effect: np.ndarray
    ) -> np.ndarray:
        """Each feature is a mean over positions, or its root, so it divides exactly among them."""
        raw, center, effect = (a.reshape(-1, *self.shape) for a in (raw, center, effect.copy()))
        # For the roots, f - center = (f**2 - center**2) / (f + center).
        effect[:, :, 1:] /= np.maximum((raw + center)[:, :, 1:], 1e-12)
        expected = np.concatenate([center[:, :, :1], center[:, :, 1:] ** 2], axis=2)
        sizes = np.diff(arguments.bounds, axis=2)[arguments.kinds][..., None, : self.panel_size]
        effect /= np.maximum(sizes, 1).astype(np.float32)
        usual = (effect * expected).sum(axis=(2, 3))

        reads = np.abs(self.panels.mix)
        shares = reads / np.maximum(reads.sum(axis=1, keepdims=True), 1)
        n, n_channels, longest = arguments.z.shape
        steps = np.zeros((n, n_channels, longest + 1))
        trace(*arguments, self.panel_size, _widen(effect), _widen(usual), shares, steps)
        # A bank with no position in a short series still departs from its training mean.
        unplaced = np.einsum("ngb,gsb->ngs", _widen(-usual * (sizes[:, :, 0, 0] == 0)), shares)
        heights = unplaced / arguments.lengths[:, None, None]
        np.add.at(steps[..., 0].T, self.panels.sources // 2, heights.transpose(1, 2, 0))
        return steps[..., :-1].cumsum(axis=2) * (
            np.arange(longest) < arguments.lengths[:, None, None]
        )

    def _by_feature(self, by_law: np.ndarray) -> np.ndarray:
        """(bank, law, any) -> (feature, any)"""
        panels = by_law.reshape(-1, 1, self.panel_size, *by_law.shape[1:]).swapaxes(2, 3)
        return np.broadcast_to(panels, (*self.shape, by_law.shape[2])).reshape(self.n_features, -1)

    def channel_shares(self, n_channels: int) -> np.ndarray:
        shares, reads = np.zeros((len(self.laws), 1, n_channels)), np.abs(self.signs)
        bank = np.arange(len(shares))[:, None]
        np.add.at(shares[:, 0], (bank, self.sources // 2), reads / reads.sum(axis=1, keepdims=True))
        return self._by_feature(shares)

    def passbands(self, frequencies: np.ndarray) -> np.ndarray:
        phase = self.windows[:, 1, None] * frequencies  # cycles in a step, (bank, frequency)
        delays = np.exp(-2j * np.pi * np.arange(self.laws.shape[2])[:, None] * phase[:, None])
        slope = (np.abs(self.signs) * (self.sources % 2)).any(axis=1)[:, None]
        view = (
            np.sinc(phase) / np.sinc(frequencies) * np.where(slope, np.sin(np.pi * frequencies), 1)
        )
        return self._by_feature(np.abs(self.signed_laws @ delays * view[:, None]) ** 2)


def _widen(array: np.ndarray) -> np.ndarray:
    """Give the lanes without a bank no effect."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, LANES - array.shape[-1])])
