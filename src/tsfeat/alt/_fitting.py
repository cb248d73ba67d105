"""The stage of a fit that both estimators share: from a learned method to scaled features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tsfeat._core.series import Series
from tsfeat.alt._familiarity import Familiarity
from tsfeat.alt._folds import vote_folds
from tsfeat.alt._method import Method
from tsfeat.alt._model import Model, run_model
from tsfeat.alt._training import Settings, TrainingSet
from tsfeat.alt.readout import Problem, count_steps

Progress = Callable[[float], object] | None

_KEPT_FEATURES = 2**27  # half a gigabyte; beyond that they are computed again when needed
_RAW_SAMPLE = 1000  # series that are described in a fit that needs no scaling
_FAMILIARITY_FOLDS = 4


@dataclass(frozen=True)
class TrainingFeatures:
    """The features of the training series, kept in memory if they fit."""

    model: Model
    series: Series
    settings: Settings
    progress: Progress
    kept: np.ndarray | None

    def problem(self, targets: np.ndarray, weights: np.ndarray, fold: np.ndarray) -> Problem:
        features = partial(self._features, n_passes=1 + count_steps(targets.shape[1]))
        return Problem(
            features, self.model.method.blocks, targets, weights, fold, self.settings.n_workers
        )

    def _features(self, rows: np.ndarray | slice, n_passes: int) -> np.ndarray:
        if self.kept is not None:
            return self.kept[rows]
        rows = np.arange(*rows.indices(len(self.series))) if isinstance(rows, slice) else rows
        if self.progress:
            self.progress(len(rows) / n_passes)
        workers, device = self.settings.n_workers, self.settings.device
        return run_model(self.model, self.series, workers, device, rows=rows)


def fit_features(
    method: Method,
    training: TrainingSet,
    settings: Settings,
    progress: Progress,
    rng: np.random.Generator,
    *,
    scaled: bool = True,
) -> tuple[TrainingFeatures, Familiarity | None]:
    """Learn how the features are spread: on all the series or, if those are too many, a sample."""
    series, n, d = training.series, len(training.series), method.n_features
    if not (scaled or method.judges_familiarity):
        return TrainingFeatures(Model(method), series, settings, progress, None), None
    keep = n * d <= _KEPT_FEATURES and (scaled or n <= _RAW_SAMPLE)
    size = min(n, max(2, _KEPT_FEATURES // 4 // d), n if scaled else _RAW_SAMPLE)
    rows = np.arange(n) if keep else rng.choice(n, size, replace=False)
    workers, device = settings.n_workers, settings.device
    values = run_model(
        Model(method), series, workers, device, rows=rows, progress=progress if keep else None
    )
    tame = ~training.wild[rows] | training.wild[rows].all()
    familiarity = None
    if method.judges_familiarity:
        familiarity = _fit_familiarity(method, training, values, rows, tame, rng)

    scaling = None
    if scaled and tame.all():
        scaling, values = method.fit_scaling(values, settings, rng)
    elif scaled:
        scaling, _ = method.fit_scaling(values[tame], settings, rng)
        values = scaling.apply(values)
    model = Model(method, scaling)
    return TrainingFeatures(
        model, series, settings, progress, values if keep else None
    ), familiarity


def _fit_familiarity(
    method: Method,
    training: TrainingSet,
    raw: np.ndarray,
    rows: np.ndarray,
    tame: np.ndarray,
    rng: np.random.Generator,
) -> Familiarity:
    """Use the first family's features; the later ones are made to ignore level and gain."""
    columns = Familiarity.choose_columns(method.blocks[0].width)
    x = np.hstack([raw.take(columns, axis=1), training.levels[rows]])[tame]
    fold = vote_folds(training, rng, most=_FAMILIARITY_FOLDS)[0]
    rows = rows[tame]
    return Familiarity.fit(columns, rows, x, training.codes[rows], fold[rows])
