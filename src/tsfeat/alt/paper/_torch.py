"""The paper's inner loop again, in plain torch, for a GPU."""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsfeat._core.devices import plain_torch
from tsfeat._core.series import Reader
from tsfeat.alt._devices import batch_bytes
from tsfeat.alt.paper._pools import Pool
from tsfeat.alt.paper._statistics import pooled_features

_ROW_TEMPORARIES = 12  # float64 values for each row and class, beside one for each statistic
_RESPONSE_BYTES = 40  # a response, with the copies that its reductions make


class PaperTwin:
    """The pools on a device. A chunk goes there once, and only its features come back."""

    def __init__(
        self,
        statistics: list[str],
        windows: np.ndarray,
        pools: list[Pool],
        reader: Reader,
        device: str,
    ) -> None:
        self.statistics, self.windows, self.reader = statistics, windows, reader
        self.device = torch.empty(0, device=device).device  # "cuda" may mean another card later
        self.pools, room = [], batch_bytes(device)
        for pool in pools:
            moved: dict[str, Any] = {"counts": torch.tensor(pool.counts, device=self.device)}
            for name in ("laws", "factors"):
                # Laws that would leave too little room to work in are sent whenever they are used.
                blocks = getattr(pool, name)
                if blocks is not None and blocks.nbytes <= room:
                    room -= blocks.nbytes
                    moved[name] = _as_columns(blocks, self.device)
            self.pools.append(replace(pool, **moved))

    @plain_torch()
    def features(self, z: np.ndarray, lengths: np.ndarray, law_sets: np.ndarray) -> np.ndarray:
        """Do what `pooled_features` does, in batches of series that use the same laws."""
        order = np.argsort(law_sets, kind="stable")
        values, ends = (torch.from_numpy(array[order]).to(self.device) for array in (z, lengths))
        room = batch_bytes(str(self.device)) // 2  # for the responses, and again for their rows
        per_row = 8 * self.pools[0].counts.shape[1] * (len(self.statistics) + _ROW_TEMPORARIES)
        size = max(1, room // (per_row * z.shape[2]))
        learned = self.statistics, self.windows, self.pools, self.reader
        reduce, sizes, outputs = partial(_reduce, room), np.bincount(law_sets).tolist(), []
        for law_set, group in enumerate(zip(values.split(sizes), ends.split(sizes), strict=True)):
            for start in range(0, sizes[law_set], size):
                batch, own_ends = (tensor[start : start + size] for tensor in group)
                outputs.append(pooled_features(*learned, batch, own_ends, law_set, reduce, torch))
        return torch.cat(outputs).cpu().numpy()[np.argsort(order)]


def _as_columns(blocks: np.ndarray, device: torch.device) -> Tensor:
    """Turn (..., n_blocks, l + 1, LANES) into (..., l + 1, n_laws) on the device."""
    return torch.tensor(blocks, device=device).transpose(-3, -2).flatten(-2)


def _reduce(
    room: int,
    z: Tensor,
    offset: float,
    n_rows: Tensor,
    step: int,
    stride: int,
    laws: Tensor | np.ndarray,
    ranges: np.ndarray,  # (n_classes, 2), the same for all these series
    shares: np.ndarray,
    n_moments: int,
) -> Tensor:
    """The twin of `reduce_on_cpu`. Shapes alone steer it, so it never waits for the device."""
    columns = laws if isinstance(laws, Tensor) else _as_columns(laws, z.device)
    l = len(columns) - 1
    a = z.unfold(1, (l - 1) * step + 1, stride)[..., ::step]
    n, height = a.shape[:2]
    out = z.new_empty((n, len(ranges), len(shares) + n_moments, height), dtype=torch.float64)
    most_rows = max(1, room // (_RESPONSE_BYTES * (int(np.diff(ranges).max()) + l)))
    most_series = max(1, most_rows // height)
    for i, r in product(range(0, n, most_series), range(0, height, most_rows)):
        series, span = slice(i, i + most_series), slice(r, r + most_rows)
        rows = a[series, span]
        rows = torch.cat([rows - rows[..., :1], rows[..., :1] + offset], dim=2)
        for c, (first, stop) in enumerate(ranges.tolist()):
            found = _reduce_block(rows.flatten(0, 1) @ columns[:, first:stop], shares, n_moments)
            out[series, c, :, span] = found.unflatten(0, rows.shape[:2]).mT
    return out.masked_fill_(torch.arange(height, device=z.device) >= n_rows[:, None, None, None], 0)


def _reduce_block(v: Tensor, shares: np.ndarray, n_moments: int) -> Tensor:
    v, results = v.abs_(), []
    for place in (shares * (v.shape[1] - 1)).tolist():
        least = v.topk(min(int(place) + 2, v.shape[1]), largest=False, sorted=False).values
        pair = least.topk(min(2, v.shape[1])).values.double().square()
        low = pair[:, -1] if int(place) + 1 < v.shape[1] else pair[:, 0]
        results.append(low + (place - int(place)) * (pair[:, 0] - low))
    if n_moments:
        squares = v.double().square_()
        results.append(squares.sum(dim=1))
        squares -= squares.mean(dim=1, keepdim=True)
        results += [squares.pow(power).mean(dim=1) for power in range(2, n_moments + 1)]
    return torch.stack(results, dim=1)
