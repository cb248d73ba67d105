"""Undoing what channels have in common, so that a weak source shows beside stronger ones."""

import numpy as np

from tsfeat._core.compiling import inline

_WILD_SHARE = 10  # the loudest series in this many is left out: it may hold a glitch
_FLOOR = 1e-5  # of the mean power; a direction with less is rounding, or a repeated channel


def fit_whitening(covariances: np.ndarray) -> np.ndarray:
    """Return the inverse square root of the series' usual covariance.

    Of all whitenings this one keeps each output closest to its own channel (ZCA).
    """
    order = np.argsort(np.trace(covariances, axis1=1, axis2=2))
    usual = covariances[order[: len(order) - -(-(len(order) - 1) // _WILD_SHARE)]]
    values, vectors = np.linalg.eigh(usual.mean(axis=0, dtype=np.float64))
    gains = (values.clip(0) + _FLOOR * values.mean() + 1e-12) ** -0.5
    return np.ascontiguousarray((vectors * gains) @ vectors.T, dtype=np.float32)


@inline
def whiten_row(matrix: np.ndarray, row: int, x: np.ndarray, n: int, out: np.ndarray) -> None:
    """Fill `out[:n]` with that row of `matrix @ x`."""
    for t in range(n):
        out[t] = 0
    for c in range(matrix.shape[1]):
        weight = matrix[row, c]
        for t in range(n):
            out[t] += weight * x[c, t]
