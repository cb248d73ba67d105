"""Balanced accuracy on unseen subjects, and time to fit and predict, against the peers.

Each .npz in the folder holds X, y, groups and fold. Every fold is predicted from the others, and
all predictions are scored together. Everything runs on two threads.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from common import find_sets, header, record, row
from scipy.signal import welch
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tsfeat import ALTTransformer, PRISMClassifier

BALANCED = {"class_weight": "balanced"}


def alt(X, y, groups, new, seed):
    return ALTTransformer(**BALANCED, n_jobs=2, random_state=seed).fit(X, y, groups).predict(new)


def pipeline(X, y, groups, new, seed):
    model = make_pipeline(ALTTransformer(n_jobs=2, random_state=seed), SVC(**BALANCED))
    return model.fit(X, y).predict(new)


def prism(X, y, groups, new, seed):
    return PRISMClassifier(**BALANCED, random_state=seed).fit(X, y).predict(new)


def minirocket(X, y, groups, new, seed):
    from aeon.classification.convolution_based import MiniRocketClassifier

    center, scale = X.mean(axis=(0, 2))[:, None], X.std(axis=(0, 2))[:, None]
    model = MiniRocketClassifier(**BALANCED, n_jobs=2, random_state=seed)
    return model.fit((X - center) / scale, y).predict((new - center) / scale)


def trees(features, y, new, seed, **options):
    """Dividing by the classes' frequencies balances trees better than weights do."""
    model = ExtraTreesClassifier(100, n_jobs=2, random_state=seed, **options).fit(features, y)
    labels, sizes = np.unique(y, return_counts=True)
    return labels[(model.predict_proba(new) / sizes).argmax(axis=1)]


def quant(X, y, groups, new, seed):
    from aeon.transformations.collection.interval_based import QUANTTransformer

    quantiles = QUANTTransformer()
    train, test = quantiles.fit_transform(X), quantiles.transform(new)
    return trees(train, y, test, seed, max_features=0.1, criterion="entropy")  # QUANT's own


def band_powers(X, y, groups, new, seed):
    def describe(x):
        power = welch(x, nperseg=min(x.shape[2], 256))[1]
        edges = np.unique(np.geomspace(1, power.shape[2], 17).astype(int))[:-1]
        bands = np.log(np.add.reduceat(power, edges, axis=2) + 1e-12)
        return np.hstack([bands.reshape(len(x), -1), x.mean(axis=2), x.std(axis=2)])

    return trees(describe(X), y, describe(new), seed)


def run(model, path, seed):
    """Return the balanced accuracy and the seconds."""
    data = np.load(path)
    X, y, groups, fold = data["X"].astype(np.float32), data["y"], data["groups"], data["fold"]
    found, start = y.copy(), time.perf_counter()
    for new in (fold == f for f in np.unique(fold)):
        found[new] = model(X[~new], y[~new], groups[~new], X[new], seed)
    return balanced_accuracy_score(y, found), time.perf_counter() - start


TITLES = {
    alt: "ALT",
    pipeline: "ALT + SVC",
    minirocket: "MiniRocket",
    quant: "QUANT",
    band_powers: "band powers",
    prism: "PRISM",
}
MODELS = {model.__name__: model for model in TITLES}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS)[:-1])
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--peer-seeds", type=int, default=1, help="the peers are far slower")
parser.add_argument("--each-time", action="store_true", help="add a row of each set's seconds")
parser.add_argument("--record", type=Path, metavar="CSV", help="for summary.py")
args = parser.parse_args()

paths = find_sets(args.folder)
header("model", *(path.stem for path in paths), "mean", "seconds")
for name in args.models:
    model, noise = MODELS[name], np.random.default_rng(0).normal(size=(40, 2, 64))
    for few in (noise.astype(np.float32), noise[:, :1].astype(np.float32)):  # compiles it
        model(few, np.arange(40) % 2, None, few, 0)
    seeds = range(args.seeds if model in (alt, pipeline, prism) else args.peer_seeds)
    scores, times = np.mean([[run(model, path, s) for path in paths] for s in seeds], axis=0).T
    title = TITLES[model]
    row(title, *(f"{score:.3f}" for score in [*scores, scores.mean()]), times.sum())
    data = f"{len(paths)} real recordings, unseen subjects: balanced accuracy"
    record(args.record, data, title, times.sum(), scores.mean())
    if args.each_time:
        row("", *times, "", "")
