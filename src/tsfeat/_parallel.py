"""Independent jobs, on this machine's threads or on the joblib back end that the user chose."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend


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
        with ThreadPoolExecutor(n_workers) as pool:
            waiting: deque[Future[Any]] = deque()
            for job in jobs:
                waiting.append(pool.submit(function, *job))
                if len(waiting) > 2 * n_workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    else:
        parallel = Parallel(n_workers, return_as="generator")
        yield from parallel(delayed(function)(*job) for job in jobs)
