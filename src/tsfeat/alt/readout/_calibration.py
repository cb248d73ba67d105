"""Turning held-out scores into probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from tsfeat.alt.readout._scores import Calibration


def calibrate(scores: np.ndarray, wanted: np.ndarray, with_shift: bool) -> Calibration:
    """Fit the softmax of the logits to `wanted`: probabilities, each row times its weight."""
    n_targets = scores.shape[1]
    wanted = wanted / wanted.sum()
    mass = wanted.sum(axis=1, keepdims=True)
    n_shifts = n_targets if with_shift else 0

    def unpack(x: np.ndarray) -> Calibration:
        return Calibration(float(np.exp(x[0])), x[1:] if with_shift else np.zeros(n_targets))

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        calibration = unpack(x)
        logs = log_softmax(calibration.logits(scores), axis=1)
        error = mass * np.exp(logs) - wanted
        slope = calibration.sharpness * (error * scores).sum()
        return -(wanted * logs).sum(), np.append(slope, error.sum(axis=0)[:n_shifts])

    start, bounds = [1.0] + [0.0] * n_shifts, [(-5, 5)] + [(-500, 500)] * n_shifts
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)
