"""From each subject's timestamped readings to an honest score and a saved model.

Writes activity.joblib.
"""

import joblib
import numpy as np
import pandas as pd
import sklearn
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from tsfeat import ALTTransformer
from tsfeat.datasets import segment

rng = np.random.default_rng(0)


def readings():
    """Stands in for pd.read_csv: about 60 Hz with jitter, a dropout, and a pace of one's own."""
    seconds = np.cumsum(rng.uniform(0.012, 0.021, 5400))
    seconds[2000:] += 8
    doing = np.arange(5400) // 1800
    phase = 2 * np.pi * seconds * np.array([0.3, 1.8, 2.8])[doing] * rng.uniform(0.9, 1.1)
    swing = np.array([0.1, 1, 2])[doing] * rng.uniform(0.8, 1.2)
    axes = {a: swing * np.sin(phase + i) + rng.normal(0, 0.4, 5400) for i, a in enumerate("xyz")}
    time = pd.Timestamp("2026-05-01 09:00") + pd.to_timedelta(seconds, unit="s")
    return pd.DataFrame({"time": time, **axes, "activity": np.array(["sit", "walk", "run"])[doing]})


tables = {f"subject {i}": readings() for i in range(5)}
X, y, groups, _ = segment(
    tables, window=100, step=50, labels="activity", times="time", rate=50, max_gap=0.5
)

# With routing on, the groups reach both the splitter and ALT, whose windows overlap.
model = Pipeline([("alt", ALTTransformer(random_state=0)), ("svm", SVC())])
with sklearn.config_context(enable_metadata_routing=True):
    scores = cross_val_score(model, X, y, cv=LeaveOneGroupOut(), params={"groups": groups})
    model.fit(X, y, groups=groups)
print(f"accuracy: {scores.mean():.3f} on a subject left out, {scores.min():.3f} at worst")

joblib.dump(model, "activity.joblib")
print("the saved model says:", joblib.load("activity.joblib").predict(X[:1])[0])
