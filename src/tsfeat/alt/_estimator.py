"""`ALTTransformer`. Pickles name this module, so it stays where it is."""

import copy
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from tsfeat._core.checks import (
    check_memory,
    is_one_of,
    make_rng,
    require,
    require_choice,
)
from tsfeat._core.evidence import Contrast, in_shape_of
from tsfeat._core.input import check_input_features, check_series
from tsfeat._core.labels import encode_groups, encode_known_labels, encode_labels, holds_classes
from tsfeat._core.scaling import channel_scaling
from tsfeat._core.series import Series
from tsfeat._core.state import fitting
from tsfeat._core.weights import class_weights
from tsfeat.alt._adapting import adapt_readout
from tsfeat.alt._base import ALTBase
from tsfeat.alt._digests import look_up
from tsfeat.alt._fitting import fit_features
from tsfeat.alt._method import Method
from tsfeat.alt._parameters import check_settings, count_threads, progress_bar
from tsfeat.alt._training import describe_training_set, drop_unweighted
from tsfeat.alt._votes import TrainingScores, fit_classes
from tsfeat.alt.default import DefaultMethod, trace_logits
from tsfeat.alt.paper import PaperMethod, check_statistics
from tsfeat.alt.readout import check_size


def _votes(alt: "ALTTransformer") -> bool:
    if not is_one_of(alt.output, "votes"):
        raise AttributeError(f"output={alt.output!r} only transforms; output='votes' classifies.")
    return True


