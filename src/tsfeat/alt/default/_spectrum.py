"""The spectrum family: each whitened channel's log power by frequency, after Welch.

Half-overlapping segments are centred, tapered and transformed, and their power is averaged. Bands
of 1, 4, 16, ... bins follow, so that both a steady tone and a drifting one have a feature. To each
is added the widest band around it, since the depth of a dip is only noise. Each is then taken
relative to the channel's level, its mean log power, which comes last.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from scipy import fft

from tsfeat._core.compiling import kernel
from tsfeat.alt.default._covariance import Covariance
from tsfeat.alt.default._family import Tracer
from tsfeat.alt.default._whitening import whiten_row

BAND_RATIO = 4
_FEWEST_BANDS = 8
_LONGEST_SEGMENT = 2048
_MOST_BINS = 4096  # over all channels
_RELATIVE_FLOOR, _FLOOR = 1e-8, 1e-10  # below these, power is rounding


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Features are ordered channel, band width, frequency."""

    channels: np.ndarray
    whitening: np.ndarray  # (channel, channel)
    segment: int  # time points
    # A read-out does best on logarithms. Distances do best without: a new tone then stands out.
    logarithmic: bool

    name: ClassVar[str] = "spectrum"
    statistics: ClassVar[tuple[str, ...]] = ("band", "level")

    @classmethod
    def learn(cls, covariance: Covariance, length: int, logarithmic: bool) -> Self:
        """Whiten as `covariance` does its finest scale. `length` is the usual one in training."""
        most = 1 << (2 * _MOST_BINS // len(covariance.channels)).bit_length() - 1
        segment = max(2, min(length, _LONGEST_SEGMENT, most))
        return cls(covariance.channels, covariance.whitening[0], segment, logarithmic)

    @property
    def n_bins(self) -> int:
        """Segments are padded to a power of two, and the bin of frequency zero is left out."""
        return (1 << (self.segment - 1).bit_length()) // 2

    @cached_property
    def widths(self) -> list[int]:
        widths = [1]
        while self.n_bins // (widths[-1] * BAND_RATIO) >= _FEWEST_BANDS:
            widths.append(widths[-1] * BAND_RATIO)
        return widths

    @cached_property
    def bands(self) -> np.ndarray:
        """The first and past-the-last bin of each of a channel's features."""
        bands = [(b, b + width) for width in self.widths for b in range(0, self.n_bins, width)]
        return np.array([*bands, (0, self.n_bins)])

    @cached_property
    def widest(self) -> np.ndarray:
        """For each band, the widest one that holds it."""
        n_bands, width = len(self.bands) - 1, self.widths[-1]
        return np.append(n_bands - self.n_bins // width + self.bands[:-1, 0] // width, n_bands)

    @cached_property
    def taper(self) -> np.ndarray:
        """A sine, whose squares add up to a constant over half-overlapping segments."""
        taper = np.sin(np.pi * (np.arange(self.segment) + 0.5) / self.segment)
        return (taper / np.linalg.norm(taper)).astype(np.float32)

    @property
    def n_features(self) -> int:
        return len(self.channels) * len(self.bands)

    def _transform(self, z: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the segments' starts, their spectra, and the power in each band."""
        starts, counts = place_segments(lengths, z.shape[2], self.segment, np)
        x = z if len(self.channels) == z.shape[1] else np.ascontiguousarray(z[:, self.channels])
        cut = np.zeros((*x.shape[:2], starts.shape[1], 2 * self.n_bins), dtype=np.float32)
        white = np.empty(max(z.shape[2], self.segment), dtype=np.float32)
        _cut(x, lengths.copy(), np.array(self.whitening), starts, counts, self.taper, white, cut)
        spectra = fft.rfft(cut, overwrite_x=True)
        power = np.zeros((*x.shape[:2], len(self.bands)), dtype=np.float32)
        _add_power(spectra.view(np.float32), counts, self.widest, power)
        return starts, spectra, power

    def describe(self, power: Any, library: Any) -> Any:
        """Turn the bands' power into features. `library` is numpy or torch."""
        logs = library.log(power)
        level = logs[..., : self.n_bins].mean(2)[..., None]
        bands = logs[..., :-1] - level if self.logarithmic else power[..., :-1] / library.exp(level)
        return library.concat([bands, level], axis=2).reshape(power.shape[0], -1)

    def features(self, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return self.describe(self._transform(z, lengths)[2], np)

    def explain(self, z: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, Tracer]:
        starts, spectra, power = self._transform(z, lengths)
        raw = self.describe(power, np)

        def tracer(center: np.ndarray, effect: np.ndarray) -> np.ndarray:
            totals = (effect * (raw - center)).reshape(power.shape).astype(np.float64)
            evidence = np.zeros(z.shape)
            for sign in (1, -1):
                part = np.maximum(sign * totals, 0)
                spread = self._energy(part / power, starts, spectra, z.shape[2]) + 1e-30
                spread *= np.arange(z.shape[2]) < lengths[:, None, None]
                spread /= spread.sum(axis=2, keepdims=True)
                evidence[:, self.channels] += sign * part.sum(axis=2, keepdims=True) * spread
            return evidence

        return raw, tracer

    def _energy(
        self, weights: np.ndarray, starts: np.ndarray, spectra: np.ndarray, length: int
    ) -> np.ndarray:
        """Return where in time the bands' power lies, each band counted with its weight."""
        first, stop = self.bands.T
        gains = np.zeros((*weights.shape[:2], self.n_bins + 1))
        for width in np.unique(stop - first):
            these = weights[..., stop - first == width] / width
            these = these.reshape(*gains.shape[:2], -1, self.n_bins // width).sum(axis=2)
            gains[..., 1:] += these.repeat(width, axis=2)
        energy = np.square(fft.irfft(spectra * np.sqrt(gains)[:, :, None])[..., : self.segment])
        out = np.zeros((*gains.shape[:2], length + self.segment))
        for i, j in np.ndindex(starts.shape):
            out[i, :, starts[i, j] : starts[i, j] + self.segment] += energy[i, :, j]
        return out[..., :length]

    def channel_shares(self, n_channels: int) -> np.ndarray:
        return 1.0 * (self.channels.repeat(len(self.bands))[:, None] == np.arange(n_channels))

    def passbands(self, frequencies: np.ndarray) -> np.ndarray:
        bins = np.rint(frequencies * 2 * self.n_bins).clip(1) - 1
        inside = (self.bands[:, :1] <= bins) & (bins < self.bands[:, 1:])
        return np.tile(1.0 * inside, (len(self.channels), 1))

    def feature_names(self) -> list[str]:
        """Frequencies are in cycles per time point."""
        edges = (self.bands[:-1] + 0.5) / (2 * self.n_bins)
        bands = [f"band{low:.5f}-{high:.5f}" for low, high in edges]
        return [f"spectrum_ch{c}_{band}" for c in self.channels for band in [*bands, "level"]]


def place_segments(lengths: Any, longest: int, segment: int, library: Any) -> tuple[Any, Any]:
    """Return the starts, (n, most segments), and how many count. `library` is numpy or torch.

    The last segment ends with the series. A series shorter than one is followed by zeros.
    """
    hop = segment // 2
    last = (lengths - segment).clip(min=0)
    steps = library.arange(0, max(longest - segment, 0) + hop, hop, device=lengths.device)
    return library.minimum(steps, last[:, None]), (last + hop - 1) // hop + 1


def add_floor(power: Any, mean_power: Any) -> Any:
    # Adding the absolute floor would not do: ONNX's optimiser drops so small a term.
    return power + (_RELATIVE_FLOOR * mean_power).clip(min=_FLOOR)


@partial(kernel, fastmath={"reassoc", "contract"})  # a series' sums depend on its own length alone
def _cut(
    z: np.ndarray,
    lengths: np.ndarray,
    whitening: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    taper: np.ndarray,
    white: np.ndarray,  # scratch
    out: np.ndarray,  # (n, n_channels, most segments, padded segment), zeros
) -> None:
    for i in range(z.shape[0]):
        n = min(len(taper), lengths[i])
        for c in range(z.shape[1]):
            whiten_row(whitening, c, z[i], lengths[i], white)
            for j in range(counts[i]):
                x, total = white[starts[i, j] :], np.float32(0)
                for t in range(n):
                    total += x[t] - x[0]
                mean = total / np.float32(n) + x[0]
                for t in range(n):
                    out[i, c, j, t] = (x[t] - mean) * taper[t]


@kernel
def _add_power(
    spectra: np.ndarray,  # (n, n_channels, most segments, 2 * (n_bins + 1)): real, imaginary, ...
    counts: np.ndarray,
    widest: np.ndarray,  # (n_bands,), the widest band around each
    power: np.ndarray,  # (n, n_channels, n_bands), zeros; the last band is the whole
) -> None:
    n_bins, n_bands = spectra.shape[3] // 2 - 1, power.shape[2] - 1
    for i in range(power.shape[0]):
        for c in range(power.shape[1]):
            p, share, whole = power[i, c], np.float32(1 / counts[i]), np.float32(0)
            for j in range(counts[i]):
                x = spectra[i, c, j]
                for b in range(n_bins):
                    p[b] += (x[2 * b + 2] * x[2 * b + 2] + x[2 * b + 3] * x[2 * b + 3]) * share
            for b in range(n_bands - n_bins):  # each band averages a few of the width before it
                for narrower in range(BAND_RATIO * b, BAND_RATIO * (b + 1)):
                    p[n_bins + b] += p[narrower] / np.float32(BAND_RATIO)
            for b in range(n_bins):
                whole += p[b]
            p[n_bands] = whole / n_bins
            floor = np.float32(max(_RELATIVE_FLOOR * p[n_bands], _FLOOR))
            for b in range(n_bands + 1):
                p[b] += p[widest[b]] + floor
