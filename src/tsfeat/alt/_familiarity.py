"""How much a series resembles the training series.

A series is described by a sample of its raw features and by its channels' levels. Its strangeness
is the mean fourth power of their z-scores, in the class that suits it best: the fourth, because a
few very odd features say more than many slightly odd ones.
"""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from tsfeat._core.compiling import kernel

_MOST_COLUMNS = 1024
_MOST_REFERENCES = 500  # which makes the scores as fine as 0.002
_LEVELS_WEIGHT = 0.3  # all levels together, against all features together
_LEAST_VARIANCE = 0.003  # within a class, as a share of the variance over all


@dataclass(frozen=True, eq=False)
class Familiarity:
    columns: np.ndarray  # of the raw features
    means: np.ndarray  # (n_classes, n_columns + n_channels)
    gains: np.ndarray  # like `means`: one over the deviation, and the column's weight
    references: np.ndarray  # the sorted strangeness of held-out training series

    @staticmethod
    def choose_columns(n_features: int) -> np.ndarray:
        return np.arange(0, n_features, -(-n_features // _MOST_COLUMNS) | 1)

    @classmethod
    def fit(cls, columns: np.ndarray, x: np.ndarray, codes: np.ndarray, fold: np.ndarray) -> Self:
        """`x` has those `columns` of the training series' raw features, and then their levels."""
        center, n_levels = x.mean(axis=0), x.shape[1] - len(columns)
        spread = np.maximum(x.var(axis=0), 1e-6)
        weights = np.repeat([1 / len(columns), _LEVELS_WEIGHT / n_levels], [len(columns), n_levels])

        # The count, sum and sum of squares of each class in each fold
        fold = np.unique(fold, return_inverse=True)[1]
        n_folds, n_classes = fold.max() + 1, codes.max() + 1
        cells = csr_array(
            (np.ones(len(x), np.float32), (fold * n_classes + codes, np.arange(len(x)))),
            shape=(n_folds * n_classes, len(x)),
        )
        offsets = x - center
        terms = (np.ones((len(x), 1), np.float32), offsets, offsets * offsets)
        moments = [(cells @ term).reshape(n_folds, n_classes, -1) for term in terms]
        whole = [moment.sum(axis=0) for moment in moments]

        def describe(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> list[np.ndarray]:
            count, total, squares = (a[count[:, 0] > 0] for a in (count, total, squares))
            mean = total / count
            # One imaginary series of the overall variance steadies a small class.
            variance = ((squares - total * mean).clip(0) + spread) / (count + 1)
            gains = weights**0.25 / np.sqrt(variance + _LEAST_VARIANCE * spread)
            return [center + mean, gains.astype(np.float32)]

        references = []
        for f in range(n_folds):
            rest = [w - m[f] for w, m in zip(whole, moments, strict=True)] if n_folds > 1 else whole
            rows = np.flatnonzero(fold == f)[:: -(-len(x) // _MOST_REFERENCES)]
            references.append(_strangeness(x[rows], *describe(*rest)))
        means, gains = describe(*whole)
        return cls(columns, means, gains, np.sort(np.concatenate(references)))

    def score(self, raw: np.ndarray, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the share of held-out training series that are stranger than each of these."""
        x = np.hstack([raw[:, self.columns], levels(z, lengths)])
        rank = np.searchsorted(self.references, _strangeness(x, self.means, self.gains))
        return 1 - rank / len(self.references)


def levels(z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return (z.sum(axis=2, dtype=np.float64) / lengths[:, None]).astype(np.float32)


def _strangeness(x: np.ndarray, means: np.ndarray, gains: np.ndarray) -> np.ndarray:
    out = np.full(len(x), np.inf, dtype=np.float32)
    _lower_to_nearest(np.ascontiguousarray(x), means, gains, out)
    return out


@partial(kernel, fastmath={"reassoc"})  # each sum is over one series, so its order is always alike
def _lower_to_nearest(x: np.ndarray, means: np.ndarray, gains: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(x)):
        for c in range(len(means)):
            total = np.float32(0)
            for j in range(x.shape[1]):
                z = (x[i, j] - means[c, j]) * gains[c, j]
                total += (z * z) * (z * z)
            if total < out[i]:
                out[i] = total
