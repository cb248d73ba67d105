"""Windows `(r, l, k)`: `2l - 1` points spread over a span of `r`, starting every `k`.

Inside the package a window is a row `(l, s, k)`, with the step `s = (r - 1) / (2l - 2)`.
"""

from typing import Any

import numpy as np

from tsfeat._core.checks import is_integer, is_one_of, require

LAW_LENGTH = 5
POSITIONS = 128  # that a stride leaves to a series of the usual length


def check_windows(windows: Any) -> np.ndarray | None:
    """Return the rows `(l, s, k)` of the user's triples, or None for `"auto"`."""
    if is_one_of(windows, "auto"):
        return None
    listed = list | tuple | np.ndarray
    require(
        isinstance(windows, listed)
        and len(windows)
        and all(isinstance(w, listed) and len(w) == 3 for w in windows),
        "windows",
        windows,
        "'auto' or a list of triples (r, l, k), such as [(25, 4, 1)]",
    )
    rows = []
    for window in windows:
        r, l, k = window
        if not (is_integer(r) and is_integer(l, 2) and is_integer(k) and max(window) < 2**24):
            raise ValueError(
                f"Window {tuple(window)} is not valid. Use integers, with span r >= 3, law length "
                "l >= 2 and stride k >= 1, all below 2**24."
            )
        step, rest = divmod(r - 1, 2 * l - 2)
        if rest or not step:
            nearest = [(int(s * (2 * l - 2) + 1), int(l), int(k)) for s in (step, step + 1) if s]
            raise ValueError(
                f"Window ({r}, {l}, {k}) is not valid: 2l - 2 = {2 * l - 2} must divide r - 1 = "
                f"{r - 1} at least once. The nearest valid: {' and '.join(map(str, nearest))}."
            )
        rows.append((l, step, k))
    return np.array(rows, dtype=np.int64)


def ladder(lengths: np.ndarray, l: int = LAW_LENGTH, n_positions: int = POSITIONS) -> np.ndarray:
    """Return our own windows: steps 1, 1, 2, 3, 4, 6, 8, 12, ... while a stretch still fits.

    A view is smooth over its step, so long series lose little by skipping positions. The stride
    divides the step, which lets the skipped part of the view go uncomputed too.
    """
    top = max(1, (int(lengths.max()) - 2) // (2 * l - 2))
    steps = [s for i in range(1, top.bit_length()) for s in (2**i, 3 * 2 ** (i - 1)) if s <= top]
    widest = max(1, int(np.median(lengths)) // n_positions)
    return np.array(
        [
            (l, s, max(k for k in range(1, min(s, widest) + 1) if s % k == 0))
            for s in [1, 1, *steps]
        ],
        dtype=np.int64,
    )


def spread_over(windows: np.ndarray, n: int) -> np.ndarray:
    """Return `n` of the windows, evenly spaced or evenly repeated."""
    return windows[((np.arange(n) + 0.5) * len(windows) / n).astype(np.intp)]


def as_triples(windows: np.ndarray) -> list[tuple[int, int, int]]:
    """Return the paper's `(r, l, k)` for each row."""
    return [((2 * l - 2) * s + 1, l, k) for l, s, k in windows.tolist()]
