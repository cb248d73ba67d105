"""The paper's method, every law kept, against a literal torch version, on equal threads."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
import torch
from common import find_sets, header, load, paper_settings, row, seconds

from tsfeat import ALTTransformer
from tsfeat.datasets import make_series


def literal(learn, labels, X, windows, statistics):
    """`eigh` of every window's matrix (in one batched call), `einsum` and `torch.quantile`."""
    learn, X, out = torch.tensor(learn).float(), torch.tensor(X).float(), []
    for r, l, k in windows:
        s = (r - 1) // (2 * l - 2)
        for label in np.unique(labels):
            hankel = learn[labels == label].unfold(2, r, k)[..., ::s].unfold(3, l, 1)
            values, vectors = torch.linalg.eigh(hankel.transpose(0, 1).flatten(1, 2))
            P = vectors.take_along_dim(values.abs().argmin(-1)[..., None, None], -1)[..., 0]
            for x in X:
                A = x.unfold(1, (l - 1) * s + 1, k)[:, : (x.shape[1] - s * l + 1) // k, ::s]
                O = torch.einsum("cij,cnj->cin", A, P) ** 2
                rows = {
                    name: O.mean(2) if name == "mean" else torch.quantile(O, int(name[1:]) / 100, 2)
                    for name in {name.split("-")[0] for name in statistics}
                }
                for name in statistics:
                    column, kind = rows[name.split("-")[0]], name.split("-")[1]
                    d = column - column.mean(1, keepdim=True)
                    if kind in ("mean", "variance"):
                        out.append(column.mean(1) if kind == "mean" else column.var(1))
                    elif kind == "kurtosis":
                        out.append((d**4).mean(1) / (d**2).mean(1) ** 2 - 3)
                    else:
                        out.append((d ** int(kind[-1])).mean(1))
    return out


def compare(name, setting, X, y, X_test):
    alt = ALTTransformer(
        **setting, max_laws=None, output="raw", n_jobs=args.threads, random_state=0
    )
    both = np.concatenate([X, X_test])
    alt.fit(X, y).transform(both)
    # The literal version is spared the learn series, which the paper does not transform.
    learn, rest = alt.learn_indices_, np.delete(both, alt.learn_indices_, axis=0)
    baseline = partial(literal, X[learn], y[learn], rest, alt.windows, alt.statistics)
    # Both sides get equally many runs: five, or one where the literal version is slow.
    once = seconds(baseline, 1)
    repeats = 5 if once < 4 else 1
    peer = seconds(baseline, repeats) if repeats > 1 else once
    own = seconds(lambda: alt.fit(X, y).transform(both), repeats)
    row(name, len(learn), len(rest), peer, own, peer / own)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("settings", type=Path, help="CSV: dataset, learn_size, statistics, windows")
parser.add_argument("folders", nargs="+", type=Path)
parser.add_argument("--threads", type=int, default=2)
parser.add_argument("--most", type=int, default=1000, help="test series to transform")
args = parser.parse_args()
torch.set_num_threads(args.threads)
paths = {path.stem: path for path in find_sets(*args.folders)}

header("settings of", "learn series", "other series", "literal s", "tsfeat s", "ratio")
for name, setting, _ in paper_settings(args.settings):
    if name in paths:
        X, y, X_test, _ = load(paths[name])
    else:
        X, y = make_series(60, n_timepoints=500, n_classes=2, random_state=0)
        X, y, X_test, name = X[:20], y[:20], X[20:], f"{name}, synthetic"
    compare(name, setting, X, y, X_test[: args.most])
    if name == "GunPoint":
        with_p5 = setting | {"statistics": ["mean-mean", "p5-mean"]}
        compare("GunPoint, with `p5-mean`", with_p5, X, y, X_test)
