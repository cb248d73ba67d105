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
from tsfeat.alt._bank_kernels import trace
from tsfeat.alt._banks import bank_features, kernel_arguments, position_bounds
from tsfeat.alt._chain import Chain
from tsfeat.alt._scaling import apply_scaling, cast_votes


def trace_votes(
    chain: Chain, series: Series, codes: np.ndarray, n_workers: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows, and their evidence for the classes in `codes`, (n, n_channels, longest)."""
    chunks = list(series.chunks(2**18, 32))
    jobs = ((chain, series.take(rows), codes[rows]) for rows in chunks)
    return zip(chunks, in_parallel(_trace_chunk, jobs, n_workers), strict=True)


def _trace_chunk(chain: Chain, part: Series, codes: np.ndarray) -> np.ndarray:
    banks, scaling, readout = chain.laws, chain.scaling, chain.readout
    assert banks and scaling and readout
    z, shape = chain.read(part), (-1, *chain.feature_shape)
    raw = bank_features(banks, z, part.lengths)
    scaled = apply_scaling(raw.copy(), scaling)
    votes = cast_votes(scaled, readout["coef"], readout["intercept"])
    weights = (
        contrasts(codes, readout["sharpness"] * votes + readout["shift"]) * readout["sharpness"]
    )

    # What a unit of each feature's departure adds to the logit, clipping included
    departure = raw - scaling["center"]
    gain = np.broadcast_to(scaling["gain"], raw.shape).copy()
    np.divide(scaled, departure, out=gain, where=departure != 0)
    worth = (np.einsum("nk,kd->nd", weights.astype(np.float32), readout["coef"]) * gain).reshape(
        shape
    )
    # For the roots, f - center = (f**2 - center**2) / (f + center).
    center = scaling["center"].reshape(shape)
    worth[:, :, 1:] /= np.maximum((raw.reshape(shape) + center)[:, :, 1:], 1e-12)
    expected = np.concatenate([center[:, :, :1], center[:, :, 1:] ** 2], axis=2)
    n_positions = np.diff(position_bounds(banks, part.lengths), axis=2)[..., None, : shape[-1]]
    worth /= np.maximum(n_positions, 1).astype(np.float32)
    usual = (worth * expected).sum(axis=(2, 3))

    shares = np.abs(banks["mix"]) / np.abs(banks["mix"]).sum(axis=1, keepdims=True)
    steps = np.zeros((*z.shape[:2], z.shape[2] + 1))
    trace(*kernel_arguments(banks, z, part.lengths), _widen(worth), _widen(usual), shares, steps)
    return steps[..., :-1].cumsum(axis=2) * (np.arange(z.shape[2]) < part.lengths[:, None, None])


def _widen(array: np.ndarray) -> np.ndarray:
    """Give the lanes without a bank no worth."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, LANES - array.shape[-1])])
