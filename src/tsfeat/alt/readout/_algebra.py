"""The few products and solves that the ridge solvers use, in single precision.

The read-out runs on its own threads, with BLAS kept to one each, so its long calls must let go of
the GIL. numpy's products do. scipy's wrappers do not, and numpy has no single-precision Cholesky.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import blas, lapack

_ROUNDING = 4e-6  # for each row; a smaller penalty would drown in single precision
_LEAST_VARIANCE = 1e-3
_LARGE = 130  # rows from which a call lasts long enough to let other threads run meanwhile
_FORTRAN_TYPES: dict[type, Any] = {bytes: ctypes.c_char, int: ctypes.c_int, float: ctypes.c_float}


def absolute_penalty(penalty: float, n_rows: float, variance: float) -> float:
    """Penalties are multiples of the features' total variance."""
    return max(penalty, _ROUNDING * n_rows) * max(variance, _LEAST_VARIANCE)


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a.T @ b`, in the single precision of `a`."""
    return a.T @ b.astype(np.float32, copy=False)


def kernel_of(x: np.ndarray) -> np.ndarray:
    """Return the lower half of `x @ x.T`, in Fortran order."""
    if x.size < _LARGE**2:
        return blas.ssyrk(1.0, x.T, trans=1, lower=1)
    x, (n, d) = np.ascontiguousarray(x, dtype=np.float32), x.shape
    out = np.zeros((n, n), dtype=np.float32, order="F")
    _call("blas", "ssyrk", b"L", b"T", n, d, 1.0, x, d, 0.0, out, n)
    return out


def add_moments(x: np.ndarray, moments: np.ndarray) -> None:
    """Add `x.T @ x` to the lower half of float32 `moments`, which are in Fortran order."""
    x, (n, d) = np.ascontiguousarray(x, dtype=np.float32), x.shape
    _call("blas", "ssyrk", b"L", b"N", d, n, 1.0, x, d, 1.0, moments, d)


def factorise(matrix: np.ndarray) -> np.ndarray:
    """Overwrite a matrix, given by its lower half, with its Cholesky factor."""
    if len(matrix) < _LARGE:
        factor, failed = lapack.spotrf(matrix, lower=1, overwrite_a=1)
    else:
        factor, failed = np.asfortranarray(matrix, dtype=np.float32), np.zeros(1, dtype=np.intc)
        _call("lapack", "spotrf", b"L", len(factor), factor, len(factor), failed)
    if failed:
        raise np.linalg.LinAlgError(
            "The read-out is singular in single precision. Use less extreme sample weights."
        )
    return factor


def invert(factor: np.ndarray) -> np.ndarray:
    """Overwrite what `factorise` gave with its inverse."""
    if (n := len(factor)) < _LARGE:
        return lapack.strtri(factor, lower=1, overwrite_c=1)[0]
    _call("lapack", "strtri", b"L", b"N", n, factor, n, np.zeros(1, dtype=np.intc))
    return factor


def solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve for the matrix that `factorise` was given."""
    if (n := len(factor)) < _LARGE:
        return lapack.spotrs(factor, right, lower=1)[0].astype(np.float64)
    out = np.array(right, dtype=np.float32, order="F")
    if (k := out.shape[1]) == 1:  # LAPACK would first copy the whole factor
        for transpose in (b"N", b"T"):
            _call("blas", "strsv", b"L", transpose, b"N", n, factor, n, out, 1)
    else:
        _call("lapack", "spotrs", b"L", n, k, factor, n, out, n, np.zeros(1, dtype=np.intc))
    return out.astype(np.float64)


def _call(library: str, name: str, *arguments: bytes | int | float | np.ndarray) -> None:
    """Call one of scipy's routines as Fortran would, without the GIL."""
    pointers = [
        a.ctypes.data if isinstance(a, np.ndarray) else ctypes.byref(_FORTRAN_TYPES[type(a)](a))
        for a in arguments
    ]
    _routine(library, name, len(pointers))(*pointers)


@cache
def _routine(library: str, name: str, n_arguments: int) -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)
