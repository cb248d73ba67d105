"""Turning held-out scores into probabilities."""

import numpy as np
from scipy.optimize import minimize

from tsfeat.alt.readout._scores import Calibration

_SHIFT_DOUBT = 0.5  # logits; how far a shift is likely to lie from the expected one


def calibrate(scores: np.ndarray, wanted: np.ndarray, expected: np.ndarray) -> Calibration:
    """Fit the softmax of the logits to `wanted`: probabilities, each row times its weight.

    The shift leaves the `expected` one only as far as the rows give reason to.
    """
    wanted = wanted / wanted.sum()
    mass = wanted.sum(axis=1, keepdims=True)
    pull = np.square(mass).sum() / _SHIFT_DOUBT**2

    def unpack(x: np.ndarray) -> Calibration:
        return Calibration(float(np.exp(x[0])), expected + x[1:])

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        calibration = unpack(x)
        logs = calibration.logits(scores)
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        error = mass * np.exp(logs) - wanted
        slope = np.append(
            calibration.sharpness * (error * scores).sum(), error.sum(0) + pull * x[1:]
        )
        return pull / 2 * np.square(x[1:]).sum() - (wanted * logs).sum(), slope

    start, bounds = [1.0] + [0.0] * len(expected), [(-5, 5)] + [(None, None)] * len(expected)
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-5).x)
