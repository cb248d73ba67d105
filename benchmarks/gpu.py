"""The three speed targets for a GPU, on synthetic series of the named data sets' shapes.

Each line is one run, after a small one that compiles the loops and starts the card. Every call
returns numpy arrays, so the card has finished when the clock stops.
"""

import argparse
from functools import partial

import numpy as np
import torch
from common import header, row, seconds
from sklearn.base import clone

from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat._core.checks import check_device
from tsfeat.datasets import make_series

# The ALT paper's settings for FordB.
FORD_B = {
    "windows": [(2 * l - 1, l, 1) for l in (10, 20, 65, 70, 80, 85, 90, 100, 105, 138)],
    "statistics": ["p5-mean"],
    "learn_size": 0.5,
    "max_laws": None,
    "output": "raw",
}


def series(n, n_channels, n_timepoints, n_classes):
    X, y = make_series(
        max(round(n * args.share), 2 * n_classes),
        n_channels=n_channels,
        n_timepoints=n_timepoints,
        n_classes=n_classes,
        random_state=0,
    )
    return X.astype(np.float32), y


def report(what, X, figure, target="", is_met=None):
    """The targets are for a card and the full shapes, so other runs get no verdict."""
    judged = is_met is not None and args.share == 1 and args.device != "cpu"
    verdict = ("yes" if is_met else "no") if judged else ""
    row(what, " x ".join(f"{size:,}" for size in X.shape), figure, target, verdict)


def paper():
    (X, y), (X_test, _) = series(3636, 1, 500, 2), series(810, 1, 500, 2)
    alt = ALTTransformer(**FORD_B, n_jobs=args.threads, device=args.device, random_state=0)
    clone(alt).fit(X[:4], y[:4]).transform(X[:1])
    fit = seconds(lambda: alt.fit(X, y), 1)
    # The paper does not transform the series that gave laws.
    rest = np.concatenate([np.delete(X, alt.learn_indices_, axis=0), X_test])
    transform = seconds(lambda: alt.transform(rest), 1)
    report("the paper's ALT, FordB: `fit`, s", X, fit)
    report("its `transform`, s", rest, transform)
    report("both, s", X, fit + transform, "at most 120", fit + transform <= 120)


def prism():
    X, y = series(7352, 9, 128, 6)
    model = PRISMClassifier(device=args.device, random_state=0)
    clone(model).set_params(max_epochs=1).fit(X[:128], y[:128])
    fit = seconds(lambda: model.fit(X, y), 1)
    report("PRISM, UCIHAR: `fit`, s", X, fit, "at most 3", fit <= 3)
    report("its accuracy on those series", X, model.score(X, y))


def default():
    X, y = series(100_000, 1, 128, 3)
    fits, transforms, labels = [], [], []
    for device in ("cpu", args.device):
        alt = ALTTransformer(n_jobs=args.threads, device=device, random_state=0)
        clone(alt).fit(X[:200], y[:200]).transform(X[:200])
        fits.append(seconds(partial(alt.fit, X, y), 1))
        transforms.append(seconds(partial(alt.transform, X), 1))
        labels.append(alt.predict(X[:1000]))
    for call, (on_cpu, on_device) in {"fit": fits, "transform": transforms}.items():
        report(f"default ALT: `{call}` on the CPU, s", X, on_cpu)
        report(f"the same on {args.device}, s", X, on_device)
        report("their ratio", X, on_cpu / on_device, "at least 10", on_cpu >= 10 * on_device)
    report("share of labels that agree", X[:1000], np.mean(labels[0] == labels[1]))


cases = {case.__name__: case for case in (paper, prism, default)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="cuda")
parser.add_argument("--threads", type=int, default=2, help="for all that runs on the CPU")
parser.add_argument("--share", type=float, default=1, help="of the series, for a quick trial")
parser.add_argument("--only", nargs="+", choices=cases, default=list(cases))
args = parser.parse_args()
try:
    check_device(args.device)
except ValueError as error:
    parser.error(str(error))
torch.set_num_threads(args.threads)

name = "the CPU" if args.device == "cpu" else torch.cuda.get_device_name(args.device)
print(f"On {name}, with torch {torch.__version__} and --threads {args.threads}.\n")
header("what", "shape", "figure", "target", "met")
for case in args.only:
    cases[case]()
