"""Both estimators inside scikit-learn's machinery, threads, forks and bare environments."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
import threadpoolctl
from estimators import alt, both, prism
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict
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


@both
def test_nested_n_jobs(make):
    model = make(n_jobs=2) if make is alt else make()
    found, expected = (
        cross_val_predict(model, X, y, cv=2, n_jobs=n, method="predict_proba") for n in (2, 1)
    )
    assert_allclose(found, expected, atol=1e-6)


def fit_and_predict(make):
    model = make(n_jobs=2) if make is alt else make(max_epochs=2, batch_size=120)
    return model.fit(X, y).predict_proba(np.tile(X, (3, 1, 1)))


@both
def test_several_threads_at_once(make):
    expected, shared_model = fit_and_predict(make), make().fit(X, y)
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        fitted = list(pool.map(fit_and_predict, [make] * 4))
        predicted = list(pool.map(shared_model.predict_proba, [X] * 8))
    assert_array_equal(fitted, [expected] * 4)
    assert_array_equal(predicted, [shared_model.predict_proba(X)] * 8)
    assert threadpoolctl.threadpool_info() == before


def test_other_threads_can_still_limit_blas_after_a_fit():
    def limited():
        with threadpoolctl.threadpool_limits(1, "blas"):
            pools = threadpoolctl.threadpool_info()
        return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}

    alt().fit(X, y)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(limited).result() == {1}


@both
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_after_a_fork(make):
    expected = fit_and_predict(make)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(fit_and_predict, [make]).get(60), expected, atol=1e-6)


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
