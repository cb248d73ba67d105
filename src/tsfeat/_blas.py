"""Keeping BLAS on one thread for small products.

After each product its threads spin for tens of milliseconds, on the cores that ours need next.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_borrowers: list[Any] = []


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Borrow the setting, which the whole process shares; the last to leave puts it back."""
    with _lock:
        _borrowers.append(_borrowers[0] if _borrowers else _libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _borrowers.pop()
            if not _borrowers:
                limit.restore_original_limits()
