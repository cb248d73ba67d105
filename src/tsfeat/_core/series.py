"""A checked batch of series, read piece by piece so that the input is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsfeat._core.compiling import kernel

# Standardised values stop here, so that a wild spike stays a spike and nothing overflows.
LIMIT = 1e4
CHUNK_VALUES = 2**20  # read at a time: 8 MB in double precision
JOB_VALUES = CHUNK_VALUES // 4  # where threads share the reading, so that each gets some


@dataclass(frozen=True, eq=False)
class Series:
    """Series as the user stores them, in any real dtype, and their lengths without padding."""

    source: np.ndarray | list[np.ndarray]  # (n, n_channels, T), or n of (n_channels, T_i)
    lengths: np.ndarray  # (n,)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def n_channels(self) -> int:
        return len(self.source[0])

    @property
    def ragged(self) -> bool:
        return len(self) > 1 and self.lengths.min() < self.lengths.max()

    def take(self, rows: np.ndarray | slice) -> "Series":
        lengths = self.lengths[rows]
        if isinstance(self.source, np.ndarray):
            return Series(self.source[rows, :, : lengths.max()], lengths)
        if isinstance(rows, slice):
            return Series(self.source[rows], lengths)
        return self.select(rows)

    def select(self, rows: np.ndarray) -> "Series":
        """Keep `rows` as a list of views, where `take` would copy them, even from a memory map."""
        return Series([self.source[row] for row in rows], self.lengths[rows])

    def chunks(self, max_values: int, max_rows: int | None = None) -> Iterator[np.ndarray]:
        """Split the rows into sets of similar length that hold at most `max_values` once padded.

        A series larger than that gets a chunk of its own.
        """
        order = np.argsort(-self.lengths, kind="stable") if self.ragged else None
        start = 0
        while start < len(self):
            longest = self.lengths[start if order is None else order[start]]
            fitting = max_values // (self.n_channels * int(longest))
            stop = min(start + max(1, min(fitting, max_rows or fitting)), len(self))
            yield np.arange(start, stop) if order is None else order[start:stop]
            start = stop

    def pieces(
        self, rows: np.ndarray | None, max_values: int, max_rows: int | None = None
    ) -> Iterator[tuple[np.ndarray, "Series"]]:
        """Take `rows`, or all, in `chunks`; yield each one's places among them, and its series."""
        chosen = self if rows is None else Series(self.source[:1], self.lengths[rows])
        for places in chosen.chunks(max_values, max_rows):
            yield places, self.take(places if rows is None else rows[places])

    def visit(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, "Series"]]:
        """Read each of `rows`, which may repeat, once.

        Yield places in `rows`, sorted by series; their rows in a piece; and that piece.
        """
        needed, which = np.unique(rows, return_inverse=True)
        for chunk, part in self.pieces(needed, JOB_VALUES):
            local = np.full(len(needed), -1)
            local[chunk] = np.arange(len(chunk))
            places = np.flatnonzero(local[which] >= 0)
            places = places[np.argsort(which[places])]
            yield places, local[which[places]], part

    def raw(self) -> np.ndarray:
        """Copy to float64, (n, n_channels, longest), with NaN in gaps and padding."""
        longest = self.lengths.max()
        if isinstance(self.source, np.ndarray):
            return np.array(self.source[:, :, :longest], dtype=np.float64, order="C")
        block = np.full((len(self), self.n_channels, longest), np.nan)
        for row, values in zip(block, self.source, strict=True):
            row[:, : values.shape[1]] = values[:, :longest]
        return block

    def read(
        self, center: np.ndarray, scale: np.ndarray, limit: float = LIMIT, dtype: type = np.float32
    ) -> np.ndarray:
        """Return `(x - center) / scale` per channel, clipped to `limit`, (n, n_channels, longest).

        Gaps are interpolated, a channel without values is `center`, and padding is zero.
        """
        block = self.raw()
        out: np.ndarray = np.zeros(block.shape, dtype)
        _standardise(block, self.lengths.copy(), np.array(center), 1 / scale, float(limit), out)
        return out


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads series with one fitted scaling; see `Series.read`."""

    center: np.ndarray
    scale: np.ndarray
    limit: float

    def __call__(self, part: Series) -> np.ndarray:
        return part.read(self.center, self.scale, self.limit)


@kernel
def _standardise(
    block: np.ndarray,
    lengths: np.ndarray,
    center: np.ndarray,
    gain: np.ndarray,
    limit: float,
    out: np.ndarray,
) -> None:
    for i in range(block.shape[0]):
        for c in range(block.shape[1]):
            x, z, length = block[i, c], out[i, c], lengths[i]
            mean, factor = center[c], gain[c]
            gaps = 0
            for t in range(length):
                gaps += x[t] != x[t]
            if gaps == length:
                continue
            if gaps:
                known = -1
                for t in range(length + 1):
                    if t == length or x[t] == x[t]:
                        left, right = x[known if known >= 0 else t], x[t if t < length else known]
                        for u in range(known + 1, t):
                            x[u] = left + (right - left) * (u - known) / (t - known)
                        known = t
            for t in range(length):
                value = (x[t] - mean) * factor
                z[t] = limit if value > limit else -limit if value < -limit else value
