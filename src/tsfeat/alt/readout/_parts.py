"""Ridge regression on many rows, in a few passes over them.

The moments of thousands of features are dear. So a redundant block is dealt at random into parts,
and each part is solved by itself. Those solutions precondition a few steps of conjugate gradients
on the whole block. The first step nearly averages the parts' fits, and the next correct what they
miss together. That stops short of the exact solution. A block of one part is solved exactly.

All the fits advance together: one without each fold, and last the one on all rows.
"""

from collections.abc import Iterator

import numpy as np

from tsfeat._core.threads import Team
from tsfeat.alt.readout._algebra import product, solve
from tsfeat.alt.readout._moments import MomentRidge, emphasise
from tsfeat.alt.readout._problem import Block, BlockFit, Problem, thin

_ROWS_PER_FEATURE, _NARROWEST, _WIDEST = 10, 256, 512  # of a part
_PIECE_VALUES = 2**24  # features held at a time, where memory must not grow with the rows
_CHUNK_ROWS = 512  # of one job
_EMPHASIS_ROWS = 4096  # enough to tell which features of a sparse block matter


def count_steps(n_targets: int) -> int:
    """Two steps classify as well as the exact solution. A lone target's size needs more."""
    return 5 if n_targets == 1 else 2


def part_width(block: Block, n: int) -> int:
    """Wider parts cost more, and gain only where there are rows enough to fit them."""
    width = min(max(n // _ROWS_PER_FEATURE, _NARROWEST), _WIDEST)
    return min(width, block.width) if block.redundant else block.width


def fit_by_parts(
    problem: Problem, chosen: list[tuple[Block, float]], team: Team, rng: np.random.Generator
) -> list[BlockFit]:
    """Fit these blocks with their penalties. They share each pass, which may compute features."""
    fold = np.unique(problem.fold, return_inverse=True)[1]
    parts = [_deal(problem, block, fold, rng) for block, _ in chosen]

    def add(x: np.ndarray, start: int, b: int, f: int) -> None:
        rows = np.flatnonzero(fold[start : start + len(x)] == f)
        for top in range(0, len(rows), _CHUNK_ROWS):
            some = rows[top : top + _CHUNK_ROWS]
            chunk = x[some, chosen[b][0].columns]
            for part in parts[b]:
                part.add(f, chunk, problem.targets[start + some], problem.weights[start + some])

    for start, x in _pieces(problem):
        list(team.map(add, ((x, start, *job) for job in np.ndindex(len(parts), fold.max() + 1))))
    descents = [_Descent(problem, *pair, parts.pop(0), fold, team) for pair in chosen]

    while busy := [descent for descent in descents if descent.steps_left]:
        for start, x in _pieces(problem):
            jobs = [
                (descent, x[top : top + _CHUNK_ROWS], start + top)
                for descent in busy
                for top in range(0, len(x), _CHUNK_ROWS)
            ]
            for job, sums in zip(jobs, team.map(_Descent.measure, jobs), strict=True):
                job[0].add(*sums)
        list(team.map(_Descent.step, [(descent,) for descent in busy]))
    return [descent.result() for descent in descents]


def _pieces(problem: Problem) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the first row of each piece, and its features."""
    size = max(1, _PIECE_VALUES // problem.blocks[-1].columns.stop)
    for start in range(0, len(problem.targets), size):
        yield start, problem.features(slice(start, start + size))


def _deal(
    problem: Problem, block: Block, fold: np.ndarray, rng: np.random.Generator
) -> list[MomentRidge]:
    shape, emphasis = (problem.targets.shape[1], fold.max() + 1), None
    if block.sparse:
        rows, weights = thin(problem.weights, _EMPHASIS_ROWS, rng)
        x = problem.sample(rows)[:, block.columns]
        emphasis = emphasise(x, problem.targets[rows], weights, fold[rows], shape[1])
    n_parts = -(-block.width // part_width(block, len(fold)))
    hands = np.array_split(rng.permutation(block.width), n_parts)
    return [MomentRidge(np.sort(columns), *shape, emphasis) for columns in hands]


class _Descent:
    """Conjugate gradients for one block. Arrays are (feature, fit, target), or the last two.

    In the textbook's letters, for `A coef = b` with features X: `direction` is p, `moves` X p,
    `pushback` A p, `curvature` p'A p, `residual` r, `proposal` z and `progress` r'z.
    """

    def __init__(
        self,
        problem: Problem,
        block: Block,
        penalty: float,
        parts: list[MomentRidge],
        fold: np.ndarray,
        team: Team,
    ) -> None:
        self.problem, self.block, self.fold = problem, block, fold
        self.left_out = np.array([*range(fold.max() + 1), -1] if fold.any() else [-1])

        def systems(part: MomentRidge) -> list:
            return [part.system(penalty, f) for f in self.left_out]

        self.systems = list(team.map(systems, [(part,) for part in parts]))  # by part and fit
        self.is_exact = len(parts) == 1
        self.steps_left = 1 if self.is_exact else count_steps(problem.targets.shape[1])
        self.penalty = sum(fits[0].penalty for fits in self.systems)
        self.level = np.array([system.level for system in self.systems[0]])
        shape = block.width, *self.level.shape
        self.coef, self.residual, self.mean = np.zeros(shape), np.zeros(shape), np.zeros(shape[:2])
        for fits in self.systems:
            for f, system in enumerate(fits):
                self.residual[system.columns, f] = system.right
                self.mean[system.columns, f] = system.mean
        # Each row's scores from the fit on all, and from the fit without its fold
        self.scores = self.level[np.column_stack([np.full(len(fold), -1), fold])]
        self.moves = np.empty(self.scores.shape, dtype=np.float32)
        self.direction, self.progress = np.zeros(shape, dtype=np.float32), np.ones(shape[1:])
        self._aim()

    def _aim(self) -> None:
        """Choose the next direction, and clear the sums that a pass will make along it."""
        proposal = np.zeros(self.residual.shape)
        for fits in self.systems:
            for f, system in enumerate(fits):
                proposal[system.columns, f] = solve(system.factor, self.residual[system.columns, f])
        progress = np.einsum("dft,dft->ft", self.residual, proposal)
        proposal += _ratio(progress, self.progress) * self.direction
        self.direction, self.progress = proposal.astype(np.float32), progress
        self.offset = np.einsum("df,dft->ft", self.mean, proposal).astype(np.float32)
        self.pushback = self.penalty * proposal
        self.curvature = np.einsum("dft,dft->ft", self.pushback, proposal)

    def measure(self, x: np.ndarray, start: int) -> tuple[np.ndarray, np.ndarray | None]:
        """Note how these rows' scores move, and return their part of the sums, for `add`."""
        x, rows = x[:, self.block.columns], slice(start, start + len(x))
        moves = x @ self.direction.reshape(self.block.width, -1)
        moves = moves.reshape(len(x), *self.offset.shape) - self.offset
        self.moves[rows, 0] = moves[:, -1]
        self.moves[rows, 1] = moves[np.arange(len(x)), self.fold[rows]]
        weights = self.problem.weights[rows, None] * (self.fold[rows, None] != self.left_out)
        weighted = weights[..., None] * moves
        pushback = product(x, weighted.reshape(len(x), -1)) if self.steps_left > 1 else None
        return (weighted * moves).sum(axis=0), pushback

    def add(self, curvature: np.ndarray, pushback: np.ndarray | None) -> None:
        self.curvature += curvature
        if pushback is not None:
            self.pushback += pushback.reshape(self.pushback.shape)

    def step(self) -> None:
        size = np.ones(self.level.shape) if self.is_exact else _ratio(self.progress, self.curvature)
        self.coef += size * self.direction
        self.scores[:, 0] += size[-1] * self.moves[:, 0]
        self.scores[:, 1] += size[self.fold] * self.moves[:, 1]
        self.steps_left -= 1
        if self.steps_left:
            self.residual -= size * self.pushback
            self._aim()

    def result(self) -> BlockFit:
        coef = self.coef[:, -1]
        intercept = self.level[-1] - self.mean[:, -1] @ coef
        return BlockFit(coef, intercept, self.scores[:, 0], self.scores[:, 1])


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`a / b`, or zero for a target that is already fitted."""
    return np.divide(a, b, out=np.zeros(a.shape), where=b > 0)
