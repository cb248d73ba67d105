"""The few functions that each method offers. Everything outside its folder uses only these."""

from typing import Any, ClassVar, Protocol, Self

import numpy as np

from tsfeat._core.series import Reader
from tsfeat.alt._scaling import Scaling
from tsfeat.alt._training import Settings, TrainingSet
from tsfeat.alt.readout import Block, Readout


class Method(Protocol):
    """A way from standardised series to features. An instance holds what it has learned."""

    name: ClassVar[str]
    needs_classes: ClassVar[bool]
    judges_familiarity: ClassVar[bool]
    learn_share: ClassVar[float]  # what learn_size="auto" means
    scaling_type: ClassVar[type[Scaling]]

    @property
    def reader(self) -> Reader: ...

    @property
    def windows(self) -> np.ndarray:
        """The rows (l, s, k) in use, perhaps with repeats."""

    @property
    def n_features(self) -> int: ...

    @property
    def blocks(self) -> list[Block]:
        """How the read-out should divide the features."""

    @staticmethod
    def make_reader(center: np.ndarray, scale: np.ndarray) -> Reader:
        """Say how series are read, given each channel's training mean and deviation."""

    @classmethod
    def learn(cls, training: TrainingSet, settings: Settings, rng: np.random.Generator) -> Self: ...

    def fit_scaling(
        self, raw: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> tuple[Scaling, np.ndarray]:
        """Return the scaling, and `raw` scaled by it. `raw` may be overwritten."""

    def run(
        self,
        z: np.ndarray,
        lengths: np.ndarray,
        scaling: Scaling | None,
        readout: Readout | None,
        device: str,
    ) -> np.ndarray:
        """Return raw features, scaled features or scores, as far as the stages are given."""

    def chunk_limits(self, n: int, length: int, n_workers: int, max_values: int) -> tuple[int, int]:
        """Return the most values and the most series for one chunk of `n` series."""

    def feature_names(self, classes: np.ndarray | None) -> list[str]: ...

    def state(self) -> dict[str, Any]:
        """Return plain arrays and builtins, in a layout that no kernel dictates."""

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self: ...
