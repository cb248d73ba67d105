"""Both estimators inside scikit-learn's machinery, and in bare environments."""

import os
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from estimators import alt, both, prism
from numpy.testing import assert_allclose
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import SVC

from tsfeat.datasets import make_series

X, y = make_series(120, 2, 48, noise=0.3, random_state=0)
pair = [("alt", alt()), ("prism", prism())]


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(alt(), cv=2),
        CalibratedClassifierCV(prism(), cv=2),
        VotingClassifier(pair, voting="soft"),
        StackingClassifier(pair, cv=2),
        make_pipeline(FeatureUnion(pair), SVC()),
        make_pipeline(prism(), SVC()),
    ],
)
@pytest.mark.parametrize("ragged", [False, True])
def test_meta_estimators(model, ragged):
    series = [x[:, : 40 + i % 8] for i, x in enumerate(X)] if ragged else X
    assert model.fit(series[:90], y[:90]).score(series[90:], y[90:]) > 0.9


@both
@pytest.mark.parametrize("piped", [False, True])
def test_groups_reach_fit_through_routing(make, piped, monkeypatch):
    model, seen = make(), []
    module = sys.modules[type(model).__module__]
    encode = module.encode_groups
    monkeypatch.setattr(module, "encode_groups", lambda g, n: seen.append(set(g)) or encode(g, n))
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(make_pipeline(model, SVC()) if piped else model, {}, cv=GroupKFold(2))
        assert search.fit(X, y, groups=np.arange(120) // 30).best_score_ > 0.9
    assert [len(groups) for groups in seen] == [2, 2, 4]


def test_sample_weight_reaches_prism_through_routing():
    wrong = np.arange(120) % 5 > 1  # most labels, so a fit that ignores the weights learns them
    labels = np.where(wrong, (y + 1) % 3, y)
    with sklearn.config_context(enable_metadata_routing=True):
        model = prism().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(model, {}, cv=2).fit(X, labels, sample_weight=~wrong)
    assert search.score(X, y) > 0.9


def test_adaboost_improves_a_weak_prism_on_a_table():
    table, weak = X[:, 0], prism(max_epochs=1)
    boosted = AdaBoostClassifier(weak, n_estimators=8, random_state=0).fit(table, y)
    first, *_, last = boosted.staged_score(table, y)
    assert last > first + 0.05


@both
def test_several_labels_for_each_series(make):
    labels = np.column_stack([y > 0, y < 2]).astype(int)
    for several in (labels, [set(np.flatnonzero(row)) for row in labels], [[0], [0, 1]] * 60):
        with pytest.raises(ValueError, match="OneVsRestClassifier"):
            make().fit(X, several)
    assert OneVsRestClassifier(make()).fit(X[:90], labels[:90]).score(X[90:], labels[90:]) > 0.9


@both
def test_nested_n_jobs(make):
    model = make(n_jobs=2) if make is alt else make()
    found, expected = (
        cross_val_predict(model, X, y, cv=2, n_jobs=n, method="predict_proba") for n in (2, 1)
    )
    assert_allclose(found, expected, atol=1e-6)


def test_no_writable_cache_and_no_torch_for_alt():
    # Permissions do not bind root, so numba is left only a place that does not apply instead.
    env = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator", "HOME": os.devnull}
    program = """
import sys, tsfeat, tsfeat.plot
from tsfeat.datasets import make_series
from tsfeat._core.series import _standardise
assert _standardise.stats.cache_path is None
X, y = make_series(30, random_state=0)
alt = tsfeat.ALTTransformer().fit(X, y)
assert alt.score(X, y) == 1 and alt.explain(X).any()
assert not {"torch", "skorch", "matplotlib"} & set(sys.modules)
assert tsfeat.PRISMClassifier(max_epochs=30).fit(X, y).score(X, y) == 1
"""
    subprocess.run([sys.executable, "-c", program], env=env, check=True)
