"""Banks as the kernels read them: a panel's banks side by side, in the lanes of a vector."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tsfeat._core.vectors import LANES, aligned

_TILE_POINTS = 256  # of a view: 16 kB, half of a first-level cache


class Arguments(NamedTuple):
    """What the kernels `count` and `trace` start with; `count` gives the shapes."""

    z: np.ndarray
    lengths: np.ndarray
    kinds: np.ndarray
    bounds: np.ndarray
    grid: np.ndarray
    sources: np.ndarray
    mix: np.ndarray
    laws: np.ndarray
    thresholds: np.ndarray
    table: np.ndarray
    smooth: np.ndarray
    view: np.ndarray


@dataclass(frozen=True, eq=False)
class Panels:
    """`Banks` has the meanings. A lane without a bank holds zeros, and so has no positions."""

    grid: np.ndarray  # (panel, 7), see `make_grid`
    n_points: int  # the most points of a view that a tile needs
    sources: np.ndarray  # (panel, source)
    mix: np.ndarray  # (panel, source, LANES)
    padded: np.ndarray  # (panel, LANES)
    parts: np.ndarray  # (panel, 2, LANES)
    laws: np.ndarray  # (panel, tap, 4, LANES)
    thresholds: np.ndarray  # (panel, 8, LANES)
    # The bounds for the last single length: they cost as much as counting a short series.
    _known: dict[int, np.ndarray] = field(default_factory=dict)

    def arguments(self, z: np.ndarray, lengths: np.ndarray) -> Arguments:
        bounds, kinds = self._bounds(lengths)
        model = self.grid, self.sources, self.mix, self.laws, self.thresholds
        table, smooth, view = scratch(z, self.sources.shape[1], self.n_points)
        return Arguments(z, lengths.copy(), kinds, bounds, *model, table, smooth, view)

    def _bounds(self, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the bounds, (distinct length, panel, 2, LANES), and each series' row of them."""
        if len(lengths) > 1 and (lengths != lengths[0]).any():
            distinct, kinds = np.unique(lengths, return_inverse=True)
            return _position_bounds(self, distinct), kinds
        if (bounds := self._known.get(int(lengths[0]))) is None:
            self._known.clear()
            bounds = self._known[int(lengths[0])] = _position_bounds(self, lengths[:1])
        return bounds, np.zeros(len(lengths), dtype=np.intp)


def to_lanes(array: np.ndarray, panel_size: int) -> np.ndarray:
    """(bank, ...) -> (panel, ..., LANES)"""
    out = aligned((len(array) // panel_size, *array.shape[1:], LANES), array.dtype)
    out[..., panel_size:] = 0
    out[..., :panel_size] = np.moveaxis(array.reshape(-1, panel_size, *array.shape[1:]), 1, -1)
    return out


def from_lanes(array: np.ndarray, panel_size: int) -> np.ndarray:
    """(panel, ..., LANES) -> (bank, ...)"""
    return np.moveaxis(array[..., :panel_size], -1, 1).reshape(-1, *array.shape[1:-1])


def _position_bounds(panels: Panels, distinct: np.ndarray) -> np.ndarray:
    l, s, k = panels.grid.T[:3, :, None]
    reach = np.where(panels.padded, 0, (l - 1) * s)
    bounds = np.empty((len(distinct), len(k), 2, LANES), dtype=np.int32)
    bounds[:, :, 0], bounds[:, :, 1] = counted_positions(
        distinct[:, None, None], reach, k, panels.parts[:, 0], panels.parts[:, 1], np
    )
    return bounds


def counted_positions(
    length: Any, reach: Any, stride: Any, begin: Any, end: Any, library: Any
) -> tuple[Any, Any]:
    """Return a bank's first and past-the-last position. `library` is numpy or torch.

    Position `p` is the window centred on time `p * stride`. Its `reach` must lie in the series.
    """
    first = (reach // 2 + stride - 1) // stride
    n = ((length - 1 - (reach + 1) // 2) // stride + 1 - first).clip(min=0)
    return first + library.floor(begin * n), first + library.ceil(end * n)


def make_grid(windows: np.ndarray) -> tuple[np.ndarray, int]:
    """Return rows `(l, s, k, spacing, gap, hop, tile)`, and the most points that a tile needs.

    A view is needed only every `spacing` time points. Counted in those, a law's taps are `gap`
    apart and positions `hop` apart. A `tile` of positions has its view in the first-level cache.
    """
    grid = np.empty((len(windows), 7), dtype=np.int64)
    grid[:, :3] = windows
    grid[:, 3] = np.gcd(windows[:, 1], windows[:, 2])
    grid[:, 4:6] = windows[:, 1:] // grid[:, 3:4]
    reach = (grid[:, 0] - 1) * grid[:, 4]
    n_points = max(_TILE_POINTS, 4 * int(reach.max()))
    grid[:, 6] = (n_points - reach - 1) // grid[:, 5] + 1
    return grid, n_points


def scratch(z: np.ndarray, n_sources: int, n_points: int) -> tuple[np.ndarray, ...]:
    """Return the kernels' `table`, `smooth` and `view`, with room to round up to whole vectors."""
    return (
        np.empty((2 * z.shape[1], z.shape[2] + 1)),
        np.zeros((n_sources, n_points + LANES), dtype=np.float32),
        aligned((n_points + LANES, LANES)),
    )
