"""The settings under which PRISM's torch code runs, whatever the caller has set for their own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tsfeat._core.devices import plain_torch
from tsfeat._core.threads import Team, one_openmp_thread

__all__ = ["kernel_team", "plain_torch"]

_current = threading.local()


@contextmanager
def kernel_team() -> Iterator[Team]:
    """Give the kernels as many threads as torch has, and torch's own small operations one.

    Between operations torch's threads spin, on the cores that the kernels need. Nested blocks share
    the outer one's team, so a whole fit starts its threads once.
    """
    if hasattr(_current, "team"):
        yield _current.team
        return
    with Team(torch.get_num_threads()) as team, one_openmp_thread():
        _current.team = team
        try:
            yield team
        finally:
            del _current.team
