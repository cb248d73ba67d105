"""Write the stored models for the current format. Files of released formats are never rewritten."""

from pathlib import Path

import joblib
import numpy as np

from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat._core.state import FORMAT_VERSION
from tsfeat.datasets import make_series

X, y = make_series(36, 2, 40, random_state=0)
y = ["low", "middle", "high"] * 12
small = {"kernel_sizes": (5, 15), "n_filters": 2, "embed_dim": 8, "max_epochs": 20}
models = {
    "alt": ALTTransformer(max_laws=128),
    "alt-paper": ALTTransformer([(9, 5, 1)], ["mean-mean", "p5-variance"], max_laws=120),
    "prism": PRISMClassifier(**small),
    "prism-transformer": PRISMClassifier(
        **small, head="transformer", batch_norm=True, mix_channels=True
    ),
    "prism-mlp": PRISMClassifier(**small, head="mlp", symmetric=False),
}
folder, evidence = Path(__file__).parent, {}
for name, model in models.items():
    model.set_params(random_state=0).fit(X[:30], y[:30])
    probe = X[24:]  # training series, which ALT must recognise, and new ones
    methods = ("predict", "predict_proba", "transform")
    results = {method: getattr(model, method)(probe) for method in methods}
    with open(folder / f"{name}-format{FORMAT_VERSION}.joblib", "xb") as file:
        joblib.dump({"model": model, "X": probe, "results": results}, file, compress=3)
    if name != "alt-paper":
        evidence[name] = model.explain(probe[4:8]).astype(np.float32)
with open(folder / f"evidence-format{FORMAT_VERSION}.npz", "xb") as file:
    np.savez_compressed(file, **evidence)
