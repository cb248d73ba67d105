"""Ridge regression through the n x n kernel, for fewer rows than features."""

import numpy as np
from scipy.linalg import blas

from tsfeat.alt.readout._algebra import (
    absolute_penalty,
    factorise,
    invert,
    kernel_of,
    product,
    solve,
)


class KernelRidge:
    """One factorisation for each penalty gives the fit, and the fits without any set of rows.

    With `A` the inverse of `K + penalty / weights` and `a` its row sums, the dual coefficients are
    `M @ targets`, where `M = A - a a' / sum(a)`. The residuals of a fit that leaves a fold out
    are `inv(M[fold, fold])` times that fold's dual coefficients.
    """

    def __init__(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        self.mean = product(x, weights / weights.sum())
        self.x, self.weights = x - self.mean, weights
        self.level = weights @ targets / weights.sum()
        self.targets = targets - self.level
        self.kernel = kernel_of(self.x)
        self.variance = float(weights @ self.kernel.diagonal() / weights.sum())
        self._solved: dict[float, tuple[np.ndarray, ...]] = {}
        self._inverses: dict[float, np.ndarray] = {}  # of the factors, which they overwrite

    def _solve(self, penalty: float) -> tuple[np.ndarray, ...]:
        """Return the Cholesky factor, `a`, the dual coefficients and the offset."""
        if penalty not in self._solved:
            n = len(self.x)
            matrix = self.kernel.copy(order="F")
            size = absolute_penalty(penalty, n, self.variance)
            np.einsum("ii->i", matrix)[:] += size / self.weights
            factor = factorise(matrix)
            solved = solve(factor, np.column_stack([self.targets, np.ones(n)]))
            a = solved[:, -1]
            offset = solved[:, :-1].sum(axis=0) / a.sum()  # zero, but for rounding
            self._solved[penalty] = factor, a, solved[:, :-1] - np.outer(a, offset), offset
        return self._solved[penalty]

    def coefficients(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients, (n_features, n_targets), and the intercept."""
        _, _, dual, offset = self._solve(penalty)
        coef = product(self.x, dual)
        return coef, self.level + offset - (self.mean[:, None] * coef).sum(axis=0, dtype=float)

    def sharpened_coefficients(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Fit again, after scaling each feature by how much of the targets it explains by itself.

        That scaling has seen every row's target, so this fit must give no held-out scores.
        """
        weighted = self.targets * self.weights[:, None] / len(self.x)
        # In uncorrelated targets of unit variance, the shares that a feature explains add up.
        variances, axes = np.linalg.eigh(weighted.T @ self.targets)
        real = variances > 1e-6 * variances[-1]
        if not real.any():  # the targets are constant
            return self.coefficients(penalty)
        covariances = product(self.x, weighted @ (axes[:, real] / np.sqrt(variances[real])))
        squares = product(np.square(self.x), self.weights / len(self.x))
        share = (np.square(covariances).sum(axis=1) / (squares + 1e-6)).clip(0, 1)
        gains = np.sqrt((share + share.mean() + 1e-6) / (1.05 - share))
        scaled = KernelRidge(self.x * gains, self.targets + self.level, self.weights)
        coef, intercept = scaled.coefficients(penalty)
        coef *= gains[:, None]
        return coef, intercept - (self.mean[:, None] * coef).sum(axis=0, dtype=float)

    def fitted(self, penalty: float) -> np.ndarray:
        size = absolute_penalty(penalty, len(self.x), self.variance)
        return self.level + self.targets - self._solve(penalty)[2] * size / self.weights[:, None]

    def held_out(self, penalty: float, folds: list[np.ndarray]) -> np.ndarray:
        """Return each row's scores from the fit without its fold."""
        if len(folds) == 1:
            return self.fitted(penalty)
        factor, a, dual, _ = self._solve(penalty)
        if penalty not in self._inverses:
            self._inverses[penalty] = invert(factor)
        inverse = self._inverses[penalty]
        scores, unit = self.level + self.targets, (a / np.sqrt(a.sum())).astype(np.float32)
        for rows in folds:
            block = kernel_of(inverse.T[rows])
            block = blas.ssyr(-1.0, unit[rows], a=block, lower=1, overwrite_a=1)
            scores[rows] -= solve(factorise(block), dual[rows])
        return scores
