"""Does masking the tenth of a series with most evidence hurt more than masking a random tenth?"""

import argparse
from pathlib import Path

import numpy as np
from common import find_sets, header, load, row

from tsfeat import ALTTransformer, PRISMClassifier


def scores(model, X, y):
    """Accuracy whole, and with a tenth set to the channel's mean: top, scattered and moved."""
    rng, evidence = np.random.default_rng(0), model.explain(X)
    top = evidence > np.quantile(evidence, 0.9, axis=(1, 2), keepdims=True)
    # The same clumps somewhere else are a fairer control than single points.
    moved = np.array([np.roll(mask, rng.integers(mask.size)) for mask in top])
    masks = [np.zeros_like(top), top, rng.random(X.shape) < 0.1, moved]
    return [model.score(np.where(mask, model.center_[:, None], X), y) for mask in masks]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--every", type=int, default=1, help="use only every n-th data set")
args = parser.parse_args()
sets = [load(path) for path in find_sets(*args.folders)[:: args.every]]

header(
    f"mean of {len(sets)} sets",
    "whole",
    "top tenth",
    "scattered tenth",
    "moved tenth",
    "top hurts more than moved",
)
for model in (ALTTransformer(random_state=0), PRISMClassifier(random_state=0)):
    table = np.array([scores(model.fit(X, y), X_test, y_test) for X, y, X_test, y_test in sets])
    row(type(model).__name__, *table.mean(axis=0), f"{(table[:, 1] < table[:, 3]).sum()} sets")
