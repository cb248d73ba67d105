"""What ALT gains from two labelled windows a class of a new subject, and what it forgets.

Each subject of each fold gives windows from the first half of their rows, and is scored on the
second half. All predictions are scored together.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from common import header, row
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from tsfeat import ALTTransformer


def outcome(model, X, y, labels, rng):
    """Return the second half's labels, and the predictions before and after adapting."""
    half = len(y) // 2
    rows = np.concatenate([rng.permutation(np.flatnonzero(y[:half] == k))[:2] for k in labels])
    start = time.perf_counter()
    adapted = model.adapt(X[rows], y[rows])
    seconds.append(time.perf_counter() - start)
    return np.array([y[half:], model.predict(X[half:]), adapted.predict(X[half:])])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sets", nargs="+", type=Path)
warnings.simplefilter("ignore")  # some subjects have only one class
header(
    "set", "accuracy", "balanced", "given two classes: accuracy on the others", "time over fit's"
)
for path in parser.parse_args().sets:
    X, y, groups, fold = (np.load(path)[name] for name in ("X", "y", "groups", "fold"))
    rng, given_all, given_two, seconds = np.random.default_rng(0), [], [], []
    for new in (fold == f for f in np.unique(fold)):
        model = ALTTransformer(class_weight="balanced", random_state=0)
        start = time.perf_counter()
        model.fit(X[~new], y[~new], groups[~new])
        fitting = time.perf_counter() - start
        for own in (groups == group for group in np.unique(groups[new])):
            labels = np.unique(y[own][: own.sum() // 2])
            given_all.append(outcome(model, X[own], y[own], labels, rng))
            two = rng.permutation(labels)[:2]
            found = outcome(model, X[own], y[own], two, rng)
            given_two.append(found[:, ~np.isin(found[0], two)])
    cells = [
        " to ".join(f"{score(true, found):.3f}" for found in both)
        for score, (true, *both) in [
            (accuracy_score, np.hstack(given_all)),
            (balanced_accuracy_score, np.hstack(given_all)),
            (accuracy_score, np.hstack(given_two)),
        ]
    ]
    row(path.stem, *cells, f"{np.median(seconds) / fitting:.3f}")
