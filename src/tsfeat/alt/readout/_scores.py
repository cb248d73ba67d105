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

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Return `features @ coef.T + intercept`. Unlike BLAS, it rounds each row alike."""
        scores = np.empty((len(features), len(self.coef)))
        _dot(features, self.coef, scores)
        return scores + self.intercept


@kernel
def _dot(features: np.ndarray, coef: np.ndarray, scores: np.ndarray) -> None:
    n, d = features.shape
    whole = d - d % (4 * LANES)
    for top in range(0, n, _CACHED_ROWS):
        for c in range(len(coef)):
            for i in range(top, min(top + _CACHED_ROWS, n)):
                sums = full(np.float32(0), 4)
                for j in range(0, whole, 4 * LANES):
                    sums = fma(load(features, i * d + j, 4), load(coef, c * d + j, 4), sums)
                score = np.float64(total(sums))
                for j in range(whole, d):
                    score += features[i, j] * coef[c, j]
                scores[i, c] = score
