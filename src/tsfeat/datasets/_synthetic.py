"""Seeded synthetic data for examples and tests."""

import numpy as np


def make_series(
    n_series: int = 200,
    n_channels: int = 1,
    n_timepoints: int = 128,
    n_classes: int = 3,
    noise: float = 0.5,
    random_state: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Make noisy oscillations whose frequency tells the class.

    Phase and amplitude are random, so no single time point tells it.

    Parameters
    ----------
    n_series, n_channels, n_timepoints : int
        The shape of `X`.
    n_classes : int
        Classes take turns, with periods from 24 down to 6 time points.
    noise : float
        Deviation of the white noise, beside an amplitude of about 1.
    random_state : int or None
        Seed.

    Returns
    -------
    X : ndarray of shape (n_series, n_channels, n_timepoints)
    y : ndarray of shape (n_series,)

    Examples
    --------
    >>> X, y = make_series(n_series=6, random_state=0)
    >>> X.shape, y.tolist()
    ((6, 1, 128), [0, 1, 2, 0, 1, 2])
    """
    rng = np.random.default_rng(random_state)
    y = np.arange(n_series) % n_classes
    shape = (n_series, n_channels, 1)
    period = np.geomspace(24, 6, n_classes)[y, None, None] * rng.uniform(0.95, 1.05, shape)
    cycles = np.arange(n_timepoints) / period + rng.random(shape)
    X = rng.uniform(0.7, 1.3, shape) * np.sin(2 * np.pi * cycles)
    return X + rng.normal(0, noise, X.shape), y
