"""The front end's CPU loops, forward and backward, on tiles of tokens that stay in the cache.

Axes: B series, C channels, T time points, L tokens, K folded taps, F filters, D embedding.
A task is one of `per_channel` runs of series in one channel. Tasks share no output, so threads may
split them in any way. Each matrix product has a fixed cost, so in training short series share a
tile. In prediction they never do, so that no result depends on the rest of the batch.
"""

from functools import partial

import numpy as np

from tsfeat._core.compiling import kernel

TILE = 128  # tokens: 64 kB at the default width. With fewer, BLAS mostly repacks the weights.
NORM_EPS = 1e-5

_plain = partial(kernel, allocates=True)
# Sums over D may be reordered so that they vectorise. NaN and infinity keep their meaning.
_reordered = partial(_plain, fastmath={"reassoc", "contract", "nsz"})


@_plain
def _task(task: int, per_channel: int, n_series: int) -> tuple[int, int, int]:
    """Return a task's channel, first series and end."""
    run = task % per_channel
    return task // per_channel, run * n_series // per_channel, (run + 1) * n_series // per_channel


@_plain
def _last_unbroken(counts: np.ndarray, n_tokens: int, low: int, high: int) -> int:
    """Return the last series before `high` whose tokens follow those of `low` without padding."""
    while low + 1 < high and counts[low] == n_tokens:
        low += 1
    return low


@_plain
def _cut_patches(
    signals: np.ndarray,  # (B, C, padded T)
    c: int,
    starts: np.ndarray,  # (B, L)
    first: int,  # the place of `patches[0]` among the B * L tokens
    patches: np.ndarray,  # out: (n, K)
) -> None:
    b, token = divmod(first, starts.shape[1])
    for t in range(len(patches)):
        # Unsigned, so that there is no test for negative indices.
        row, start = np.uint64(b), np.uint64(starts[b, token])
        for k in range(patches.shape[1]):
            patches[t, k] = signals[row, np.uint64(c), start + np.uint64(k)]
        b, token = (b, token + 1) if token + 1 < starts.shape[1] else (b + 1, 0)


@_plain
def filter_forward(
    tasks: np.ndarray,
    per_channel: int,
    x: np.ndarray,  # (B, C, padded T)
    counts: np.ndarray,  # (B,) tokens in each series
    starts: np.ndarray,  # (B, L): where in `x` each token's window begins
    taps: np.ndarray,  # (C, K, F)
    join: bool,  # whether series may share a tile
    z: np.ndarray,  # out: (C, B, L, F)
) -> None:
    n_series, n_tokens, n_filters = z.shape[1:]
    patches = np.empty((TILE, taps.shape[1]), np.float32)
    for task in tasks:
        c, low, high = _task(task, per_channel, n_series)
        rows = z[c].reshape(-1, n_filters)
        while low < high:
            last = _last_unbroken(counts, n_tokens, low, high) if join else low
            stop = last * n_tokens + counts[last]
            for first in range(low * n_tokens, stop, TILE):
                n = min(TILE, stop - first)
                _cut_patches(x, c, starts, first, patches[:n])
                np.dot(patches[:n], taps[c], rows[first : first + n])
            z[c, last, counts[last] :] = 0
            low = last + 1


@_plain
def _accumulate(total: np.ndarray, term: np.ndarray) -> None:
    total, term = total.ravel(), term.ravel()
    for i in range(len(total)):
        total[i] += term[i]


@_plain
def filter_backward(
    tasks: np.ndarray,
    per_channel: int,
    x: np.ndarray,
    counts: np.ndarray,
    starts: np.ndarray,
    grad_z: np.ndarray,  # (C, B, L, F)
    grad_taps: np.ndarray,  # added to: (C * per_channel, K, F)
) -> None:
    n_series, n_tokens, n_filters = grad_z.shape[1:]
    patches = np.empty((TILE, grad_taps.shape[1]), np.float32)
    term = np.empty_like(grad_taps[0])
    for task in tasks:
        c, low, high = _task(task, per_channel, n_series)
        rows = grad_z[c].reshape(-1, n_filters)
        while low < high:
            last = _last_unbroken(counts, n_tokens, low, high)
            stop = last * n_tokens + counts[last]
            for first in range(low * n_tokens, stop, TILE):
                n = min(TILE, stop - first)
                _cut_patches(x, c, starts, first, patches[:n])
                np.dot(patches[:n].T, rows[first : first + n], term)
                _accumulate(grad_taps[task], term)
            low = last + 1


@_reordered
def _activate(
    h: np.ndarray,  # (n, D): the pointwise product, replaced by dropout(relu(h + bias))
    bias: np.ndarray,  # (D,)
    factors: np.ndarray,
    offsets: np.ndarray,  # (n,)
    moments: np.ndarray,  # out: (2, TILE), each token's mean and 1 / deviation
) -> None:
    zero, share = np.float32(0), np.float32(1 / h.shape[1])
    for t in range(len(h)):
        start = np.uint64(offsets[t])
        total = squares = zero
        for d in range(h.shape[1]):
            value = h[t, d] + bias[d]
            value = (zero if value < zero else value) * factors[start + np.uint64(d)]
            h[t, d] = value
            total += value
            squares += value * value
        moments[0, t], moments[1, t] = total * share, squares * share
    for t in range(len(h)):
        variance = moments[1, t] - moments[0, t] * moments[0, t]
        variance = zero if variance < zero else variance
        moments[1, t] = np.float32(1) / np.sqrt(variance + np.float32(NORM_EPS))


