"""A better start than random weights, for one channel. It is ours, not the paper's.

Neighbouring readings are much alike, so a patch's level outweighs its slope and curvature, and
gradient descent is slow to find those. So the filters start as a bank of band-passes, and patches
are whitened in training. With several channels, this helps some sets and hurts others.
"""

import numpy as np
import torch
from scipy.linalg import toeplitz

from tsfeat._core.series import CHUNK_VALUES, Reader, Series
from tsfeat.prism._frontend import PRISM
from tsfeat.prism._records import Architecture

# Added to each variance, of a standardised channel, so that faint noise is not blown up.
_FLOOR = 0.03
_MOST_CYCLES = 4  # that a band-pass fits in its length
# Filters are normalised in use, so their norm only sets how fast they move. This is about five
# times that of random ones, so that the first steps do not erase the bands.
_NORM = 3


@torch.no_grad()
def start_from_bands(
    front: PRISM, shape: Architecture, series: Series, reader: Reader, rng: np.random.Generator
) -> None:
    """Set a new front end's filters, and its whitening, which is to be absorbed after training."""
    taps = np.hstack(
        [band_passes(size, shape.n_filters, rng).ravel() for size in shape.kernel_sizes]
    )
    places = front.tap_index.cpu().numpy()[front.tap_support.cpu().numpy().ravel()]
    free = np.empty(front.free_taps.shape)
    free[:, places] = _NORM * taps
    front.free_taps.copy_(torch.from_numpy(free))
    whitening = patch_whitening(series, reader, shape.patch_size)
    front.whitening = torch.from_numpy(whitening).to(front.depthwise)


def band_passes(size: int, n_filters: int, rng: np.random.Generator) -> np.ndarray:
    """Return tapered cosines of unit norm, (n_filters, size), one from each of as many bands."""
    highest = min(_MOST_CYCLES / size, 0.5)  # in cycles per time point
    frequencies = highest * (np.arange(n_filters) + rng.random(n_filters)) / n_filters
    t = np.arange(size) - size // 2
    taps = np.cos(np.pi * t / (size + 1)) * np.cos(2 * np.pi * np.outer(frequencies, t))
    return taps / np.linalg.norm(taps, axis=1, keepdims=True)


def patch_whitening(series: Series, reader: Reader, patch_size: int) -> np.ndarray:
    """Return each channel's `(covariance of a patch + floor) ** -0.5`, (C, patch, patch)."""
    products = np.zeros((series.n_channels, patch_size))
    for _, part in series.pieces(None, CHUNK_VALUES):
        x = reader(part)  # zero in the padding
        for lag in range(min(patch_size, x.shape[2])):
            early, late = x[..., : x.shape[2] - lag], x[..., lag:]
            products[:, lag] += np.einsum("bct,bct->c", early, late, dtype=np.float64)
    # One divisor for all lags keeps the variances from being negative.
    covariances = [toeplitz(by_lag) for by_lag in products / series.lengths.sum()]
    variances, axes = np.linalg.eigh(covariances)
    return axes / np.sqrt(variances + _FLOOR)[:, None] @ axes.transpose(0, 2, 1)
