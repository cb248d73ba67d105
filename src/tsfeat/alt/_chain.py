"""The way from series to output, chunk by chunk: input, laws, statistics, scaling, read-out."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsfeat._core.series import Series
from tsfeat._core.threads import in_parallel
from tsfeat._core.vectors import LANES
from tsfeat.alt._banks import STATISTICS, bank_features
from tsfeat.alt._digests import digest, look_up
from tsfeat.alt._paper import pooled_features, reduce_on_cpu
from tsfeat.alt._scaling import Scaling, apply_scaling, cast_votes

Progress = Callable[[float], Any]


@dataclass(frozen=True, eq=False)  # dask hashes it
class Chain:
    """The fitted arrays that a worker needs. The chain ends at the first stage that is None."""

    center: np.ndarray
    scale: np.ndarray
    paper: bool
    laws: dict[str, Any] | None = None  # see `_banks`, or with `paper` see `_paper`
    scaling: Scaling | None = None
    readout: dict[str, Any] | None = None
    device: str = "cpu"

    def read(self, part: Series) -> np.ndarray:
        if self.paper:  # its features are of the values as they are, spikes and all
            return part.read(self.center, self._units, limit=1e30)
        return part.read(self.center, self.scale)

    def digests(self, series: Series) -> np.ndarray:
        out = np.empty(len(series), dtype=np.uint64)
        for rows, part in series.pieces(None, 2**19):
            out[rows] = digest(self.read(part), part.lengths)
        return out

    @property
    def _units(self) -> np.ndarray:
        return np.where(np.isinf(self.scale), 1.0, self.scale)

    @property
    def feature_shape(self) -> tuple[int, ...]:
        """(window, class, statistic, channel) for the paper, else (panel, statistic, law, bank)."""
        assert self.laws is not None
        n_windows = len(self.laws["windows"])
        if not self.paper:
            return n_windows, len(STATISTICS), *self.laws["origins"].shape[1:]
        n_classes = self.laws["pools"][0]["counts"].shape[1]
        return n_windows, n_classes, len(self.laws["statistics"]), len(self.center)

    def __call__(self, part: Series, digests: bool) -> tuple[np.ndarray, np.ndarray | None]:
        assert self.laws is not None
        z = self.read(part)
        hashes = digest(z, part.lengths) if digests or self.paper else None
        if self.device != "cpu":
            from tsfeat.alt import _torch

        if self.paper:
            assert hashes is not None
            meets = np.zeros(len(z), dtype=np.intp)
            found, places = look_up(self.laws["digests"], hashes)
            meets[found] = self.laws["meets"][places]
            reduce = reduce_on_cpu if self.device == "cpu" else _torch.reducer(self.device)
            values = pooled_features(
                self.laws, z, part.lengths, meets, self.center, self._units, reduce
            )
        elif self.device == "cpu":
            values = bank_features(self.laws, z, part.lengths)
        else:  # the features stay on the device until they are votes
            network = _torch.BankNetwork(self.laws, self.scaling, self.readout)
            return _torch.run_banks(network, z, part.lengths, self.device), hashes
        if self.scaling is not None:
            values = apply_scaling(values, self.scaling)
        if self.readout is not None:
            values = cast_votes(values, self.readout["coef"], self.readout["intercept"])
        return values, hashes

    def run(
        self,
        series: Series,
        n_workers: int,
        progress: Progress,
        recall: Callable[[np.ndarray, np.ndarray], None] | None = None,
        rows: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the output for `rows`, or all. `recall(values, digests)` may amend a chunk's."""
        n = len(series if rows is None else rows)
        n_workers = n_workers if self.device == "cpu" else 1
        places: deque[np.ndarray] = deque()

        def jobs() -> Iterator[tuple[Series, bool]]:
            for chunk, part in series.pieces(rows, *self._chunk_limits(series, n, n_workers)):
                places.append(chunk)
                yield part, bool(recall)

        out = None
        for values, hashes in in_parallel(self, jobs(), n_workers):
            if recall:
                recall(values, hashes)
            if out is None:
                out = np.empty((n, *values.shape[1:]), dtype=values.dtype)
            out[places.popleft()] = values
            progress(len(values))
        assert out is not None
        return out

    def _chunk_limits(self, series: Series, n: int, n_workers: int) -> tuple[int, int]:
        """Keep a chunk's values and features to a few megabytes, and every worker busy.

        A GPU gets 32 times as much, and divides that as its free memory allows.
        """
        max_values = 2**19 if self.device == "cpu" else 2**24
        shape = self.feature_shape
        n_features = math.prod(shape if self.paper else (*shape[:-1], LANES))
        max_rows = max(1, 4 * max_values // n_features)
        if self.paper:  # it holds a few values per row and class, for one channel at a time
            max_values = min(max_values, max_values * series.n_channels // (shape[1] * shape[2]))
        points = n * int(series.lengths[0])
        if n_workers > 1 and (self.paper or points > 2**12):  # fewer do not pay for a thread
            turns = 3 if points > 2**16 and not self.paper else 1
            max_rows = min(max_rows, -(-n // (turns * n_workers)))
        return max_values, max_rows
