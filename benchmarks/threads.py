"""How many times as fast two threads are as one. Run it on an idle machine.

Each thread count is a new process, whose OpenMP and BLAS are limited to that count. ALT gets it as
`n_jobs`. PRISM takes it from torch, which reads the environment unless `torch.set_num_threads` is
called; both ways are measured. A time is the shortest of several calls, after a warm-up.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import header, row, seconds

from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat.datasets import make_series

SHAPES = [(500, 1, 256), (4000, 6, 256)]
PRISM_STEPS = 120  # a default fit repeats the same step at least 1,000 times


def time_calls(shape, n_threads, tell_torch, repeats):
    """Return the seconds of each call, by name."""
    X, y = make_series(*shape, random_state=0)
    X = X.astype(np.float32)
    alt = ALTTransformer(n_jobs=n_threads, random_state=0)
    prism = PRISMClassifier(max_epochs=round(PRISM_STEPS * 64 / len(X)), random_state=0)
    if tell_torch:
        import torch

        torch.set_num_threads(n_threads)
    alt.fit(X[:100], y[:100]).transform(X[:100])
    times = {
        "ALT `fit`": seconds(lambda: alt.fit(X, y), repeats),
        "ALT `transform`": seconds(lambda: alt.transform(X), 2 * repeats),
    }
    prism.fit(X[:100], y[:100]).predict(X[:100])
    times["PRISM `fit`"] = seconds(lambda: prism.fit(X, y), repeats)
    times["PRISM `predict`"] = seconds(lambda: prism.predict(X), 2 * repeats)
    return times


def in_a_new_process(n_threads, tell_torch, repeats):
    for library in ("OMP", "OPENBLAS"):
        os.environ[f"{library}_NUM_THREADS"] = str(n_threads)
    os.environ.pop("MKL_NUM_THREADS", None)  # without it MKL follows OpenMP, as for most users
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        jobs = [pool.submit(time_calls, shape, n_threads, tell_torch, repeats) for shape in SHAPES]
        return [job.result() for job in jobs]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2, help="of each fit; other calls get twice")
    args = parser.parse_args()
    header("call", "shape", "`torch.set_num_threads`", "one thread ms", "two threads ms", "ratio")
    for tell_torch in (False, True):
        runs = [in_a_new_process(n_threads, tell_torch, args.repeats) for n_threads in (1, 2)]
        for shape, one, two in zip(SHAPES, *runs, strict=True):
            size, told = " x ".join(f"{n:,}" for n in shape), "yes" if tell_torch else "no"
            for name in one:
                ratio = f"{one[name] / two[name]:.2f}"
                row(name, size, told, 1e3 * one[name], 1e3 * two[name], ratio)


if __name__ == "__main__":
    main()
