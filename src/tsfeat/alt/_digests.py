"""Recognising training series without storing them."""

import numpy as np

from tsfeat._core.compiling import kernel


def digest(z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return a 64-bit hash of each standardised series, (n, n_channels, T), without its padding."""
    out = np.zeros(len(z), dtype=np.uint64)
    _add_hashes(z.view(np.uint32), lengths.copy(), out)
    return out


def look_up(known: np.ndarray, digests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which `digests` are among the sorted `known` ones, and where those are."""
    places = np.minimum(np.searchsorted(known, digests), len(known) - 1)
    found = known[places] == digests
    return found, places[found]


@kernel
def _add_hashes(bits: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    """Scramble each value with its place, by SplitMix64's finaliser. A sum of them vectorises."""
    for i in range(bits.shape[0]):
        hashed = np.uint64(0)
        for c in range(bits.shape[1]):
            before = c * lengths[i] + 1
            for t in range(lengths[i]):
                x = np.uint64(before + t) << np.uint64(32) | np.uint64(bits[i, c, t])
                x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
                x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
                hashed += x ^ x >> np.uint64(31)
        out[i] = hashed
