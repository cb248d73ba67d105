"""All of the package's use of threads: its own, joblib's back ends, BLAS, OpenMP and forks."""

import multiprocessing
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from itertools import chain, islice
from queue import Empty, SimpleQueue
from typing import Any, Self

from joblib import Parallel, delayed
from joblib.parallel import ThreadingBackend, get_active_backend
from numba.core.compiler_lock import global_compiler_lock
from threadpoolctl import LibController, ThreadpoolController

Job = tuple[Any, ...]  # the arguments of one call

# Enough to keep a worker busy while the caller takes a result, and few enough to bound memory.
_JOBS_AHEAD_PER_WORKER = 3


def count_workers(n_jobs: int | None) -> int:
    """Turn scikit-learn's `n_jobs` into a number, heeding `joblib.parallel_config`."""
    if n_jobs is None:
        n_jobs = get_active_backend()[1]
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return int(_backend().effective_n_jobs(n_jobs))


def in_parallel(function: Callable[..., Any], jobs: Iterable[Job], n_workers: int) -> Iterator[Any]:
    """Yield `function(*job)` for each job in order, with only a few results waiting at a time.

    Jobs return their results: on other back ends, what they write to shared arrays is lost.
    Ctrl-C waits for the jobs that are running, so keep each one short.
    """
    jobs = iter(jobs)
    first = list(islice(jobs, 2))
    jobs = chain(first, jobs)
    if n_workers == 1 or len(first) < 2:
        yield from (function(*job) for job in jobs)
    elif isinstance(backend := _backend(), ThreadingBackend):
        yield from on_threads(function, jobs, n_workers)
    elif backend.supports_return_generator:
        parallel = Parallel(n_workers, return_as="generator")
        yield from parallel(delayed(function)(*job) for job in jobs)
    else:  # this back end returns all results at once, so it gets a few jobs at a time
        with Parallel(n_workers) as parallel:
            while batch := list(islice(jobs, _JOBS_AHEAD_PER_WORKER * n_workers)):
                yield from parallel(delayed(function)(*job) for job in batch)


def on_threads(function: Callable[..., Any], jobs: Iterable[Job], n_threads: int) -> Iterator[Any]:
    """As `in_parallel`, but whatever the back end: for jobs that are not worth sending away."""
    with Team(n_threads) as team:
        yield from team.map(function, jobs)


def _backend() -> Any:
    """Return the joblib back end that the user chose, or else its threads."""
    return get_active_backend(prefer="threads")[0]


class Team:
    """The calling thread and up to `size - 1` helpers, which last as long as the `with` block.

    The usual pools do not serve. joblib's looks for results every 10 ms, which is longer than most
    calls take, and `ThreadPoolExecutor` refuses work once the main thread has ended. The caller
    works too, since it already has a core, which a new thread may have to wait for.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._helpers: list[threading.Thread] = []
        self._queue: SimpleQueue[tuple[Future[Any], Callable[..., Any], Job] | None] = SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        """Drop the jobs that have not started, and wait for those that have."""
        with suppress(Empty):
            while True:
                self._queue.get_nowait()
        for _helper in self._helpers:
            self._queue.put(None)
        for helper in self._helpers:
            helper.join()

    def map(self, function: Callable[..., Any], jobs: Iterable[Job]) -> Iterator[Any]:
        """Yield `function(*job)` for each job in order."""
        jobs = iter(jobs)
        waiting: deque[Future[Any]] = deque()
        while True:
            for job in islice(jobs, _JOBS_AHEAD_PER_WORKER * self.size - len(waiting)):
                waiting.append(Future())
                self._queue.put((waiting[-1], function, job))
                if len(self._helpers) + 1 < min(self.size, len(waiting)):
                    self._add_helper()
            if not waiting:
                return
            while not waiting[0].done() and self._run_next_job():
                pass
            yield waiting.popleft().result()

    def _run_next_job(self) -> bool:
        """Run a queued job in the caller's thread, and tell whether there was one."""
        try:
            queued = self._queue.get_nowait()
        except Empty:
            return False
        assert queued is not None
        future, function, job = queued
        future.set_result(function(*job))
        return True

    def _add_helper(self) -> None:
        # A daemon, so that an iterator which its caller abandoned cannot keep Python from exiting.
        has_limit = threading.get_ident() in _blas_borrowers
        helper = threading.Thread(target=self._help, args=[has_limit], name="tsfeat", daemon=True)
        # If the system has no thread to spare, or Python is shutting down, the caller does more.
        with suppress(RuntimeError):
            helper.start()
            self._helpers.append(helper)

    def _help(self, has_limit: bool) -> None:
        with one_blas_thread() if has_limit else nullcontext():
            for future, function, job in iter(self._queue.get, None):
                try:
                    future.set_result(function(*job))
                except BaseException as error:
                    future.set_exception(error)


