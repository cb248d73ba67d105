"""A window's laws, packed for the kernel, and their plain form for saving.

Each array holds three sets of laws for every class: all of them, those of the first half of the
learn series, and those of the second.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.vectors import LANES, aligned

_FACTOR_ROWS = 8  # the kernel sums the squares of this many responses at a time


@dataclass(frozen=True, eq=False)
class Pool:
    """Laws lie in blocks, (n_channels, n_blocks, l + 1, LANES), each followed by its sum.

    `factors` hold `R` from `P' = QR` for each set: at most `l` vectors with the same sum of
    squared responses as all of its laws, which is all that a row mean needs. Whatever the
    statistics do not need is None.
    """

    counts: np.ndarray  # (3, n_classes)
    laws: np.ndarray | None
    ranges: np.ndarray | None  # (3, n_classes, 2): where each set starts and stops in `laws`
    factors: np.ndarray | None
    factor_ranges: np.ndarray | None

    def state(self) -> dict[str, Any]:
        """Laws are (channel, law, tap), and factors (channel, set, class, row, tap)."""
        state = {"counts": self.counts, "laws": None, "ranges": self.ranges, "factors": None}
        if self.laws is not None:
            state["laws"] = _unpack(self.laws)[:, : self.counts[0].sum()]
        if self.factors is not None and self.factor_ranges is not None:
            rows = self.factor_ranges[..., :1] + np.arange(self.factors.shape[2] - 1)
            state["factors"] = _unpack(self.factors)[:, rows]
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        laws = None if state["laws"] is None else _pack(state["laws"])
        return cls(state["counts"], laws, state["ranges"], *pack_factors(state["factors"]))


def pack_factors(factors: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return a pool's `factors` and `factor_ranges`."""
    if factors is None:
        return None, None
    n_channels, n_sets, n_classes, l, n_taps = factors.shape
    spare = -l % _FACTOR_ROWS
    rows = np.pad(factors, [(0, 0), (0, 0), (0, 0), (0, spare), (0, 0)])
    begins = np.arange(n_sets * n_classes).reshape(n_sets, -1) * (l + spare)
    ranges = np.stack([begins, begins + l + spare], axis=-1)
    return _pack(rows.reshape(n_channels, -1, n_taps)), ranges


def with_sums(laws: np.ndarray) -> np.ndarray:
    return np.concatenate([laws, laws.sum(axis=-1, keepdims=True)], axis=-1)


def empty_blocks(n_channels: int, n_laws: int, n_taps: int) -> np.ndarray:
    blocks = aligned((n_channels, -(-n_laws // LANES), n_taps, LANES))
    blocks[:, -1:] = 0
    return blocks


def put(blocks: np.ndarray, at: int, laws: np.ndarray) -> None:
    """Write laws, (channel, law, tap), from the place `at` onward."""
    block, lane = np.divmod(at + np.arange(laws.shape[1]), LANES)
    blocks.transpose(0, 1, 3, 2)[:, block, lane] = laws


def _pack(laws: np.ndarray) -> np.ndarray:
    blocks = empty_blocks(*laws.shape)
    put(blocks, 0, laws)
    return blocks


def _unpack(blocks: np.ndarray) -> np.ndarray:
    return blocks.transpose(0, 1, 3, 2).reshape(len(blocks), -1, blocks.shape[2])
