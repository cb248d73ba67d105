"""What the read-out is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True)
class Block:
    """A run of features that gets a ridge regression of its own."""

    name: str
    columns: slice
    prior: float = 1.0  # its share of the mix, as far as the data do not say otherwise
    sparse: bool = False  # whether a few of its features are likely to hold all that matters
    redundant: bool = False  # whether any few hundred of its features say much the same

    @property
    def width(self) -> int:
        return self.columns.stop - self.columns.start


@dataclass(frozen=True, eq=False)
class Problem:
    features: Callable[[np.ndarray | slice], np.ndarray]  # rows -> float32, not to be changed
    blocks: list[Block]
    targets: np.ndarray  # (n, n_targets), of about unit size
    weights: np.ndarray  # (n,), positive, with a mean of one
    fold: np.ndarray  # (n,), for the held-out scores that are returned
    n_threads: int = 1

    def sample(self, rows: np.ndarray) -> np.ndarray:
        """Return the features of sorted, distinct rows; without a copy, if those are all."""
        return self.features(slice(None) if len(rows) == len(self.targets) else rows)


@dataclass(frozen=True, eq=False)
class Trial:
    """The rows on which penalties and shares are chosen."""

    rows: np.ndarray  # sorted
    weights: np.ndarray
    fold: np.ndarray
    leniency: float = 1.0  # the fit on all rows takes the chosen penalties times this


class BlockFit(NamedTuple):
    coef: np.ndarray  # (block's width, n_targets)
    intercept: np.ndarray
    fitted: np.ndarray  # (n, n_targets), the scores of the plain fit on all rows
    held_out: np.ndarray  # those of the fit without the row's fold


def split(fold: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each fold that has any."""
    return [np.flatnonzero(fold == f) for f in np.unique(fold)]


def thin(weights: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return about `size` rows, sorted, and weights with which they stand for all the rows.

    Heavy rows, such as those of a rare class, are the likeliest to be kept.
    """
    if len(weights) <= size:
        return np.arange(len(weights)), weights
    chances = np.minimum(weights * size / weights.sum(), 1)
    if (unsure := chances < 1).any():  # these share out what the sure rows could not use
        chances[unsure] *= (size - np.count_nonzero(~unsure)) / chances[unsure].sum()
    chances = np.minimum(chances, 1)
    rows = np.flatnonzero(rng.random(len(weights)) < chances)
    kept = weights[rows] / chances[rows]
    return rows, kept / kept.mean()
