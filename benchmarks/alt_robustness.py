"""The default under stress: shuffled labels, a rare class, and useless channels."""

import argparse
from pathlib import Path

import numpy as np
from common import find_sets, header, load, row
from sklearn.metrics import recall_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tsfeat import ALTTransformer


def add_noise(X, like, kind, rng):
    """Put 60 channels of noise, as strong as `like`, before the real ones."""
    noise = rng.normal(size=(len(X), 60, X.shape[2]))
    if kind == "walk":
        noise = noise.cumsum(axis=2) / np.sqrt(X.shape[2] / 2)
    return np.concatenate([noise * np.nanstd(like), X], axis=1).astype(np.float32)


def leak(paths):
    """Cross-validation on the training votes, above two kinds of chance.

    One is always guessing the largest class. The other, the same score with labels that the votes
    never saw, is often lower, since a fold that is rich in a class leaves less of it to train on.
    """
    paper = {"statistics": ["mean-mean", "p5-mean"]}
    settings = {
        "default": {},
        "the paper's statistics": paper,
        "the same, `learn_size=1.0`": paper | {"learn_size": 1.0},
        "default, 60 noise channels added": {},
    }
    sets = [data for data in map(load, paths) if 150 <= len(data[1]) <= 1000]
    header(f"shuffled labels, {len(sets)} sets", "above guessing", "worst", "above unseen", "worst")
    for name, setting in settings.items():
        excess = np.empty((len(sets), 10, 2))
        for i, seed in np.ndindex(excess.shape[:2]):
            X, y = sets[i][:2]
            rng, folds = np.random.default_rng(seed), KFold(5, shuffle=True, random_state=seed)
            X = add_noise(X, X, "white", rng) if "noise" in name else X
            y = rng.permutation(y)
            votes = ALTTransformer(**setting, n_jobs=-1, random_state=seed).fit_transform(X, y)
            found, chance = (
                cross_val_score(SVC(), votes, labels, cv=folds).mean()
                for labels in (y, rng.permutation(y))
            )
            guess = np.unique(y, return_counts=True)[1].max() / len(y)
            excess[i, seed] = found - guess, found - chance
        by_set = excess.mean(axis=1)
        row(name, *np.column_stack([by_set.mean(axis=0), by_set.max(axis=0)]).ravel())


def rare(paths):
    """The smaller class of a large two-class set, cut to 2% of the training series."""
    header("set", "training series", "class_weight", "recall, rare", "recall, common")
    for path in paths:
        data = load(path)
        X, y = np.concatenate(data[::2]), np.concatenate(data[1::2])
        labels, sizes = np.unique(y, return_counts=True)
        if len(labels) != 2 or len(y) < 5000:
            continue
        labels = labels[np.argsort(sizes)]
        for n, weight in [(500, "balanced"), (1000, "balanced"), (3000, "balanced"), (1000, None)]:
            recalls = []
            for seed in range(5):
                rng = np.random.default_rng(seed)
                counts = zip(labels, (n // 50, n - n // 50), strict=True)
                train = np.hstack([rng.choice(np.flatnonzero(y == c), m, False) for c, m in counts])
                alt = ALTTransformer(class_weight=weight, n_jobs=-1, random_state=seed)
                found = alt.fit(X[train], y[train]).predict(np.delete(X, train, axis=0))
                recalls.append(
                    recall_score(np.delete(y, train), found, labels=labels, average=None)
                )
            row(path.stem, n, weight, *np.mean(recalls, axis=0))


def channels(paths):
    header(
        "60 noise channels", "sets", "alone", "with noise", "largest loss", "sets losing over 0.10"
    )
    for kind in ("white", "walk"):
        scores = []
        for X_train, y_train, X_test, y_test in map(load, paths):
            rng = np.random.default_rng(0)
            noisy = [add_noise(X, X_train, kind, rng) for X in (X_train, X_test)]
            model = make_pipeline(ALTTransformer(n_jobs=-1, random_state=0), SVC())
            pairs = [(X_train, X_test), noisy]
            scores.append([model.fit(a, y_train).score(b, y_test) for a, b in pairs])
        loss = np.subtract(*np.transpose(scores))
        failed = [path.stem for path, lost in zip(paths, loss, strict=True) if lost > 0.1]
        row(kind, len(paths), *np.mean(scores, axis=0), loss.max(), ", ".join(failed) or "none")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", choices=["leak", "rare", "channels"])
parser.add_argument("folders", nargs="+", type=Path)
args = parser.parse_args()
globals()[args.table](find_sets(*args.folders))
