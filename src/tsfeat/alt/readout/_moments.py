"""Ridge regression through the d x d moments, whose memory does not grow with the rows."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from tsfeat.alt.readout._algebra import absolute_penalty, add_moments, factorise, product, solve

CHOSEN = 128  # features of a sparse block that one fit keeps


class System(NamedTuple):
    """One fit's equations: `(centred moments + penalties) @ coefficients = right`."""

    columns: np.ndarray
    factor: np.ndarray  # of the bracket
    right: np.ndarray
    penalty: float  # absolute, for a feature without emphasis
    mean: np.ndarray  # of the features
    level: np.ndarray  # of the targets

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients of `columns`, and the intercept."""
        coef = solve(self.factor, self.right)
        return coef.astype(np.float32), self.level - self.mean @ coef


class MomentRidge:
    """Sums each fold's moments of some columns piece by piece, to fit on all folds or all but one.

    `emphasis`, from `emphasise`, gives each of those fits its own features and their variances.
    """

    def __init__(
        self, columns: np.ndarray, n_targets: int, n_folds: int, emphasis: np.ndarray | None = None
    ) -> None:
        self.columns = columns if emphasis is None else columns[emphasis.any(axis=0)]
        self.emphasis = None if emphasis is None else emphasis[:, emphasis.any(axis=0)]
        d = len(self.columns)
        self.grams = [np.zeros((d, d), dtype=np.float32, order="F") for _ in range(n_folds)]
        # The last row and the last column stand for a constant feature and a constant target.
        self.crosses = np.zeros((n_folds, d + 1, n_targets + 1))
        self._whole: np.ndarray | None = None

    def add(self, fold: int, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Add rows of one fold. Different folds may be added side by side."""
        roots = np.sqrt(weights, dtype=np.float32)[:, None]
        x = x.take(self.columns, axis=1)
        x *= roots
        right = np.column_stack([targets, np.ones(len(x))]) * roots
        add_moments(x, self.grams[fold])
        self.crosses[fold, :-1] += product(x, right)
        self.crosses[fold, -1] += roots[:, 0] @ right

    def system(self, penalty: float, without: int = -1) -> System:
        """Return the equations of the fit without that fold or, for -1, of the fit on all."""
        if self._whole is None:
            self._whole = sum(self.grams[1:], start=self.grams[0])
        whole, cross = self._whole, self.crosses.sum(axis=0)
        n_rows = cross[-1, -1]
        variances = whole.diagonal() / n_rows - (cross[:-1, -1] / n_rows) ** 2
        if without >= 0 and len(self.grams) > 1:
            gram, cross = whole - self.grams[without], cross - self.crosses[without]
        else:
            gram = whole.copy(order="F")
        kept: np.ndarray | slice = slice(None)
        emphasis = np.ones(len(whole))
        if self.emphasis is not None:
            kept = np.flatnonzero(self.emphasis[without])
            emphasis, gram = self.emphasis[without, kept], gram.T[kept].take(kept, axis=1).T

        count = cross[-1, -1]
        mean, level = cross[:-1, -1][kept] / count, cross[-1, :-1] / count
        gram = blas.ssyr(-count, mean, a=gram, lower=1, overwrite_a=1)
        size = absolute_penalty(penalty, n_rows, emphasis @ variances[kept])
        np.einsum("ii->i", gram)[:] += size / emphasis
        right = cross[:-1, :-1][kept] - count * np.outer(mean, level)
        return System(self.columns[kept], factorise(gram), right, size, mean, level)


def emphasise(
    x: np.ndarray, targets: np.ndarray, weights: np.ndarray, fold: np.ndarray, n_folds: int
) -> np.ndarray:
    """Return (n_folds + 1, d): how much of the targets each feature explains by itself.

    Only the best few are kept, and the rest are zero. Row `f` has not seen fold `f`, so its
    held-out scores stay honest. The last row has seen all.
    """
    right = np.column_stack([targets, np.ones(len(x))]) * weights[:, None]
    crosses = np.zeros((n_folds + 1, x.shape[1], right.shape[1]))
    squares, sums = np.zeros(crosses.shape[:2]), np.zeros((n_folds + 1, 1, right.shape[1]))
    for f in range(n_folds):
        part, share = x[fold == f], right[fold == f]
        if len(part):
            crosses[f], sums[f] = product(part, share), share.sum(axis=0)
            squares[f] = product(part * part, share[:, -1:])[:, 0]
    if n_folds == 1:  # nothing can be held out
        crosses, squares, sums = (a[[0, 0]] for a in (crosses, squares, sums))
    else:
        crosses, squares, sums = (a.sum(axis=0) - a for a in (crosses, squares, sums))
    count = np.maximum(sums[..., -1], 1e-12)  # a sample may lie wholly in one fold
    mean = crosses[..., -1] / count
    covariance = (crosses - mean[..., None] * sums)[..., :-1] / count[..., None]
    explained = (covariance**2).sum(axis=2) / (squares / count - mean**2).clip(1e-3) + 1e-9
    np.put_along_axis(explained, np.argsort(-explained, axis=1)[:, CHOSEN:], 0, axis=1)
    return explained / explained.max(axis=1, keepdims=True)
