"""`ALTRegressor` as users meet it."""

import pickle

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn_checks import weights_are_not_repeats

from tsfeat import ALTRegressor, to_onnx

rng = np.random.default_rng(0)
period, height = rng.uniform(8, 20, 200), rng.uniform(1, 3, 200)
X = rng.normal(0, 0.3, (200, 2, 80))
X[:, 1] += height[:, None] * np.sin(2 * np.pi * np.arange(80) / period[:, None])
both = np.column_stack([1e9 + period, 1e-9 * height])


def fit(y, **given):
    return ALTRegressor(max_laws=512, random_state=0).fit(X[:150], y[:150], **given)


@parametrize_with_checks(
    [ALTRegressor(max_laws=512)], expected_failed_checks=weights_are_not_repeats
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("gain", "offset"), [(1e-12, 0), (1e200, 0), (1, 1e9)])
def test_offset_and_scale_do_not_matter(gain, offset):
    found = fit(gain * period + offset).predict(X[150:])
    assert_allclose((found - offset) / gain, fit(period).predict(X[150:]), atol=1e-3)


def test_several_targets_integers_and_a_constant():
    assert fit(both).score(X[150:], both[150:]) > 0.9
    assert fit(period.astype(int)).score(X[150:], period[150:].astype(int)) > 0.9
    assert_array_equal(fit(np.full((200, 1), 7)).predict(X[:3]), [[7]] * 3)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_target_that_cannot_be_learned_gets_about_its_mean(grouped):
    groups = np.arange(150) // 15
    y = np.random.default_rng(1).normal(size=200)
    found = fit(y, groups=groups if grouped else None).predict(X[150:])
    baseline = root_mean_squared_error(y[150:], np.full(50, y[:150].mean()))
    assert root_mean_squared_error(y[150:], found) < 1.03 * baseline


def test_evidence_adds_up_to_the_prediction_and_lies_in_the_right_channel():
    model = fit(np.column_stack([height, period]))
    readout, evidence = model.model_.readout, model.explain(X[150:], target=1)
    usual = readout.calibration.sharpness[1] * readout.intercept[1] + period[:150].mean()
    assert_allclose(evidence.sum(axis=(1, 2)), model.predict(X[150:])[:, 1] - usual, atol=1e-3)
    assert np.argmax(evidence.sum(axis=2).std(axis=0)) == 1
    with pytest.raises(ValueError, match="column of y to explain, from 0 to 1"):
        model.explain(X)


@pytest.mark.parametrize("y", [period, both], ids=["one", "two"])
def test_it_saves_and_exports(y, tmp_path):
    model = fit(y)
    expected = model.predict(X[150:])
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[150:]), expected)
    to_onnx(model, tmp_path / "model.onnx")
    probe = X[150:].astype(np.float32)
    probe[0, 0, 5] = np.nan
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": probe})
    assert found.shape == expected.shape
    assert np.isnan(found[0]).all()
    assert np.abs((found - expected)[1:] / y.std(axis=0)).max() < 0.01


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 200, "use ALTTransformer"),
        (period[:9], "one number for each"),
        (period * np.nan, "series 0"),
    ],
)
def test_bad_targets_name_the_cure(y, message):
    with pytest.raises(ValueError, match=message):
        fit(y)


def test_a_real_set(shared):
    data = np.load(shared / "data/regression/FloodModeling1.npz")
    model = ALTRegressor(random_state=0).fit(data["X_train"], data["y_train"])
    assert root_mean_squared_error(data["y_test"], model.predict(data["X_test"])) < 0.005


def test_rows_sorted_by_target_and_two_unlike_groups_are_still_learned():
    generator = np.random.default_rng(0)
    y = np.r_[np.sort(generator.random(200)), generator.random(100)]
    series = generator.normal(size=(300, 48)) * (1 + 0.6 * y[:, None])
    for groups in (None, y[:200] > 0.5):
        model = ALTRegressor(random_state=0).fit(series[:200], y[:200], groups)
        assert model.score(series[200:], y[200:]) > 0.3


def test_channels_are_screened_when_most_targets_are_the_largest():
    generator, y = np.random.default_rng(0), 1.0 * (np.arange(240) % 4 > 0)
    series = generator.normal(size=(240, 100, 100))
    series[:, 7] += 2 * y[:, None] * np.sin(np.arange(100))
    table = ALTRegressor(random_state=0).fit(series, y).law_table()
    assert np.mean([channels == (7,) for channels in table["channels"]]) > 0.8
