"""Accuracy, single-series latency and size against `max_laws` and `embed_dim`."""

import argparse
import pickle
import tempfile
from pathlib import Path

import onnxruntime
from common import header, load, row, seconds

from tsfeat import ALTTransformer, PRISMClassifier, to_onnx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("set", type=Path, help="an .npz file")
X, y, X_test, y_test = load(parser.parse_args().set)
one, options = X_test[:1], onnxruntime.SessionOptions()
options.intra_op_num_threads = 1

header("model", "accuracy", "`predict` µs", "pickle kB", "onnxruntime µs", "ONNX kB")
for kind, name, values in [
    (ALTTransformer, "max_laws", (32, 128, 512, 2048, 4096)),
    (PRISMClassifier, "embed_dim", (8, 16, 32, 64, 128)),
]:
    for value in values:
        model = kind(**{name: value}, random_state=0).fit(X, y)
        with tempfile.TemporaryDirectory() as folder:
            to_onnx(model, path := Path(folder) / "model.onnx")
            graph = path.read_bytes()
        session = onnxruntime.InferenceSession(graph, options)
        row(
            f"`{name}={value}`",
            model.score(X_test, y_test),
            round(1e6 * seconds(lambda model=model: model.predict(one), 300)),
            round(len(pickle.dumps(model)) / 1e3),
            round(1e6 * seconds(lambda session=session: session.run(None, {"X": one}), 300)),
            round(len(graph) / 1e3),
        )
