"""Fitting the read-out: a ridge regression for each block, and a mix of their scores."""

from dataclasses import dataclass, replace

import numpy as np

from tsfeat._core.checks import check_memory
from tsfeat._core.threads import Team, one_blas_thread
from tsfeat.alt.readout._choosing import Choice, choose, uses_kernel
from tsfeat.alt.readout._kernel import KernelRidge
from tsfeat.alt.readout._moments import CHOSEN
from tsfeat.alt.readout._parts import count_steps, fit_by_parts, part_width
from tsfeat.alt.readout._problem import Block, BlockFit, Problem, Trial, split

_FOLDS = 5  # as the estimates of memory assume
_EXACT_ROWS = 700  # up to here the exact solution is cheap, whatever the block
_SHARPENED_ROWS = 300  # with more, a second solve is dear, and a ridge finds the features itself


@dataclass(frozen=True, eq=False)
class Solution:
    coef: np.ndarray  # (n_targets, n_features), float32; zero for a block without a share
    intercept: np.ndarray
    shares: np.ndarray  # (n_blocks,)
    fitted: np.ndarray  # (n, n_targets), the scores of the plain fit on all rows
    held_out: np.ndarray  # those of the fit without the row's fold
    in_trial: np.ndarray | None = None  # the held-out scores of the trial's rows, on its folds


def check_size(n: int, blocks: list[Block], n_targets: int) -> None:
    n_fits = _FOLDS + 1

    def held(block: Block) -> int:
        """Count float32 values."""
        if _is_for_kernel(block, n, _FOLDS, n_targets):
            return 3 * n * block.width + 2 * n * n  # raw, centred and sharpened; kernel and factor
        width = min(block.width, n_fits * CHOSEN) if block.sparse else block.width
        moments_and_factors = 2 * n_fits * width * min(width, part_width(block, n))
        descent = 10 * n_fits * block.width * n_targets  # five arrays, in double precision
        return moments_and_factors + descent + 6 * n * n_targets  # and the scores, as they move

    d = sum(block.width for block in blocks)
    check_memory(
        4.0 * sum(map(held, blocks)) + 80.0 * n * n_targets,  # ten float64 copies of the scores
        f"The read-out for {n:,} series, {d:,} features and {n_targets:,} classes or targets",
        "Lower max_laws, or fit on fewer series.",
    )


@one_blas_thread()
def fit_readout(problem: Problem, trial: Trial, rng: np.random.Generator) -> Solution:
    with Team(problem.n_threads) as team:
        choices, scores = choose(problem, trial, team)
        return replace(_solve(problem, choices, team, rng), in_trial=scores)


@one_blas_thread()
def fit_with_shares(
    features: np.ndarray,
    blocks: list[Block],
    shares: np.ndarray,
    targets: np.ndarray,
    penalty: float,
) -> Solution:
    """Fit on rows too few to choose on, or to tell which features of a sparse block matter."""
    blocks, n = [replace(block, sparse=False) for block in blocks], len(features)
    problem = Problem(features.__getitem__, blocks, targets, np.ones(n), np.zeros(n, dtype=np.intp))
    choices = [
        Choice(b, penalty, share, None) for b, share in zip(blocks, shares, strict=True) if share
    ]
    return _solve(problem, choices, Team(1), np.random.default_rng(0))


def _solve(
    problem: Problem, choices: list[Choice], team: Team, rng: np.random.Generator
) -> Solution:
    (n, n_targets), d = problem.targets.shape, problem.blocks[-1].columns.stop
    folds = split(problem.fold)
    few = [c for c in choices if c.solver or _is_for_kernel(c.block, n, len(folds), n_targets)]
    rest = [choice for choice in choices if choice not in few]
    x = problem.features(slice(None)) if any(choice.solver is None for choice in few) else None
    fits = list(team.map(_fit_by_kernel, [(problem, x, choice, folds) for choice in few]))
    if rest:
        fits += fit_by_parts(problem, [(c.block, c.penalty) for c in rest], team, rng)

    coef, intercept = np.zeros((n_targets, d), dtype=np.float32), np.zeros(n_targets)
    shares, (fitted, held_out) = np.zeros(len(problem.blocks)), np.zeros((2, n, n_targets))
    for choice, fit in zip(few + rest, fits, strict=True):
        block, share = choice.block, choice.share
        shares[problem.blocks.index(block)], coef[:, block.columns] = share, share * fit.coef.T
        intercept += share * fit.intercept
        fitted += share * fit.fitted
        held_out += share * fit.held_out
    if not np.isfinite(coef).all():
        raise FloatingPointError("The read-out overflowed. Use less extreme sample weights.")
    return Solution(coef, intercept, shares, fitted, held_out)


def _is_for_kernel(block: Block, n: int, n_folds: int, n_targets: int) -> bool:
    """Whether the kernel takes fewer multiplications than both the moments and their parts."""
    d, width, n_fits = block.width, part_width(block, n), n_folds + 1
    by_parts = d * (
        n * (width + 4 * count_steps(n_targets) * n_fits * n_targets) + n_fits * width**2
    )
    is_dear = n > _EXACT_ROWS and width < d and by_parts < n * n * (d + n)
    return uses_kernel(block, n, n_folds) and not is_dear


def _fit_by_kernel(
    problem: Problem, features: np.ndarray | None, choice: Choice, folds: list[np.ndarray]
) -> BlockFit:
    solver, penalty = choice.solver, choice.penalty
    if solver is None:
        assert features is not None
        solver = KernelRidge(features[:, choice.block.columns], problem.targets, problem.weights)
    n, n_targets = problem.targets.shape  # a lone target tends to rest on a few features
    sharpen = choice.solver is not None and (n <= _SHARPENED_ROWS or n_targets == 1)
    coef, intercept = (solver.sharpened_coefficients if sharpen else solver.coefficients)(penalty)
    return BlockFit(coef, intercept, solver.fitted(penalty), solver.held_out(penalty, folds))
