"""`ALTTransformer`. Pickles name this module, so it stays where it is."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from tsfeat._core.checks import (
    check_device,
    check_memory,
    device_or_cpu,
    is_integer,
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
from tsfeat._core.threads import count_workers
from tsfeat.alt._chain import Chain, Progress
from tsfeat.alt._digests import look_up
from tsfeat.alt._learning import Lesson, choose_learn_rows, learn_banks, learn_pools
from tsfeat.alt._names import bank_names, describe_laws, law_weights, pooled_names
from tsfeat.alt._paper import check_statistics
from tsfeat.alt._readout import check_size, fit_readout
from tsfeat.alt._scaling import apply_scaling, fit_scaling, soften, with_hinges
from tsfeat.alt._tracing import trace_votes
from tsfeat.alt._windows import as_triples, check_windows

_HELD = 2**27  # features that `fit` keeps in memory; beyond that it computes them again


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
        self._fitted_readout()
        self._require_banks("explain")
        series = check_series(self, X, reset=False)
        codes = target_codes(self.classes_, target, len(series))
        chunks = trace_votes(self._chain(), series, codes, self._count_workers())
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
        check_fitted(self)
        self._require_banks("law_table")
        table = describe_laws(self.laws_, getattr(self, "classes_", None))
        if self.readout_ is not None:
            table["weight"] = law_weights(self.readout_["coef"], len(self.laws_["windows"]))
        return table

    def _require_banks(self, what: str) -> None:
        if "pools" in self.laws_:
            raise ValueError(
                f"{what} needs statistics='auto': the paper's statistics pool all of a class's "
                "laws, so no single law has a weight. get_feature_names_out describes the pools."
            )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column by its class, or by its law's window, channels, class and statistic."""
        check_input_features(self, input_features)
        if self.readout_ is not None:
            names = [f"vote_{label}" for label in self.classes_]
        elif "pools" in self.laws_:
            names = pooled_names(self.laws_, self.classes_, self.n_channels_in_)
        else:
            names = bank_names(self.laws_, getattr(self, "classes_", None))
        return np.array(names, dtype=object)

    def _fit(self, series: Series, y: Any, groups: Any) -> np.ndarray | None:
        """Fit, and return the training series' output if that came about on the way."""
        windows, statistics = check_windows(self.windows), check_statistics(self.statistics)
        share = self._check_parameters(paper=bool(statistics))
        rng, n_workers, n = make_rng(self.random_state), self._count_workers(), len(series)
        votes = self.output == "votes"
        codes = np.zeros(n, dtype=np.intp)
        if votes or statistics or holds_classes(y):
            self.classes_, codes = encode_labels(y, n, min_classes=1 + votes)
        weights = class_weights(self.class_weight, self.classes_, codes) if votes else np.ones(1)
        units = encode_groups(groups, n)

        self.center_, self.scale_ = channel_scaling(series)
        chain = Chain(self.center_, self.scale_, paper=bool(statistics))
        digests = chain.digests(series) if codes.any() or statistics else np.arange(n)
        known, first, copy_of = np.unique(digests, return_index=True, return_inverse=True)
        self.learn_indices_ = choose_learn_rows(codes, share, rng)
        units = copy_of if units is None else units[first[copy_of]]  # copies stay together
        lesson = Lesson(series, codes, units, digests, self.learn_indices_)

        with self._progress("fit", n) as progress:
            if statistics:
                laws = learn_pools(
                    lesson, chain, windows, statistics, self.max_laws, n_workers, rng
                )
            else:
                laws = learn_banks(lesson, chain, windows, self.max_laws, n_workers, rng)
            self.laws_, self.windows_ = laws, list(dict.fromkeys(as_triples(laws["windows"])))
            self.scaling_: dict[str, Any] | None = None
            self.readout_: dict[str, Any] | None = None
            if self.output == "raw":
                return None

            chain = replace(chain, laws=laws, device=self.device)
            d = math.prod(chain.feature_shape)
            if votes:
                check_size(n, d, len(self.classes_))
            held = n * d <= _HELD
            sample = None if held else rng.choice(n, min(n, max(2, _HELD // 4 // d)), False)
            features = chain.run(series, n_workers, progress if held else bool, rows=sample)
            self.scaling_ = fit_scaling(features, statistics, chain.feature_shape)
            if votes and not statistics:
                self.scaling_ = with_hinges(self.scaling_, rng)
            features = apply_scaling(features, self.scaling_) if held else features[:0].copy()
            if not votes:
                return features if held else None

            chain = replace(chain, scaling=self.scaling_)

            def scaled(rows: np.ndarray) -> np.ndarray:
                if held:
                    return features[rows]
                # The read-out passes over the series twice.
                return chain.run(series, n_workers, lambda done: progress(done / 2), rows=rows)

            self.readout_, unseen = fit_readout(scaled, d, codes, units, weights, rng)
        self.training_digests_, self.training_votes_ = known, unseen[first]
        return soften(unseen[first[copy_of]])

    def _check_parameters(self, paper: bool) -> float:
        """Refuse bad values and combinations, and return the share of series that give laws."""
        require_choice("output", self.output, ("votes", "scaled", "raw"))
        require(
            is_one_of(self.max_laws, "auto")
            or is_integer(self.max_laws)
            or (self.max_laws is None and paper),
            "max_laws",
            self.max_laws,
            "'auto' or a positive integer. None, which keeps every law, needs the paper's "
            "statistics, such as statistics=['p5-mean']: ours make three columns per law",
        )
        require(
            self.class_weight is None or self.output == "votes",
            "class_weight",
            self.class_weight,
            f"None with output={self.output!r}, which makes no decision, and weight the "
            "classifier that follows",
        )
        require(
            is_integer(self.verbose, 0) or self.verbose in (True, False),
            "verbose",
            self.verbose,
            "0 or 1",
        )
        check_device(self.device)
        if is_one_of(self.learn_size, "auto"):
            return 0.25 if paper else 1.0
        valid = isinstance(self.learn_size, Real) and 0 < float(self.learn_size) <= 1
        require(valid, "learn_size", self.learn_size, "'auto' or a share above 0 and at most 1")
        return float(self.learn_size)

    def _count_workers(self) -> int:
        valid = self.n_jobs is None or (is_integer(self.n_jobs, -np.inf) and self.n_jobs != 0)
        require(valid, "n_jobs", self.n_jobs, "None, a number of threads, or -1 for all cores")
        return count_workers(self.n_jobs)

    @contextmanager
    def _progress(self, name: str, total: int) -> Iterator[Progress]:
        if not self.verbose:
            yield bool  # takes a count and does nothing
            return
        from tqdm.auto import tqdm

        with tqdm(total=total, desc=f"ALT {name}", unit=" series", unit_scale=True) as bar:
            yield bar.update
            bar.update(total - bar.n)

    def _chain(self) -> Chain:
        device = device_or_cpu(self.device)
        paper = "pools" in self.laws_
        return Chain(
            self.center_, self.scale_, paper, self.laws_, self.scaling_, self.readout_, device
        )

    def _transform(self, series: Series) -> np.ndarray:
        chain, readout = self._chain(), self.readout_
        width = math.prod(chain.feature_shape) if readout is None else 2 * len(self.classes_)
        check_memory(
            4.0 * len(series) * width,
            f"The output for {len(series):,} series",
            "Lower max_laws, use output='votes', or transform fewer series at a time.",
        )

        def recall(votes: np.ndarray, digests: np.ndarray) -> None:
            found, places = look_up(self.training_digests_, digests)
            votes[found] = self.training_votes_[places]
            votes[:] = soften(votes)

        with self._progress("transform", len(series)) as progress:
            return chain.run(series, self._count_workers(), progress, recall if readout else None)

    def _fitted_readout(self) -> dict[str, Any]:
        check_fitted(self)
        if self.readout_ is None:
            raise NotFittedError("This model has no read-out. Fit it with output='votes'.")
        return self.readout_

    def _logits(self, X: Any) -> np.ndarray:
        readout, series = self._fitted_readout(), check_series(self, X, reset=False)
        with self._progress("predict", len(series)) as progress:
            votes = self._chain().run(series, self._count_workers(), progress)
        return readout["sharpness"] * votes + readout["shift"]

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
        return saved_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state)
