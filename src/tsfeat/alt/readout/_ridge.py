"""Ridge regression, with the scores of the fits that each leave one fold out.

All products go through scipy's BLAS. numpy ships another, and two pools of waiting threads slow
each other down.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, get_blas_funcs, get_lapack_funcs

from tsfeat._core.checks import check_memory
from tsfeat._core.threads import one_blas_thread

Features = Callable[[np.ndarray], np.ndarray]  # rows -> a fresh array of their scaled features

_PRODUCTS_FOR_THREADS = 2**32  # a smaller solve ends before BLAS's threads stop spinning
_PIECE_VALUES = 2**24  # features held at a time, where memory must not grow with the rows
_PRECISE_SIZE = 1024


@dataclass(frozen=True)
class Ridge:
    coef: np.ndarray  # (n_targets, d)
    intercept: np.ndarray
    fitted: np.ndarray  # (n, n_targets), the scores of the fit on all rows
    held_out: np.ndarray  # those of the fit without the row's fold


def check_size(n: int, d: int, n_targets: int) -> None:
    held = 2 * n * d + 2 * n * n if _is_dual(n, d) else 8 * d * d
    check_memory(
        4.0 * held + 40.0 * n * n_targets,
        f"The read-out for {n:,} series, {d:,} features and {n_targets:,} classes",
        "Lower max_laws, or fit on fewer series.",
    )


def _is_dual(n: int, d: int) -> bool:
    return n <= 1.3 * d  # where the two routes cost the same


def fit_ridge(features: Features, d: int, targets: np.ndarray, fold: np.ndarray) -> Ridge:
    """Fit `d` features to `targets`, (n, n_targets). `fold` numbers each row's fold."""
    n, folds = len(targets), [np.flatnonzero(fold == f) for f in np.unique(fold)]
    with one_blas_thread() if n * d * min(n, d) < _PRODUCTS_FOR_THREADS else nullcontext():
        return (_solve_dual if _is_dual(n, d) else _solve_primal)(features, d, targets, folds)


def _penalty(n: int, sum_of_squares: float) -> float:
    """A hundredth of the features' total variance, raised where single precision needs it."""
    return max(0.01, 4e-6 * n) * max(sum_of_squares / n, 1e-3)


def _precise(matrix: np.ndarray) -> np.ndarray:
    """Use double precision while it costs next to nothing."""
    return matrix.astype(np.float64) if len(matrix) <= _PRECISE_SIZE else matrix


def _product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a.T @ b` in single precision, without a copy of a C-ordered `a`."""
    return blas.sgemm(1.0, a.T, b)


def _solve_dual(features: Features, d: int, targets: np.ndarray, folds: list[np.ndarray]) -> Ridge:
    """One factorisation of the n x n kernel gives every fold.

    Residuals are `M @ targets`, with `M = penalty * (A - a a' / sum(a))`, `A` the inverse of
    `K + penalty * I` and `a` its row sums. Those of a fit that leaves a fold out are
    `inv(M[fold, fold])` times the fold's own.
    """
    order, n = np.concatenate(folds), len(targets)
    x, y = features(order), targets[order].astype(np.float64)
    mean = x.mean(axis=0)
    x -= mean
    kernel = _precise(blas.ssyrk(1.0, x.T, trans=1, lower=1))
    penalty = _penalty(n, float(np.trace(kernel)))
    kernel[np.diag_indices(n)] += penalty
    factor = cho_factor(kernel, lower=True, overwrite_a=True, check_finite=False)
    right = np.column_stack([y - y.mean(axis=0), np.ones(n)]).astype(kernel.dtype)
    solved = cho_solve(factor, right, check_finite=False).astype(np.float64)
    a = solved[:, -1]
    level = solved[:, :-1].sum(axis=0) / a.sum()  # zero, but for rounding
    alpha = solved[:, :-1] - np.outer(a, level)
    coef, residuals = _product(x, alpha).T, penalty * alpha
    fitted, held_out = np.empty((2, *y.shape))
    fitted[order] = held_out[order] = y - residuals

    if len(folds) > 1:
        (trtri,), (syrk,) = (
            get_lapack_funcs(["trtri"], [kernel]),
            get_blas_funcs(["syrk"], [kernel]),
        )
        inverse, _ = trtri(factor[0], lower=1, overwrite_c=1)
        start = 0
        for fold in folds:
            here = slice(start, start + len(fold))
            block = syrk(1.0, inverse[start:, here], trans=1, lower=1)
            block = penalty * (block - np.outer(a[here], a[here] / a.sum()))
            held_out[fold] = y[here] - _solve(block, residuals[here])
            start = here.stop
    intercept = y.mean(axis=0) + level - (coef * mean).sum(axis=1, dtype=np.float64)
    return Ridge(coef, intercept, fitted, held_out)


def _solve(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    factor = cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, right.astype(matrix.dtype), check_finite=False)


def _solve_primal(
    features: Features, d: int, targets: np.ndarray, folds: list[np.ndarray]
) -> Ridge:
    """Sum each fold's d x d moments piece by piece, so that memory does not grow with n."""
    n, n_targets = targets.shape

    def pieces(fold: np.ndarray) -> Iterator[np.ndarray]:
        yield from np.array_split(fold, -(-len(fold) * d // _PIECE_VALUES))

    grams = [np.zeros((d, d), dtype=np.float32, order="F") for _ in folds]
    crosses = np.zeros((len(folds), d, n_targets + 1))  # with the targets, and with a constant
    for gram, cross, fold in zip(grams, crosses, folds, strict=True):
        for rows in pieces(fold):
            x = features(rows)
            blas.ssyrk(1.0, x.T, beta=1.0, c=gram, lower=1, overwrite_c=1)
            cross += _product(x, np.column_stack([targets[rows], np.ones(len(rows))]))
    sums = np.array([targets[fold].sum(axis=0, dtype=np.float64) for fold in folds])
    whole = grams[0].copy(order="F")
    for gram in grams[1:]:
        whole += gram
    spread = np.trace(whole, dtype=np.float64) - (crosses[..., -1].sum(axis=0) ** 2).sum() / n
    penalty = _penalty(n, float(spread))

    def ridge(gram: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = sum(len(fold) for fold, keep in zip(folds, kept, strict=True) if keep)
        cross, target = crosses[kept].sum(axis=0), sums[kept].sum(axis=0) / count
        mean, gram = cross[:, -1] / count, _precise(gram)
        (syr,) = get_blas_funcs(["syr"], [gram])
        gram = syr(-float(count), mean, a=gram, lower=1, overwrite_a=1)
        gram[np.diag_indices(d)] += penalty
        weights = _solve(gram, cross[:, :-1] - count * np.outer(mean, target))
        return weights, target - (mean[:, None] * weights).sum(axis=0)

    index = np.arange(len(folds))
    others = [
        ridge(np.subtract(whole, gram, out=gram), index != f)
        for f, gram in enumerate(grams if len(folds) > 1 else [])
    ]
    weights, intercept = ridge(whole, index >= 0)
    del grams, whole, gram
    scores = np.empty((n, 2 * n_targets))
    for fold, other in zip(folds, others or [(weights, intercept)], strict=True):
        both = np.hstack([weights, other[0]])
        for rows in pieces(fold):
            scores[rows] = blas.sgemm(1.0, features(rows).T, both, trans_a=1)
        scores[fold] += np.concatenate([intercept, other[1]])
    return Ridge(weights.T, intercept, scores[:, :n_targets], scores[:, n_targets:])
