"""The settings under which our torch code runs, and the room that it has on a card.

This imports torch, so ALT imports it only on the way to a GPU.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from tsfeat._core.threads import make_torch_safe_after_fork


@contextmanager
def plain_torch() -> Iterator[None]:
    """Set aside the caller's autocast, default device and reduced float32 precision.

    Every way into torch passes here.
    """
    make_torch_safe_after_fork()
    autocasting = [device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device)]
    with _full_precision:
        if not autocasting and torch.empty(0).is_cpu:
            yield  # the usual case, kept quick since it shows in the time to predict one series
            return
        with ExitStack() as stack:
            stack.enter_context(torch.device("cpu"))
            for device in autocasting:
                stack.enter_context(torch.autocast(device, enabled=False))
            yield


def free_bytes(device: str) -> int:
    """Return what torch could allocate on a card, which includes what it keeps for reuse."""
    kept = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + kept


# Beside its overall setting, a newer torch has one for the matrix products of each back end.
_BACK_ENDS: list[Any] = []
if hasattr(torch.backends, "fp32_precision"):
    _BACK_ENDS = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]


def _is_precision_reduced() -> bool:
    if not _BACK_ENDS:
        return torch.get_float32_matmul_precision() != "highest"
    return any(back_end.fp32_precision not in ("none", "ieee") for back_end in _BACK_ENDS)


class _FullPrecision:
    """Keeps float32 matrix products from being rounded to TF32 or bfloat16.

    torch has one setting for the whole process. So threads borrow it together, and the last to
    leave puts it back. Unless the user has reduced the precision, nothing is ever written.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.borrowers: list[int] = []  # a thread's id for each open block
        self.loan: tuple[str, list[str]] | None = None  # the overall setting, and each back end's

    def __enter__(self) -> None:
        with self.lock:
            if _is_precision_reduced():
                self._borrow()
            self.borrowers.append(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.borrowers.remove(threading.get_ident())
            self._repay_if_last()

    def start_child(self) -> None:
        """Forget the threads that a fork left behind."""
        self.borrowers = [thread for thread in self.borrowers if thread == threading.get_ident()]
        self._repay_if_last()
        self.lock.release()

    def _borrow(self) -> None:
        own = []
        for back_end in _BACK_ENDS:
            # "none" follows a wider setting and reads as that one, so we find it by trying it.
            before, back_end.fp32_precision = back_end.fp32_precision, "none"
            own.append("none" if back_end.fp32_precision == before else before)
            back_end.fp32_precision = "ieee"  # or torch may refuse to give the overall setting
        self.loan = torch.get_float32_matmul_precision(), own
        torch.set_float32_matmul_precision("highest")

    def _repay_if_last(self) -> None:
        if self.borrowers or self.loan is None:
            return
        (overall, own), self.loan = self.loan, None
        if _is_precision_reduced():
            return  # the user has made a new choice meanwhile
        torch.set_float32_matmul_precision(overall)
        for back_end, precision in zip(_BACK_ENDS, own, strict=True):
            back_end.fp32_precision = precision


_full_precision = _FullPrecision()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_full_precision.lock.acquire,
        after_in_parent=_full_precision.lock.release,
        after_in_child=_full_precision.start_child,
    )
