"""How well `score_samples` notices a sensor worn upside down, and an activity left out."""

import argparse

import numpy as np
from common import header, row
from sklearn.metrics import roc_auc_score

from tsfeat import ALTTransformer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("set", help="a field set of an accelerometer's and a gyroscope's three axes")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
data = np.load(args.set)
X, y, groups, train = data["X"], data["y"], data["groups"], data["fold"] != 0
basic = [label for label in np.unique(y) if np.mean(y == label) > 0.05]


def auc(rows, usual, odd):
    model = ALTTransformer(random_state=args.seed).fit(X[rows], y[rows], groups[rows])
    scores = model.score_samples(np.vstack([odd, usual]))
    return roc_auc_score(np.arange(len(scores)) >= len(odd), scores)


header("unfamiliar", "AUC")
row("upside down", auc(train, X[~train], X[~train] * np.array([-1, -1, 1] * 2)[:, None]))
found = []
for label in basic:
    others = np.isin(y, basic) & (y != label)
    found.append(auc(train & others, X[~train & others], X[~train & (y == label)]))
    row(label, found[-1])
row("an activity, on average", np.mean(found))
