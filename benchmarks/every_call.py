"""Every public call of the estimators, for each input form and size, beside MiniRocket's."""

import argparse
import io
from functools import partial

import joblib
import numpy as np
import pandas as pd
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.convolution_based import MiniRocket
from aeon.transformations.collection.unequal_length import Padder
from common import header, row, seconds
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat.datasets import make_series

# name: channels, length, classes, form, ALT's parameters
CASES = {
    "array, 1 x 300": (1, 300, 4, "array", {}),
    "array, 1 x 60": (1, 60, 4, "array", {}),
    "DataFrame, 300": (1, 300, 4, "table", {}),
    "array, 9 x 200": (9, 200, 4, "array", {}),
    "array, 61 x 100": (61, 100, 4, "array", {}),
    "list, 3 x 100 to 400": (3, 400, 4, "list", {}),
    "50 classes, 1 x 300": (1, 300, 50, "array", {}),
    "explicit windows, 1 x 300": (1, 300, 4, "array", {"windows": [(25, 4, 1), (97, 13, 1)]}),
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


def cell(peer, call):
    own = milliseconds(call)
    text = f"{own:.3g}" if own < 100 else f"{own:,.0f}"
    return text if peer is None else f"{text} ({milliseconds(peer) / own:.1f}x)"


def line(name, n_channels, length, n_classes, form, parameters):
    X, y = make_series(args.large, n_channels, length, n_classes, random_state=0)
    X = X.astype(np.float32)
    peer, rocket = MiniRocketClassifier(**same), MiniRocket(**same)
    if form == "table":
        X = pd.DataFrame(X[:, 0])
    if form == "list":  # MiniRocket needs equal lengths
        X = [x[:, : length // 4 + i * 37 % (3 * length // 4)] for i, x in enumerate(X)]
        peer, rocket = (make_pipeline(Padder(length), step) for step in (peer, rocket))
    alt, prism = ALTTransformer(**parameters, **same), PRISMClassifier(max_epochs=1)
    for model in (peer, rocket, alt, prism):
        model.fit(X[:150], y[:150])
    peer.predict(X[:2]), alt.explain(X[:2])
    for n in (1, 150, args.large):
        x = X[:n]
        calls = [
            (partial(rocket.transform, x), partial(alt.transform, x)),
            (partial(peer.predict, x), partial(alt.predict, x)),
            (None, partial(alt.explain, x)),
            (partial(peer.predict, x), partial(prism.predict, x)),
            (None, partial(prism.transform, x)),
            (None, partial(prism.explain, x)),
        ]
        fits = ["", ""]
        if n > 1:
            fits = [cell(*(partial(m.fit, x, y[:n]) for m in (peer, alt)))]
            fits.append(cell(None, partial(prism.fit, x, y[:n])))
        cells = [cell(*pair) for pair in calls]
        row(name, n, fits[0], *cells[:3], fits[1], *cells[3:])
    return peer, alt, prism


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--large", type=int, default=1500, help="series in a large set")
args, same = parser.parse_args(), {"n_jobs": 2, "random_state": 0}
names = ["ALT `fit`", "`transform`", "`predict`", "`explain`", "PRISM `fit`, an epoch"]
header("input", "series", *names, "`predict`", "`transform`", "`explain`")
peer, alt, prism = [line(name, *case) for name, case in CASES.items()][0]  # noqa: RUF015

print()
header("call", "ALT", "PRISM")
row("`joblib.dump`", *(cell(partial(save, peer), partial(save, m)) for m in (alt, prism)))
row(
    "`joblib.load`",
    *(cell(partial(load, save(peer)), partial(load, save(m))) for m in (alt, prism)),
)
X, y = make_series(300, 3, 200, random_state=0)
searches = [
    GridSearchCV(MiniRocketClassifier(**same), {"n_kernels": [5000, 10_000]}),
    GridSearchCV(ALTTransformer(**same), {"max_laws": [1024, 2048]}),
]
row("grid search, 300 x 3 x 200", cell(*(partial(search.fit, X, y) for search in searches)), "")
