"""The signals that laws read: the series itself, its shape, and its envelope."""

from functools import partial

import numpy as np

from tsfeat._core.compiling import kernel

FLAT = 1e-5  # a channel that varies less than this, in training deviations, counts as flat
ENVELOPE_FLOOR = 0.1  # of the mean activity; keeps the logarithm of a still stretch finite
ENVELOPE_POINTS = 4


def signal_of(family: str, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return what a family's laws read. Like `z`, it is zero in the padding.

    "shape" centres and scales each channel within the series, so it ignores gain and offset.
    "envelope" is the logarithm of the local activity over its mean, and so shows modulation.
    """
    if family == "laws":
        return z
    is_envelope = family == "envelope"
    out = np.full(z.shape, is_envelope, dtype=np.float32)
    _fill(z, lengths.copy(), is_envelope, out)
    return np.log(out, out=out) if is_envelope else out


@partial(
    kernel, fastmath={"reassoc"}
)  # the sums are in double precision, so their order does not show
def _fill(z: np.ndarray, lengths: np.ndarray, is_envelope: bool, out: np.ndarray) -> None:
    for i in range(z.shape[0]):
        for c in range(z.shape[1]):
            x, y, n = z[i, c], out[i, c], lengths[i]
            first = second = 0.0
            if is_envelope:
                for t in range(n - 1):
                    y[t] = abs(x[t + 1] - x[t])
                    first += y[t]
                y[n - 1] = 0
                gain = np.float32(1 / (ENVELOPE_POINTS * (first / n + FLAT)))
                a = b = d = np.float32(0)
                for t in range(n):
                    a, b, d, y[t] = (
                        b,
                        d,
                        y[t],
                        (a + b + d + y[t]) * gain + np.float32(ENVELOPE_FLOOR),
                    )
            else:
                for t in range(n):
                    offset = np.float64(x[t] - x[0])
                    first += offset
                    second += offset * offset
                mean = first / n
                gain = np.float32(1 / (np.sqrt(abs(second / n - mean * mean)) + FLAT))
                for t in range(n):
                    y[t] = (x[t] - x[0] - np.float32(mean)) * gain
