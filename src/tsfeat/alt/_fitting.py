"""The stage of a fit that both estimators share: from a learned method to scaled features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tsfeat._core.series import Series
from tsfeat.alt._method import Method
from tsfeat.alt._model import Model, run_model
from tsfeat.alt._training import Settings, TrainingSet
from tsfeat.alt.readout import Block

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

    def __call__(self, rows: np.ndarray, blocks: list[Block]) -> list[np.ndarray]:
        if self.kept is not None:
            return [self.kept[rows, block.columns] for block in blocks]
        if self.progress:  # the read-out passes over the series twice
            self.progress(len(rows) / 2)
        workers, device = self.settings.n_workers, self.settings.device
        features = run_model(self.model, self.series, workers, device, rows=rows)
        return [np.ascontiguousarray(features[:, block.columns]) for block in blocks]


def scale_features(
    method: Method,
    training: TrainingSet,
    settings: Settings,
    progress: Progress,
    rng: np.random.Generator,
) -> TrainingFeatures:
    """Fit the scaling on all the series or, if their features would not fit, on a sample."""
    series = training.series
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
    wild = training.wild if sample is None else training.wild[sample]
    if wild.any() and not wild.all():
        scaling, _ = method.fit_scaling(raw[~wild], settings.for_readout, rng)
        scaled = scaling.apply(raw)
    else:
        scaling, scaled = method.fit_scaling(raw, settings.for_readout, rng)
    model = Model(method, scaling)
    return TrainingFeatures(model, series, settings, progress, scaled if keep else None)
