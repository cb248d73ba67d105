"""Accuracy against time for tsfeat and aeon's fast classifiers, on two threads."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
from aeon.classification.convolution_based import MiniRocketClassifier, MultiRocketHydraClassifier
from aeon.classification.interval_based import QUANTClassifier
from common import find_sets, fit_and_predict, header, row
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tsfeat import ALTTransformer

same = {"n_jobs": 2, "random_state": 0}
trees = ExtraTreesClassifier(200, max_features=0.1, criterion="entropy", **same)  # QUANT's own
MODELS = {
    "tsfeat": make_pipeline(ALTTransformer(**same), SVC()),
    "MiniRocket": MiniRocketClassifier(**same),
    "MultiRocket-Hydra": MultiRocketHydraClassifier(**same),
    "QUANT": QUANTClassifier(estimator=trees, random_state=0),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--plot", type=Path, help="where to write the picture")
args = parser.parse_args()
paths = find_sets(*args.folders)

figure, ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
header("classifier", "seconds", "accuracy")
for name, model in MODELS.items():
    point = fit_and_predict(model, paths, repeats=1)
    row(name, *point)
    ax.scatter(*point, s=70, color="C3" if name == "tsfeat" else "0.4")
    ax.annotate(name, point, xytext=(0, 9), textcoords="offset points", ha="center")
ax.set(xscale="log", xlabel="Seconds to fit and predict all sets", ylabel="Mean accuracy")
ax.set_title(f"{len(paths)} data sets, untuned, two threads")
ax.xaxis.set_major_formatter("{x:g}")
ax.margins(0.2)
ax.grid(alpha=0.3)
if args.plot:
    figure.savefig(args.plot, dpi=100)
