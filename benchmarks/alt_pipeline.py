"""Fit and predict against aeon's MiniRocketClassifier: warm, and first use in a new process."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import find_sets, fit_and_predict, header, row, seconds

MODELS = {
    "tsfeat": """
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from tsfeat import ALTTransformer
model = Pipeline([("alt", ALTTransformer(n_jobs=2, random_state=0)), ("svm", SVC())])
""",
    "MiniRocket": """
from aeon.classification.convolution_based import MiniRocketClassifier
model = MiniRocketClassifier(n_jobs=2, random_state=0)
""",
}


def warm(source, paths):
    exec(source, scope := {})
    return fit_and_predict(scope["model"], paths, repeats=2)


def first_use(source, path):
    job = f"import numpy; d = numpy.load({str(path)!r})\n{source}\n"
    job += "model.fit(d['X_train'], d['y_train']).predict(d['X_test'])"
    with tempfile.TemporaryDirectory() as empty:
        env = os.environ | {"NUMBA_CACHE_DIR": empty}
        return seconds(lambda: subprocess.run([sys.executable, "-c", job], env=env, check=True), 1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="*", type=Path, help="folders, summed, or single .npz files")
parser.add_argument("--first-use", type=Path, metavar="NPZ")
args = parser.parse_args()

header("data", "MiniRocket s", "tsfeat s", "ratio", "MiniRocket accuracy", "tsfeat accuracy")
for place in args.data:
    paths = [place] if place.is_file() else find_sets(place)
    (own, own_score), (peer, peer_score) = (warm(source, paths) for source in MODELS.values())
    row(place.stem, peer, own, peer / own, peer_score, own_score)
if args.first_use:
    own, peer = (first_use(source, args.first_use) for source in MODELS.values())
    row(f"first use, {args.first_use.stem}", peer, own, peer / own, "", "")
