"""`RecordingClassifier`. Pickles name this module, so it stays where it is."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import get_scorer
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tsfeat._core.checks import require
from tsfeat._core.labels import has_fractions
from tsfeat._core.state import fitting, restore_state, saved_state
from tsfeat._core.tables import is_table
from tsfeat.alt._estimator import ALTTransformer
from tsfeat.datasets._columns import encode_partly
from tsfeat.datasets._lookalikes import refuse_lookalikes
from tsfeat.datasets._recording import Recording
from tsfeat.datasets._times import count_points, join_times
from tsfeat.recordings._inner import ask, fit_inner
from tsfeat.recordings._judging import judge, open_recordings, window_of_rows
from tsfeat.recordings._results import table_like
from tsfeat.recordings._smoothing import Smoother
from tsfeat.recordings._stream import Stream
from tsfeat.recordings._tables import Readings, as_rows, choose_columns, encode_ids, per_row
from tsfeat.recordings._timeline import timeline_of
from tsfeat.recordings._timing import choose_max_gap, choose_rate, set_clocks, split
from tsfeat.recordings._training import TrainingWindows, cut_windows

# About this many training windows show what the inner estimator says on average.
_SAMPLE = 2000


class RecordingClassifier(ClassifierMixin, BaseEstimator):
    """Label every reading of long recordings, with any classifier of series.

    It cuts the recordings into windows, gives each the label at its centre, and fits the inner
    estimator on those. No window spans two recordings, two groups or a dropout. A sample is one
    reading, so `cross_val_score` and `GridSearchCV` work with `GroupKFold`.

    If some labels are missing, do not use `cross_val_predict(..., method="predict_proba")`: it
    numbers the labels before `fit` sees them, which makes "missing" a class. Fit each fold
    yourself, and call `predict_proba`.

    The model remembers its channels and its rate: columns are matched by name, and readings at
    another rate are resampled.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        It gets arrays (n_windows, n_channels, window). By default `ALTTransformer()`.
    window : duration or int
        Such as `"2s"`, `"30min"` or a `timedelta`, which need `time` or `rate`; or a number of
        readings.
    step : duration or int, optional
        From one window to the next. By default a quarter of `window`.
    time : column name, optional
        Timestamps: datetimes, durations or seconds. Without, rows are in order and evenly spaced.
    recording : column name, optional
        Ids, if the table holds several recordings.
    channels : list of column names, optional
        By default all other columns, less those that `y` and `groups` were taken from. One that
        looks like a label or an id is then an error. An array's columns are named by position.
    rate : "auto" or float
        Readings per second to work at. `"auto"` takes it from the training timestamps.
    max_gap : "auto", duration or float
        The longest time without a reading to interpolate across, in seconds or, without a rate,
        in readings. `"auto"` is a tenth of a window, and at least five readings.
    smooth : bool
        Weigh each window by its neighbours, and by how labels followed each other in training.
    scoring : str or scorer
        The metric of `score`, by its name in scikit-learn.

    Attributes
    ----------
    estimator_ : classifier
        The fitted copy of `estimator`.
    classes_ : ndarray
        The sorted labels.
    channels_ : list
        The channels' names, in the order in which `estimator_` gets them.
    rate_ : float or None
        In Hz; None if neither `time` nor `rate` was given.
    window_, step_ : int
        In time points at `rate_`.
    max_gap_ : float
    smoothing_ : dict
        Its `transitions`, (n_classes, n_classes), are the chances of each label one step later.

    Examples
    --------
    >>> t = np.arange(3000) / 50
    >>> y = np.where(t < 40, "walk", "run")
    >>> X = np.sin(2 * np.pi * t * np.where(y == "walk", 2, 3))[:, None]
    >>> model = RecordingClassifier(ALTTransformer(random_state=0), rate=50).fit(X, y)
    >>> model.predict(X).shape
    (3000,)
    >>> [(round(row["start"]), row["label"]) for row in model.timeline(X)]
    [(0, 'walk'), (40, 'run')]
    >>> RecordingClassifier().fit(X, y)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: window='2s' is a duration, but the sampling rate is unknown. ...
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any = None,
        window: Any = "2s",
        step: Any = None,
        time: Any = None,
        recording: Any = None,
        channels: Any = None,
        rate: float | str = "auto",
        max_gap: Any = "auto",
        smooth: bool = True,
        scoring: Any = "accuracy",
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.step = step
        self.time = time
        self.recording = recording
        self.channels = channels
        self.rate = rate
        self.max_gap = max_gap
        self.smooth = smooth
        self.scoring = scoring

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the inner estimator on windows, and learn how labels follow each other.

        Parameters
        ----------
        X : DataFrame or array of shape (n_readings, n_columns)
        y : array-like of shape (n_readings,)
            Labels. None, NaN, null and empty text mean that a reading has none.
        groups : array-like of shape (n_readings,), optional
            Subjects, for the inner estimator; by default it gets the recordings.
        """
        with fitting(self):
            require(self.smooth in (True, False), "smooth", self.smooth, "True or False")
            self._scorer()
            data = as_rows(X)
            y = per_row(y, data, "y")
            groups = None if groups is None else per_row(groups, data, "groups")
            readings = choose_columns(self, data, y, groups)
            self._remember_columns(readings)
            classes, codes = encode_partly(y, "y")
            if has_fractions(classes):
                raise ValueError(
                    "Unknown label type: y is continuous, but class labels are needed."
                )

            recordings, owners = self._settle_timing(readings, groups)
            for recording in recordings:
                recording.codes = codes[recording.rows]
            if self.channels is None:
                refuse_lookalikes(self.channels_, recordings, classes, self.window_)
            set_clocks(self, recordings)
            windows = cut_windows(recordings, self.window_, self.step_, len(self.channels_))
            self._learn(windows, classes, owners)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return one label per row, in the rows' order: that of the nearest window's centre."""
        probability, which = self._judge_rows(X)
        return self.classes_[probability.argmax(axis=1)][which]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities, (n_readings, n_classes)."""
        probability, which = self._judge_rows(X)
        return probability[which]

    def score(self, X: Any, y: Any) -> float:
        """Return the metric that `scoring` names, over the rows that have a label."""
        check_is_fitted(self)
        classes, codes = encode_partly(per_row(y, as_rows(X), "y"), "y")
        if not len(classes):
            raise ValueError("Every label is missing, so there is nothing to score.")
        labelled = _LabelledRows(self, codes >= 0)
        return self._scorer()(labelled, X, classes[codes[codes >= 0]])

    def timeline(self, X: Any) -> Any:
        """Return what happened when: one row for each stretch of one label.

        Returns
        -------
        table of the kind of `X`, or a structured array
            Sorted by `recording`, with `start`, `end` (not included), `label`, and its mean
            `probability`. If the inner estimator has `score_samples`, its mean is `familiarity`.
            Times are like those of `X`; without any, seconds or, without a rate, row numbers
            within the recording. No stretch covers a dropout.
        """
        readings, recordings = open_recordings(self, X)
        plans, found = judge(self, recordings, familiarity=True)
        parts = [timeline_of(self, plan, found) for plan in plans]
        joins = {"start": join_times, "end": join_times}
        return table_like(
            readings,
            {name: joins.get(name, np.concatenate)([p[name] for p in parts]) for name in parts[0]},
            self.rate_,
        )

    def stream(self) -> Stream:
        """Return a new `Stream`, whose `push` decides on readings as they arrive."""
        check_is_fitted(self)
        return Stream(self)

    def _remember_columns(self, readings: Readings) -> None:
        self.channels_, self.by_name_ = readings.channels, is_table(readings.data)
        self.n_features_in_ = readings.data.shape[1]
        if self.by_name_ and all(isinstance(name, str) for name in readings.data.columns):
            self.feature_names_in_ = np.array(list(readings.data.columns), dtype=object)

    def _settle_timing(self, readings: Readings, groups: Any) -> tuple[list[Recording], np.ndarray]:
        """Set the rate and the lengths, and return the recordings with the group of each."""
        names, codes = (None, None) if groups is None else encode_ids(groups, "groups")
        recordings = None if self.time is None else split(readings, codes)
        self.rate_ = choose_rate(self.rate, recordings)
        self.window_ = count_points("window", self.window, self.rate_)
        step = max(self.window_ // 4, 1) if self.step is None else self.step
        self.step_ = count_points("step", step, self.rate_)
        self.max_gap_ = choose_max_gap(self.max_gap, self.window_, self.rate_)
        # Without timestamps, the window decides how the rows of groups are split.
        recordings = recordings or split(readings, codes, self.window_)
        if names is None or codes is None:
            return recordings, np.array([recording.owner for recording in recordings])
        return recordings, names[[codes[r.rows_of(slice(1))][0] for r in recordings]]

    def _learn(self, windows: TrainingWindows, classes: np.ndarray, owners: np.ndarray) -> None:
        seen = np.unique(windows.codes)
        if len(seen) < 2:
            raise ValueError(
                f"The windows have only one class, {classes[seen].tolist()[0]!r}. Add readings "
                "of another class or, if there are some, lower step or window."
            )
        if len(seen) < len(classes):
            warnings.warn(
                f"No window has {np.delete(classes, seen).tolist()} at its centre, so that is "
                "never predicted. Lower step or window.",
                stacklevel=3,
            )
        # As objects, text takes 8 bytes a row in `predict`, not 4 a letter.
        self.classes_ = classes[seen].astype(object if classes.dtype.kind == "U" else classes.dtype)
        self.estimator_ = ALTTransformer() if self.estimator is None else clone(self.estimator)
        sample = windows.X[:: len(windows.X) // _SAMPLE + 1].copy()  # fitting may change X
        fit_inner(self.estimator_, windows.X, classes[windows.codes], owners[windows.recordings])
        if not hasattr(self.estimator_, "predict"):
            raise ValueError(
                f"estimator={self.estimator!r} cannot predict. Pass a classifier of series, or a "
                "pipeline that ends in a classifier."
            )
        found = ask(self.estimator_, self.classes_, [sample], len(sample), familiarity=False)
        sequences = [seen.searchsorted(codes) for codes in windows.sequences]
        neutral = found["probability"].mean(axis=0)
        self.smoothing_ = Smoother.learn(sequences, neutral, self.window_, self.step_)._asdict()

    def _judge_rows(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the windows' probabilities, and the window that speaks for each row."""
        readings, recordings = open_recordings(self, X)
        plans, found = judge(self, recordings)
        return found["probability"], window_of_rows(plans, len(readings))

    def _scorer(self) -> Any:
        valid = isinstance(self.scoring, str) or callable(self.scoring)
        require(valid, "scoring", self.scoring, "a name such as 'f1_macro', or a scorer")
        return get_scorer(self.scoring)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return saved_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state)


class _LabelledRows(ClassifierMixin, BaseEstimator):
    """Shows a scorer the labelled rows alone, while the model still reads all rows."""

    def __init__(self, model: RecordingClassifier, labelled: np.ndarray) -> None:
        self.model = model
        self.labelled = labelled

    @property
    def classes_(self) -> np.ndarray:
        return self.model.classes_

    def predict(self, X: Any) -> np.ndarray:
        return self.model.predict(X)[self.labelled]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model.predict_proba(X)[self.labelled]
