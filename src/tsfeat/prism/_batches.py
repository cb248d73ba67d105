"""Series to batches of tensors, by slicing: torch's data loader costs more than a step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsfeat._core.series import CHUNK_VALUES, Reader, Series
from tsfeat.prism._frontend import Padded
from tsfeat.prism._memory import split_by_length

# `random_shift` spares series shorter than this many strides: it would cut too large a share.
_STRIDES_TO_SHIFT = 16


class Loader:
    """Standardises the rows that are asked for, so that the input is never copied whole."""

    def __init__(self, series: Series, reader: Reader, device: str) -> None:
        self.series, self.reader, self.device = series, reader, device
        self.ragged = series.ragged
        self.on_device: Tensor | None = None

    def load(self, rows: np.ndarray | slice, skip: int = 0) -> Padded:
        """Return these series without their first `skip` time points."""
        lengths = self.series.lengths[rows]
        if self.on_device is None:
            x = torch.from_numpy(self.reader(self.series.take(rows))).to(self.device)
        else:
            x = self.on_device[:, :, : lengths.max()][rows]
        return Padded(
            x[..., skip:] if skip else x,
            torch.tensor(lengths - skip, device=self.device) if self.ragged else None,
        )

    def keep_on_device(self, n_bytes: int) -> None:
        """Move all series to the device now, if they fit in `n_bytes`."""
        series = self.series
        shape = len(series), series.n_channels, int(series.lengths.max())
        if 4 * np.prod(shape) <= n_bytes:
            values = torch.zeros(shape, dtype=torch.float32, device=self.device)
            for rows in series.chunks(CHUNK_VALUES):
                x = self.load(rows).x
                values[torch.from_numpy(rows), :, : x.shape[2]] = x
            self.on_device = values


@dataclass
class Parts:
    """A batch of very unequal lengths, as parts that are padded separately."""

    parts: list[Padded]

    def __len__(self) -> int:  # skorch records it as the batch's size
        return sum(len(part.x) for part in self.parts)


@dataclass
class Batches:
    """skorch's iterator, over a data set whose `X` holds row numbers.

    A batch is a dict of `x`, `loss_weights` and, if they differ, `lengths`; then the class codes.
    `rng` shuffles each pass, and starts each batch at one of its first `n_starts` time points.
    """

    dataset: Any
    batch_size: int
    loader: Loader
    loss_weights: np.ndarray  # for every row of the loader
    rng: np.random.Generator | None = None
    n_starts: int = 1

    def __len__(self) -> int:
        return -(-len(self.dataset) // self.batch_size)

    def __iter__(self) -> Iterator[tuple[dict[str, Any], Tensor]]:
        n = len(self.dataset)
        order = np.arange(n) if self.rng is None else self.rng.permutation(n)
        rows = self.dataset.X[order]
        codes = np.zeros_like(rows) if self.dataset.y is None else self.dataset.y[order]
        # Sizes differ by at most one: a last batch of a few series would be a noisy full step.
        for i in range(len(self)):
            places = slice(i * n // len(self), (i + 1) * n // len(self))
            yield self._batch(rows[places], codes[places])

    def _batch(self, rows: np.ndarray, codes: np.ndarray) -> tuple[dict[str, Any], Tensor]:
        loader, lengths = self.loader, self.loader.series.lengths[rows]
        can_shift = lengths.min() >= _STRIDES_TO_SHIFT * self.n_starts
        skip = int(self.rng.integers(self.n_starts)) if self.rng and can_shift else 0
        parts = split_by_length(lengths, loader.series.n_channels)
        inputs: dict[str, Any]
        if len(parts) == 1:
            x, ends = loader.load(rows, skip)
            inputs = {"x": x} if ends is None else {"x": x, "lengths": ends}
        else:
            inputs = {"x": Parts([loader.load(rows[part], skip) for part in parts])}
            order = np.concatenate(parts)
            rows, codes = rows[order], codes[order]
        weights = torch.from_numpy(self.loss_weights[rows])
        inputs["loss_weights"] = weights.to(loader.device, torch.float32)
        return inputs, torch.from_numpy(codes).to(loader.device, torch.int64)
