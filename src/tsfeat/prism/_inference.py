"""Running a fitted estimator's network, which is built and folded once."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch

from tsfeat._core.checks import device_or_cpu
from tsfeat._core.series import Series
from tsfeat.prism._batches import Reader, free_bytes
from tsfeat.prism._frontend import Folded
from tsfeat.prism._fused import kernel_threads
from tsfeat.prism._network import Network, rebuild_network
from tsfeat.prism._settings import series_bytes

_CPU_CHUNK_BYTES = 2**24


class _Ready(NamedTuple):
    key: tuple[Any, ...]
    arrays: list[np.ndarray]  # held, so that the ids in the key cannot be reused
    device: str
    network: Network
    folded: Folded


# Kept out of the estimator, whose state is plain arrays that predicting leaves alone. Entries are
# never changed, so threads that race at worst build the same one twice.
_cache: WeakKeyDictionary[Any, _Ready] = WeakKeyDictionary()


def _prepare(estimator: Any) -> _Ready:
    arrays = list(estimator.weights_.values())
    key = (estimator.device, *map(id, arrays))
    ready = _cache.get(estimator)
    if ready is None or ready.key != key:
        for array in arrays:
            array.flags.writeable = False  # an edit in place would go unnoticed
        device = device_or_cpu(estimator.device)
        network = rebuild_network(estimator, fused=True).requires_grad_(False).to(device)
        network.head.double()  # so that the batch's size does not show in the rounding
        ready = _cache[estimator] = _Ready(key, arrays, device, network, network.front.fold())
    return ready


def infer(estimator: Any, series: Series, *, embed: bool) -> np.ndarray:
    """Return the embedding, (n, C * D) in float32, or else the scores, (n, n_classes)."""
    _, _, device, network, folded = _prepare(estimator)
    reader = Reader(series, estimator.center_, estimator.scale_, estimator.limit_, device)

    def run(rows: np.ndarray | slice) -> np.ndarray:
        with torch.inference_mode():
            embedding = network.front.embed(*reader.read(rows), folded)
            out = embedding.flatten(1) if embed else network.classify(embedding.double())
            return out.cpu().numpy()

    if len(series) == 1:
        return run(slice(None))
    on_cpu, longest = device == "cpu", int(series.lengths.max())
    budget = _CPU_CHUNK_BYTES if on_cpu else free_bytes(device) // 4
    n_rows = max(1, budget // series_bytes(estimator.architecture_, longest, fused=on_cpu))
    width = folded.bias.numel() if embed else len(estimator.classes_)
    out = np.empty((len(series), width), np.float32 if embed else np.float64)
    with kernel_threads():
        for rows in series.chunks(n_rows * series.n_channels * longest, n_rows):
            out[rows] = run(rows)
    return out
