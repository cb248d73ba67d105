"""A fitted read-out: scaled features -> scores -> logits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsfeat._core.compiling import kernel
from tsfeat._core.vectors import LANES, fma, full, load, total

_CACHED_ROWS = 16  # rows of features that stay in the cache while all the targets pass


@dataclass(frozen=True, eq=False)
class Calibration:
    """Holds arrays or, in an exported graph, tensors."""

    sharpness: Any
    shift: Any  # (n_targets,)

    def logits(self, scores: Any) -> Any:
        return self.sharpness * scores + self.shift


@dataclass(frozen=True, eq=False)
class Readout:
    coef: np.ndarray  # (n_targets, n_features), float32
    intercept: np.ndarray  # (n_targets,)
    calibration: Calibration
    shares: np.ndarray  # (n_blocks,); a block without a share has no coefficients

    def add_scores(self, scores: np.ndarray, features: np.ndarray, first: int = 0) -> None:
        """Add the scores of the columns from `first` on. Unlike BLAS, it rounds all rows alike."""
        _dot(features, self.coef, first, scores)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Return `features @ coef.T + intercept`."""
        scores = np.zeros((len(features), len(self.coef)))
        self.add_scores(scores, features)
        return scores + self.intercept


@kernel
def _dot(features: np.ndarray, coef: np.ndarray, first: int, scores: np.ndarray) -> None:
    n, d = features.shape
    whole = d - d % (4 * LANES)
    for top in range(0, n, _CACHED_ROWS):
        for c in range(len(coef)):
            start = c * coef.shape[1] + first
            for i in range(top, min(top + _CACHED_ROWS, n)):
                sums = full(np.float32(0), 4)
                for j in range(0, whole, 4 * LANES):
                    sums = fma(load(features, i * d + j, 4), load(coef, start + j, 4), sums)
                score = np.float64(total(sums))
                for j in range(whole, d):
                    score += features[i, j] * coef[c, first + j]
                scores[i, c] += score
