"""What the benchmarks share: loading data sets, timing, and printing Markdown tables."""

import ast
import csv
import time
from pathlib import Path

import numpy as np


def find_sets(*folders):
    """Every .npz below the folders; each holds X_train, y_train, X_test and y_test."""
    paths = [path for folder in folders for path in sorted(Path(folder).rglob("*.npz"))]
    if not paths:
        raise SystemExit(f"No .npz data sets below {', '.join(map(str, folders))}.")
    return paths


def load(path):
    """Return X_train, y_train, X_test, y_test; half precision is widened, as peers need."""
    with np.load(path) as data:
        X_train, X_test = (data[name] for name in ("X_train", "X_test"))
        dtype = np.promote_types(X_train.dtype, np.float32)
        return X_train.astype(dtype), data["y_train"], X_test.astype(dtype), data["y_test"]


def resample(data, seed):
    """Another split of the same series, with as many of each class on each side."""
    X, y, n = np.concatenate(data[::2]), np.concatenate(data[1::2]), len(data[1])
    order, rng = np.arange(len(y)), np.random.default_rng(seed)
    for label in np.unique(y):
        order[y == label] = rng.permutation(order[y == label])
    return X[order[:n]], y[:n], X[order[n:]], y[n:]


def paper_settings(path):
    """Yield each row of the ALT paper's table: its name, our parameters, and the row itself."""
    with open(path, newline="") as file:
        for line in csv.DictReader(file):
            setting = {
                "windows": [ast.literal_eval(window) for window in line["windows"].split()],
                "statistics": line["statistics"].split(),
                "learn_size": float(line["learn_size"]),
            }
            yield line["dataset"], setting, line


def seconds(call, repeats=3):
    """The shortest of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def fit_and_predict(model, paths, repeats):
    """Return the total seconds and the mean accuracy over the sets, after warming up on each."""
    total, scores = 0, []
    for X, y, X_test, y_test in map(load, paths):
        few = np.r_[: min(len(y), 100), np.unique(y, return_index=True)[1]]
        model.fit(X[few], y[few]).predict(X[:2])
        found = []

        def job(X=X, y=y, X_test=X_test, found=found):
            found.append(model.fit(X, y).predict(X_test))

        total += seconds(job, repeats)
        scores.append(np.mean(found[0] == y_test))
    return total, np.mean(scores)


def record(path, data, name, seconds, accuracy):
    """Add a line to the CSV file that summary.py draws, if one is wanted."""
    if path:
        with open(path, "a", newline="") as file:
            csv.writer(file).writerow([data, name, seconds, accuracy])


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("| " + " | ".join(map(_text, cells)) + " |", flush=True)


def _text(cell):
    if not isinstance(cell, float | np.floating):
        return str(cell)
    return f"{cell:.4f}" if abs(cell) <= 1 else f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
