"""The default on problems that real recordings pose: tones, wrong labels, mixing and glitches."""

import argparse
from pathlib import Path

import numpy as np
from common import find_sets, header, load, row
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tsfeat import ALTTransformer
from tsfeat.datasets import make_series


def accuracies(X, y, X_test, y_test, seed, groups=None):
    """Of the pipeline with SVC, and of `predict`."""
    model = make_pipeline(ALTTransformer(random_state=seed), SVC())
    model.fit(X, y, alttransformer__groups=groups)
    return np.array([model.score(X_test, y_test), model[0].score(X_test, y_test)])


def halves(X, y, n, seed):
    return accuracies(X[:n], y[:n], X[n:], y[n:], seed)


def sine(rng, cycles_per_point, length):
    phase = rng.random((len(cycles_per_point), 1))
    return np.sin(2 * np.pi * (cycles_per_point[:, None] * np.arange(length) + phase))


def close_tones(rng, seed):
    y = np.arange(300) % 2
    X = 0.3 * sine(rng, (1000 + 20 * y) / 12_000, 8192) + rng.normal(size=(300, 8192))
    return halves(X, y, 100, seed)


def flipped_labels(rng, seed):
    X, y = make_series(2500, n_classes=2, random_state=seed)
    y = y ^ (rng.random(2500) < 0.2)
    alt = ALTTransformer(random_state=seed).fit(X[:500], y[:500])
    return *halves(X, y, 500, seed), log_loss(y[500:], alt.predict_proba(X[500:]))


def weak_source(rng, seed):
    y = np.arange(600) % 2
    sources = rng.normal(size=(600, 8, 256)) * np.r_[1, [5] * 7][:, None]
    sources[:, 1:] *= np.exp(rng.normal(0, 0.3, (600, 7, 1)))
    sources[:, 0] *= 1 + 0.5 * y[:, None]
    return halves(rng.normal(size=(8, 8)) @ sources, y, 200, seed)


def new_tone(rng, seed, noise=1.0, amplitude=0.25):
    """Anomalies from normal data alone: a second tone, beside one of amplitude 1."""
    X = sine(rng, rng.normal(0.03, 0.001, 500), 1024) + rng.normal(0, noise, (500, 1024))
    odd = np.arange(500) >= 400
    X += amplitude * odd[:, None] * sine(rng, np.full(500, 0.173), 1024)
    alt = ALTTransformer(output="scaled", random_state=seed)
    neighbours = NearestNeighbors().fit(alt.fit_transform(X[:300]))
    return (roc_auc_score(odd[300:], neighbours.kneighbors(alt.transform(X[300:]))[0].mean(1)),)


def new_tone_in_less_noise(rng, seed):
    return new_tone(rng, seed, noise=0.2, amplitude=0.06)


def counts(rng, seed):
    y = (rng.random(600) < 0.6).astype(int)
    X = rng.poisson(0.1, (600, 50)) * y[:, None]
    X[np.arange(600), rng.integers(50, size=600)] += y
    return halves(X, y, 300, seed)


def binary(rng, seed):
    X = rng.integers(2, size=(800, 6))
    return halves(X, rng.permutation(64)[X @ 2 ** np.arange(6)] % 2, 500, seed)


def with_gain(data, rng):
    """A gain from a third to three times, and an offset of about three deviations."""
    spread = data[0].std()
    return [
        part * np.exp(rng.uniform(-1.1, 1.1, (len(part), 1, 1)))
        + rng.normal(0, 3 * spread, (len(part), 1, 1))
        if part.ndim == 3
        else part
        for part in data
    ]


def with_fill(data, rng):
    X = data[0].astype(float)
    X[rng.integers(len(X))] = rng.choice([2147483647, 9.97e36, -9999])
    return X, *data[1:]


def few_recordings(data, rng, seed):
    """Three series a class, cut into overlapping windows, with the series as groups."""
    X, y, X_test, y_test = data
    rows = np.concatenate([rng.permutation(np.flatnonzero(y == c))[:3] for c in np.unique(y)])
    size = X.shape[2] * 4 // 5
    starts = np.linspace(0, X.shape[2] - size, 10).astype(int)
    X, X_test = (np.vstack([x[..., s : s + size] for s in starts]) for x in (X[rows], X_test))
    return accuracies(X, np.tile(y[rows], 10), X_test, np.tile(y_test, 10), seed, np.tile(rows, 10))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="archive sets to spoil")
    parser.add_argument("--every", type=int, default=1, help="take every n-th set")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()

    def mean(case):
        return np.mean([case(np.random.default_rng([s, 1]), s) for s in range(args.seeds)], axis=0)

    header("case", "`SVC()`, or AUC", "`predict`", "log loss")
    cases = (
        close_tones,
        flipped_labels,
        weak_source,
        counts,
        binary,
        new_tone,
        new_tone_in_less_noise,
    )
    for case in cases:
        row(case.__name__.replace("_", " "), *[*mean(case), "", ""][:3])
    if args.folders:
        paths = find_sets(*args.folders)[:: args.every]
        sets = [load(path) for path in paths]
        clean = np.array([mean(lambda _, s, d=d: accuracies(*d, s)) for d in sets])
        header(f"{len(sets)} sets", "mean loss, `SVC()`", "`predict`", "largest", "on")
        for spoil in (with_gain, with_fill):
            spoiled = [mean(lambda r, s, d=d, f=spoil: accuracies(*f(d, r), s)) for d in sets]
            loss = clean - spoiled
            name = spoil.__name__.replace("_", " ")
            row(name, *loss.mean(axis=0), loss[:, 0].max(), paths[loss[:, 0].argmax()].stem)
        gaps = [np.diff(mean(lambda r, s, d=d: few_recordings(d, r, s)))[0] for d in sets]
        name = "few recordings, against `predict`"
        row(name, np.mean(gaps), "", max(gaps), paths[np.argmax(gaps)].stem)
