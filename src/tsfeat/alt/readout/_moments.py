"""Ridge regression through the d x d moments, whose memory does not grow with the rows."""

import numpy as np
from scipy.linalg import blas

from tsfeat.alt.readout._algebra import absolute_penalty, factorise, product, solve

_CHOSEN = 128  # features of a sparse block that one fit keeps


class MomentRidge:
    """Sums each fold's moments piece by piece, and fits on all folds or on all but one.

    `emphasis`, from `emphasise`, gives each of those fits its own features and their variances.
    """

    def __init__(
        self, n_features: int, n_targets: int, n_folds: int, emphasis: np.ndarray | None = None
    ) -> None:
        self.n_features = n_features
        self.columns = slice(None) if emphasis is None else np.flatnonzero(emphasis.any(axis=0))
        self.emphasis = None if emphasis is None else emphasis[:, self.columns]
        d = n_features if self.emphasis is None else self.emphasis.shape[1]
        self.grams = [np.zeros((d, d), dtype=np.float32, order="F") for _ in range(n_folds)]
        # The last row and the last column stand for a constant feature and a constant target.
        self.crosses = np.zeros((n_folds, d + 1, n_targets + 1))
        self._whole: np.ndarray | None = None

    def add(self, fold: int, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        roots = np.sqrt(weights, dtype=np.float32)[:, None]
        x = np.multiply(x[:, self.columns], roots, order="C")
        right = np.column_stack([targets, np.ones(len(x))]) * roots
        blas.ssyrk(1.0, x.T, beta=1.0, c=self.grams[fold], lower=1, overwrite_c=1)
        self.crosses[fold, :-1] += product(x, right)
        self.crosses[fold, -1] += (right * roots).sum(axis=0)

    def coefficients(self, penalty: float, without: int = -1) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, (n_features, n_targets), and the intercept.

        They are of the fit without that fold or, for -1, of the fit on all.
        """
        if self._whole is None:
            self._whole = sum(self.grams[1:], start=self.grams[0])
        whole, cross = self._whole, self.crosses.sum(axis=0)
        n_rows = cross[-1, -1]
        variances = whole.diagonal() / n_rows - (cross[:-1, -1] / n_rows) ** 2
        kept: np.ndarray | slice = slice(None)
        emphasis = np.ones(len(whole))
        if self.emphasis is not None:
            kept = np.flatnonzero(self.emphasis[without])
            emphasis = self.emphasis[without, kept]
        gram = whole.T[kept][:, kept].T
        if without >= 0 and len(self.grams) > 1:
            gram, cross = (
                gram - self.grams[without].T[kept][:, kept].T,
                cross - self.crosses[without],
            )
        else:
            gram = gram.copy(order="F")

        count = cross[-1, -1]
        mean, level = cross[:-1, -1][kept] / count, cross[-1, :-1] / count
        gram = blas.ssyr(-count, mean, a=gram, lower=1, overwrite_a=1)
        size = absolute_penalty(penalty, n_rows, (emphasis * variances[kept]).sum())
        gram[np.diag_indices(len(gram))] += size / emphasis
        found = solve(factorise(gram), cross[:-1, :-1][kept] - count * np.outer(mean, level))
        coef = np.zeros((self.n_features, len(level)), dtype=np.float32)
        coef[np.arange(self.n_features)[self.columns][kept]] = found
        return coef, level - (mean[:, None] * found).sum(axis=0)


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
    count = sums[..., -1]
    mean = crosses[..., -1] / count
    covariance = (crosses - mean[..., None] * sums)[..., :-1] / count[..., None]
    explained = (covariance**2).sum(axis=2) / (squares / count - mean**2).clip(1e-3) + 1e-9
    np.put_along_axis(explained, np.argsort(-explained, axis=1)[:, _CHOSEN:], 0, axis=1)
    return explained / explained.max(axis=1, keepdims=True)
