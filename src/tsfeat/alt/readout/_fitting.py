"""Fitting the read-out: a ridge regression for each block, and a mix of their scores."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from tsfeat._core.checks import check_memory
from tsfeat._core.threads import Team, one_blas_thread
from tsfeat.alt.readout._choosing import Choice, choose, uses_kernel
from tsfeat.alt.readout._kernel import KernelRidge
from tsfeat.alt.readout._moments import MomentRidge, emphasise
from tsfeat.alt.readout._problem import Block, Problem, Trial, split, thin

_PRODUCTS_FOR_THREADS = (
    2**33
)  # below this, BLAS's threads gain less than solving blocks side by side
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
    in_trial: np.ndarray | None = None  # the held-out scores of the trial's rows, on its folds


class _BlockFit(NamedTuple):
    choice: Choice
    coef: np.ndarray  # (block's width, n_targets)
    intercept: np.ndarray
    fitted: np.ndarray
    held_out: np.ndarray


def check_size(n: int, blocks: list[Block], n_targets: int) -> None:
    d = sum(block.width for block in blocks)
    held = sum(
        2 * n * block.width + 2 * n * n if uses_kernel(block, n, 5) else 8 * block.width**2
        for block in blocks
    )
    check_memory(
        4.0 * held + 80.0 * n * n_targets,
        f"The read-out for {n:,} series, {d:,} features and {n_targets:,} classes or targets",
        "Lower max_laws, or fit on fewer series.",
    )


def fit_readout(problem: Problem, trial: Trial, rng: np.random.Generator) -> Solution:
    with _threads(problem, len(trial.rows)) as team:
        choices, scores = choose(problem, trial, team)
    return replace(_solve(problem, choices, rng), in_trial=scores)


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
    folds = split(problem.fold)
    by_kernel = [c for c in choices if c.solver or uses_kernel(c.block, n, len(folds))]
    jobs = [(partial(_fit_by_kernel, problem, choice, folds),) for choice in by_kernel]
    if rest := [choice for choice in choices if choice not in by_kernel]:
        jobs.append((partial(_fit_by_moments, problem, rest, folds, rng),))
    coef, intercept = np.zeros((n_targets, d), dtype=np.float32), np.zeros(n_targets)
    shares, (fitted, held_out) = np.zeros(len(problem.blocks)), np.zeros((2, n, n_targets))
    with _threads(problem, n) as team:
        for fit in [fit for fits in team.map(call, jobs) for fit in fits]:
            block, share = fit.choice.block, fit.choice.share
            shares[problem.blocks.index(block)], coef[:, block.columns] = share, share * fit.coef.T
            intercept += share * fit.intercept
            fitted += share * fit.fitted
            held_out += share * fit.held_out
    return Solution(coef, intercept, shares, fitted, held_out)


@contextmanager
def _threads(problem: Problem, n: int) -> Iterator[Team]:
    """Give the cores to BLAS or to the blocks by size alone, so that n_jobs changes no result."""
    d = problem.blocks[-1].columns.stop
    small = n * d * min(n, d) < _PRODUCTS_FOR_THREADS
    with (
        one_blas_thread() if small else nullcontext(),
        Team(problem.n_threads if small else 1) as team,
    ):
        yield team


def _fit_by_kernel(problem: Problem, choice: Choice, folds: list[np.ndarray]) -> list[_BlockFit]:
    solver, penalty = choice.solver, choice.penalty
    if solver is None:
        (x,) = problem.features(np.arange(len(problem.targets)), [choice.block])
        solver = KernelRidge(x, problem.targets, problem.weights)
    sharpen = choice.solver is not None and len(problem.targets) <= _SHARPENED_ROWS
    coef, intercept = (solver.sharpened_coefficients if sharpen else solver.coefficients)(penalty)
    return [
        _BlockFit(choice, coef, intercept, solver.fitted(penalty), solver.held_out(penalty, folds))
    ]


def _fit_by_moments(
    problem: Problem, choices: list[Choice], folds: list[np.ndarray], rng: np.random.Generator
) -> list[_BlockFit]:
    """Pass over the rows twice, for all these blocks together: to sum moments, and to score."""
    blocks, n_targets = [choice.block for choice in choices], problem.targets.shape[1]

    def pieces() -> Iterator[tuple[int, np.ndarray, list[np.ndarray]]]:
        for f, fold in enumerate(folds):
            n_pieces = -(-len(fold) * problem.blocks[-1].columns.stop // _PIECE_VALUES)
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
    scores = np.empty((len(choices), len(problem.targets), 2 * n_targets), dtype=np.float32)
    for f, rows, parts in pieces():
        for both, fit, x in zip(scores, fits, parts, strict=True):
            coef, intercept = (np.hstack(pair) for pair in zip(fit[-1], fit[f], strict=True))
            both[rows] = blas.sgemm(1.0, x.T, coef, trans_a=1) + intercept
    return [
        _BlockFit(choice, *fit[-1], both[:, :n_targets], both[:, n_targets:])
        for choice, fit, both in zip(choices, fits, scores, strict=True)
    ]


def _emphasis(problem: Problem, block: Block, rng: np.random.Generator) -> np.ndarray | None:
    if not block.sparse:
        return None
    fold = np.unique(problem.fold, return_inverse=True)[1]
    rows, weights = thin(problem.weights, _EMPHASIS_ROWS, rng)
    (x,) = problem.features(rows, [block])
    return emphasise(x, problem.targets[rows], weights, fold[rows], fold.max() + 1)
