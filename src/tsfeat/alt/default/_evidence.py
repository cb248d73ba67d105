"""Tracing logits back: to the time points that earned them, or to frequencies.

A logit is a weighted sum of scaled features, so it divides exactly among them. Each family then
says where its features came from.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import fft

from tsfeat._core.evidence import Contrast
from tsfeat._core.series import Series
from tsfeat._core.threads import in_parallel
from tsfeat.alt._scaling import Scaling
from tsfeat.alt.default._family import Family, Tracer
from tsfeat.alt.default._method import DefaultMethod
from tsfeat.alt.default._signals import signal_of
from tsfeat.alt.readout import Readout

_CHUNK_VALUES, _CHUNK_SERIES = 2**18, 32  # several arrays as large as the features are held
_FEWEST_FREQUENCIES, _MOST_FREQUENCIES = 64, 1024


class Stages(NamedTuple):
    """A model of the default method that has a read-out."""

    method: DefaultMethod
    scaling: Scaling
    readout: Readout


class _Traced(NamedTuple):
    family: Family
    raw: np.ndarray
    center: np.ndarray
    effect: np.ndarray  # what a unit of each feature's departure from its center adds to the logit
    tracer: Tracer


def trace_logits(
    stages: Stages, series: Series, contrast: Contrast, n_workers: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows, and their evidence, (n, n_channels, longest)."""
    chunks = list(series.chunks(_CHUNK_VALUES, _CHUNK_SERIES))
    jobs = ((stages, series.take(rows), contrast.take(rows)) for rows in chunks)
    return zip(chunks, in_parallel(_by_time, jobs, n_workers), strict=True)


def _by_time(stages: Stages, part: Series, contrast: Contrast) -> np.ndarray:
    z = stages.method.reader(part)
    evidence = np.zeros(z.shape)
    for traced in _divide(stages, z, part.lengths, contrast):
        evidence += traced.tracer(traced.center, traced.effect)
    return evidence


def evidence_by_frequency(
    stages: Stages, series: Series, contrast: Contrast
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return frequencies, and each family's mean evidence, (n_channels, n_frequencies).

    A feature's evidence goes to the frequencies in proportion to the series' power that it lets
    through. For the envelope, those are the frequencies of the modulation.
    """
    n_bins = (1 << int(series.lengths.max() - 1).bit_length()) // 2
    finest = [getattr(family, "n_bins", 0) for family in stages.method.families]
    n_bins = int(np.clip(max(n_bins, *finest), _FEWEST_FREQUENCIES, _MOST_FREQUENCIES))
    frequencies = fft.rfftfreq(2 * n_bins)
    families = [family for family, _ in stages.method.in_use(stages.readout)]
    routes = [(f.channel_shares(series.n_channels), f.passbands(frequencies)) for f in families]
    found = {f.name: np.zeros((series.n_channels, len(frequencies))) for f in families}
    for rows, part in series.pieces(None, _CHUNK_VALUES, _CHUNK_SERIES):
        z = stages.method.reader(part)
        divided = _divide(stages, z, part.lengths, contrast.take(rows))
        for (family, raw, center, effect, _), (shares, gains) in zip(divided, routes, strict=True):
            name = family.name if family.name in ("shape", "envelope") else "laws"
            powers = _power(signal_of(name, z, part.lengths), n_bins)
            for power, totals in zip(powers, effect * (raw - center), strict=True):
                passed = gains @ power.T  # (feature, channel)
                found[family.name] += power * ((totals[:, None] * shares / passed).T @ gains)
    return frequencies, {name: total / len(series) for name, total in found.items()}


def _power(z: np.ndarray, n_bins: int) -> np.ndarray:
    """Return a power spectrum that is positive everywhere, (n, n_channels, n_bins + 1)."""
    z = np.pad(z.astype(np.float64), [(0, 0), (0, 0), (0, -z.shape[2] % (2 * n_bins))])
    power = np.square(np.abs(fft.rfft(z.reshape(*z.shape[:2], -1, 2 * n_bins)))).sum(axis=2)
    return power + 1e-9 * power.mean(axis=2, keepdims=True) + 1e-20


def _divide(
    stages: Stages, z: np.ndarray, lengths: np.ndarray, contrast: Contrast
) -> list[_Traced]:
    method, scaling, readout = stages
    families = method.in_use(readout)
    explained = [family.explain(z, lengths) for family, _ in families]
    scaled, scores = [], np.zeros((len(z), len(readout.intercept)))
    for (_, columns), (raw, _) in zip(families, explained, strict=True):
        scaled.append(scaling.apply(raw.copy(), columns))
        readout.add_scores(scores, scaled[-1], columns.start)
    logits = readout.calibration.logits(scores + readout.intercept)
    weights = (contrast.weights(logits) * readout.calibration.sharpness).astype(np.float32)

    divided = []
    for (family, columns), (raw, tracer), values in zip(families, explained, scaled, strict=True):
        # Where a feature was clipped, its gain is less than the scaling's.
        departure = raw - scaling.center[columns]
        gain = np.broadcast_to(scaling.gain[columns], raw.shape).copy()
        np.divide(values, departure, out=gain, where=departure != 0)
        effect = np.einsum("nk,kd->nd", weights, readout.coef[:, columns]) * gain
        divided.append(_Traced(family, raw, scaling.center[columns], effect, tracer))
    return divided
