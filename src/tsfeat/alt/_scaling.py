"""Raw features -> scaled features, for both methods."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from tsfeat._core.compiling import kernel
from tsfeat._core.threads import on_threads

_LIMIT = 5  # deviations, so that one odd feature cannot dominate a distance
_LEAST_VARIANCE = 1e-6
_RUN_ROWS = 256  # of one job; fixed, so that the sums do not depend on the threads


@dataclass(frozen=True, eq=False)
class Scaling:
    """`clip((x - center) * gain, low, high)`, with one float32 entry for each feature."""

    center: np.ndarray
    gain: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, n_threads: int = 1) -> Self:
        sums = reduce(np.add, on_threads(_powers, _runs(features), n_threads))
        mean, square = sums / len(features)
        deviation = np.sqrt(np.maximum(square - mean**2, _LEAST_VARIANCE))
        limit = np.full(len(mean), _LIMIT)
        return cls(*(array.astype(np.float32) for array in (mean, 1 / deviation, -limit, limit)))

    def apply(self, features: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        """Scale float32 features, which are those `columns`, in place, and return them."""
        _standardise(
            features,
            self.center[columns],
            self.gain[columns],
            self.low[columns],
            self.high[columns],
        )
        return features

    def apply_on_threads(self, features: np.ndarray, n_threads: int) -> np.ndarray:
        list(on_threads(self.apply, _runs(features), n_threads))
        return features


def _runs(features: np.ndarray) -> list[tuple[np.ndarray]]:
    return [(features[top : top + _RUN_ROWS],) for top in range(0, len(features), _RUN_ROWS)]


def _powers(features: np.ndarray) -> np.ndarray:
    sums = np.zeros((2, features.shape[1]))
    _add_powers(features, sums)
    return sums


@kernel
def _add_powers(features: np.ndarray, sums: np.ndarray) -> None:
    for i in range(features.shape[0]):
        for j in range(features.shape[1]):
            value = np.float64(features[i, j])
            sums[0, j] += value
            sums[1, j] += value * value


@kernel
def _standardise(
    features: np.ndarray, center: np.ndarray, gain: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    for i in range(features.shape[0]):
        for j in range(features.shape[1]):
            value = (features[i, j] - center[j]) * gain[j]
            features[i, j] = min(max(value, low[j]), high[j])
