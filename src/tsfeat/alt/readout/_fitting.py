"""Fitting the read-out: a ridge regression for each block, and a mix of their scores."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas

from tsfeat._core.checks import check_memory
from tsfeat._core.threads import one_blas_thread
from tsfeat.alt.readout._choosing import Choice, choose, uses_kernel
from tsfeat.alt.readout._kernel import KernelRidge
from tsfeat.alt.readout._moments import MomentRidge, emphasise
from tsfeat.alt.readout._problem import Block, Problem, Trial, split, thin

_PRODUCTS_FOR_THREADS = 2**31  # a smaller solve ends before BLAS's threads stop spinning
_PIECE_VALUES = 2**24  # features held at a time, where memory must not grow with the rows
_SHARPENED_ROWS = 300  # with more, a second solve is dear, and a ridge finds the features itself
_EMPHASIS_ROWS = 4096  # enough to tell which features of a sparse block matter


@dataclass(frozen=True, eq=False)
class Solution:
    coef: np.ndarray  # (n_targets, n_features), float32; zero for a block without a share
    intercept: np.ndarray
    shares: np.ndarray  # (n_blocks,)
    fitted: np.ndarray  # (n, n_targets), the scores of the plain fit on all rows
    held_out: np.ndarray  # those of the fit without the row's fold

    def add_block(self, choice: Choice, coef: np.ndarray, intercept: np.ndarray) -> None:
        self.coef[:, choice.block.columns] = choice.share * coef.T
        self.intercept[:] += choice.share * intercept


def check_size(n: int, blocks: list[Block], n_targets: int) -> None:
    d = sum(block.width for block in blocks)
    held = sum(
        2 * n * block.width + 2 * n * n if uses_kernel(block, n, 5) else 8 * block.width**2
        for block in blocks
    )
    check_memory(
        4.0 * held + 40.0 * n * n_targets,
        f"The read-out for {n:,} series, {d:,} features and {n_targets:,} classes or targets",
        "Lower max_laws, or fit on fewer series.",
    )


def fit_readout(problem: Problem, trial: Trial, rng: np.random.Generator) -> Solution:
    with _threads(len(trial.rows), problem.blocks[-1].columns.stop):
        choices = choose(problem, trial)
    return _solve(problem, choices, rng)


def fit_with_shares(
    features: np.ndarray,
    blocks: list[Block],
    shares: np.ndarray,
    targets: np.ndarray,
    penalty: float,
) -> Solution:
    """Fit on rows too few to choose on, or to tell which features of a sparse block matter."""
    blocks, n = [replace(block, sparse=False) for block in blocks], len(features)
    problem = Problem(
        lambda rows, wanted: [features[rows, block.columns] for block in wanted],
        blocks,
        targets,
        np.ones(n),
        np.zeros(n, dtype=np.intp),
    )
    choices = [
        Choice(b, penalty, share, None) for b, share in zip(blocks, shares, strict=True) if share
    ]
    return _solve(problem, choices, np.random.default_rng(0))


def _solve(problem: Problem, choices: list[Choice], rng: np.random.Generator) -> Solution:
    (n, n_targets), d = problem.targets.shape, problem.blocks[-1].columns.stop
    shares = np.zeros(len(problem.blocks))
    shares[[problem.blocks.index(c.block) for c in choices]] = [c.share for c in choices]
    coef = np.zeros((n_targets, d), dtype=np.float32)
    solution = Solution(coef, np.zeros(n_targets), shares, *np.zeros((2, n, n_targets)))
    folds = split(problem.fold)
    by_kernel = [c for c in choices if c.solver or uses_kernel(c.block, n, len(folds))]
    with _threads(n, d):
        for choice in by_kernel:
            _add_by_kernel(solution, problem, choice, folds)
        if rest := [choice for choice in choices if choice not in by_kernel]:
            _add_by_moments(solution, problem, rest, folds, rng)
    return solution


def _threads(n: int, d: int) -> AbstractContextManager[None]:
    return one_blas_thread() if n * d * min(n, d) < _PRODUCTS_FOR_THREADS else nullcontext()


def _add_by_kernel(
    solution: Solution, problem: Problem, choice: Choice, folds: list[np.ndarray]
) -> None:
    solver = choice.solver
    if solver is None:
        (x,) = problem.features(np.arange(len(problem.targets)), [choice.block])
        solver = KernelRidge(x, problem.targets, problem.weights)
    sharpen = choice.solver is not None and len(problem.targets) <= _SHARPENED_ROWS
    fit = solver.sharpened_coefficients if sharpen else solver.coefficients
    solution.add_block(choice, *fit(choice.penalty))
    solution.fitted[:] += choice.share * solver.fitted(choice.penalty)
    solution.held_out[:] += choice.share * solver.held_out(choice.penalty, folds)


def _add_by_moments(
    solution: Solution,
    problem: Problem,
    choices: list[Choice],
    folds: list[np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Pass over the rows twice, for all these blocks together: to sum moments, and to score."""
    blocks, n_targets = [choice.block for choice in choices], problem.targets.shape[1]

    def pieces() -> Iterator[tuple[int, np.ndarray, list[np.ndarray]]]:
        for f, fold in enumerate(folds):
            n_pieces = -(-len(fold) * solution.coef.shape[1] // _PIECE_VALUES)
            for rows in np.array_split(fold, min(n_pieces, len(fold))):
                yield f, rows, problem.features(rows, blocks)

    solvers = [
        MomentRidge(block.width, n_targets, len(folds), _emphasis(problem, block, rng))
        for block in blocks
    ]
    for f, rows, parts in pieces():
        for solver, x in zip(solvers, parts, strict=True):
            solver.add(f, x, problem.targets[rows], problem.weights[rows])
    fits = [
        [solver.coefficients(choice.penalty, f) for f in [*range(len(folds)), -1]]
        for solver, choice in zip(solvers, choices, strict=True)
    ]
    del solvers
    for choice, fit in zip(choices, fits, strict=True):
        solution.add_block(choice, *fit[-1])
    for f, rows, parts in pieces():
        for choice, fit, x in zip(choices, fits, parts, strict=True):
            coef, intercept = (np.hstack(pair) for pair in zip(fit[-1], fit[f], strict=True))
            scores = choice.share * (blas.sgemm(1.0, x.T, coef, trans_a=1) + intercept)
            solution.fitted[rows] += scores[:, :n_targets]
            solution.held_out[rows] += scores[:, n_targets:]


def _emphasis(problem: Problem, block: Block, rng: np.random.Generator) -> np.ndarray | None:
    if not block.sparse:
        return None
    fold = np.unique(problem.fold, return_inverse=True)[1]
    rows, weights = thin(problem.weights, _EMPHASIS_ROWS, rng)
    (x,) = problem.features(rows, [block])
    return emphasise(x, problem.targets[rows], weights, fold[rows], fold.max() + 1)
