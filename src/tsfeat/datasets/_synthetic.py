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
    n_series : int
        The number of series.
    n_channels : int
        Channels in each.
    n_timepoints : int
        The length of each.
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


def make_bursts(
    n_series: int = 200, n_timepoints: int = 200, random_state: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make three channels of noise, with a slow or a fast burst somewhere in the second.

    The burst lasts a tenth of the length. Since its place is known, it can test an explanation.

    Returns
    -------
    X : ndarray of shape (n_series, 3, n_timepoints)
    y : ndarray of shape (n_series,)
        "slow" or "fast".
    where : boolean ndarray of shape (n_series, n_timepoints)
        The time points of the burst.

    Examples
    --------
    >>> X, y, where = make_bursts(n_series=2, random_state=0)
    >>> y.tolist(), where.sum(axis=1).tolist()
    (['slow', 'fast'], [20, 20])
    """
    rng = np.random.default_rng(random_state)
    fast, width = np.arange(n_series) % 2, n_timepoints // 10
    t = np.arange(n_timepoints) - rng.integers(n_timepoints - width + 1, size=(n_series, 1))
    where = (t >= 0) & (t < width)
    X = rng.normal(size=(n_series, 3, n_timepoints))
    X[:, 1] += where * 3 * np.sin(2 * np.pi * t / np.where(fast, 4, 10)[:, None])
    return X, np.array(["slow", "fast"])[fast], where
