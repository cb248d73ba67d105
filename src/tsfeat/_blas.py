"""Keeping BLAS on one thread for small products.

After each product its threads spin for tens of milliseconds, on the cores that ours need next.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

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
