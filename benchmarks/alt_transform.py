"""`transform` against aeon's MiniRocket on synthetic series, both warm, on equal threads."""

import argparse

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket
from common import header, row, seconds
from scipy.stats import gmean

from tsfeat import ALTTransformer
from tsfeat.datasets import make_series

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
parser.add_argument("--lengths", type=int, nargs="+", default=[24, 128, 500, 3000])
parser.add_argument("--channels", type=int, nargs="+", default=[1, 9])
parser.add_argument("--points", type=int, default=300_000, help="series times length")
parser.add_argument("--output", default="votes")
args = parser.parse_args()

names = [
    f"{what}, {n} thread(s)" for n in args.threads for what in ("MiniRocket ns", "ns", "ratio")
]
header("length", "channels", *names)
ratios = []
for length in args.lengths:
    for n_channels in args.channels:
        X, y = make_series(60 + args.points // length, n_channels, length, random_state=0)
        X, cells = X.astype(np.float32), []
        for n in args.threads:
            ours = ALTTransformer(output=args.output, n_jobs=n, random_state=0)
            models = [m.fit(X[:60], y[:60]) for m in (MiniRocket(n_jobs=n, random_state=0), ours)]
            peer, own = (seconds(lambda m=m, X=X: m.transform(X[60:]), 5) for m in models)
            per_point = 1e9 / X[60:, 0].size
            cells += [round(peer * per_point), round(own * per_point), peer / own]
        ratios.append(cells[2::3])
        row(length, n_channels, *cells)
row("geometric mean", "", *(cell for ratio in gmean(ratios) for cell in ("", "", ratio)))
