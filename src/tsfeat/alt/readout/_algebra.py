"""The few products and solves that both ridge solvers use, in single precision."""

import numpy as np
from scipy.linalg import blas, lapack

_ROUNDING = 4e-6  # for each row; a smaller penalty would drown in single precision
_LEAST_VARIANCE = 1e-3


def absolute_penalty(penalty: float, n_rows: float, variance: float) -> float:
    """Penalties are multiples of the features' total variance."""
    return max(penalty, _ROUNDING * n_rows) * max(variance, _LEAST_VARIANCE)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a.T @ b`, without a copy of a C-ordered `a`."""
    return blas.sgemm(1.0, a.T, b)


def factorise(matrix: np.ndarray) -> np.ndarray:
    """Overwrite a Fortran-ordered matrix, given by its lower half, with its Cholesky factor."""
    factor, failed = lapack.spotrf(matrix, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError(
            "The read-out is singular in single precision. Use less extreme sample weights."
        )
    return factor


def solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    return lapack.spotrs(factor, right, lower=1)[0].astype(np.float64)
