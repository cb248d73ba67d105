"""Every public call of the estimators, for each input form and size, beside MiniRocket's."""

import argparse
import io
from functools import partial

import joblib
import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.regression.convolution_based import MiniRocketRegressor
from aeon.transformations.collection.convolution_based import MiniRocket
from aeon.transformations.collection.unequal_length import Padder
from common import header, row, seconds
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tsfeat import ALTRegressor, ALTTransformer, PRISMClassifier
from tsfeat.datasets import make_series

# name: channels, length, classes, form, ALT's parameters
CASES = {
    "array, 1 x 350": (1, 350, 4, "array", {}),
    "array, 1 x 48": (1, 48, 4, "array", {}),
    "DataFrame, 350": (1, 350, 4, "table", {}),
    "array, 7 x 250": (7, 250, 4, "array", {}),
    "array, 45 x 90": (45, 90, 4, "array", {}),
    "list, 3 x 100 to 400": (3, 400, 4, "list", {}),
    "50 classes, 1 x 350": (1, 350, 50, "array", {}),
    "explicit windows, 1 x 350": (1, 350, 4, "array", {"windows": [(25, 4, 1), (97, 13, 1)]}),
}


def save(model):
    joblib.dump(model, file := io.BytesIO())
    return file


def load(file):
    file.seek(0)
    return joblib.load(file)


def milliseconds(call):
    once = seconds(call, 1)
    return 1e3 * (once if once > 1 else min(once, seconds(call, int(np.clip(0.2 / once, 1, 100)))))


def cell(call, peer=None):
    own = milliseconds(call)
    text = f"{own:.3g}" if own < 100 else f"{own:,.0f}"
    return text if peer is None else f"{text} ({milliseconds(peer) / own:.1f}x)"


def lines(name, n_channels, length, n_classes, form, parameters):
    """Add a row to each table for each size, and return the fitted classifiers."""
    X, y = make_series(args.large, n_channels, length, n_classes, random_state=0)
    X = X.astype(np.float32)
    peers = [MiniRocketClassifier(**same), MiniRocket(**same), MiniRocketRegressor(**same)]
    if form == "table":
        X = pd.DataFrame(X[:, 0])
    if form == "list":  # MiniRocket needs equal lengths
        X = [x[:, : length // 4 + i * 37 % (3 * length // 4)] for i, x in enumerate(X)]
        peers = [make_pipeline(Padder(length), step) for step in peers]
    peer, rocket, peer_regressor = peers
    alt, regressor = (kind(**parameters, **same) for kind in (ALTTransformer, ALTRegressor))
    prism = PRISMClassifier(max_epochs=1)
    for model in (peer, rocket, alt, prism):
        model.fit(X[:150], y[:150])
    for model in (peer_regressor, regressor):
        model.fit(X[:150], 1.0 * y[:150]).predict(X[:2])
    peer.predict(X[:2]), alt.explain(X[:2]), alt.score_samples(X[:2]), prism.explain(X[:2])
    for n in (1, 150, args.large):
        x = X[:n]

        def use(model, call, peer=None, *labels, x=x):
            if labels and len(x) == 1:
                return ""
            calls = [partial(getattr(m, call), x, *labels) for m in (model, peer) if m is not None]
            return cell(*calls)

        cells = [use(alt, "transform", rocket), use(alt, "predict", peer), use(alt, "explain")]
        cells += [use(alt, "score_samples"), use(alt, "adapt", None, y[:n]) if n == 150 else ""]
        others = [use(regressor, "predict", peer_regressor), use(prism, "predict", peer)]
        others += [use(prism, "transform"), use(prism, "explain")]
        alt_rows.append([name, n, use(alt, "fit", peer, y[:n]), *cells])
        fits = use(regressor, "fit", peer_regressor, 1.0 * y[:n]), use(prism, "fit", None, y[:n])
        other_rows.append([name, n, fits[0], others[0], fits[1], *others[1:]])
    return peer, alt, prism


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--large", type=int, default=1200, help="series in a large set")
args, same = parser.parse_args(), {"n_jobs": 2, "random_state": 0}
alt_rows, other_rows = [], []
peer, alt, prism = [lines(name, *case) for name, case in CASES.items()][0]  # noqa: RUF015
calls = ["`transform`", "`predict`", "`explain`", "`score_samples`", "`adapt`"]
header("input", "series", "ALT `fit`", *calls)
for cells in alt_rows:
    row(*cells)
print()
calls = ["PRISM `fit`, an epoch", "`predict`", "`transform`", "`explain`"]
header("input", "series", "`ALTRegressor.fit`", "`predict`", *calls)
for cells in other_rows:
    row(*cells)

print()
header("call", "ALT", "PRISM")
row("`joblib.dump`", *(cell(partial(save, m), partial(save, peer)) for m in (alt, prism)))
row(
    "`joblib.load`",
    *(cell(partial(load, save(m)), partial(load, save(peer))) for m in (alt, prism)),
)
X, y = make_series(300, 3, 200, random_state=0)
searches = [
    GridSearchCV(ALTTransformer(**same), {"max_laws": [1024, 2048]}),
    GridSearchCV(MiniRocketClassifier(**same), {"n_kernels": [5000, 10_000]}),
]
row("grid search, 300 x 3 x 200", cell(*(partial(search.fit, X, y) for search in searches)), "")
