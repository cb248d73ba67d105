"""`ALTRegressor`. Pickles name this module, so it stays where it is."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from tsfeat._core.checks import make_rng
from tsfeat._core.evidence import Contrast, in_shape_of
from tsfeat._core.input import check_series
from tsfeat._core.labels import encode_groups
from tsfeat._core.scaling import channel_scaling
from tsfeat._core.state import fitting
from tsfeat.alt._base import ALTBase
from tsfeat.alt._fitting import fit_features
from tsfeat.alt._parameters import check_settings, count_threads, progress_bar
from tsfeat.alt._targets import check_targets, fit_targets, target_bins
from tsfeat.alt._training import describe_training_set, drop_unweighted
from tsfeat.alt.default import DefaultMethod, trace_logits
from tsfeat.alt.readout import check_size


class ALTRegressor(RegressorMixin, ALTBase):
    """Predict one or several numbers from each series.

    It has the feature families and the read-out of `ALTTransformer`. Where held-out series show
    that little can be predicted, it falls back toward the training mean. It is our extension: the
    ALT paper only classifies.

    Parameters
    ----------
    windows : "auto" or list of (r, l, k)
        Span, law length and stride, as in `ALTTransformer`.
    families : "auto" or list of str
        The descriptions to choose among, as in `ALTTransformer`.
    max_laws : "auto" or int
        A total budget. `"auto"` stands for twice as many laws as in `ALTTransformer`.
    n_jobs : int or None
        Threads; -1 is one per core.
    device : str
        `"cpu"`, `"cuda"` or `"cuda:<index>"`.
    random_state : int, numpy generator or None
        Seed.
    verbose : int
        1 shows a progress bar.

    Attributes
    ----------
    family_weights_ : dict
        Each family's share of the read-out, chosen on held-out series.
    windows_ : list of (r, l, k)
        The distinct windows in use.
    n_outputs_ : int
        Targets.
    n_channels_in_, n_timepoints_in_ : int
        Channels, and the longest training length.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> period = rng.uniform(8, 20, 200)
    >>> X = np.sin(2 * np.pi * np.arange(100) / period[:, None]) + rng.normal(0, 0.3, (200, 100))
    >>> ALTRegressor(random_state=0).fit(X[:150], period[:150]).score(X[150:], period[150:]) > 0.95
    True
    """

    def __init__(
        self,
        windows: Any = "auto",
        families: Any = "auto",
        max_laws: int | str = "auto",
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.windows = windows
        self.families = families
        self.max_laws = max_laws
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Find the laws, and fit the read-out.

        Parameters
        ----------
        X : table, 3-D array or list of arrays
            As for `ALTTransformer`.
        y : array-like of shape (n_series,) or (n_series, n_outputs)
            Numbers, at any offset and scale.
        groups : array-like of shape (n_series,), optional
            Subjects or recordings, so that the model is chosen for new ones.
        sample_weight : array-like of shape (n_series,), optional
            Each series' weight in the read-out. One of weight zero is left out altogether.
        """
        with fitting(self):
            series = check_series(self, X, reset=True)
            settings, rng = check_settings(self, None, 1.0, 1.0, True), make_rng(self.random_state)
            # A class survives some noise in the scores, but a number shows all of it.
            settings = replace(settings, auto_factor=2)
            targets, groups = check_targets(y, len(series)), encode_groups(groups, len(series))
            rows, series, weights = drop_unweighted(series, sample_weight)
            self.target_shape_ = targets.shape[1:]
            targets = targets.reshape(len(targets), -1)[rows]
            training = describe_training_set(
                series,
                DefaultMethod.make_reader(*channel_scaling(series)),
                target_bins(targets),
                weights,
                None if groups is None else groups[rows],
                settings,
                rng,
            )
            with progress_bar(self.verbose, "fit", len(series)) as progress:
                method = DefaultMethod.learn(training, settings, rng)
                check_size(len(series), method.blocks, targets.shape[1])
                features, self.familiarity_ = fit_features(
                    method, training, settings, progress, rng
                )
                readout = fit_targets(features, training, targets, rng)
            self._keep(replace(features.model, readout=readout))
            self.n_outputs_ = targets.shape[1]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the targets, in the shape that `y` had."""
        return self._outputs(X).reshape(-1, *self.target_shape_)

    def explain(self, X: Any, target: int | None = None) -> np.ndarray | list[np.ndarray]:
        """Return what each channel and time point adds to the prediction, in the shape of `X`.

        A series' values are in the target's units. They add up to its prediction, less that for
        a series of average features. With several targets, `target` is the column to explain.
        """
        stages, series = self._stages("explain"), check_series(self, X, reset=False)
        contrast = Contrast.of_column(self.n_outputs_, target, len(series))
        chunks = trace_logits(stages, series, contrast, count_threads(self.n_jobs))
        return in_shape_of(X, series, chunks)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.target_tags.multi_output = True
        return tags
