"""`ALTTransformer`. Pickles name this module, so it stays where it is."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from tsfeat._core.checks import (
    check_memory,
    device_or_cpu,
    is_one_of,
    make_rng,
    require,
    require_choice,
)
from tsfeat._core.evidence import in_shape_of, target_codes
from tsfeat._core.input import check_fitted, check_input_features, check_series
from tsfeat._core.labels import class_weights, encode_groups, encode_labels, holds_classes
from tsfeat._core.series import Series, channel_scaling
from tsfeat._core.state import fitting, restore_state, saved_state
from tsfeat.alt._fitting import scale_features
from tsfeat.alt._format1 import migrate
from tsfeat.alt._method import Method
from tsfeat.alt._model import Model, run_model
from tsfeat.alt._parameters import check_settings, count_threads, progress_bar
from tsfeat.alt._saving import from_plain, to_plain
from tsfeat.alt._scaling import Scaling
from tsfeat.alt._training import describe_training_set
from tsfeat.alt._votes import TrainingScores, fit_classes
from tsfeat.alt._windows import as_triples
from tsfeat.alt.default import DefaultMethod
from tsfeat.alt.default._evidence import trace_logits
from tsfeat.alt.default._names import describe_laws, law_weights
from tsfeat.alt.paper import PaperMethod, check_statistics
from tsfeat.alt.readout import Readout, check_size


def _votes(alt: "ALTTransformer") -> bool:
    if not is_one_of(alt.output, "votes"):
        raise AttributeError(f"output={alt.output!r} only transforms; output='votes' classifies.")
    return True


class ALTTransformer(ClassifierMixin, TransformerMixin, BaseEstimator):
    """Turn series into features through linear laws, and classify them.

    A law is the linear relation that a short stretch of a training series most nearly obeys
    (Kurbucz et al., 2025). The default is our extension of that paper: it picks the windows
    itself, describes each law separately, and sums the result into one vote per class. The
    paper's own method is `windows=[...], statistics=[...], max_laws=None, output="raw"`.

    To keep labels from leaking, `transform` recognises training series and gives them the votes
    of a read-out that has not seen them. `predict` treats every series alike.

    Parameters
    ----------
    windows : "auto" or list of (r, l, k)
        The paper's triples: span, law length and stride. `2l - 2` must divide `r - 1`.
    statistics : "auto" or list of str
        `"auto"` is three statistics per law. The paper's are named `"<row>-<series>"`, with
        `mean`, `all` or a percentile such as `p5`, then `mean`, `variance`, `moment3`, `moment4`
        or `kurtosis`.
    output : {"votes", "scaled", "raw"}
        One column per class, standardised features, or the features as they are. The last two
        only transform, and with `statistics="auto"` need no class labels.
    max_laws : "auto", int or None
        A total budget. `"auto"` is 2,048, or for the paper's statistics 256 per window, class
        and channel. None keeps every law, for the paper's statistics only.
    learn_size : "auto" or float
        The share of each class that gives laws, at least two series. `"auto"` is 1.0, or 0.25
        for the paper's statistics.
    class_weight : None, "balanced" or dict
        Moves `predict` and the probabilities, not the votes.
    n_jobs : int or None
        Threads; -1 is one per core. The result does not depend on it.
    device : "cpu", "cuda" or "cuda:<index>"
        Where series meet laws. A model fitted on a GPU uses the CPU where there is none.
    random_state : int, numpy generator or None
        Seed.
    verbose : int
        1 shows a progress bar.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels, if there were any.
    learn_indices_ : ndarray
        The training rows that could give laws.
    windows_ : list of (r, l, k)
        The distinct windows in use.
    n_channels_in_, n_timepoints_in_ : int
        Channels, and the longest training length.

    Examples
    --------
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn.svm import SVC
    >>> from tsfeat.datasets import make_series
    >>> X, y = make_series(random_state=0)
    >>> model = Pipeline([("alt", ALTTransformer(random_state=0)), ("svm", SVC())])
    >>> model.fit(X[:100], y[:100]).score(X[100:], y[100:])
    1.0
    >>> model["alt"].windows_[:3]
    [(9, 5, 1), (17, 5, 1), (25, 5, 1)]
    >>> ALTTransformer(windows=[(24, 4, 1)]).fit(X, y)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: Window (24, 4, 1) is not valid: ... The nearest valid: (19, 4, 1) and (25, 4, 1).
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        windows: Any = "auto",
        statistics: Any = "auto",
        output: str = "votes",
        max_laws: int | str | None = "auto",
        learn_size: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.windows = windows
        self.statistics = statistics
        self.output = output
        self.max_laws = max_laws
        self.learn_size = learn_size
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Find the laws, and fit the scaling and the read-out that `output` needs.

        Parameters
        ----------
        X : table, 3-D array or list of arrays
            `(n_series, n_timepoints)`, `(n_series, n_channels, n_timepoints)`, or series of any
            lengths. Trailing NaN is padding; other NaN is interpolated.
        y : array-like of shape (n_series,), optional
            Class labels.
        groups : array-like of shape (n_series,), optional
            Subjects or recordings. Give them when series overlap or are augmented copies.
        """
        with fitting(self):
            self._fit(check_series(self, X, reset=True), y, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """Return `fit(X, y, groups).transform(X)`, without computing anything twice."""
        with fitting(self):
            series = check_series(self, X, reset=True)
            known = self._fit(series, y, groups)
        return self._transform(series) if known is None else known

    def transform(self, X: Any) -> np.ndarray:
        """Return votes, (n_series, n_classes), or features, as `output` says."""
        return self._transform(check_series(self, X, reset=False))

    @available_if(_votes)
    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each series."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(_votes)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities, (n_series, n_classes), calibrated on the leak-free votes."""
        return softmax(self._logits(X), axis=1)

    @available_if(_votes)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return logits, (n_series, n_classes); for two classes, the second's log-odds."""
        logits = self._logits(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    @available_if(_votes)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        return float(super().score(X, y, sample_weight))

    @available_if(_votes)
    def explain(self, X: Any, target: Any = None) -> np.ndarray | list[np.ndarray]:
        """Return the evidence for a class at each channel and time point, in the shape of `X`.

        The read-out is traced back, not sampled. A series' evidence adds up to how far the
        class's logit stands above the mean logit, less the same for a series of average features.

        Parameters
        ----------
        X : table, 3-D array or list of arrays
        target : label or array-like of labels, optional
            The class to explain, for all series or for each; by default, the predicted one.
        """
        stages = self._default_stages("explain")
        series = check_series(self, X, reset=False)
        codes = target_codes(self.classes_, target, len(series))
        chunks = trace_logits(*stages, series, codes, count_threads(self.n_jobs))
        return in_shape_of(X, series, chunks)

    def law_table(self) -> dict[str, Any]:
        """Describe every law, as columns for `pandas.DataFrame`.

        Returns
        -------
        dict
            `law` (its number in the feature names), `bank`, `window` (r, l, k), `step`, the
            `channels` that it reads and their `signs`, whether it reads their `slope`, the
            `class` that gave it, its `taps`, and with `output="votes"` its `weight`: its share of
            the read-out's squared coefficients.
        """
        (banks,) = self._default_method("law_table").families
        table = describe_laws(banks, getattr(self, "classes_", None))
        if self.model_.readout is not None:
            table["weight"] = law_weights(self.model_.readout.coef, banks.shape[0])
        return table

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column by its class, or by its law's window, channels, class and statistic."""
        check_input_features(self, input_features)
        if self.model_.readout is not None:
            names = [f"vote_{label}" for label in self.classes_]
        else:
            names = self.model_.method.feature_names(getattr(self, "classes_", None))
        return np.array(names, dtype=object)

    @property
    def center_(self) -> np.ndarray:
        return self.model_.method.reader.center

    @property
    def scale_(self) -> np.ndarray:
        return self.model_.method.reader.scale

    def _fit(self, series: Series, y: Any, groups: Any) -> np.ndarray | None:
        """Fit, and return the training series' output if that came about on the way."""
        self._check_output()
        statistics = check_statistics(self.statistics)
        kind: type[Method] = PaperMethod if statistics else DefaultMethod
        settings = check_settings(self, statistics, self.learn_size, kind.learn_share)
        rng, n, votes = make_rng(self.random_state), len(series), self.output == "votes"
        codes = np.zeros(n, dtype=np.intp)
        if votes or kind.needs_classes or holds_classes(y):
            self.classes_, codes = encode_labels(y, n, min_classes=1 + votes)
        weights = class_weights(self.class_weight, self.classes_, codes) if votes else np.ones(1)
        training = describe_training_set(
            series,
            kind.make_reader(*channel_scaling(series)),
            codes,
            encode_groups(groups, n),
            settings.learn_share,
            rng,
            labelled=kind.needs_classes or bool(codes.any()),
        )
        self.learn_indices_ = training.learn_rows
        self.training_scores_: TrainingScores | None = None

        with progress_bar(self.verbose, "fit", n) as progress:
            method = kind.learn(training, settings, rng)
            self.model_ = Model(method)
            self.windows_ = list(dict.fromkeys(as_triples(method.windows)))
            if self.output == "raw":
                return None
            if votes:
                check_size(n, method.n_features, len(self.classes_))
            features = scale_features(method, series, settings, progress, rng, for_readout=votes)
            self.model_ = features.model
            if not votes:
                return features.kept
            readout, known = fit_classes(features, method.n_features, training, weights, rng)
        self.model_, self.training_scores_ = Model(method, features.model.scaling, readout), known
        return known.votes(np.empty((n, len(self.classes_))), training.digests)

    def _check_output(self) -> None:
        require_choice("output", self.output, ("votes", "scaled", "raw"))
        require(
            self.class_weight is None or self.output == "votes",
            "class_weight",
            self.class_weight,
            f"None with output={self.output!r}, which makes no decision, and weight the "
            "classifier that follows",
        )

    def _run(self, series: Series, name: str, known: TrainingScores | None) -> np.ndarray:
        workers, device = count_threads(self.n_jobs), device_or_cpu(self.device)
        amend = known.votes if known else None
        with progress_bar(self.verbose, name, len(series)) as progress:
            return run_model(self.model_, series, workers, device, progress=progress, amend=amend)

    def _transform(self, series: Series) -> np.ndarray:
        model = self.model_
        width = model.method.n_features if model.readout is None else 2 * len(self.classes_)
        check_memory(
            4.0 * len(series) * width,
            f"The output for {len(series):,} series",
            "Lower max_laws, use output='votes', or transform fewer series at a time.",
        )
        return self._run(series, "transform", self.training_scores_)

    def _logits(self, X: Any) -> np.ndarray:
        readout, series = self._fitted_readout(), check_series(self, X, reset=False)
        return readout.calibration.logits(self._run(series, "predict", None))

    def _fitted_readout(self) -> Readout:
        check_fitted(self)
        if self.model_.readout is None:
            raise NotFittedError("This model has no read-out. Fit it with output='votes'.")
        return self.model_.readout

    def _default_method(self, what: str) -> DefaultMethod:
        check_fitted(self)
        if not isinstance(self.model_.method, DefaultMethod):
            raise ValueError(
                f"{what} needs statistics='auto': the paper's statistics pool all of a class's "
                "laws, so no single law has a weight. get_feature_names_out describes the pools."
            )
        return self.model_.method

    def _default_stages(self, what: str) -> tuple[DefaultMethod, Scaling, Readout]:
        readout = self._fitted_readout()
        assert self.model_.scaling is not None
        return self._default_method(what), self.model_.scaling, readout

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        paper = not is_one_of(self.statistics, "auto")
        if not is_one_of(self.output, "votes"):
            tags.estimator_type = tags.classifier_tags = None
            tags.target_tags.required = paper
            if not (paper and is_one_of(self.output, "raw")):
                tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return to_plain(saved_state(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state, migrate, from_plain)
