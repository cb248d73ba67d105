"""Mean accuracy of the untuned default on each folder of data sets."""

import argparse
from pathlib import Path

import numpy as np
from common import find_sets, header, load, resample, row
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from tsfeat import ALTTransformer


def scores(data, seed):
    X_train, y_train, X_test, y_test = data
    alt = ALTTransformer(max_laws=args.max_laws or "auto", random_state=seed, n_jobs=-1)
    train, test = alt.fit_transform(X_train, y_train), alt.transform(X_test)
    after = [
        model.fit(train, y_train).score(test, y_test) for model in (SVC(), KNeighborsClassifier())
    ]
    return [*after, alt.score(X_test, y_test)]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--seeds", type=int, default=5)
parser.add_argument("--max-laws", type=int)
parser.add_argument("--resample", action="store_true", help="draw a new split for each seed")
parser.add_argument("--each", action="store_true", help="print a row per data set too")
args = parser.parse_args()

header("data", "sets", "`SVC()`", "`KNeighborsClassifier()`", "`predict`")
for folder in args.folders:
    means = []
    for path in find_sets(folder):
        data = load(path)
        runs = [scores(resample(data, s) if args.resample else data, s) for s in range(args.seeds)]
        means.append(np.mean(runs, axis=0))
        if args.each:
            row(path.stem, 1, *means[-1])
    row(folder.name, len(means), *np.mean(means, axis=0))
