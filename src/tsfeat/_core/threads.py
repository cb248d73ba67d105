"""Independent jobs, on this machine's threads or on the joblib back end that the user chose."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_borrowers: list[ExitStack] = []


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Borrow the setting, which the whole process shares; the last to leave puts it back."""
    with _lock:
        _borrowers.append(_borrowers[0] if _borrowers else _set_limit())
    try:
        yield
    finally:
        with _lock:
            loan = _borrowers.pop()
            if not _borrowers:
                loan.close()


def _set_limit() -> ExitStack:
    # Only the thread that set a limit may lift it, and the first borrower may leave early.
    loan, limit = ExitStack(), ExitStack()
    owner = loan.enter_context(ThreadPoolExecutor(1))
    loan.callback(owner.submit, limit.close)
    owner.submit(lambda: limit.enter_context(_libraries().limit(limits=1))).result()
    return loan


def count_workers(n_jobs: int | None) -> int:
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return int(effective_n_jobs(n_jobs))


def in_parallel(
    function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]], n_workers: int
) -> Iterator[Any]:
    """Yield `function(*job)` for each job in order, with only a few results waiting at a time.

    Jobs return their results: on other back ends, what they write to shared arrays is lost.
    """
    jobs = iter(jobs)
    first = list(islice(jobs, 2))
    jobs = chain(first, jobs)
    if n_workers == 1 or len(first) < 2:
        yield from (function(*job) for job in jobs)
    elif isinstance(get_active_backend(prefer="threads")[0], ThreadingBackend):
        # joblib looks for results every 10 ms, which is longer than most calls take.
        yield from _on_threads(function, jobs, n_workers)
    else:
        parallel = Parallel(n_workers, return_as="generator")
        yield from parallel(delayed(function)(*job) for job in jobs)


def _on_threads(
    function: Callable[..., Any], jobs: Iterator[tuple[Any, ...]], n_workers: int
) -> Iterator[Any]:
    """Count the caller as a worker: it already has a core, which a new thread may wait for."""
    waiting: deque[list[Any]] = deque()  # [future, job]
    pool = ThreadPoolExecutor(n_workers - 1)
    try:
        while True:
            for job in islice(jobs, 3 * n_workers - len(waiting)):
                waiting.append([pool.submit(function, *job), job])
            if not waiting:
                return
            while not waiting[0][0].done():
                unstarted = next((entry for entry in waiting if entry[0].cancel()), None)
                if unstarted is None:
                    break
                unstarted[0] = Future()
                unstarted[0].set_result(function(*unstarted[1]))
            yield waiting.popleft()[0].result()
    finally:
        pool.shutdown(cancel_futures=True)
