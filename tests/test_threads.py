"""Threads, forks, joblib's back ends, and the BLAS limit."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba
import numpy as np
import pytest
import threadpoolctl
from estimators import alt, both, prism
from numba.core.compiler_lock import global_compiler_lock
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from tsfeat._core import threads
from tsfeat._core.threads import count_workers, in_parallel, one_blas_thread
from tsfeat.datasets import make_series

X, y = make_series(120, 2, 48, noise=0.3, random_state=0)
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
needs_two_cores = pytest.mark.skipif(joblib.cpu_count() < 2, reason="needs two cores")


def in_a_forked_worker(function, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, arguments).get(90)


def run_with_two_threads(program, folder=None):
    """Run a program in a new process, whose BLAS and OpenMP start with two threads."""
    env = os.environ | {f"{name}_NUM_THREADS": "2" for name in ("OMP", "OPENBLAS", "MKL")}
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, cwd=folder, env=env, text=True, timeout=240).split()


def fit_and_predict(make):
    model = make(n_jobs=2) if make is alt else make(max_epochs=2, batch_size=120)
    return model.fit(X, y).predict_proba(np.tile(X, (3, 1, 1)))


@both
def test_several_threads_at_once(make):
    expected, shared_model = fit_and_predict(make), make().fit(X, y)
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        fitted = list(pool.map(fit_and_predict, [make] * 4))
        predicted = list(pool.map(shared_model.predict_proba, [X] * 8))
    assert_array_equal(fitted, [expected] * 4)
    assert_array_equal(predicted, [shared_model.predict_proba(X)] * 8)
    assert threadpoolctl.threadpool_info() == before


@both
@needs_fork
def test_after_a_fork(make):
    expected = fit_and_predict(make)
    assert_allclose(in_a_forked_worker(fit_and_predict, make), expected, atol=1e-6)


class SharedBlas:
    """Stands in for a build of BLAS with one thread count for the process."""

    internal_api, num_threads = "openblas", 8

    def set_num_threads(self, count):
        self.num_threads = count


class Mkl(SharedBlas, threading.local):
    internal_api = "mkl"


class OpenMPBlas(SharedBlas, threading.local):
    threading_layer = "openmp"


def install(library, monkeypatch):
    monkeypatch.setattr(threads._libraries("blas"), "lib_controllers", [library])
    return library


@pytest.mark.parametrize("build", [SharedBlas, Mkl, OpenMPBlas])
def test_the_blas_limit_reaches_the_threads_that_compute(build, monkeypatch):
    library, meeting = install(build(), monkeypatch), threading.Barrier(2, timeout=30)

    def count():
        meeting.wait()  # so that the two jobs run on different threads
        return library.num_threads

    with one_blas_thread():
        with one_blas_thread():
            pass
        assert list(in_parallel(count, [(), ()], 2)) == [1, 1]
    assert list(in_parallel(count, [(), ()], 2)) == [8, 8]


@needs_two_cores
def test_the_last_thread_to_leave_lifts_the_real_blas_limit():
    program = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info, threadpool_limits
from tsfeat._core.threads import one_blas_thread
def show():
    print(*{pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"})
first, last, other = one_blas_thread(), one_blas_thread(), ThreadPoolExecutor(1)
first.__enter__()
other.submit(last.__enter__).result()
first.__exit__(None, None, None)
other.submit(show).result()
other.submit(last.__exit__, None, None, None).result()
show()
with threadpool_limits(1):  # which we must not have locked out
    show()
"""
    assert run_with_two_threads(program) == ["1", "2", "1"]


def fit_and_count_blas_threads():
    return alt().fit(X, y).score(X, y), threads._libraries("blas").lib_controllers[0].num_threads


@needs_fork
def test_a_fork_while_another_thread_is_fitting(monkeypatch):
    is_limiting, parent = threading.Event(), os.getpid()

    class SlowBlas(SharedBlas):
        def set_num_threads(self, count):
            self.num_threads = count
            if os.getpid() == parent and not is_limiting.is_set():
                is_limiting.set()
                time.sleep(0.5)

    expected = alt().fit(X, y).score(X, y)
    install(SlowBlas(), monkeypatch)
    # The stand-in takes the limit meant for the real BLAS, and OpenBLAS can hang a fork that comes
    # during one of its threaded calls.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(alt().fit, X, y)
        assert is_limiting.wait(60)
        assert in_a_forked_worker(fit_and_count_blas_threads) == (expected, 8)
        assert fitting.result().score(X, y) == expected


