"""Each channel's centre and scale, unmoved by spikes, fill values and wild series."""

import numpy as np

from tsfeat._core.series import CHUNK_VALUES, Series

# The sample that channels are scaled on
_SAMPLE_PER_CHANNEL, _SAMPLE_IN_ALL, _FEWEST_SERIES = 2**16, 2**23, 32
# Up to one series in ten is left out of it, if it reaches twenty times as far as all the rest.
_WILD_SHARE, _WILD_RATIO, _FEWEST_TO_JUDGE = 10, 20, 4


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
