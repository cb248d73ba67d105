"""How much a series resembles the training series.

A series is described by a sample of its raw features and by its channels' levels. Its strangeness
is the mean fourth power of their z-scores, in the class that suits it best: the fourth, because a
few very odd features say more than many slightly odd ones.

A new class that lies between known ones has no odd feature, but it splits a classifier's votes. So
where there are votes, strangeness falls with the best class's lead over the next.
"""

from dataclasses import dataclass, replace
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
    references: np.ndarray  # the strangeness of some training series, while they were held out
    rows: np.ndarray  # which series those are
    heeds_votes: bool = False

    @staticmethod
    def choose_columns(n_features: int) -> np.ndarray:
        return np.arange(0, n_features, -(-n_features // _MOST_COLUMNS) | 1)

    @classmethod
    def fit(
        cls,
        columns: np.ndarray,
        rows: np.ndarray,
        x: np.ndarray,
        codes: np.ndarray,
        fold: np.ndarray,
    ) -> Self:
        """`x` has those `columns` and `rows` of the raw training features, and then the levels."""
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

        references, sampled = [], []
        for f in range(n_folds):
            rest = [w - m[f] for w, m in zip(whole, moments, strict=True)] if n_folds > 1 else whole
            sample = np.flatnonzero(fold == f)[:: -(-len(x) // _MOST_REFERENCES)]
            references.append(_strangeness(x[sample], *describe(*rest)))
            sampled.append(rows[sample])
        means, gains = describe(*whole)
        return cls(columns, means, gains, np.concatenate(references), np.concatenate(sampled))

    def with_votes(self, held_out: np.ndarray) -> Self:
        """`held_out` has a classifier's held-out scores for all the training series."""
        references = self.references * _doubt(held_out[self.rows])
        return replace(self, references=references, heeds_votes=True)

    def strangeness(self, raw: np.ndarray, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        x = np.hstack([raw[:, self.columns], levels(z, lengths)])
        return _strangeness(x, self.means, self.gains)

    def score(self, strangeness: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Return the share of held-out training series that are stranger than each of these."""
        if self.heeds_votes:
            strangeness = strangeness * _doubt(scores)
        return 1 - np.searchsorted(np.sort(self.references), strangeness) / len(self.references)


def levels(z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return (z.sum(axis=2, dtype=np.float64) / lengths[:, None]).astype(np.float32)


def _doubt(scores: np.ndarray) -> np.ndarray:
    second, best = np.sort(scores, axis=1)[:, -2:].T
    # A lead beyond that of the ridge's targets is no sign of a usual series.
    return np.exp(-np.minimum(best - second, 2))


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