def compile_something():
    return numba.njit(lambda: 7)()


@needs_fork
def test_a_fork_while_another_thread_is_compiling():
    is_compiling = threading.Event()

    def compile_slowly():
        with global_compiler_lock:
            is_compiling.set()
            time.sleep(0.5)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(compile_slowly)
        assert is_compiling.wait(60)
        assert in_a_forked_worker(compile_something) == 7


@needs_fork
@needs_two_cores
def test_a_saved_prism_predicts_after_parallel_torch_and_a_fork(tmp_path):
    model = prism(embed_dim=128, n_filters=12, head="mlp", max_epochs=2).fit(X, y)
    joblib.dump(model, tmp_path / "prism.joblib")
    np.save(tmp_path / "X.npy", X)
    program = """
import multiprocessing, joblib, numpy as np, torch
def work():
    model, X = joblib.load("prism.joblib"), np.load("X.npy")
    return model.predict_proba(X)[0, 0], model.explain(X).sum()
def in_a_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.apply_async(work).get(90))
torch.ones(2**22).sin()
in_a_child()  # which is the first to import tsfeat
joblib.load("prism.joblib")
in_a_child()
"""
    found = np.array(run_with_two_threads(program, tmp_path), dtype=float)
    assert_allclose(found, [model.predict_proba(X)[0, 0], model.explain(X).sum()] * 2, atol=1e-3)


def test_in_a_thread_that_outlives_the_main_script():
    program = """
import threading
from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat.datasets import make_series
def work():
    threading.main_thread().join()
    X, y = make_series(128, 2, random_state=0)
    for model in ALTTransformer(n_jobs=2), PRISMClassifier(max_epochs=15, random_state=0):
        print(model.fit(X, y).score(X, y) > 0.9)
threading.Thread(target=work).start()
"""
    assert run_with_two_threads(program) == ["True", "True"]


@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "threading", "sequential"])
def test_every_joblib_back_end_gives_the_same_result(backend):
    expected = fit_and_predict(alt)
    with joblib.parallel_config(backend=backend):
        assert list(in_parallel(pow, ((i, 2) for i in range(20)), 2)) == [i**2 for i in range(20)]
        in_this_process = set(in_parallel(os.getpid, [()] * 4, 2)) == {os.getpid()}
        assert in_this_process == (backend in ("threading", "sequential"))
        assert_array_equal(fit_and_predict(alt), expected)


def count_all_cores_without_a_warning():
    with warnings.catch_warnings(action="error"):
        return count_workers(-1)


@needs_fork
def test_all_cores_are_counted_in_the_worker_of_a_pool():
    assert in_a_forked_worker(count_all_cores_without_a_warning) == joblib.cpu_count()


def test_no_n_jobs_means_one_unless_joblib_is_told_otherwise():
    assert count_workers(None) == 1
    with joblib.parallel_config(n_jobs=3):
        assert (count_workers(None), count_workers(2)) == (3, 2)


def test_ctrl_c_drops_the_queued_jobs():
    started, meeting, pressed = [], threading.Barrier(2, timeout=30), threading.Event()

    def job(i):
        started.append(i)
        meeting.wait()
        if threading.current_thread() is threading.main_thread():
            pressed.set()
            signal.raise_signal(signal.SIGINT)
        pressed.wait(30)
        time.sleep(0.5)

    with pytest.raises(KeyboardInterrupt):
        list(in_parallel(job, [(i,) for i in range(100)], 2))
    assert sorted(started) == [0, 1]
    assert "tsfeat" not in [thread.name for thread in threading.enumerate()]


def test_an_error_in_a_helper_reaches_the_caller():
    meeting = threading.Barrier(2, timeout=30)

    def job():
        meeting.wait()
        return 1 / (threading.current_thread() is threading.main_thread())

    with pytest.raises(ZeroDivisionError):
        list(in_parallel(job, [(), ()], 2))


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert list(in_parallel(abs, [(-i,) for i in range(20)], 4)) == list(range(20))
