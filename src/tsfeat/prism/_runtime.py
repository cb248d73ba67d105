"""The settings under which PRISM's torch code runs, whatever the caller has set for their own."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from tsfeat._core.threads import Team, make_torch_safe_after_fork, one_openmp_thread

_current = threading.local()


@contextmanager
def plain_torch() -> Iterator[None]:
    """Set aside the caller's autocast and default device. Every way into torch passes here."""
    make_torch_safe_after_fork()
    autocasting = [device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)]
    if not autocasting and torch.empty(0).is_cpu:
        yield  # the usual case, kept quick since it shows in the time to predict one series
        return
    with ExitStack() as stack:
        stack.enter_context(torch.device("cpu"))
        for device in autocasting:
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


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
