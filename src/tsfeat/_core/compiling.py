"""The one way this package compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

# Serial and without the GIL, to run under joblib's threads: numba's own `parallel=True` aborts
# under threads, hangs after a fork and changes torch's thread count.
_compile = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: Callable[..., Any], *, allocates: bool = False, **options: Any) -> Any:
    """Compile on first use, and keep the result on disk if any place is writable."""
    options["_nrt"] = allocates  # without reference counting it compiles sooner
    try:
        return _compile(cache=True, **options)(function)
    except RuntimeError:
        return _compile(**options)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call, to be merged into them."""
    return _compile(forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)
