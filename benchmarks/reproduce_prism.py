"""The PRISM paper's two ablations and its filter diversity, with our recipe on every token."""

import argparse
from pathlib import Path

import numpy as np
from common import header, load, row
from scipy.stats import mannwhitneyu

from tsfeat import PRISMClassifier
from tsfeat.plot import filter_distances

SCALES = (15, 31, 51, 71)
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("set", type=Path, help="WISDM, as an .npz file")
X, y, X_test, y_test = load(parser.parse_args().set)


def fit(**setting):
    setting["max_tokens"] = None
    models = [PRISMClassifier(**setting, random_state=seed).fit(X, y) for seed in range(3)]
    return models, np.mean([model.score(X_test, y_test) for model in models])


header("`kernel_sizes`", "`n_filters`", "the paper", "ours")
published = {(1, 1): 0.874, (2, 1): 0.916, (3, 1): 0.926, (4, 1): 0.949}
published |= {(3, 2): 0.960, (3, 3): 0.969, (3, 4): 0.970}
for (n_scales, n_filters), theirs in published.items():
    sizes = SCALES[:n_scales]
    row(sizes, n_filters, theirs, fit(kernel_sizes=sizes, n_filters=n_filters)[1])

print()
header("filters", "diversity, the paper", "diversity, ours", "accuracy, ours")
samples = []
for name, theirs in [("symmetric", 0.345), ("asymmetric", 0.201)]:
    models, score = fit(symmetric=name == "symmetric")
    # Pairs share filters, so the test takes one mean per channel and seed.
    samples.append([filter_distances(taps).mean() for model in models for taps in model.filters_])
    row(name, theirs, np.mean(samples[-1]), score)
print(f"\nMann-Whitney U: p = {mannwhitneyu(*samples).pvalue:.2g}")
