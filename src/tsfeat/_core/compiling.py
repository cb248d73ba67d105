"""The one way this package compiles a function."""

import hashlib
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba

# Serial and without the GIL, to run under our own threads: numba's `parallel=True` aborts under
# threads, hangs after a fork and changes torch's thread count.
_compile = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)

_PACKAGE = Path(__file__).parents[1]
# Finds the module in `import tsfeat.a.b`, and the module and names in `from tsfeat.a import b, c`.
_IMPORT = re.compile(r"^ *(?:from|import) tsfeat([\w.]*)(?: import (\([^)]*|.*))?", re.MULTILINE)


def kernel(function: Callable[..., Any], *, allocates: bool = False, **options: Any) -> Any:
    """Compile on first use, and keep the result on disk if any place is writable."""
    options["_nrt"] = allocates  # without reference counting it compiles sooner
    try:
        compiled = _compile(cache=True, **options)(function)
        # numba watches only the kernel's own file, and its cache outlives an upgrade. Helpers and
        # constants from other files are compiled in too, so we add those files to its stamp.
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _digest(Path(function.__code__.co_filename))
    except (RuntimeError, OSError, AttributeError):
        # No place is writable, the source cannot be read, or this numba keeps its stamp elsewhere.
        return _compile(**options)(function)
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper that only kernels call, to be merged into them."""
    return _compile(forceinline=True, no_cpython_wrapper=True, _nrt=False)(function)


@cache
def _digest(file: Path) -> str:
    """Hash a source file and all the files of this package that it imports, however indirectly."""
    sources: dict[Path, bytes] = {}
    unread = [file]
    while unread:
        if (path := unread.pop()) not in sources:
            sources[path] = path.read_bytes()
            unread += _imported_files(sources[path].decode())
    return hashlib.sha256(b"".join(sources.values())).hexdigest()


def _imported_files(source: str) -> list[Path]:
    places = []
    for module, names in _IMPORT.findall(source):
        place = _PACKAGE.joinpath(*module.split("."))
        if place.is_dir():  # the names may be modules, or come from the folder's `__init__`
            places += [place / name for name in ["__init__", *re.findall(r"\w+", names)]]
        else:
            places.append(place)
    return [file for place in places if (file := place.with_suffix(".py")).is_file()]
