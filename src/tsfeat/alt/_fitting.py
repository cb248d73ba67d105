"""The stage of a fit that both estimators share: from a learned method to scaled features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsfeat._core.series import Series
from tsfeat.alt._method import Method
from tsfeat.alt._model import Model, run_model
from tsfeat.alt._training import Settings

Progress = Callable[[float], object] | None

_KEPT_FEATURES = 2**27  # half a gigabyte; beyond that they are computed again when needed


@dataclass(frozen=True)
class TrainingFeatures:
    """The scaled features of the training series, kept in memory if they fit."""

    model: Model
    series: Series
    settings: Settings
    progress: Progress
    kept: np.ndarray | None

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        if self.kept is not None:
            return self.kept[rows]
        if self.progress:  # the read-out passes over the series twice
            self.progress(len(rows) / 2)
        workers, device = self.settings.n_workers, self.settings.device
        return run_model(self.model, self.series, workers, device, rows=rows)


def scale_features(
    method: Method,
    series: Series,
    settings: Settings,
    progress: Progress,
    rng: np.random.Generator,
    *,
    for_readout: bool,
) -> TrainingFeatures:
    """Fit the scaling on all the series or, if their features would not fit, on a sample."""
    n, d = len(series), method.n_features
    keep = n * d <= _KEPT_FEATURES
    sample = None if keep else rng.choice(n, min(n, max(2, _KEPT_FEATURES // 4 // d)), False)
    raw = run_model(
        Model(method),
        series,
        settings.n_workers,
        settings.device,
        rows=sample,
        progress=progress if keep else None,
    )
    scaling, scaled = method.fit_scaling(raw, for_readout, rng)
    model = Model(method, scaling)
    return TrainingFeatures(model, series, settings, progress, scaled if keep else None)
