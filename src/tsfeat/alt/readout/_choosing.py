"""Choosing each block's penalty, and the blocks' shares, by their held-out scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import nnls

from tsfeat._core.threads import Team
from tsfeat.alt.readout._kernel import KernelRidge
from tsfeat.alt.readout._moments import MomentRidge, emphasise
from tsfeat.alt.readout._problem import Block, Problem, Trial, split

_PENALTIES = 0.01, 0.1, 1.0, 10.0  # times the total variance of a block's features
_PRIOR_ROWS = 30  # the priors weigh as much as this many rows
_LEAST_SHARE = 0.03  # a block with less is not worth computing


@dataclass(frozen=True, eq=False)
class Choice:
    block: Block
    penalty: float
    share: float
    solver: KernelRidge | None  # kept if the trial had every row, so that nothing is done twice


def choose(problem: Problem, trial: Trial, team: Team) -> tuple[list[Choice], np.ndarray]:
    """Return the blocks that deserve a share, and their mix's held-out scores in the trial."""
    targets, weights = problem.targets[trial.rows], trial.weights
    folds, level = split(trial.fold), np.average(targets, axis=0, weights=weights)
    roots = np.sqrt(weights)[:, None]

    def departures(scores: np.ndarray) -> np.ndarray:
        return ((scores - level) * roots).ravel()

    wanted = departures(targets)

    features = problem.sample(trial.rows)

    def try_block(block: Block) -> tuple[float, np.ndarray, KernelRidge | None]:
        x = features[:, block.columns]
        solver = (
            KernelRidge(x, targets, weights) if uses_kernel(block, len(x), len(folds)) else None
        )
        scores = _scorer(solver, block, x, targets, weights, folds)
        penalty, column = _best_penalty(lambda p: departures(scores(p)), wanted)
        return trial.leniency * penalty, column, solver if len(x) == len(problem.targets) else None

    jobs = [(block,) for block in problem.blocks]
    penalties, columns, solvers = zip(*team.map(try_block, jobs), strict=True)
    priors = np.array([block.prior for block in problem.blocks])
    shares = _mix(np.array(columns).T, wanted, priors / priors.sum(), len(targets))
    found = zip(problem.blocks, penalties, shares.tolist(), solvers, strict=True)
    scores = (shares[:, None] * columns).sum(axis=0).reshape(targets.shape) / roots + level
    return [Choice(*fields) for fields in found if fields[2]], scores


def uses_kernel(block: Block, n: int, n_folds: int) -> bool:
    """Take the cheaper route, by their multiplications."""
    d = block.width
    return not block.sparse and n * n * (d + n) <= d * d * (n + (n_folds + 1) * d / 3)


def _scorer(
    solver: KernelRidge | None,
    block: Block,
    x: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: list[np.ndarray],
) -> Callable[[float], np.ndarray]:
    """Return a function from a penalty to held-out scores."""
    if solver is not None:
        return lambda penalty: solver.held_out(penalty, folds)
    fold = np.empty(len(x), dtype=np.intp)
    for f, rows in enumerate(folds):
        fold[rows] = f
    emphasis = emphasise(x, targets, weights, fold, len(folds)) if block.sparse else None
    moments = MomentRidge(np.arange(block.width), targets.shape[1], len(folds), emphasis)
    parts = [x[rows] for rows in folds]
    for f, rows in enumerate(folds):
        moments.add(f, parts[f], targets[rows], weights[rows])

    def held_out(penalty: float) -> np.ndarray:
        scores = np.empty(targets.shape)
        for f, rows in enumerate(folds):
            system = moments.system(penalty, f)
            coef, intercept = system.coefficients()
            scores[rows] = parts[f].take(system.columns, axis=1) @ coef + intercept
        return scores

    return held_out


def _best_penalty(
    scores: Callable[[float], np.ndarray], wanted: np.ndarray
) -> tuple[float, np.ndarray]:
    """Walk from the middle of the list while the squared error falls; it has one dip."""
    at = cache(lambda i: scores(_PENALTIES[i]))

    def error(i: int) -> float:
        return float(np.square(at(i) - wanted).sum()) if 0 <= i < len(_PENALTIES) else np.inf

    best = (len(_PENALTIES) - 1) // 2
    for direction in (1, -1):
        while error(best + direction) < error(best):
            best += direction
    return _PENALTIES[best], at(best)


def _mix(scores: np.ndarray, wanted: np.ndarray, priors: np.ndarray, n_rows: int) -> np.ndarray:
    """Fit shares by non-negative least squares, pulled toward the priors. They sum to one."""
    pull = np.sqrt(_PRIOR_ROWS / n_rows * np.square(wanted).sum())
    stacked = np.vstack([scores, pull * np.eye(len(priors))])
    shares = nnls(stacked, np.concatenate([wanted, pull * priors]))[0]
    if not shares.any():  # every block did worse than a constant
        shares = priors
    shares = shares * (shares >= _LEAST_SHARE * shares.sum())
    return shares / shares.sum()