@_reordered
def pool_forward(
    tasks: np.ndarray,
    per_channel: int,
    z: np.ndarray,  # (C, B, L, F)
    counts: np.ndarray,  # (B,)
    weight: np.ndarray,  # (C, F, D)
    bias: np.ndarray,  # (C, D)
    factors: np.ndarray,  # of dropout; a token's are factors[offset : offset + D]
    offsets: np.ndarray,  # (C, B, L)
    join: bool,  # whether series may share a tile
    totals: np.ndarray,  # added to: (C, B, D), in float64
) -> None:
    """Sum, over tokens, `layer_norm(dropout(relu(z @ weight + bias)))`."""
    n_series, n_tokens, n_filters = z.shape[1:]
    width = bias.shape[1]
    h, moments = np.empty((TILE, width), np.float32), np.empty((2, TILE), np.float32)
    term = np.zeros(width, np.float32)
    for task in tasks:
        c, low, high = _task(task, per_channel, n_series)
        rows, starts = z[c].reshape(-1, n_filters), offsets[c].ravel()
        while low < high:
            last = _last_unbroken(counts, n_tokens, low, high) if join else low
            stop = last * n_tokens + counts[last]
            for first in range(low * n_tokens, stop, TILE):
                n = min(TILE, stop - first)
                np.dot(rows[first : first + n], weight[c], h[:n])
                _activate(h[:n], bias[c], factors, starts[first : first + n], moments)
                for b in range(first // n_tokens, (first + n - 1) // n_tokens + 1):
                    begin = b * n_tokens - first
                    for t in range(np.uint64(max(begin, 0)), np.uint64(min(begin + n_tokens, n))):
                        mean, gain = moments[0, t], moments[1, t]
                        for d in range(width):
                            term[d] += (h[t, d] - mean) * gain
                    for d in range(width):
                        totals[c, np.uint64(b), d] += term[d]
                        term[d] = 0
            low = last + 1


@_reordered
def _activate_backward(
    h: np.ndarray,  # (n, D): what `_activate` left, replaced by the gradient before it
    grad: np.ndarray,  # (B, D): of each normalised token, less its mean
    first: int,  # the place of `h[0]` among the B * L tokens
    n_tokens: int,  # L
    factors: np.ndarray,
    offsets: np.ndarray,
    moments: np.ndarray,
    slopes: np.ndarray,  # scratch: (TILE,)
    grad_bias: np.ndarray,  # added to: (D,)
) -> None:
    zero, share = np.float32(0), np.float32(1 / h.shape[1])
    for t in range(len(h)):
        along, b = zero, np.uint64((first + t) // n_tokens)
        for d in range(h.shape[1]):
            along += h[t, d] * grad[b, d]
        slopes[t] = along * share * moments[1, t] * moments[1, t]
    for t in range(len(h)):
        start, mean, gain, slope = np.uint64(offsets[t]), moments[0, t], moments[1, t], slopes[t]
        b = np.uint64((first + t) // n_tokens)
        for d in range(h.shape[1]):
            value = gain * (grad[b, d] - (h[t, d] - mean) * slope) * factors[start + np.uint64(d)]
            value = value if h[t, d] > zero else zero
            h[t, d] = value
            grad_bias[d] += value


@_reordered
def pool_backward(
    tasks: np.ndarray,
    per_channel: int,
    z: np.ndarray,
    counts: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    factors: np.ndarray,
    offsets: np.ndarray,
    grad: np.ndarray,  # (C, B, D): of each normalised token, less its mean
    grad_z: np.ndarray,  # out: (C, B, L, F)
    grad_weight: np.ndarray,  # added to: (C * per_channel, F, D)
    grad_bias: np.ndarray,  # added to: (C * per_channel, D)
) -> None:
    """Recompute the tokens, which is cheaper than reading them back from memory."""
    n_series, n_tokens, n_filters = z.shape[1:]
    h, moments = np.empty((TILE, bias.shape[1]), np.float32), np.empty((2, TILE), np.float32)
    term, slopes = np.empty_like(weight[0]), np.empty(TILE, np.float32)
    for task in tasks:
        c, low, high = _task(task, per_channel, n_series)
        transposed, starts = weight[c].T.copy(), offsets[c].ravel()
        rows, grad_rows = z[c].reshape(-1, n_filters), grad_z[c].reshape(-1, n_filters)
        while low < high:
            last = _last_unbroken(counts, n_tokens, low, high)
            stop = last * n_tokens + counts[last]
            for first in range(low * n_tokens, stop, TILE):
                n = min(TILE, stop - first)
                tile, own = rows[first : first + n], starts[first : first + n]
                np.dot(tile, weight[c], h[:n])
                _activate(h[:n], bias[c], factors, own, moments)
                _activate_backward(
                    h[:n], grad[c], first, n_tokens, factors, own, moments, slopes, grad_bias[task]
                )
                np.dot(h[:n], transposed, grad_rows[first : first + n])
                np.dot(tile.T, h[:n], term)
                _accumulate(grad_weight[task], term)
            grad_z[c, last, counts[last] :] = 0
            low = last + 1
