"""What ALT gains from two labelled windows a class of a new subject, and what it forgets.

Each subject of each fold gives windows from the first half of their rows, and is scored on the
second half. Much depends on which windows those are, so they are drawn several times. All
predictions are scored together.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from common import header, row
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from tsfeat import ALTTransformer


def outcome(model, X, y, before, labels, rng):
    """Return the second half's labels, and the predictions before and after adapting."""
    half = len(y) // 2
    rows = np.concatenate([rng.permutation(np.flatnonzero(y[:half] == k))[:2] for k in labels])
    start = time.perf_counter()
    adapted = model.adapt(X[rows], y[rows])
    seconds.append(time.perf_counter() - start)
    return np.array([y[half:], before[half:], adapted.predict(X[half:])])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sets", nargs="+", type=Path)
parser.add_argument("--draws", type=int, default=10)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--unweighted", action="store_true", help="leave class_weight at None")
args = parser.parse_args()
class_weight = None if args.unweighted else "balanced"
warnings.simplefilter("ignore")  # some subjects have only one class
header("set", "accuracy", "balanced", "given two: on those", "on the others", "time over fit's")
for path in args.sets:
    X, y, groups, fold = (np.load(path)[name] for name in ("X", "y", "groups", "fold"))
    rng, given_all, those, others, seconds = np.random.default_rng(args.seed), [], [], [], []
    for new in (fold == f for f in np.unique(fold)):
        model = ALTTransformer(class_weight=class_weight, random_state=args.seed)
        start = time.perf_counter()
        model.fit(X[~new], y[~new], groups[~new])
        fitting = time.perf_counter() - start
        for own in (groups == group for group in np.unique(groups[new])):
            subject = model, X[own], y[own], model.predict(X[own])
            labels = np.unique(y[own][: own.sum() // 2])
            for _ in range(args.draws):
                given_all.append(outcome(*subject, labels, rng))
                two = rng.permutation(labels)[:2]
                found = outcome(*subject, two, rng)
                those.append(found[:, np.isin(found[0], two)])
                others.append(found[:, ~np.isin(found[0], two)])
    cells = [
        " to ".join(f"{score(true, found):.3f}" for found in both) if len(true) else ""
        for score, (true, *both) in [
            (accuracy_score, np.hstack(given_all)),
            (balanced_accuracy_score, np.hstack(given_all)),
            (accuracy_score, np.hstack(those)),
            (accuracy_score, np.hstack(others)),
        ]
    ]
    row(path.stem, *cells, f"{np.median(seconds) / fitting:.3f}")
