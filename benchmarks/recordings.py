"""RecordingClassifier and GravityAligner: accuracy on real recordings, memory and speed.

The folder holds recordings/hapt.npz, recordings/wrist_sleep.npz and field/hapt.npz.
"""

import argparse
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import header, row, seconds
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.transform import Rotation
from sklearn.metrics import balanced_accuracy_score, f1_score
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from tsfeat import ALTTransformer, RecordingClassifier
from tsfeat.preprocessing import GravityAligner

TRIADS = [(0, 1, 2), (3, 4, 5)]
BASIC = ["WALKING", "WALKING_UPSTAIRS", "WALKING_DOWNSTAIRS", "SITTING", "STANDING", "LAYING"]
RATE, WINDOW = 50, 100


def alt(**options):
    return ALTTransformer(random_state=0, n_jobs=args.threads, **options)


def load_table(name):
    """Return a set of recordings as one long table, with its labels, subjects and rate."""
    with np.load(args.folder / "recordings" / f"{name}.npz") as data:
        lengths = np.diff(data["offsets"])
        table = pd.DataFrame(data["X"].T.astype(np.float32), columns=data["channels"].tolist())
        table["recording"] = np.repeat(np.arange(len(lengths)), lengths)
        if "times" in data:
            table["time"] = data["times"]
        labels = pd.Series(data["classes"][data["y"]])
        subjects = np.repeat(data["groups"].astype(int), lengths)
        return table, labels.mask(labels == "unlabelled"), subjects, float(data["rate"])


def count_changes(labels, recordings):
    return np.count_nonzero((labels[1:] != labels[:-1]) & (recordings[1:] == recordings[:-1]))


def activities():
    X, y, subjects, rate = load_table("hapt")
    odd = subjects % 2 == 1
    model = RecordingClassifier(alt(), "2.56s", recording="recording", rate=rate)
    model.fit(X[odd], y[odd], groups=subjects[odd])
    known = y[~odd].notna().to_numpy()
    truth, ids = y[~odd].to_numpy()[known], X["recording"][~odd].to_numpy()[known]
    for smooth, how in ((True, "smoothed"), (False, "smooth=False")):
        found = model.set_params(smooth=smooth).predict(X[~odd])[known]
        row(f"hapt, {how}: macro F1", f1_score(truth, found, average="macro"))
        ratio = count_changes(found, ids) / count_changes(truth, ids)
        row(f"hapt, {how}: label changes over the true number", ratio)


def sleep():
    X, y, subjects, _ = load_table("wrist_sleep")
    y = y.where(y.isin(["wake", "REM"]), "NREM")
    model = RecordingClassifier(
        alt(class_weight="balanced"), "30.5min", step=1, time="time", recording="recording"
    )
    found = np.empty((2, len(y)), dtype=object)
    for train, test in GroupKFold(5).split(X, y, subjects):
        model.fit(X.iloc[train], y.iloc[train], groups=subjects[train])
        for i, smooth in enumerate((True, False)):
            found[i, test] = model.set_params(smooth=smooth).predict(X.iloc[test])
    for labels, how in zip(found, ("smoothed", "smooth=False"), strict=True):
        row(f"wrist_sleep, {how}: balanced accuracy", balanced_accuracy_score(y, labels))


def turned():
    with np.load(args.folder / "field" / "hapt.npz") as data:
        basic = np.isin(data["y"], BASIC)
        X, y, groups, fold = (data[name][basic] for name in ("X", "y", "groups", "fold"))
    X = X.astype(np.float32)
    turns = Rotation.random(len(X), random_state=0).as_matrix()
    X_turned = np.concatenate([turns @ X[:, triad] for triad in TRIADS], axis=1)
    for how, first in (("with", GravityAligner(TRIADS)), ("without", "passthrough")):
        model, found = make_pipeline(first, alt(class_weight="balanced")), np.empty_like(y)
        for test in (fold == k for k in np.unique(fold)):
            model.fit(X[~test], y[~test], alttransformer__groups=groups[~test])
            found[test] = model.predict(X_turned[test])
        score = balanced_accuracy_score(y, found)
        row(f"hapt turned at random, {how} GravityAligner: balanced accuracy", score)


def synthetic(n):
    """Return (n, 3) readings whose pace changes each minute, and their labels."""
    X = np.random.default_rng(0).normal(size=(n, 3))
    y = np.arange(n) // (60 * RATE) % 6
    X[:, 0] += 2 * np.sin(2 * np.pi * (1 + y) * np.arange(n) / RATE)
    return X, y


def as_table(X):
    table = pd.DataFrame(X, columns=["x", "y", "z"], copy=False)
    return table.assign(time=pd.date_range("2026-01-01", periods=len(X), freq="20ms"))


def peak_megabytes(call):
    """Return the most that numpy and Python held at once during the call, less its result."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - getattr(result, "nbytes", 0)) / 1e6


def week():
    from aeon.classification.convolution_based import MiniRocketClassifier

    X, y = synthetic(round(args.days * 86400 * RATE))
    table, few = as_table(X), 18 * 60 * RATE
    model = RecordingClassifier(alt(), "2s", time="time").fit(table[:few], y[:few])
    what = f"{args.days:g} days"
    row(f"{what}: MB beyond input and output", peak_megabytes(partial(model.predict, table)))
    ours = seconds(partial(model.predict, table), repeats=1)
    row(f"{what}: seconds to predict", ours)

    def cut(readings):
        return sliding_window_view(readings, WINDOW, axis=0)[:: model.step_].copy()

    # The peer's features for all windows would not fit in memory. Its time grows in step with the
    # windows, so it is timed on an hour of them.
    peer = MiniRocketClassifier(n_jobs=args.threads, random_state=0)
    peer.fit(cut(X[:few]), y[WINDOW // 2 : few - WINDOW // 2 + 1 : model.step_])
    hour = X[: 3600 * RATE]
    theirs = seconds(lambda: peer.predict(cut(hour)), repeats=2) * len(X) / len(hour)
    row(f"{what}: seconds for MiniRocketClassifier, from one hour", theirs)
    row(f"{what}: times as fast", theirs / ours)


def every_step():
    X, y = synthetic(100_000)
    model = RecordingClassifier(alt(), 128, step=64).fit(X, y)  # compiles
    model.predict(X[:200])
    model.set_params(step=1).fit(X[:18_000], y[:18_000])
    row("step=1 on 2.4 MB: MB for all windows", 128 * X.nbytes / 1e6)
    row("step=1 on 2.4 MB: MB for predict", peak_megabytes(partial(model.predict, X)))


def push():
    X, y = synthetic(18 * 60 * RATE)
    model = RecordingClassifier(alt(), "2s", rate=RATE).fit(X, y)
    stream, chunks = model.stream(), iter(X[WINDOW:].reshape(-1, model.step_, 3))
    assert len(stream.push(X[:WINDOW])) == 1
    one = X[:WINDOW].T[None].copy()
    calls = partial(model.estimator_.predict, one), lambda: stream.push(next(chunks))
    inner, ours = np.median([[seconds(call, 1) for call in calls] for _ in range(1000)], axis=0)
    row("push of one window: microseconds", 1e6 * ours)
    row("push of one window: over the inner predict on one series", ours / inner)


PARTS = {part.__name__: part for part in (activities, sleep, turned, week, every_step, push)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--days", type=float, default=7)
parser.add_argument("--threads", type=int, default=2)
args = parser.parse_args()

header("what", "figure")
for name in args.only:
    PARTS[name]()
