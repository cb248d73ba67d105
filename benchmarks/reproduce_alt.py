"""The ALT paper's table: its settings, a stratified learn split, and a tuned KNN or SVM."""

import argparse
from pathlib import Path

import numpy as np
import optuna
from common import find_sets, header, load, paper_settings, row
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tsfeat import ALTTransformer


def classifier(trial, kind, n, n_features):
    """The search space is ours."""
    if kind == "KNN":
        model = KNeighborsClassifier(
            trial.suggest_int("k", 1, max(1, n // 2), log=True),
            weights=trial.suggest_categorical("weights", ["uniform", "distance"]),
            metric=trial.suggest_categorical("metric", ["euclidean", "manhattan", "cosine"]),
        )
    else:
        model = SVC(
            C=trial.suggest_float("C", 1, 1e3, log=True),
            gamma=trial.suggest_float("gamma", 1e-2, 10, log=True) / n_features,
            kernel=trial.suggest_categorical("kernel", ["linear", "rbf"]),
        )
    return make_pipeline(StandardScaler(), model)


def paper_score(data, setting, kind, output, seed):
    X, y, X_test, y_test = data
    alt = ALTTransformer(**setting, max_laws=None, output=output, n_jobs=-1, random_state=seed)
    alt.fit(X, y)
    # As in the paper, the classifier never sees the series that gave laws.
    X, y = (np.delete(a, alt.learn_indices_, axis=0) for a in (X, y))
    features, folds = alt.transform(X), StratifiedKFold(5, shuffle=True, random_state=seed)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(
        lambda trial: cross_val_score(
            classifier(trial, kind, *features.shape), features, y, cv=folds
        ).mean(),
        n_trials=30,
    )
    best = classifier(study.best_trial, kind, *features.shape).fit(features, y)
    return best.score(alt.transform(X_test), y_test)


def default_score(data, seed):
    model = make_pipeline(ALTTransformer(n_jobs=-1, random_state=seed), SVC())
    return model.fit(*data[:2]).score(*data[2:])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("settings", type=Path, help="CSV of the paper's settings and results")
parser.add_argument("folders", nargs="+", type=Path)
args = parser.parse_args()
optuna.logging.set_verbosity(optuna.logging.WARNING)
paths = {path.stem: path for path in find_sets(*args.folders)}

header(
    "set", "the paper", "raw: median", "range", "scaled: median", "range", "our default + `SVC()`"
)
table = []
for name, setting, line in paper_settings(args.settings):
    if name in paths:
        data, cells = load(paths[name]), [float(line["test_accuracy"])]
        for output in ("raw", "scaled"):
            scores = [paper_score(data, setting, line["classifier"], output, s) for s in range(5)]
            cells += [np.median(scores), f"{min(scores):.3f} to {max(scores):.3f}"]
        cells.append(np.median([default_score(data, seed) for seed in range(5)]))
        table.append(cells)
        row(name, *cells)
row("mean", *("" if isinstance(c[0], str) else np.mean(c) for c in zip(*table, strict=True)))
