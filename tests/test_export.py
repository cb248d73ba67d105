import json
import subprocess
import sys

import joblib
import numpy as np
import onnxruntime
import pytest
import torch
from estimators import alt, both, paper_alt, prism
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

import tsfeat
from tsfeat import to_onnx
from tsfeat.datasets import make_series
from tsfeat.export._labels import label_table

RUN = """
import sys
sys.modules["torch"] = sys.modules["tsfeat"] = None
import numpy as np, onnxruntime
session, X = onnxruntime.InferenceSession("model.onnx"), np.load("X.npy")
parts = [session.run(None, {"X": x}) for x in (X[:1], X[1:])]
np.savez("out.npz", *(np.array([row for part in parts for row in part[i]]) for i in (0, 1)))
"""


def assert_close(probabilities, model, X):
    """ALT's counts can flip on rounding, which moves a few series a little."""
    errors = np.abs(probabilities - model.predict_proba(X)).max(axis=1)
    assert np.quantile(errors, 0.95) < 1e-3
    assert errors.max() < (0.02 if isinstance(model, tsfeat.ALTTransformer) else 1e-3)


@pytest.mark.parametrize(
    ("model", "n_channels", "length", "labels"),
    [
        (alt(), 1, 600, ["a", "é$", "c"]),
        (alt(max_laws=100, class_weight={-1: 5}), 9, 24, [-1, 5, 2]),
        (prism(), 1, 5, [True, False, True]),
        (prism(head="mlp", mix_channels=True, batch_norm=True), 3, 50, ["a", "b", "c"]),
        (prism(head="transformer", standardize=False), 3, 50, [1.0, 2.0, 3.0]),
        (prism(head="transformer-unpooled", symmetric=False), 3, 50, [0, 1, 2]),
    ],
)
def test_the_file_stands_alone(model, n_channels, length, labels, tmp_path, capfd):
    X, y = make_series(160, n_channels, length, noise=2, random_state=0)
    X, y = (7 * X + 3).astype(np.float32), np.array(labels)[y]
    to_onnx(model.fit(X[:60], y[:60]), tmp_path / "model.onnx")
    assert capfd.readouterr() == ("", "")
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    assert tsfeat.__path__[0].encode() not in (tmp_path / "model.onnx").read_bytes()
    np.save(tmp_path / "X.npy", X)
    subprocess.run([sys.executable, "-c", RUN], cwd=tmp_path, check=True)
    probabilities, found = np.load(tmp_path / "out.npz").values()
    assert_close(probabilities, model, X)
    assert found.dtype == (np.int64 if y.dtype == bool else y.dtype)
    assert (found == model.predict(X)).mean() > 0.98


@both
def test_large_offsets_dead_channels_and_gaps(make, tmp_path):
    X, y = make_series(30, 2, 24, random_state=0)
    X[:, 1] = 0
    X += 1e9
    model, path = make().fit(X, y), tmp_path / "model.onnx"
    with pytest.raises(ValueError, match="Channel 0 sits at 1e.09.*dtype='float64'"):  # noqa: RUF043
        to_onnx(model, path)
    to_onnx(model, path, dtype="float64")
    session, expected = onnxruntime.InferenceSession(path), model.predict_proba(X)
    X[0, 0, 3] = expected[0] = np.nan
    assert_allclose(session.run(None, {"X": X})[0], expected, atol=1e-3)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (paper_alt(), "statistics='auto'"),
        (alt(output="scaled"), "output='votes'"),
        (make_pipeline(alt()), r"Pass model\['alttransformer'\]"),
    ],
)
def test_what_cannot_be_exported_is_refused(model, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        to_onnx(model.fit(*make_series(12, random_state=0)), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("export", [to_onnx, tsfeat.to_c])
def test_a_threshold_is_refused_with_the_way_to_its_estimator(export, tmp_path):
    X, y = make_series(30, 1, 24, random_state=0)
    model = alt(max_laws=64).fit(X, y == 0)
    tuned = TunedThresholdClassifierCV(model, cv="prefit", refit=False).fit(X, y == 0)
    for wrapper, inner in [(FixedThresholdClassifier(model), "estimator"), (tuned, "estimator_")]:
        with pytest.raises(ValueError, match=f"not export the threshold.*Pass model.{inner},"):
            export(wrapper, tmp_path / "model.c")


@both
def test_trailing_nan_is_padding_and_other_faults_get_no_label(make, tmp_path):
    X, codes = make_series(96, 2, 48, noise=1, random_state=0)
    lengths, y = 48 - np.arange(96) % 48, np.array(["a", "b", "é"], dtype="T")[codes]
    X = np.where(np.arange(48) < lengths[:, None, None], X + 5, np.nan).astype(np.float32)
    model = make().fit(X[:48], y[:48])
    with torch.autocast("cpu"), torch.device("meta"):  # which the file must not take on
        to_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    probabilities, labels = session.run(None, {"X": X})
    assert_close(probabilities, model, X)
    assert (labels == model.predict(X)).mean() > 0.98

    X[0, 0, 5] = X[1, :, 0] = X[2, 1, 30:] = X[3] = np.nan
    X[4, :, lengths[4] - 1] = np.inf
    spoiled, spoiled_labels = session.run(None, {"X": X})
    assert np.isnan(spoiled[:5]).all()
    assert spoiled_labels.tolist() == [""] * 5 + labels[5:].tolist()
    assert_array_equal(spoiled[5:], probabilities[5:])


def test_a_saved_alt_predicts_without_loading_torch(tmp_path):
    X, y = make_series(30, random_state=0)
    model = alt(max_laws=64).fit(X[:20], y[:20])
    joblib.dump((model, X), tmp_path / "model.joblib")
    serve = (
        "import sys, joblib; model, X = joblib.load(sys.argv[1]); "
        "print(model.predict(X).tolist(), 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", serve, tmp_path / "model.joblib"])
    assert printed.decode().strip() == f"{model.predict(X).tolist()} False"


def test_an_adapted_prism_exports(tmp_path):
    X, y = make_series(30, random_state=0)
    model = prism().fit(X, y).adapt(X[:2] + 1, y[:2])
    to_onnx(model, tmp_path / "model.onnx", dtype="float64")
    assert_close(
        onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"X": X})[0], model, X
    )


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (np.int8([-1, 3]), np.int8([-1, 3, -128])),
        (np.int8([-128, 3]), np.int64([-128, 3, -(2**63)])),
        (np.uint8([0, 3]), np.int64([0, 3, -(2**63)])),
        (np.array([False, True]), np.int64([0, 1, -(2**63)])),
        (np.float32([1, 2]), np.float32([1, 2, np.nan])),
        (np.array([b"a", b"b"]), np.array(["a", "b", ""], dtype=object)),
    ],
)
def test_the_label_for_a_faulty_series_is_no_class(classes, expected):
    assert_array_equal(label_table(classes), expected, strict=True)


@pytest.mark.parametrize("classes", [["", "walk"], np.uint64([0, 2**63]), [-(2**63), 0]])
def test_classes_that_leave_no_such_label_are_refused(classes):
    with pytest.raises(ValueError, match="Give that class another label"):
        label_table(np.array(classes))
