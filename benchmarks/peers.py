"""Accuracy against time for tsfeat and aeon's fast classifiers, on two threads."""

import argparse
from pathlib import Path

from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from aeon.classification.interval_based import QUANTClassifier
from common import find_sets, fit_and_predict, header, record, row
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tsfeat import ALTTransformer

same = {"n_jobs": 2, "random_state": 0}
trees = ExtraTreesClassifier(200, max_features=0.1, criterion="entropy", **same)  # QUANT's own
MODELS = {
    "ALT": ALTTransformer(**same),
    "ALT + SVC": make_pipeline(ALTTransformer(**same), SVC()),
    "MiniRocket": MiniRocketClassifier(**same),
    "MultiRocket-Hydra": MultiRocketHydraClassifier(**same),
    "QUANT": QUANTClassifier(estimator=trees, random_state=0),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--record", type=Path, metavar="CSV", help="for summary.py")
args = parser.parse_args()
paths = find_sets(*args.folders)

header("classifier", "seconds", "accuracy")
for name, model in MODELS.items():
    point = fit_and_predict(model, paths, repeats=1)
    row(name, *point)
    record(args.record, f"{len(paths)} archive sets: accuracy", name, *point)
