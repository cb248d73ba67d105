"""The covariance family: how the channels move together, at each time scale.

Scale `j` is the series averaged in runs of `2**j` points. Its steps from run to run are whitened.
The features are each channel's log power, and each pair's correlation on Fisher's scale. They do
the work of the covariance's matrix logarithm, and need only products.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from tsfeat._core.compiling import kernel
from tsfeat.alt.default._family import Tracer
from tsfeat.alt.default._whitening import fit_whitening, whiten_row

POWER_FLOOR = 1e-3  # of the usual power
CORRELATION_LIMIT = 0.99  # keeps Fisher's transform finite
_MOST_SCALES = 7
_FEWEST_RUNS = 4
_MOST_FEATURES = 1100


@dataclass(frozen=True, eq=False)
class Covariance:
    """Features are ordered scale, then the upper triangle of the matrix, row by row."""

    channels: np.ndarray
    whitening: np.ndarray  # (scale, channel, channel)

    name: ClassVar[str] = "covariance"
    statistics: ClassVar[tuple[str, ...]] = ("power", "correlation")

    @classmethod
    def learn(
        cls, sample: Iterable[tuple[np.ndarray, np.ndarray]], channels: np.ndarray, length: int
    ) -> Self:
        """`sample` has pieces `(z, lengths)` of the training series; scales go up to `length`."""
        n = len(channels)
        most = min(_MOST_SCALES, _MOST_FEATURES // (n * (n + 1) // 2))
        n_scales = max(1, min(most, (length // _FEWEST_RUNS).bit_length()))
        plain = cls(channels, np.tile(np.eye(n, dtype=np.float32), (n_scales, 1, 1)))
        matrices = np.vstack([plain._matrices(*piece, keep_steps=False)[0] for piece in sample])
        whitening = [fit_whitening(matrices[:, scale]) for scale in range(n_scales)]
        return replace(plain, whitening=np.array(whitening))

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(len(self.channels))

    @property
    def n_features(self) -> int:
        return len(self.whitening) * len(self.pairs[0])

    def _matrices(
        self, z: np.ndarray, lengths: np.ndarray, keep_steps: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariances, (n, scale, channel, channel), and the whitened steps."""
        n_scales, n_channels, _ = self.whitening.shape
        runs = np.ascontiguousarray(z[:, self.channels])
        steps = np.zeros((len(z) * n_scales if keep_steps else 1, *runs.shape[1:]), np.float32)
        out = np.empty((len(z), n_scales, n_channels, n_channels), dtype=np.float32)
        _covary(runs, lengths.copy(), np.array(self.whitening), np.empty_like(runs[0]), steps, out)
        return out, steps

    def _describe(self, matrices: np.ndarray) -> np.ndarray:
        features = describe(matrices, self.pairs[0], self.pairs[1], np)
        return np.ascontiguousarray(features).reshape(len(matrices), -1)

    def features(self, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return self._describe(self._matrices(z, lengths, keep_steps=False)[0])

    def explain(self, z: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, Tracer]:
        matrices, steps = self._matrices(z, lengths, keep_steps=True)
        raw = self._describe(matrices)

        def tracer(center: np.ndarray, effect: np.ndarray) -> np.ndarray:
            # A feature's evidence goes to its channels, and there to where their power lies.
            shape = (len(z), len(self.whitening), -1)
            totals = (effect * (raw - center)).reshape(shape) @ self._halves()
            power = np.square(steps, dtype=np.float64).reshape(*totals.shape, -1)
            times, evidence = np.arange(z.shape[2]), np.zeros(z.shape)
            inside = (times < lengths[:, None])[:, None]
            for scale in range(len(self.whitening)):
                run, here = times >> scale, power[:, scale]
                spread = (here[..., run] + here[..., np.maximum(run - 1, 0)] + 1e-12) * inside
                spread *= totals[:, scale, :, None] / spread.sum(axis=2, keepdims=True)
                evidence[:, self.channels] += spread
            return evidence

        return raw, tracer

    def _halves(self) -> np.ndarray:
        """(pair, channel): a half for each of a pair's channels."""
        one = np.eye(len(self.channels))
        return (one[self.pairs[0]] + one[self.pairs[1]]) / 2

    def channel_shares(self, n_channels: int) -> np.ndarray:
        shares = np.zeros((self.n_features, n_channels))
        shares[:, self.channels] = np.tile(self._halves(), (len(self.whitening), 1))
        return shares

    def passbands(self, frequencies: np.ndarray) -> np.ndarray:
        phase = 2 ** np.arange(len(self.whitening))[:, None] * frequencies
        gains = np.sinc(phase) / np.sinc(frequencies) * np.sin(np.pi * phase)
        return np.repeat(gains**2, len(self.pairs[0]), axis=0)

    def feature_names(self) -> list[str]:
        pairs = [
            f"ch{a}_power" if a == b else f"ch{a}+{b}_correlation"
            for a, b in zip(*(self.channels[side] for side in self.pairs), strict=True)
        ]
        scales = range(len(self.whitening))
        return [f"covariance_step{2**scale}_{pair}" for scale in scales for pair in pairs]


def describe(matrices: Any, rows: Any, columns: Any, library: Any) -> Any:
    """Turn covariances into features. `library` is numpy or torch."""
    flat, n = matrices.reshape(*matrices.shape[:2], -1), matrices.shape[-1]
    left, right = (flat[..., side * (n + 1)] + POWER_FLOOR for side in (rows, columns))
    r = CORRELATION_LIMIT * flat[..., rows * n + columns] / library.sqrt(left * right)
    return library.log(library.where(rows == columns, left, library.sqrt((1 + r) / (1 - r))))


@partial(kernel, fastmath={"reassoc", "contract"})  # a series' sums depend on its own length alone
def _covary(
    runs: np.ndarray,  # (n, n_channels, T), overwritten scale by scale
    lengths: np.ndarray,
    whitening: np.ndarray,
    plain: np.ndarray,  # (n_channels, T), scratch
    steps: np.ndarray,  # (n * n_scales, n_channels, T) to keep the whitened steps, or 1 as scratch
    out: np.ndarray,  # (n, n_scales, n_channels, n_channels)
) -> None:
    n_scales, n_channels = out.shape[1], out.shape[2]
    for i in range(len(runs)):
        for scale in range(n_scales):
            n, white = (lengths[i] >> scale) - 1, steps[(i * n_scales + scale) % len(steps)]
            for c in range(n_channels):
                x = runs[i, c]
                for t in range(n):
                    plain[c, t] = x[t + 1] - x[t]
                for t in range((n + 1) // 2):
                    x[t] = x[2 * t] + plain[c, 2 * t] * np.float32(0.5)
            for c in range(n_channels):
                whiten_row(whitening[scale], c, plain, n, white[c])
                for other in range(c + 1):
                    total = np.float32(0)
                    for t in range(n):
                        total += white[c, t] * white[other, t]
                    out[i, scale, c, other] = out[i, scale, other, c] = total / max(n, 1)
