"""Why did the model choose this class, and what does it rely on? Writes four pictures."""

import matplotlib.pyplot as plt
import numpy as np

from tsfeat import ALTTransformer
from tsfeat.datasets import make_bursts
from tsfeat.plot import EvidenceDisplay, FrequencyDisplay, LawsDisplay

# Three channels of noise, with a slow or a fast burst somewhere in the second
X, y, in_burst = make_bursts(n_series=300, random_state=0)
alt = ALTTransformer(random_state=0).fit(X[:200], y[:200])
units = {"channel_names": ["x", "y", "z"], "sampling_rate": 50}

peaks = alt.explain(X[200:]).sum(axis=1).argmax(axis=1)
print(f"accuracy: {in_burst[np.arange(200, 300), peaks].mean():.3f} of peaks lie in the burst")
EvidenceDisplay.from_estimator(alt, X[200], **units).figure_.savefig("evidence.png", dpi=90)

LawsDisplay.from_estimator(alt, **units).figure_.savefig("laws.png", dpi=90)

fast = X[200:][y[200:] == "fast"]
by_frequency = FrequencyDisplay.from_estimator(alt, fast, target="fast", **units)
by_frequency.figure_.savefig("frequency.png", dpi=90)

# A third class: half of the fast series get a bump in the last channel.
has_bump = np.arange(300) % 4 == 1
X[has_bump, 2, 140:160] += 3 * np.hanning(20)
y = np.where(has_bump, "fast+bump", y)
alt = ALTTransformer(random_state=0).fit(X[:200], y[:200])

figure = plt.figure(figsize=(12, 4.4), layout="constrained")
for half, rival in zip(figure.subfigures(1, 2), ["slow", "fast"], strict=True):
    EvidenceDisplay.from_estimator(alt, X[201], versus=rival, ax=half.subplots(), **units)
figure.savefig("versus.png", dpi=90)
