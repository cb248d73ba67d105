import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import pytest
import skops.io
from estimators import all_three, alt, both, paper_alt, prism
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tsfeat import to_onnx
from tsfeat._core import state
from tsfeat.datasets import make_series

SAVED = Path(__file__).parent / "saved"
X, y = make_series(60, 2, 48, random_state=0)


def test_pipelines_round_trip_into_a_new_process(tmp_path):
    models = [make_pipeline(make(), SVC()).fit(X[:40], y[:40]) for make in (alt, paper_alt, prism)]
    joblib.dump(models, tmp_path / "models.joblib")
    skops.io.dump(models, tmp_path / "models.skops")
    np.save(tmp_path / "X.npy", X)
    program = """
import joblib, numpy as np, skops.io
ours = ["tsfeat.alt._estimator.ALTTransformer", "tsfeat.prism._estimator.PRISMClassifier"]
loaded = joblib.load("models.joblib"), skops.io.load("models.skops", trusted=ours)
np.save("out.npy", [[m.decision_function(np.load("X.npy")) for m in models] for models in loaded])
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert_array_equal(
        np.load(tmp_path / "out.npy"), [[m.decision_function(X) for m in models]] * 2
    )


@all_three
def test_state_is_plain_and_holds_no_series(make):
    def leaves(value):
        if isinstance(value, dict | list | tuple):
            for item in value.values() if isinstance(value, dict) else value:
                yield from leaves(item)
        else:
            yield value

    model = make().fit(X, y)
    model.predict(X)
    kinds = {type(leaf) for leaf in leaves(model.__getstate__())}
    assert kinds <= {np.ndarray, str, int, float, bool, type(None)}
    assert "format_version" not in vars(model)
    assert not holds_a_series(leaves(model.__getstate__()), model)


def holds_a_series(leaves, model):
    """Look for four values in a row of any series, raw or standardised, in any precision."""
    both_forms = np.concatenate([X, (X - model.center_[:, None]) / model.scale_[:, None]])
    known = KDTree(sliding_window_view(both_forms, 4, axis=2).reshape(-1, 4))
    arrays = [a for a in leaves if isinstance(a, np.ndarray) and a.dtype.kind == "f" and a.size > 3]
    runs = np.vstack([sliding_window_view(a.ravel().astype(float), 4) for a in arrays])
    return known.query(np.nan_to_num(runs, posinf=0), distance_upper_bound=1e-4)[0].min() < np.inf


def test_a_stored_series_would_be_found():
    model = alt().fit(X, y)
    z = (X[7] - model.center_[:, None]) / model.scale_[:, None]
    assert holds_a_series([z.astype(np.float32)], model)
    assert holds_a_series([X[3, 1, 10:20]], model)


def test_laws_are_stored_by_bank_law_and_tap():
    family = (
        alt(max_laws=96, families=["laws"])
        .fit(X, y)
        .__getstate__()["model_"]["features"]["families"][0]
    )
    assert family["laws"].shape == (12, 4, 5)
    assert family["statistics"] == ["above", "wins", "strength"]


@both
def test_a_newer_format_is_refused(make, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT_VERSION", state.FORMAT_VERSION + 1)
        saved = pickle.dumps(make().fit(X, y))
    with pytest.raises(ValueError, match=r"newer tsfeat.*Upgrade"):
        pickle.loads(saved)


@all_three
def test_a_model_from_a_gpu_predicts_where_there_is_none(make):
    model = make().fit(X, y)
    expected = model.predict_proba(X)
    model.device = "cuda:99"
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)


@pytest.mark.parametrize("name", ["alt", "alt-paper", "prism", "prism-mlp", "prism-transformer"])
@pytest.mark.parametrize("version", range(1, state.FORMAT_VERSION + 1))
def test_stored_models_keep_opening(name, version):
    stored = joblib.load(SAVED / f"{name}-format{version}.joblib")
    model, probe, results = stored["model"], stored["X"], stored["results"]
    assert_array_equal(model.predict(probe), results["predict"])
    assert_allclose(model.predict_proba(probe), results["predict_proba"], atol=1e-4)
    assert_allclose(model.transform(probe), results["transform"], atol=1e-4)
    assert len(model.get_feature_names_out()) == results["transform"].shape[1]
    assert repr(model).startswith(type(model).__name__)
    if name != "alt-paper":
        evidence = np.load(SAVED / f"evidence-format{version}.npz")[name]
        assert_allclose(model.explain(probe[4:8]), evidence, atol=1e-5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(probe), model.transform(probe))


@pytest.mark.parametrize("name", ["alt", "prism"])
def test_a_migrated_model_exports_the_same_answers(name, tmp_path):
    stored = joblib.load(SAVED / f"{name}-format1.joblib")
    to_onnx(stored["model"], tmp_path / "model.onnx", dtype="float64")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    probabilities, labels = session.run(None, {"X": stored["X"]})
    assert_allclose(probabilities, stored["results"]["predict_proba"], atol=1e-3)
    assert_array_equal(labels, stored["results"]["predict"])


@pytest.mark.parametrize("name", ["regressor", "adapted", "recording"])
@pytest.mark.parametrize("version", range(2, state.FORMAT_VERSION + 1))
def test_stored_models_of_the_later_kinds_keep_opening(name, version):
    stored = joblib.load(SAVED / f"{name}-format{version}.joblib")
    for method, expected in stored["results"].items():
        assert_allclose(getattr(stored["model"], method)(stored["X"]), expected, atol=1e-4)
    if name == "recording":
        stream, readings, expected = stored["stream"]
        assert len(expected)
        assert_allclose(stream.push(readings)["probability"], expected["probability"], atol=1e-4)
