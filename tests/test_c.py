"""Generated C, compiled and run against the estimator."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from estimators import alt, paper_alt, prism
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from tsfeat import ALTRegressor, to_c
from tsfeat.datasets import make_series
from tsfeat.export._c_source import identifier
from tsfeat.export._generator import Buffer, Call
from tsfeat.export._memory import lay_out

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
GCC = ["gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", "-O2"]
# For each series on stdin, this writes the returned value and the outputs, all as floats.
PREDICT = """
#include <stdio.h>
#include "model.h"
#ifdef MODEL_N_TARGETS
#define N MODEL_N_TARGETS
#else
#define N MODEL_N_CLASSES
#endif
int main(void) {
    float x[MODEL_N_CHANNELS * MODEL_N_TIMEPOINTS], out[1 + N];
    while (fread(x, sizeof x, 1, stdin)) {
        out[0] = model_predict(x, out + 1);
        fwrite(out, sizeof out, 1, stdout);
    }
}
"""


def run(folder, main, *arguments, stdin=b""):
    (folder / "main.c").write_text(main)
    subprocess.run([*GCC, "main.c", *arguments, "-lm", "-o", "main"], cwd=folder, check=True)
    return subprocess.check_output(folder / "main", input=stdin)


def predict_in_c(model, X, folder, *flags):
    to_c(model, folder / "model.c")
    out = run(folder, PREDICT, "model.c", *flags, stdin=X.astype(np.float32).tobytes())
    out = np.frombuffer(out, np.float32).reshape(len(X), -1)
    return out[:, 0].astype(int), out[:, 1:]


def assert_agrees(model, X, folder, *flags):
    indices, probabilities = predict_in_c(model, X, folder, *flags)
    assert indices.min() >= 0
    assert (model.classes_[indices] == model.predict(X)).mean() >= 0.99
    # ALT's counts can flip on rounding, which moves a few series a little.
    errors = np.abs(probabilities - model.predict_proba(X)).max(axis=1)
    assert np.quantile(errors, 0.9) < 1e-3
    assert errors.max() < (0.05 if hasattr(model, "windows_") else 1e-3)


@needs_gcc
@pytest.mark.parametrize(
    ("model", "n_channels", "length", "offset", "gain"),
    [
        (alt(max_laws=64), 3, 70, 3, 7),
        (alt(max_laws=16, families=["laws", "spectrum"]), 1, 5, 3e-12, 1e-12),
        (prism(), 1, 5, 3e-12, 1e-12),
        (prism(head="mlp", mix_channels=True, batch_norm=True), 3, 203, 8000, 1),
        (prism(head="transformer", standardize=False, patch_size=1), 2, 50, 0, 1),
        (prism(head="transformer-unpooled", symmetric=False), 3, 50, 3, 7),
    ],
)
def test_c_agrees_with_the_estimator(model, n_channels, length, offset, gain, tmp_path, capfd):
    X, y = make_series(260, n_channels, length, noise=2, random_state=0)
    X = (gain * X + offset).astype(np.float32)
    X[-1], X[-2, 0, 2] = offset, 1e30  # a flat series, and one beyond where the input is clipped
    assert_agrees(model.fit(X[:60], y[:60]), X[60:], tmp_path)
    assert capfd.readouterr() == ("", "")


@needs_gcc
@pytest.mark.parametrize("model", [alt(max_laws=128), prism(max_epochs=5)], ids=["alt", "prism"])
def test_real_series_get_the_same_label(model, shared, tmp_path):
    with np.load(shared / "data/large/WISDM.npz") as data:
        X, y, X_test = data["X_train"][::8], data["y_train"][::8], data["X_test"]
    assert_agrees(model.fit(X.astype(np.float32), y), X_test.astype(np.float32), tmp_path)


@needs_gcc
@pytest.mark.parametrize("columns", [0, [0, 1, 2]], ids=["one", "several"])
def test_a_regressor_fills_its_targets(columns, tmp_path):
    X = make_series(100, 2, 32, random_state=0)[0].astype(np.float32)
    y = np.c_[500 + 40 * X[:, 0].std(axis=1), 1e-6 * X[:, 1].mean(axis=1), np.full(100, 7)]
    y = y[:, columns]
    model = ALTRegressor(families=["laws", "covariance"], max_laws=16, random_state=0).fit(X, y)
    expected = model.predict(X).reshape(100, -1)
    X[0, 1, 31] = np.nan
    returned, targets = predict_in_c(model, X, tmp_path)
    assert returned.tolist() == [-1] + [0] * 99
    assert np.isnan(targets[0]).all()
    assert (np.abs(targets - expected)[1:] <= 0.02 * expected.std(axis=0)).all()


@needs_gcc
def test_the_file_stands_alone_and_refuses_faulty_series(tmp_path):
    X, y = make_series(30, 2, 24, random_state=0)
    model = prism().fit(X, y)
    expected = model.predict_proba(X)
    X[0, 0, 0], X[1, 1, 23], X[2, :, 20:] = np.inf, -np.inf, np.nan
    with torch.autocast("cpu"), torch.device("meta"):  # which the file must not take on
        indices, probabilities = predict_in_c(model, X, tmp_path, "-DMODEL_STORAGE=auto")
    assert_array_equal(indices, np.r_[-1, -1, -1, expected[3:].argmax(axis=1)])
    assert np.isnan(probabilities[:3]).all()
    assert_allclose(probabilities[3:], expected[3:], atol=1e-4)

    subprocess.run([*GCC, "-fno-stack-protector", "-c", "model.c"], cwd=tmp_path, check=True)
    listing = subprocess.check_output(["nm", "-gP", "model.o"], cwd=tmp_path, text=True)
    symbols = {line.split()[0].lstrip("_") for line in listing.splitlines()}
    allowed = {"expf", "sqrtf", "memcpy", "memset", "GLOBAL_OFFSET_TABLE_"}
    assert symbols - allowed == {"model_predict", "model_classes"}


@needs_gcc
def test_labels_and_file_names_stay_text_and_two_models_link(tmp_path):
    labels = np.array(['say "hi" \\', "*/ what??/\n#define 1", "é1 歩く $name %s", ""])
    X, y = make_series(20, 1, 16, random_state=0)
    to_c(prism(max_epochs=1).fit(X, np.resize(labels, 20)), tmp_path / "2 wrist's (é) v1.0.c")
    to_c(prism(max_epochs=1).fit(X, y - 1), str(tmp_path / "int.c"))
    main = """
    #include <stdio.h>
    #include "2 wrist's (é) v1.0.h"
    #include "int.h"
    int main(void) {
        for (int i = 0; i < MODEL_2_WRIST_S_V1_0_N_CLASSES; ++i)
            printf("%s|", model_2_wrist_s_v1_0_classes[i]);
        printf("%s", int_classes[0]);
    }
    """
    printed = run(tmp_path, main, "2 wrist's (é) v1.0.c", "int.c")
    assert printed.decode().split("|") == [*sorted(labels), "-1"]


@needs_gcc
def test_the_manuals_small_prism_needs_little_memory(tmp_path):
    model = prism(kernel_sizes=(11, 21, 41), n_filters=5, embed_dim=32, mix_channels=True)
    to_c(model.fit(*make_series(12, 3, 128, random_state=0)), tmp_path / "model.c")
    subprocess.run([*GCC, "-c", "model.c"], cwd=tmp_path, check=True)
    listing = subprocess.check_output(["size", "model.o"], cwd=tmp_path, text=True)
    code, data, zeroed = map(int, listing.splitlines()[1].split()[:3])
    assert code < 40_000
    assert data + zeroed < 12_000  # which leaves 4 kB of 16 for the window and the stack


@pytest.mark.parametrize(
    ("stem", "name"), [("Gait", "Gait"), ("_a--b_", "a_b"), ("歩く", "model"), ('"*/', "model")]
)
def test_any_file_name_gives_a_c_name(stem, name):
    assert identifier(stem) == name


def test_what_cannot_be_exported_is_refused(tmp_path, monkeypatch):
    X, y = make_series(30, 1, 24, random_state=0)
    fitted, path = prism(max_epochs=1).fit(X, y), tmp_path / "model.c"
    for model, message in [
        (paper_alt().fit(X, y), "to_c needs statistics='auto'"),
        (make_pipeline(fitted), r"Pass model\['prismclassifier'\]"),
        (prism(max_epochs=1).fit(X + 1e9, y), "Channel 0 sits at 1e.09"),
        (ALTRegressor(max_laws=16).fit(X, y + 1e9), "Target 0 sits at 1e.09"),
        (ALTRegressor(max_laws=16).fit(X, y * 1e60), "Target 0 sits at"),
        (prism(max_epochs=1).fit(X, np.array(["a\0b", "c", "d"])[y]), "null character"),
    ]:
        with pytest.raises(ValueError, match=message):
            to_c(model, path)
    with pytest.raises(NotFittedError):
        to_c(prism(), path)
    with pytest.raises(ValueError, match=r"ends in '\.c'"):
        to_c(fitted, tmp_path / "model.h")
    monkeypatch.setitem(sys.modules, "emx_onnx_cgen", None)
    with pytest.raises(ImportError, match="needs the c extra"):
        to_c(fitted, path)
    assert not list(tmp_path.iterdir())


def test_buffers_share_memory_only_when_they_may():
    buffers = dict.fromkeys("abcde", Buffer("float", 10))
    calls = [
        Call("MatMul", "f0", ["series", "a"]),
        Call("Reshape", "f1", ["a", "b"]),
        Call("Relu", "f2", ["a", "c"]),  # may not overwrite a, which lives on as b
        Call("Add", "f3", ["c", "b", "d"]),
        Call("MatMul", "f4", ["d", "e"]),
        Call("Reshape", "f5", ["e", "outputs"]),
    ]
    needed, offsets, sizes = lay_out(buffers, calls)
    assert [call.function for call in needed] == ["f0", "f2", "f3", "f4", "f5"]
    assert offsets == {"a": 0, "b": 0, "c": 10, "d": 10, "e": 0}
    assert sizes == {"float": 20}
