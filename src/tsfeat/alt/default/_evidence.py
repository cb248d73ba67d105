"""Tracing votes back to the time points that earned them.

A vote is a weighted sum of features, and each feature is a mean over positions, or the root of
one. So a feature's departure from its training mean divides exactly among its positions.
"""

from collections.abc import Iterator

import numpy as np

from tsfeat._core.evidence import contrasts
from tsfeat._core.series import Series
from tsfeat._core.threads import in_parallel
from tsfeat._core.vectors import LANES
from tsfeat.alt._scaling import Scaling
from tsfeat.alt.default._kernels import trace
from tsfeat.alt.default._method import DefaultMethod
from tsfeat.alt.default._panels import position_bounds
from tsfeat.alt.readout import Readout

_CHUNK_VALUES, _CHUNK_SERIES = 2**18, 32  # several arrays as large as the features are held


def trace_logits(
    method: DefaultMethod,
    scaling: Scaling,
    readout: Readout,
    series: Series,
    codes: np.ndarray,
    n_workers: int,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows, and their evidence for the classes in `codes`, (n, n_channels, longest)."""
    chunks = list(series.chunks(_CHUNK_VALUES, _CHUNK_SERIES))
    jobs = ((method, scaling, readout, series.take(rows), codes[rows]) for rows in chunks)
    return zip(chunks, in_parallel(_trace_chunk, jobs, n_workers), strict=True)


def _trace_chunk(
    method: DefaultMethod, scaling: Scaling, readout: Readout, part: Series, codes: np.ndarray
) -> np.ndarray:
    (banks,) = method.families
    z, shape = method.reader(part), (-1, *banks.shape)
    bounds, kinds = position_bounds(banks.panels, part.lengths)
    arguments = banks.panels.arguments(z, part.lengths, bounds, kinds)
    raw = banks.count(arguments)
    scaled = scaling.apply(raw.copy())
    logits = readout.calibration.logits(readout.scores(scaled))
    weights = (contrasts(codes, logits) * readout.calibration.sharpness).astype(np.float32)

    # What a unit of each feature's departure adds to the logit, clipping included
    departure = raw - scaling.center
    gain = np.broadcast_to(scaling.gain, raw.shape).copy()
    np.divide(scaled, departure, out=gain, where=departure != 0)
    effect = (np.einsum("nk,kd->nd", weights, readout.coef) * gain).reshape(shape)
    # For the roots, f - center = (f**2 - center**2) / (f + center).
    center = scaling.center.reshape(shape)
    effect[:, :, 1:] /= np.maximum((raw.reshape(shape) + center)[:, :, 1:], 1e-12)
    expected = np.concatenate([center[:, :, :1], center[:, :, 1:] ** 2], axis=2)
    n_positions = np.diff(bounds, axis=2)[kinds][..., None, : shape[-1]]
    effect /= np.maximum(n_positions, 1).astype(np.float32)
    usual = (effect * expected).sum(axis=(2, 3))

    reads = np.abs(banks.panels.mix)
    shares = reads / np.maximum(reads.sum(axis=1, keepdims=True), 1)
    steps = np.zeros((*z.shape[:2], z.shape[2] + 1))
    trace(*arguments, _widen(effect), _widen(usual), shares, steps)
    return steps[..., :-1].cumsum(axis=2) * (np.arange(z.shape[2]) < part.lengths[:, None, None])


def _widen(array: np.ndarray) -> np.ndarray:
    """Give the lanes without a bank no effect."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, LANES - array.shape[-1])])
