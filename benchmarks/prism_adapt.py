"""What PRISM gains from two labelled windows a class of a new subject, and what it forgets.

Usage: prism_adapt.py [--warm-start] [--head HEAD] SET.npz ...

A set holds X, y, groups and fold, with rows in time order. PRISM is fitted on fold 0. Each other
subject gives windows from the first half of their rows, and is scored on the second half.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
from common import header, row

from tsfeat import PRISMClassifier


def warm_start(model, X, y):
    return copy.deepcopy(model).set_params(warm_start=True).fit(X, y)


def changes(model, tune, X, y, rng):
    """For one subject: the change in accuracy given all classes; given two, on those and others."""
    half = len(y) // 2
    was_right = model.predict(X[half:]) == y[half:]

    def change(labels):
        rows = np.concatenate([rng.permutation(np.flatnonzero(y[:half] == k))[:2] for k in labels])
        return 1.0 * (tune(model, X[rows], y[rows]).predict(X[half:]) == y[half:]) - was_right

    labels = np.unique(y[:half])
    two = rng.permutation(labels)[:2]
    given_two, is_given = change(two), np.isin(y[half:], two)
    parts = change(labels), given_two[is_given], given_two[~is_given]
    return [part.mean() if len(part) else np.nan for part in parts]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--warm-start", action="store_true", help="instead of adapt")
    parser.add_argument("--head", default="linear")
    args = parser.parse_args()
    tune = warm_start if args.warm_start else PRISMClassifier.adapt

    header("set", "before", "given all classes", "given two: on those", "on the others")
    for path in args.sets:
        X, y, groups, fold = (np.load(path)[name] for name in ("X", "y", "groups", "fold"))
        model = PRISMClassifier(head=args.head, max_tokens=None, random_state=0)
        model.fit(X[fold == 0], y[fold == 0])
        rng = np.random.default_rng(0)
        subjects = [groups == group for group in np.unique(groups[fold != 0])]
        means = np.nanmean([changes(model, tune, X[s], y[s], rng) for s in subjects], axis=0)
        before = model.score(X[fold != 0], y[fold != 0])
        row(path.stem, f"{before:.3f}", *(f"{mean:+.3f}" for mean in means))
