"""Where in a series is the evidence for its class? Writes three pictures."""

import numpy as np

from tsfeat import ALTTransformer
from tsfeat.datasets import make_bursts
from tsfeat.plot import EvidenceDisplay, FrequencyDisplay, LawsDisplay

X, y, in_burst = make_bursts(n_series=300, random_state=0)
alt = ALTTransformer(random_state=0).fit(X[:200], y[:200])

peaks = alt.explain(X[200:]).sum(axis=1).argmax(axis=1)
print(f"accuracy: {in_burst[np.arange(200, 300), peaks].mean():.3f} of peaks lie in the burst")

axes = {"channel_names": ["x", "y", "z"], "sampling_rate": 50}
EvidenceDisplay.from_estimator(alt, X[200], **axes).figure_.savefig("evidence.png", dpi=90)
LawsDisplay.from_estimator(alt, **axes).figure_.savefig("laws.png", dpi=90)
fast = X[200:][y[200:] == "fast"]
by_frequency = FrequencyDisplay.from_estimator(alt, fast, target="fast", **axes)
by_frequency.figure_.savefig("frequency.png", dpi=90)