class ALTTransformer(ClassifierMixin, TransformerMixin, ALTBase):
    """Turn series into features through linear laws, and classify them.

    A law is the linear relation that a short stretch of a training series most nearly obeys
    (Kurbucz et al., 2025). The default is our extension of that paper: it picks the windows
    itself, describes each law separately, adds spectra and covariances, lets held-out series
    choose among these families, and sums the result into one vote per class. The paper's own
    method is `windows=[...], statistics=[...], max_laws=None, output="raw"`.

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
        A total budget, over the families that use laws. `"auto"` is 2,048, or for the paper's
        statistics 256 per window, class and channel. None keeps every law, for those only.
    learn_size : "auto" or float
        The share of each class that gives laws, at least two series. `"auto"` is 1.0, or 0.25
        for the paper's statistics.
    class_weight : None, "balanced" or dict
        Moves `predict` and the probabilities, not the votes.
    n_jobs : int or None
        Threads; -1 is one per core. The result does not depend on it.
    device : str
        Where series meet laws: `"cpu"`, `"cuda"` or `"cuda:<index>"`. A model fitted on a GPU uses
        the CPU where there is none.
    random_state : int, numpy generator or None
        Seed.
    verbose : int
        1 shows a progress bar.
    families : "auto" or list of str
        The descriptions to choose among: "laws", "shape" (laws that ignore gain and offset),
        "envelope" (laws of the local activity), "spectrum" and "covariance". `"auto"` takes those
        that the series are long and wide enough for. `["laws"]` is the plain law model.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels, if there were any.
    family_weights_ : dict
        With `output="votes"`, each family's share of the read-out, chosen on held-out series.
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
        families: Any = "auto",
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
        self.families = families

    def fit(self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None) -> Self:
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
        sample_weight : array-like of shape (n_series,), optional
            Each series' weight in the read-out. One of weight zero is left out altogether.
        """
        with fitting(self):
            self._fit(check_series(self, X, reset=True), y, groups, sample_weight)
        return self

    def fit_transform(
        self, X: Any, y: Any = None, groups: Any = None, sample_weight: Any = None
    ) -> np.ndarray:
        """Return `fit(X, y, groups).transform(X)`, without computing anything twice."""
        with fitting(self):
            series = check_series(self, X, reset=True)
            known = self._fit(series, y, groups, sample_weight)
        return self._transform(series) if known is None else known

    def transform(self, X: Any) -> np.ndarray:
        """Return votes, (n_series, n_classes), or features, as `output` says."""
        return self._transform(check_series(self, X, reset=False))

    @available_if(_votes)
    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each series."""
        best = self._outputs(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(_votes)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities, (n_series, n_classes), calibrated on the leak-free votes."""
        return softmax(self._outputs(X), axis=1)

    @available_if(_votes)
    def decision_function(self, X: Any) -> np.ndarray:
        """Return logits, (n_series, n_classes); for two classes, the second's log-odds."""
        logits = self._outputs(X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    @available_if(_votes)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`."""
        return float(super().score(X, y, sample_weight))

    @available_if(_votes)
    def explain(
        self, X: Any, target: Any = None, *, versus: Any = None
    ) -> np.ndarray | list[np.ndarray]:
        """Return the evidence for a class at each channel and time point, in the shape of `X`.

        The read-out is traced back, not sampled. A series' evidence adds up to how far the
        class's logit stands above the mean logit, less the same for a series of average features.

        Parameters
        ----------
        X : table, 3-D array or list of arrays
        target : label or array-like of labels, optional
            The class to explain, for all series or for each; by default, the predicted one.
        versus : label or array-like of labels, optional
            Ask "why `target` rather than this class?". Its logit takes the place of the mean
            logit, and `target` is by default the most probable of the other classes.
        """
        stages = self._stages("explain")
        series = check_series(self, X, reset=False)
        contrast = Contrast.of_classes(self.classes_, target, versus, len(series))
        chunks = trace_logits(stages, series, contrast, count_threads(self.n_jobs))
        return in_shape_of(X, series, chunks)

    @available_if(_votes)
    def adapt(self, X: Any, y: Any) -> Self:
        """Return a new classifier for one subject, from a few of their labelled series.

        A second, small ridge regression corrects the first one's errors on these series, so none
        of the training data is needed. It moves only the boundaries between the classes in `y`,
        and so needs two or more. The estimator itself is not changed.

        Parameters
        ----------
        X : table, 3-D array or list of arrays
        y : array-like of shape (n_series,)
            Labels from `classes_`.
        """
        readout, series = self._readout(), check_series(self, X, reset=False)
        codes = encode_known_labels(y, len(series), self.classes_)
        if not np.ptp(codes):
            warnings.warn(
                "adapt moves the boundaries between the classes in y, so with one class it changes "
                "nothing. Label a few series of another class too.",
                stacklevel=2,
            )
        needed = 16.0 * len(series) * self.model_.method.n_features
        check_memory(needed, f"Adapting to {len(series):,} series", "Pass fewer, or call fit.")
        features = self._run(series, "adapt", replace(self.model_, readout=None))
        adapted = copy.deepcopy(self)
        assert self.training_scores_ is not None
        held_out, blocks = self.training_scores_.scores, self.model_.method.blocks
        readout = adapt_readout(readout, held_out, blocks, features, codes)
        adapted.model_ = replace(adapted.model_, readout=readout)
        return adapted

    def _predict_proba_and_familiarity(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Both for the price of one pass, which `RecordingClassifier` needs to keep up."""
        both = self._with_familiarity(X)
        return softmax(self._readout().calibration.logits(both[:, :-1]), axis=1), both[:, -1]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column by its class, or by its law's window, channels, class and statistic."""
        check_input_features(self, input_features)
        if self.model_.readout is not None:
            names = [f"vote_{label}" for label in self.classes_]
        else:
            names = self.model_.method.feature_names(getattr(self, "classes_", None))
        return np.array(names, dtype=object)

    def _fit(self, series: Series, y: Any, groups: Any, sample_weight: Any) -> np.ndarray | None:
        """Fit, and return the training series' output if that came about on the way."""
        self._check_output()
        votes, statistics = self.output == "votes", check_statistics(self.statistics)
        kind: type[Method] = PaperMethod if statistics else DefaultMethod
        settings = check_settings(self, statistics, self.learn_size, kind.learn_share, votes)
        rng, n = make_rng(self.random_state), len(series)
        groups = encode_groups(groups, n)
        rows, series, weights = drop_unweighted(series, sample_weight)
        codes = self._encode_classes(y, n, rows, needed=votes or kind.needs_classes)
        by_class = (
            class_weights(self.class_weight, self.classes_, codes, weights) if votes else None
        )
        training = describe_training_set(
            series,
            kind.make_reader(*channel_scaling(series)),
            codes,
            weights,
            None if groups is None else groups[rows],
            settings,
            rng,
        )
        self.learn_indices_ = rows[training.learn_rows]
        self.training_scores_: TrainingScores | None = None

        with progress_bar(self.verbose, "fit", len(series)) as progress:
            method = kind.learn(training, settings, rng)
            if votes:
                check_size(len(series), method.blocks, len(self.classes_))
            features, self.familiarity_ = fit_features(
                method, training, settings, progress, rng, scaled=self.output != "raw"
            )
            self._keep(features.model)
            output = features.kept
            if by_class is not None:
                readout, known = fit_classes(features, training, by_class, rng)
                self.model_, self.training_scores_ = replace(self.model_, readout=readout), known
                if self.familiarity_ is not None:
                    held_out = known.scores[look_up(known.digests, training.digests)[1]]
                    self.familiarity_ = self.familiarity_.with_votes(held_out)
                output = known.votes(np.empty((len(series), len(by_class))), training.digests)
        return output if len(series) == n else None

    def _encode_classes(self, y: Any, n: int, rows: np.ndarray, needed: bool) -> np.ndarray:
        """Record `classes_`, and return the class of each of `rows`; zeros if there are none."""
        if not (needed or holds_classes(y)):
            return np.zeros(len(rows), dtype=np.intp)
        classes, codes = encode_labels(y, n, min_classes=1)
        least = 2 if self.output == "votes" else 1
        self.classes_, codes = encode_labels(classes[codes[rows]], len(rows), min_classes=least)
        return codes

    def _check_output(self) -> None:
        require_choice("output", self.output, ("votes", "scaled", "raw"))
        require(
            self.class_weight is None or self.output == "votes",
            "class_weight",
            self.class_weight,
            f"None with output={self.output!r}, which makes no decision, and weight the "
            "classifier that follows",
        )

    def _transform(self, series: Series) -> np.ndarray:
        model, known = self.model_, self.training_scores_
        width = model.method.n_features if model.readout is None else 2 * len(self.classes_)
        check_memory(
            4.0 * len(series) * width,
            f"The output for {len(series):,} series",
            "Lower max_laws, use output='votes', or transform fewer series at a time.",
        )
        return self._run(series, "transform", model, known and known.votes)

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
