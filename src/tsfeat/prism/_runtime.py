"""The settings under which PRISM's torch code runs, whatever the caller has set for their own."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

import torch

from tsfeat._core.threads import Team, one_blas_thread, one_openmp_thread

_current = threading.local()


@contextmanager
def kernel_team() -> Iterator[Team]:
    """Give the kernels as many threads as torch has, and torch's own small operations one.

    Nested blocks share the outer one's team, so a whole fit starts its threads once.
    """
    if (team := getattr(_current, "team", None)) is not None:
        yield team
        return
    with one_blas_thread(), _working_with(Team(torch.get_num_threads())) as team:
        yield team


def alone() -> AbstractContextManager[Team]:
    """Keep torch and the kernels to this thread, for a job that is itself one of a team's."""
    torch.get_num_threads()  # a thread's first call sets its counts, which would undo our limits
    return _working_with(Team(1))


@contextmanager
def _working_with(team: Team) -> Iterator[Team]:
    """Between operations torch's threads spin, on the cores that `team` needs, so allow it none."""
    outer = getattr(_current, "team", None)
    with team, one_openmp_thread(), _one_mkl_thread():
        _current.team = team
        try:
            yield team
        finally:
            _current.team = outer


@contextmanager
def _one_mkl_thread() -> Iterator[None]:
    """After `torch.set_num_threads`, MKL has a count of its own and ignores OpenMP's."""
    set_threads = _find_mkl_setter()
    before = set_threads(1)
    try:
        yield
    finally:
        set_threads(before)


@cache
def _find_mkl_setter() -> Callable[[int], int]:
    """Return the function that sets MKL's count for the calling thread and returns the old one.

    MKL is linked into torch, where threadpoolctl does not look, and `torch.set_num_threads` would
    reach the user's other threads too.
    """
    for path in (Path(torch.__file__).parent / "lib").glob("*torch_cpu.*"):
        with suppress(OSError, AttributeError):
            return ctypes.CDLL(str(path)).MKL_Set_Num_Threads_Local
    return lambda count: count  # this torch has no MKL of its own
