"""What each family of features offers."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np

# (center, effect) -> evidence, (n, n_channels, T). `effect`, (n, n_features), is what a unit of
# each feature's departure from `center` adds to the logit.
Tracer = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Family(Protocol):
    """One description of a series. `z` is standardised, (n, n_channels, T), and zero in padding."""

    statistics: ClassVar[tuple[str, ...]]  # saved, so that a later change of them is noticed

    @property
    def name(self) -> str: ...

    @property
    def n_features(self) -> int: ...

    def features(self, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the raw features, (n, n_features), in float32."""

    def explain(self, z: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, Tracer]:
        """Return the raw features, and a function that traces them back to time points."""

    def channel_shares(self, n_channels: int) -> np.ndarray:
        """Return how each feature divides among the channels, (n_features, n_channels)."""

    def passbands(self, frequencies: np.ndarray) -> np.ndarray:
        """Return the power that each feature lets through, (n_features, n_frequencies)."""
