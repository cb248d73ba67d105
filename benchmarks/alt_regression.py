"""`ALTRegressor` against published errors, and its time against aeon's MiniRocketRegressor."""

import argparse
import csv
from pathlib import Path

import numpy as np
from common import header, load, row, seconds
from scipy.stats import gmean
from sklearn.metrics import root_mean_squared_error

from tsfeat import ALTRegressor

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("published", type=Path, help="CSV: dataset, train_mean_rmse and DrCIF")
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--time", action="store_true", help="run the peer too")
args = parser.parse_args()

header("set", "RMSE", "over DrCIF's", "over the training mean's")
ratios, times = [], np.zeros(2)
for line in csv.DictReader(args.published.read_text().splitlines()):
    X, y, X_test, y_test = load(args.folder / f"{line['dataset']}.npz")
    models = [ALTRegressor(n_jobs=2, random_state=seed) for seed in range(args.seeds)]
    error = np.mean([root_mean_squared_error(y_test, m.fit(X, y).predict(X_test)) for m in models])
    ratios.append([error / float(line[name]) for name in ("DrCIF", "train_mean_rmse")])
    row(line["dataset"], error, *ratios[-1])
    if args.time:
        from aeon.regression.convolution_based import MiniRocketRegressor

        for i, m in enumerate([MiniRocketRegressor(n_jobs=2, random_state=0), models[0]]):
            m.fit(X[:30], y[:30]).predict(X[:2])
            times[i] += seconds(lambda m=m, X=X, y=y, new=X_test: m.fit(X, y).predict(new), 2)
row("geometric mean", "", *gmean(ratios))
if args.time:
    header("MiniRocket s", "tsfeat s", "ratio")
    row(*times, times[0] / times[1])
