"""Weighting series, adapting to a new subject, and noticing what is unfamiliar."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from estimators import alt, paper_alt
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_validate

from tsfeat import ALTRegressor
from tsfeat.datasets import make_series

X, y = make_series(240, 2, 64, noise=1, random_state=0)


def regressor():
    return ALTRegressor(max_laws=256, random_state=0)


def outputs(model):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.parametrize("make", [alt, paper_alt, regressor])
def test_weights_of_one_change_nothing_and_zero_removes_a_series(make):
    expected = outputs(make().fit(X[:60], y[:60]))
    assert_array_equal(outputs(make().fit(X[:60], y[:60], sample_weight=np.ones(60))), expected)
    spoiled = np.vstack([1e3 * X[60:90], X[:60]])
    model = make().fit(spoiled, np.r_[y[61:91], y[:60]], sample_weight=np.arange(90) >= 30)
    assert_allclose(outputs(model), expected, atol=1e-6)


def test_fit_transform_has_a_row_for_a_series_of_weight_zero():
    model, weights = alt(), np.arange(60) % 4
    assert_array_equal(model.fit_transform(X[:60], y[:60], None, weights), model.transform(X[:60]))
    assert_array_equal(model.learn_indices_, np.flatnonzero(weights))


@pytest.mark.parametrize("make", [alt, regressor])
@pytest.mark.parametrize("n", [60, 1500])
def test_the_heavier_labels_win(make, n):
    clean, labels = make_series(n + 60, 1, 32, n_classes=2, noise=0.2, random_state=0)
    is_right = np.arange(n) % 5 < 2
    given = np.where(is_right, labels[:n], 1 - labels[:n])
    model = make().set_params(max_laws=128).fit(clean[:n], given, sample_weight=1 + 50 * is_right)
    assert np.mean(np.rint(model.predict(clean[n:])) == labels[n:]) > 0.9


@pytest.mark.parametrize("make", [alt, regressor])
@pytest.mark.parametrize("weights", [-np.ones(60), np.full(60, np.nan), np.ones(59), np.zeros(60)])
def test_bad_weights_are_refused(make, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        make().fit(X[:60], y[:60], sample_weight=weights)


def test_weights_are_routed_and_boosting_works():
    folds, weights = [(np.arange(90), np.arange(90, 120))], 1.0 * (np.arange(240) % 7 > 0)
    with sklearn.config_context(enable_metadata_routing=True):
        model = alt().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        run = cross_validate(
            model, X, y, cv=folds, params={"sample_weight": weights}, return_estimator=True
        )
    assert_array_equal(run["estimator"][0].learn_indices_, np.flatnonzero(weights[:90]))
    noisy = np.where(np.arange(150) % 10, y[:150], (y[:150] + 1) % 3)
    boosted = AdaBoostClassifier(alt(max_laws=32), n_estimators=5, random_state=0)
    assert len(boosted.fit(X[:150, 0], noisy).estimators_) > 1
    assert boosted.score(X[150:, 0], y[150:]) > 0.8


def slower_subject():
    """Four rhythms, and a subject whose first two are so slow that the model mistakes them."""
    rng, labels = np.random.default_rng(0), np.arange(320) % 4
    periods = np.array([16, 12, 6, 4.0])[labels] * rng.uniform(0.97, 1.03, 320)
    periods[160:] *= np.where(labels[160:] < 2, 1.3, 1)
    cycles = np.arange(96) / periods[:, None] + rng.random((320, 1))
    series = np.sin(2 * np.pi * cycles) + rng.normal(0, 0.3, cycles.shape)
    return alt().fit(series[:160], labels[:160]), series[160:], labels[160:]


@pytest.mark.parametrize("given", [[0, 1], [0, 1, 2, 3]])
def test_adapting_helps_and_leaves_the_rest_alone(given):
    model, series, labels = slower_subject()
    before, rows = pickle.dumps(model), np.flatnonzero(np.isin(labels[:8], given))
    adapted = pickle.loads(pickle.dumps(model.adapt(series[rows], labels[rows])))
    assert pickle.dumps(model) == before
    assert model.score(series[8:], labels[8:]) < 0.8
    assert adapted.score(series[8:], labels[8:]) > 0.93
    with pytest.raises(ValueError, match=r"new classes \[9\]"):
        model.adapt(series[:2], [0, 9])
    with pytest.warns(UserWarning, match="with one class it changes nothing"):
        assert_array_equal(model.adapt(series[:1], [0]).predict(series), model.predict(series))


def test_adapting_to_some_classes_does_not_raise_them_over_the_rest():
    model, series, labels = slower_subject()
    rows = np.flatnonzero(labels[:8] < 2)
    adapted = model.adapt(series[rows], labels[rows])
    change = adapted.decision_function(series) - model.decision_function(series)
    assert_array_equal(change[:, 2:], 0)
    mistaken, right = change[labels < 2, :2].mean(axis=0)
    assert mistaken < -1
    assert right < 0.1


@pytest.mark.parametrize("output", ["votes", "scaled", "raw"])
@pytest.mark.parametrize("labelled", [True, False])
def test_familiarity_is_even_for_ordinary_series_and_low_for_others(output, labelled):
    series, labels = make_series(900, 2, 64, noise=0.3, random_state=0)
    model = alt(output=output).fit(
        series[:400], labels[:400] if labelled or output == "votes" else None
    )
    ordinary = model.score_samples(series[400:])
    assert_allclose(np.quantile(ordinary, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.1)
    assert model.score_samples(series[400:420] + 2).max() < 0.01
    assert model.score_samples(series[400:420].repeat(4, axis=2)[..., :64]).mean() < 0.3


def test_an_activity_between_two_known_ones_is_unfamiliar(shared):
    data = np.load(shared / "data/field/hapt.npz")
    series, labels, new = data["X"], data["y"], data["fold"] == 0
    stairs = np.isin(labels, ["WALKING_UPSTAIRS", "WALKING_DOWNSTAIRS"])
    model = alt().fit(series[stairs & ~new], labels[stairs & ~new], data["groups"][stairs & ~new])
    rows = new & (stairs | (labels == "WALKING"))
    assert roc_auc_score(stairs[rows], model.score_samples(series[rows])) > 0.75


def test_one_pass_gives_the_same_as_two():
    model = alt().fit(X[:90], y[:90])
    probabilities, familiarity = model._predict_proba_and_familiarity(X)
    assert_allclose(probabilities, model.predict_proba(X), atol=1e-5)
    assert_array_equal(familiarity, model.score_samples(X))
    assert not hasattr(paper_alt(), "score_samples")


def test_a_sensor_upside_down_is_unfamiliar(shared):
    data = np.load(shared / "data/field/hapt.npz")
    series, train = data["X"][::4], data["fold"][::4] == 0
    model = alt().fit(series[train], data["y"][::4][train])
    turned = series[~train] * np.array([-1, -1, 1, -1, -1, 1])[:, None]
    scores = model.score_samples(np.vstack([turned, series[~train]]))
    assert roc_auc_score(np.arange(len(scores)) >= len(turned), scores) >= 0.93


def test_a_model_of_format_1_adapts_but_must_be_refitted_for_familiarity():
    stored = joblib.load(Path(__file__).parent / "saved/alt-format1.joblib")
    model, probe = stored["model"], stored["X"]
    swapped = model.predict(probe)[[1, 0]]
    assert_array_equal(model.adapt(probe[:2], swapped).predict(probe[:2]), swapped)
    with pytest.raises(ValueError, match="Fit it again"):
        model.score_samples(probe)


@pytest.mark.parametrize("n_groups", [2, 3])
def test_a_few_groups_do_not_hide_the_one_useful_channel(n_groups):
    x, y = make_series(220, n_classes=2, random_state=0)
    X = np.random.default_rng(0).normal(size=(220, 150, x.shape[2]))
    X[:, 140] = x[:, 0]
    model = alt().fit(X[:120], y[:120], np.arange(120) * n_groups // 120)
    assert np.mean([140 in channels for channels in model.law_table()["channels"]]) > 0.7
    assert model.score(X[120:], y[120:]) > 0.95
