"""A checked batch of series, read piece by piece so that the input is never copied whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsfeat._core.compiling import kernel

# Standardised values stop here, so that a wild spike stays a spike and nothing overflows.
LIMIT = 1e4
CHUNK_VALUES = 2**20  # read at a time: 8 MB in double precision

# The sample that channels are scaled on
_SAMPLE_PER_CHANNEL, _SAMPLE_IN_ALL, _FEWEST_SERIES = 2**16, 2**23, 32
# Up to one series in ten is left out of it, if it reaches twenty times as far as all the rest.
_WILD_SHARE, _WILD_RATIO, _FEWEST_TO_JUDGE = 10, 20, 4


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
        return Series([self.source[row] for row in rows], lengths)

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
        for chunk, part in self.pieces(needed, CHUNK_VALUES // 4):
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


def channel_scaling(series: Series) -> tuple[np.ndarray, np.ndarray]:
    """Return each channel's mean and deviation, with the outer 0.5% at each end clipped.

    Fill values, such as -9999, and a few series in other units are left out.
    A channel that never varies gets an infinite deviation: nothing can be learned from it, so it
    reads as zero from then on.
    """
    per_channel = min(_SAMPLE_PER_CHANNEL, _SAMPLE_IN_ALL // series.n_channels)
    count = int(np.clip(per_channel / series.lengths.mean(), _FEWEST_SERIES, None))
    rows = np.linspace(0, len(series) - 1, min(count, len(series))).astype(np.intp)
    stride = int(series.lengths[rows].sum() // (8 * per_channel)) | 1  # thins very long series
    blocks, lows, highs = [], [], []
    for _, part in series.pieces(rows, CHUNK_VALUES):
        block = part.raw()
        lows.append(np.fmin.reduce(block, axis=2))
        highs.append(np.fmax.reduce(block, axis=2))
        blocks.append(block[:, :, ::stride].copy())
    low, high = np.vstack(lows), np.vstack(highs)
    wild = np.split(wild_series(low, high), np.cumsum([len(block) for block in blocks])[:-1])
    for block, left_out in zip(blocks, wild, strict=True):
        block[left_out] = np.nan
    values = np.hstack([b.transpose(1, 0, 2).reshape(series.n_channels, -1) for b in blocks])
    known = [np.sort(x[~np.isnan(x)]) for x in values]
    real = [_without_fill(x) for x in known]
    center, scale = np.array([_clipped_moments(x) for x in real]).T.copy()
    # Brief events on a quiet baseline are no spikes if most series have them: keep them unclipped.
    usual_range = np.sort(np.nan_to_num(high - low), axis=0)[(len(rows) - 1) // 2]
    has_fill = [2 * (len(a) - len(b)) >= len(rows) for a, b in zip(known, real, strict=True)]
    scale = np.where(has_fill, scale, np.maximum(scale, usual_range / 100))

    flat = np.flatnonzero(np.isinf(scale))
    if len(flat):  # flat in the sample, but perhaps not everywhere
        low, high = np.full((2, len(flat)), np.nan)
        for _, part in series.pieces(None, CHUNK_VALUES):
            block = part.raw()[:, flat]
            low = np.fmin(low, np.fmin.reduce(block, axis=(0, 2)))
            high = np.fmax(high, np.fmax.reduce(block, axis=(0, 2)))
        center[flat] = np.nan_to_num(np.clip(center[flat], low, high))
        scale[flat] = np.where(high > low, high - low, np.inf)
    return center, scale


def wild_series(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Mark, in each channel, the few series that reach far beyond all the others.

    `low` and `high` are each series' extremes, (n, n_channels).
    """
    n = len(low)
    if n < _FEWEST_TO_JUDGE:
        return np.zeros(low.shape, dtype=bool)
    known = np.maximum(np.count_nonzero(~np.isnan(low), axis=0), 1)  # NaN sorts last
    middle = np.take_along_axis(np.sort(low / 2 + high / 2, axis=0), known[None] // 2, axis=0)
    reach = np.nan_to_num(np.maximum(high - middle, middle - low))
    ordinary = np.sort(reach, axis=0)[n - 1 - -(-n // _WILD_SHARE)]
    return (reach / _WILD_RATIO > ordinary) & (ordinary > 0)


def _without_fill(values: np.ndarray) -> np.ndarray:
    """Drop an extreme value, however frequent, that lies far beyond the other sorted values."""
    while len(values):
        first, stop = (
            np.searchsorted(values, values[0], "right"),
            np.searchsorted(values, values[-1]),
        )
        if 2 * (stop - first) <= len(values):
            return values
        low, high = values[first], values[stop - 1]
        if low == high or max(values[-1] - high, low - values[0]) / _WILD_RATIO <= high - low:
            return values
        values = values[:stop] if values[-1] - high > low - values[0] else values[first:]
    return values


def _clipped_moments(values: np.ndarray) -> tuple[float, float]:
    """`values` are sorted."""
    if not len(values):
        return 0.0, np.inf
    cut = min(-(-len(values) // 200), (len(values) - 1) // 2)
    median = values[len(values) // 2]
    offsets = np.clip(values, values[cut], values[-1 - cut]) - median
    spread = max(-offsets[0], offsets[-1])
    if spread > 0:  # dividing first keeps the squares in range
        return median + offsets.mean(), spread * (offsets / spread).std()
    events = np.abs(values[values != median] - median)
    return median, float(np.quantile(events, 0.5, method="lower")) if len(events) else np.inf
