"""Series to batches of tensors, by slicing: torch's data loader costs more than a step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsfeat._core.series import Series


def free_bytes(device: str) -> int:
    return torch.cuda.mem_get_info(device)[0]


class Reader:
    """Standardises the rows that are asked for, so that the input is never copied whole."""

    def __init__(
        self, series: Series, center: np.ndarray, scale: np.ndarray, limit: float, device: str
    ) -> None:
        self.series, self.scaling, self.device = series, (center, scale, limit), device
        self.ragged = series.ragged
        self.resident: tuple[Tensor, Tensor] | None = None

    def read(self, rows: np.ndarray | slice) -> tuple[Tensor, Tensor | None]:
        """Return the values (n, C, longest), and the lengths unless all series share one."""
        part = self.series.take(rows)
        x = torch.from_numpy(part.read(*self.scaling)).to(self.device)
        return x, torch.tensor(part.lengths, device=self.device) if self.ragged else None

    def keep_on_device(self, budget: int) -> None:
        """Move all series to the device now, if they fit in `budget` bytes."""
        series = self.series
        shape = len(series), series.n_channels, int(series.lengths.max())
        if 4 * np.prod(shape) <= budget:
            values = torch.zeros(shape, dtype=torch.float32, device=self.device)
            for rows in series.chunks(2**22):
                x, _ = self.read(rows)
                values[torch.from_numpy(rows), :, : x.shape[2]] = x
            self.resident = values, torch.tensor(series.lengths, device=self.device)

    def batch(self, rows: np.ndarray, index: Tensor, skip: int) -> dict[str, Tensor]:
        """Return the network's arguments, without the first `skip` time points.

        `index` is `rows`, already on the device.
        """
        if self.resident is None:
            x, lengths = self.read(rows)
        else:
            x = self.resident[0][index, :, : self.series.lengths[rows].max()]
            lengths = self.resident[1][index] if self.ragged else None
        return {"x": x[..., skip:]} | ({} if lengths is None else {"lengths": lengths - skip})


@dataclass
class Batches:
    """skorch's iterator, over a data set whose `X` holds row numbers.

    `rng` shuffles each pass, and starts each batch at one of its first `n_starts` time points.
    """

    dataset: Any
    batch_size: int
    reader: Reader
    rng: np.random.Generator | None = None
    n_starts: int = 1

    def __len__(self) -> int:
        return -(-len(self.dataset) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[dict[str, Tensor], Tensor]]:
        n = len(self.dataset)
        order = np.arange(n) if self.rng is None else self.rng.permutation(n)
        rows = self.dataset.X[order]
        codes = np.zeros_like(rows) if self.dataset.y is None else self.dataset.y[order]
        index, y = torch.from_numpy(np.stack([rows, codes])).to(self.reader.device, torch.int64)
        # Sizes differ by at most one: a last batch of a few series would be a noisy full step.
        for i in range(len(self)):
            part = slice(i * n // len(self), (i + 1) * n // len(self))
            # In a short series the first points are too large a share to lose.
            roomy = self.reader.series.lengths[rows[part]].min() >= 16 * self.n_starts
            skip = int(self.rng.integers(self.n_starts)) if self.rng and roomy else 0
            yield self.reader.batch(rows[part], index[part], skip), y[part]
