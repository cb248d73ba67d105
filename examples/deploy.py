"""How do I run a small model with only onnxruntime, or only C? Writes model.onnx, .c and .h."""

from pathlib import Path

import numpy as np
import onnxruntime

from tsfeat import PRISMClassifier, to_c, to_onnx
from tsfeat.datasets import make_series

X, codes = make_series(n_series=300, n_channels=3, random_state=0)
y = np.array(["rest", "walk", "run"])[codes]
model = PRISMClassifier((11, 21, 41), n_filters=5, embed_dim=32, max_epochs=30, random_state=0)
model.fit(X[:200], y[:200])

to_c(model, "model.c")
print(Path("model.h").read_text())  # it says how to call the model from C

to_onnx(model, "model.onnx")
print(f"file: {Path('model.onnx').stat().st_size / 1000:.0f} kB")

# From here on, neither tsfeat nor torch is needed.
session = onnxruntime.InferenceSession("model.onnx")
probabilities, labels = session.run(None, {"X": X[200:].astype(np.float32)})
print(f"accuracy: {(labels == y[200:]).mean():.3f}")
