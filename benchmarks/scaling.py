"""Time and memory as series, length, channels and threads grow. Each row is a new process."""

import argparse
import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor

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


def case(name, shape, threads, device):
    X, y = np.empty(shape, dtype=np.float32), np.empty(shape[0], dtype=int)
    for i in range(0, len(X), 300):
        X[i : i + 300], y[i : i + 300] = make_series(
            len(X[i : i + 300]), *shape[1:], random_state=i
        )
    if name == "ALT":
        model = ALTTransformer(n_jobs=threads, device=device, random_state=0)
    else:
        import torch

        torch.set_num_threads(threads)
        model = PRISMClassifier(max_epochs=1, device=device, random_state=0)
    model.fit(X[:30], y[:30]).predict(X[:30])
    fit = measure(lambda: model.fit(X, y))
    method = model.transform if name == "ALT" else model.predict
    return *fit, *measure(lambda: method(X))


CASES = [
    ("ALT", (10_000, 1, 128), 1),
    *(("ALT", (n, 1, 128), 2) for n in (10_000, 100_000, 1_000_000)),
    ("ALT", (10_000, 1, 1280), 2),
    ("ALT", (10_000, 10, 128), 2),
    ("ALT", (10_000, 100, 128), 2),
    ("ALT", (100, 1, 1_000_000), 2),
    ("PRISM", (10_000, 1, 1280), 1),
    ("PRISM", (10_000, 1, 1280), 2),
    *(("PRISM", (n, 1, 128), 2) for n in (10_000, 100_000)),
    ("PRISM", (10_000, 10, 128), 2),
    ("PRISM", (25_612, 1, 3000), 2),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--most", type=int, default=10**6, help="skip cases with more series")
    args = parser.parse_args()
    header("estimator", "shape", "threads", "fit s", "fit MB", "apply s", "apply MB")
    for name, shape, threads in CASES:
        if shape[0] <= args.most:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                result = pool.submit(case, name, shape, threads, args.device).result()
            row(name, " x ".join(f"{size:,}" for size in shape), threads, *result)
