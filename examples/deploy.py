"""How do I run a small model where there is only onnxruntime? Writes model.onnx."""

from pathlib import Path

import numpy as np
import onnxruntime

from tsfeat import ALTTransformer, to_onnx
from tsfeat.datasets import make_series

X, codes = make_series(n_series=300, n_channels=3, random_state=0)
y = np.array(["rest", "walk", "run"])[codes]
to_onnx(ALTTransformer(max_laws=256, random_state=0).fit(X[:200], y[:200]), "model.onnx")
print(f"file: {Path('model.onnx').stat().st_size / 1000:.0f} kB")

# From here on, neither tsfeat nor torch is needed.
session = onnxruntime.InferenceSession("model.onnx")
probabilities, labels = session.run(None, {"X": X[200:].astype(np.float32)})
print(f"accuracy: {(labels == y[200:]).mean():.3f}")
