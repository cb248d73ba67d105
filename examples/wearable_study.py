"""From one table of timestamped readings to an honest score, a timeline and a live stream.

Writes activity.joblib.
"""

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from tsfeat import ALTTransformer, RecordingClassifier
from tsfeat.preprocessing import GravityAligner

rng = np.random.default_rng(0)


def readings(subject, rate):
    """Stands in for pd.read_csv: jitter, a dropout, a pace of one's own, and a tilted sensor."""
    n = 90 * rate
    seconds = (np.arange(n) + rng.uniform(0, 0.3, n)) / rate
    doing = (seconds // 30).astype(int)
    seconds[seconds > 40] += 8
    phase = 2 * np.pi * seconds * np.array([0.3, 1.8, 2.8])[doing] * rng.uniform(0.9, 1.1)
    swing = np.array([0.1, 1, 2])[doing] * rng.uniform(0.8, 1.2)
    motion = swing[:, None] * np.sin(phase[:, None] + [0, 1, 2]) + rng.normal(0, 0.4, (n, 3))
    tilt, _ = np.linalg.qr(rng.normal(size=(3, 3)))
    table = pd.DataFrame((motion + np.array([0, 0, 9.8])) @ tilt, columns=["x", "y", "z"])
    return table.assign(
        subject=subject,
        time=pd.Timestamp("2026-05-01 09:00") + pd.to_timedelta(seconds, unit="s"),
        # Nobody wrote down the first five seconds.
        activity=np.where(seconds < 5, None, np.array(["sit", "walk", "run"])[doing]),
    )


study = pd.concat([readings(f"subject {i}", rate=50) for i in range(4)], ignore_index=True)
X, y = study.drop(columns="activity"), study["activity"]

windows = make_pipeline(GravityAligner([(0, 1, 2)]), ALTTransformer(random_state=0))
model = RecordingClassifier(windows, window="2s", time="time", recording="subject")
scores = cross_val_score(model, X, y, groups=X["subject"], cv=GroupKFold(4))
print(f"accuracy: {scores.mean():.3f} on a subject left out, {scores.min():.3f} at worst")
joblib.dump(model.fit(X, y), "activity.joblib")

# A new subject, whose device runs at twice the rate
model, new = joblib.load("activity.joblib"), readings("new", rate=100)
print(model.timeline(new).to_string(index=False))

stream, latest = model.stream(), None
for start in range(0, len(new), 40):
    for decision in stream.push(new[start : start + 40]).itertuples():
        if decision.label != latest:
            latest = decision.label
            print(f"live: {latest} from {decision.time:%H:%M:%S}")
