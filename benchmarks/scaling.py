"""Time and memory as series, length, channels and classes grow. Each row is a new process."""

import argparse
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import psutil
from common import header, row

from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat.datasets import make_series


def measure(call):
    """Return seconds, and the most megabytes of resident memory above the start."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    start = time.perf_counter()
    call()
    took = time.perf_counter() - start
    done.set()
    return took, round((max(sizes) - sizes[0]) / 1e6)


def case(name, n, n_channels, length, n_classes, device):
    X, y = np.empty((n, n_channels, length), dtype=np.float32), np.empty(n, dtype=int)
    for i in range(0, n, 500):
        size = len(X[i : i + 500])
        X[i : i + 500], y[i : i + 500] = make_series(
            size, n_channels, length, n_classes, random_state=i
        )
    if name == "ALT":
        model = ALTTransformer(n_jobs=2, device=device, random_state=0)
    else:
        model = PRISMClassifier(max_epochs=1, device=device, random_state=0)
    model.fit(*make_series(30, n_channels, 64)).predict(X[:2])
    return *measure(lambda: model.fit(X, y)), *measure(lambda: model.predict(X))


# what grows: its values, and the series, channels, length and classes for each
SWEEPS = {
    "series": ([10**2, 10**3, 10**4, 10**5, 10**6], lambda n: (n, 1, 128, 3)),
    "length": ([10**2, 10**3, 10**4, 10**5], lambda length: (500, 1, length, 3)),
    "channels": ([1, 10, 100, 1000], lambda channels: (1000, channels, 128, 3)),
    "classes, of 50 series each": ([2, 10, 20, 100, 200], lambda k: (50 * k, 1, 128, k)),
}


def draw(results, path):
    figure, axes = plt.subplots(2, len(SWEEPS), figsize=(10, 4.6), sharex="col", sharey="row")
    for (what, name), lines in results.items():
        values, fit, megabytes, predict, _ = np.transpose(lines)
        top, bottom = axes[:, list(SWEEPS).index(what)]
        color, label = ("C3", "ALT fit") if name == "ALT" else ("C0", "PRISM, one epoch")
        top.loglog(values, fit, "o-", color=color, markersize=4, label=label)
        top.loglog(values, predict, "o:", color=color, markersize=4, label=f"{name} predict")
        bottom.semilogx(values, megabytes, "o-", color=color, markersize=4)
        bottom.set_xlabel(what)
    axes[0, 0].set_ylabel("seconds")
    axes[1, 0].set_ylabel("MB while fitting")
    for ax in axes.flat:
        ax.grid(alpha=0.3)
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="upper center", ncols=4)
    figure.tight_layout(rect=(0, 0, 1, 0.93))
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--most", type=int, default=10**6, help="skip cases with more series")
    parser.add_argument("--plot", type=Path, help="where to write the picture")
    args, results = parser.parse_args(), {}
    header("estimator", "shape", "classes", "fit s", "fit MB", "predict s", "predict MB")
    for (what, (values, sizes)), name in product(SWEEPS.items(), ["ALT", "PRISM"]):
        for value in [value for value in values if sizes(value)[0] <= args.most]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                result = pool.submit(case, name, *sizes(value), args.device).result()
            *shape, n_classes = sizes(value)
            row(name, " x ".join(f"{size:,}" for size in shape), n_classes, *result)
            results.setdefault((what, name), []).append([value, *result])
    if args.plot:
        draw(results, args.plot)