# Some BLAS builds have one thread count for the whole process. Threads that want it limited borrow
# it together, and the last to leave puts it back.
_blas_lock = threading.RLock()
_blas_borrowers: list[int] = []  # a thread's id for each open `one_blas_thread`
_blas_loans: list[tuple[LibController, int]] = []  # each limited library, and its count before


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread for the caller and its helpers, and then put the setting back."""
    libraries, thread = _libraries("blas").lib_controllers, threading.get_ident()
    own_loans: list[tuple[LibController, int]] = []
    try:
        with _blas_lock:
            _blas_borrowers.append(thread)
            for library in libraries:
                if (count := library.num_threads or 1) > 1:
                    (own_loans if _is_per_thread(library) else _blas_loans).append((library, count))
                    _set_threads(library, 1)
        yield
    finally:
        with _blas_lock:
            _blas_borrowers.remove(thread)
            _repay(own_loans)
            if not _blas_borrowers:
                _repay(_blas_loans)


def one_openmp_thread() -> AbstractContextManager[Any]:
    """Keep OpenMP to one thread. The setting is the caller's own, so others are not affected."""
    return _libraries("openmp").limit(limits=1)


@cache
def _libraries(user_api: str) -> ThreadpoolController:
    """Find the loaded libraries once: the search takes longer than a small fit."""
    return ThreadpoolController().select(user_api=user_api)


def _is_per_thread(library: LibController) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"


def _set_threads(library: LibController, count: int) -> None:
    # Once a thread has set OpenBLAS's count, threadpoolctl 3.8 ignores all others until that thread
    # leaves a `limit` block. This block, over no library, lets another borrower put the count back.
    with _libraries("none").limit():
        library.set_num_threads(count)


def _repay(loans: list[tuple[LibController, int]]) -> None:
    while loans:
        _set_threads(*loans.pop())


class _ThreadState(threading.local):
    lost_torch_threads = False


_this_thread = _ThreadState()
# This package may be imported only after the fork, by a worker that opens a saved model.
_this_thread.lost_torch_threads = (
    "torch" in sys.modules
    and multiprocessing.parent_process() is not None
    and multiprocessing.get_start_method(allow_none=True) == "fork"
)


def make_torch_safe_after_fork() -> None:
    """Set torch to one thread if it was loaded before a fork. Call it before any torch operation.

    OpenMP's threads do not survive a fork, and a child that waits for them hangs. torch's own data
    loader workers take the same cure.
    """
    if _this_thread.lost_torch_threads:
        _this_thread.lost_torch_threads = False
        sys.modules["torch"].set_num_threads(1)


def _take_locks() -> None:
    """Make a fork wait for these locks: the child lacks the thread that would release them."""
    global_compiler_lock.acquire()
    _blas_lock.acquire()


def _release_locks() -> None:
    _blas_lock.release()
    global_compiler_lock.release()


def _start_child() -> None:
    """Forget the threads that the fork left behind."""
    _blas_borrowers[:] = [thread for thread in _blas_borrowers if thread == threading.get_ident()]
    if not _blas_borrowers:
        _repay(_blas_loans)
    _this_thread.lost_torch_threads = "torch" in sys.modules
    _release_locks()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_take_locks, after_in_parent=_release_locks, after_in_child=_start_child
    )
