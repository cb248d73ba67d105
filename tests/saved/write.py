"""Write the stored models for the current format. Files of released formats are never rewritten."""

import copy
from pathlib import Path

import joblib
import numpy as np
from sklearn.pipeline import make_pipeline

from tsfeat import ALTRegressor, ALTTransformer, PRISMClassifier, RecordingClassifier
from tsfeat._core.state import FORMAT_VERSION
from tsfeat.datasets import make_series
from tsfeat.preprocessing import GravityAligner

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


def store(name, **contents):
    with open(folder / f"{name}-format{FORMAT_VERSION}.joblib", "xb") as file:
        joblib.dump(contents, file, compress=3)


for name, model in models.items():
    model.set_params(random_state=0).fit(X[:30], y[:30])
    probe = X[24:]  # training series, which ALT must recognise, and new ones
    methods = ("predict", "predict_proba", "transform")
    results = {method: getattr(model, method)(probe) for method in methods}
    store(name, model=model, X=probe, results=results)
    if name != "alt-paper":
        evidence[name] = model.explain(probe[4:8]).astype(np.float32)
with open(folder / f"evidence-format{FORMAT_VERSION}.npz", "xb") as file:
    np.savez_compressed(file, **evidence)

targets = np.column_stack([X[:, 0].std(axis=1), X[:, 1].mean(axis=1)])
regressor = ALTRegressor(max_laws=128, random_state=0).fit(X[:30], targets[:30])
methods = ("predict", "score_samples")
store(
    "regressor",
    model=regressor,
    X=probe,
    results={m: getattr(regressor, m)(probe) for m in methods},
)

adapted = ALTTransformer(max_laws=128, random_state=0).fit(X[:30], y[:30]).adapt(X[30:33], y[30:33])
methods = ("predict_proba", "score_samples")
store("adapted", model=adapted, X=probe, results={m: getattr(adapted, m)(probe) for m in methods})

# Columns: seconds, recording, and three channels whose rhythm changes every 100 readings
series, codes = make_series(12, 3, 100, n_classes=2, random_state=0)
readings = np.column_stack([np.arange(1200) / 50, np.arange(1200) // 600, np.hstack(series).T + 1])
inner = make_pipeline(GravityAligner([(0, 1, 2)]), ALTTransformer(max_laws=128, random_state=0))
recording = RecordingClassifier(inner, window=20, time=0, recording=1, channels=[2, 3, 4])
recording.fit(readings, np.array(["slow", "fast"])[codes].repeat(100))
probe = np.delete(readings[:400:2], np.s_[90:120], axis=0)  # at half the rate, with a dropout
results = {"predict_proba": recording.predict_proba(probe)}
stream = recording.stream()
stream.push(readings[:130])
pushed = copy.deepcopy(stream).push(readings[130:200])
store(
    "recording",
    model=recording,
    X=probe,
    results=results,
    stream=(stream, readings[130:200], pushed),
)
