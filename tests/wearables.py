"""Small recordings, and quick inner estimators, for the tests of `RecordingClassifier`."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from tsfeat import RecordingClassifier

PLAN = ["sit", "walk", "run", "walk", "sit", "walk"]  # ten seconds each


def recording(who="ann", rate=50, seed=0):
    """A minute in which only the pace of `x` tells walking from running; `z` is louder noise."""
    rng = np.random.default_rng(seed)
    t = np.arange(60 * rate) / rate
    doing = np.array(PLAN)[(t // 10).astype(int)]
    x = (doing != "sit") * np.sin(2 * np.pi * t * np.where(doing == "run", 4, 2))
    noise = rng.normal(size=(2, len(t)))
    return pd.DataFrame({"who": who, "t": t, "x": x + 0.02 * noise[0], "z": noise[1], "y": doing})


def study(names=("ann", "bo", "cy")):
    return pd.concat([recording(who, seed=i) for i, who in enumerate(names)], ignore_index=True)


def roughness(X):
    return np.abs(np.diff(X)).mean(axis=2)


def quick(final=None):
    final = LogisticRegression(C=100) if final is None else final
    return make_pipeline(FunctionTransformer(roughness), StandardScaler(), final)


def classifier(estimator=None, **options):
    estimator = quick() if estimator is None else estimator
    return RecordingClassifier(estimator, **{"time": "t", "recording": "who"} | options)


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps what it is given, and is undecided."""

    def fit(self, X, y, groups=None):
        self.X_, self.y_, self.groups_, self.classes_, self.asked_ = X, y, groups, np.unique(y), []
        return self

    def predict_proba(self, X):
        self.asked_.append(X)
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Centre(ClassifierMixin, BaseEstimator):
    """Reads the class from the first channel at the centre, and familiarity from the second."""

    def __init__(self, sure=0.9):
        self.sure = sure

    def fit(self, X, y):
        self.classes_, self.counts_ = np.unique(y, return_counts=True)
        return self

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        hit = np.rint(X[:, 0, X.shape[2] // 2, None]) == np.arange(len(self.classes_))
        rest = ~hit * self.counts_
        return np.where(hit, self.sure, (1 - self.sure) * rest / rest.sum(axis=1, keepdims=True))

    def score_samples(self, X):
        return X[:, -1, X.shape[2] // 2]
