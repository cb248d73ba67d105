"""Running a fitted network, which is built and folded once."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch

from tsfeat._core.devices import free_bytes, plain_torch
from tsfeat._core.series import Reader, Series
from tsfeat.prism._batches import Loader
from tsfeat.prism._memory import chunks_within, series_bytes
from tsfeat.prism._network import rebuild_network
from tsfeat.prism._records import Architecture, Model, Weights
from tsfeat.prism._runtime import alone, kernel_team

_CPU_CHUNK_BYTES = 2**23  # about a thread's share of the processor's last cache
_CHUNKS_PER_THREAD = 2


class Predictor:
    """A network that is ready to run on its device. Running changes nothing in it."""

    @plain_torch()
    def __init__(self, shape: Architecture, reader: Reader, weights: Weights, device: str) -> None:
        self.shape, self.reader = shape, reader
        self.network = rebuild_network(shape, weights, fused=True).to(device)
        self.network.head.double()  # so that the batch's size does not show in the rounding
        self.folded = self.network.front.fold()
        self.device = str(self.folded.taps.device)  # "cuda" alone may mean another card later

    def run(self, series: Series, *, embed: bool) -> np.ndarray:
        """Return the embedding, (n, C * D) in float32, or else the scores, (n, n_classes)."""
        loader = Loader(series, self.reader, self.device)
        if len(series) == 1:
            return self._run_rows(loader, slice(None), embed)
        on_cpu = self.device == "cpu"
        n_bytes = _CPU_CHUNK_BYTES if on_cpu else free_bytes(self.device) // 4
        chunks = list(chunks_within(n_bytes, self.shape, series, fused=on_cpu))
        width = self.folded.bias.numel() if embed else self.shape.n_classes
        out = np.empty((len(series), width), np.float32 if embed else np.float64)

        def fill(rows: np.ndarray) -> None:
            out[rows] = self._run_rows(loader, rows, embed)

        def fill_alone(rows: np.ndarray) -> None:
            with alone():
                fill(rows)

        with plain_torch(), kernel_team() as team:
            # Threads that take whole chunks also share the work between the kernels. That needs
            # enough chunks to go round, and none that a long series has made too large.
            is_bounded = series_bytes(self.shape, int(series.lengths.max()), fused=True) <= n_bytes
            if on_cpu and is_bounded and 1 < team.size <= len(chunks) // _CHUNKS_PER_THREAD:
                list(team.map(fill_alone, [(rows,) for rows in chunks]))
            else:
                for rows in chunks:
                    fill(rows)
        return out

    def _run_rows(self, loader: Loader, rows: np.ndarray | slice, embed: bool) -> np.ndarray:
        with plain_torch(), torch.inference_mode():
            embedding = self.network.front.embed(*loader.load(rows), self.folded)
            out = embedding.flatten(1) if embed else self.network.classify(embedding.double())
            return out.cpu().numpy()


class _Entry(NamedTuple):
    key: tuple[object, ...]
    arrays: list[np.ndarray]  # held, so that the ids in the key cannot be reused
    predictor: Predictor


# Kept out of the estimator, whose state is plain arrays that predicting leaves alone. Entries are
# never changed, so threads that race at worst build the same one twice.
_cache: WeakKeyDictionary[object, _Entry] = WeakKeyDictionary()


def cached_predictor(owner: object, model: Model, device: str) -> Predictor:
    """Return a predictor, which is kept while `owner` lives and its model stays the same."""
    arrays = [*model.weights.values(), model.reader.center, model.reader.scale]
    key = (device, model.reader.limit, *map(id, arrays))
    entry = _cache.get(owner)
    if entry is None or entry.key != key:
        for array in model.weights.values():
            array.flags.writeable = False  # an edit in place would go unnoticed
        predictor = Predictor(model.architecture, model.reader, model.weights, device)
        entry = _cache[owner] = _Entry(key, arrays, predictor)
    return entry.predictor
