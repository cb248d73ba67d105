"""A fitted model, and the way through it, chunk by chunk: input, features, scaling, read-out."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tsfeat._core.series import Series
from tsfeat._core.threads import in_parallel
from tsfeat.alt._digests import digest
from tsfeat.alt._familiarity import Familiarity
from tsfeat.alt._method import Method
from tsfeat.alt._scaling import Scaling
from tsfeat.alt.readout import Readout

_CPU_CHUNK_VALUES = 2**19  # a few megabytes, which stay in the processor's cache
_GPU_CHUNK_VALUES = 2**24  # the torch twins divide this as the card's free memory allows


@dataclass(frozen=True, eq=False)  # dask hashes it
class Model:
    """All that a worker needs. The output is that of the last stage that is present."""

    method: Method
    scaling: Scaling | None = None
    readout: Readout | None = None
    familiarity: Familiarity | None = None  # only while it is asked for; it comes as a last column

    def __call__(
        self, part: Series, device: str, with_digests: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        z = self.method.reader(part)
        if self.familiarity is not None:
            return self._with_familiarity(self.familiarity, z, part.lengths, device), None
        values = self.method.run(z, part.lengths, self.scaling, self.readout, device)
        return values, digest(z, part.lengths) if with_digests else None

    def _with_familiarity(
        self, familiarity: Familiarity, z: np.ndarray, lengths: np.ndarray, device: str
    ) -> np.ndarray:
        raw = self.method.run(z, lengths, None, None, device)
        strangeness = familiarity.strangeness(raw, z, lengths)  # before scaling overwrites `raw`
        scores = np.empty((len(z), 0))
        if self.scaling is not None and self.readout is not None:
            scores = self.readout.scores(self.scaling.apply(raw))
        return np.column_stack([scores, familiarity.score(strangeness, scores)])


def run_model(
    model: Model,
    series: Series,
    n_workers: int = 1,
    device: str = "cpu",
    *,
    rows: np.ndarray | None = None,
    progress: Callable[[float], object] | None = None,
    amend: Callable[[np.ndarray, np.ndarray], object] | None = None,
) -> np.ndarray:
    """Return the output for `rows`, or for all series.

    `progress` is told each chunk's size. `amend(values, digests)` may change a chunk in place.
    """
    n = len(series if rows is None else rows)
    n_workers, max_values = (
        (n_workers, _CPU_CHUNK_VALUES) if device == "cpu" else (1, _GPU_CHUNK_VALUES)
    )
    limits = model.method.chunk_limits(n, int(series.lengths[0]), n_workers, max_values)
    places: deque[np.ndarray] = deque()

    def jobs() -> Iterator[tuple[Series, str, bool]]:
        for chunk, part in series.pieces(rows, *limits):
            places.append(chunk)
            yield part, device, amend is not None

    out = None
    for values, digests in in_parallel(model, jobs(), n_workers):
        if amend:
            amend(values, digests)
        if out is None:
            out = np.empty((n, *values.shape[1:]), dtype=values.dtype)
        out[places.popleft()] = values
        if progress:
            progress(len(values))
    assert out is not None
    return out
