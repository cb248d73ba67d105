"""Our extension: three statistics for each law, from banks of laws that compete.

A bank is 8 laws that read one view of the series: 4 eigenvectors, then their negatives. A panel is
up to 16 banks that share a window.
With `G` panels, `B` banks in each and `S` signals to mix, a model is this dict of arrays:

windows     (G, 3)         l, s, k
sources     (G, S)         2c for channel c, 2c + 1 for its slope
mix         (G, S, 16)     each bank's sign on each source, or zero
padded      (G, 16)        whether the bank's windows may overhang the ends
parts       (2, G, 16)     the share of its positions at which a bank starts and stops counting
laws        (G, l, 4, 16)  the eigenvectors; zeros follow one shorter than the longest
thresholds  (G, 8, 16)
origins     (G, 8, B)      the class that gave the law

Features are ordered panel, statistic, law, bank.
"""

import numpy as np

from tsfeat._core.vectors import LANES, aligned
from tsfeat.alt._bank_kernels import LAWS, RELATIONS, RUN, count

STATISTICS = ("above", "wins", "strength")
Banks = dict[str, np.ndarray]


def bank_features(banks: Banks, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the raw features, (n, n_features), of standardised series (n, n_channels, T)."""
    out = aligned((len(z), len(banks["windows"]), len(STATISTICS), LAWS, LANES))
    count(*kernel_arguments(banks, z, lengths), aligned((RUN, RELATIONS + 1, LANES)), out)
    return np.ascontiguousarray(out[..., : banks["origins"].shape[2]]).reshape(len(z), -1)


def signed_laws(banks: Banks) -> np.ndarray:
    """Return every law's taps, (G, l, 8, 16)."""
    return np.concatenate([banks["laws"], -banks["laws"]], axis=2)


def kernel_arguments(banks: Banks, z: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, ...]:
    distinct = np.unique(lengths) if len(z) > 1 else lengths
    grid, n_points = make_grid(banks["windows"])
    return (
        z,
        lengths.copy(),
        np.searchsorted(distinct, lengths),
        position_bounds(banks, distinct),
        grid,
        np.array(banks["sources"]),
        *(_aligned_copy(banks[name]) for name in ("mix", "laws", "thresholds")),
        *scratch(z, banks["sources"].shape[1], n_points),
    )


def position_bounds(banks: Banks, lengths: np.ndarray) -> np.ndarray:
    """Return each bank's first and past-the-last position, (n_lengths, G, 2, 16).

    Position `p` is the window centred on time `p * k`.
    """
    l, s, k = banks["windows"].T[..., None]
    reach = np.where(banks["padded"], 0, (l - 1) * s)
    first = -(reach // 2 // -k)
    n = np.maximum((lengths[:, None, None] - 1 - (reach + 1) // 2) // k + 1 - first, 0)
    bounds = np.empty((*n.shape[:2], 2, LANES), dtype=np.int32)
    bounds[:, :, 0] = first + np.floor(banks["parts"][0] * n)
    bounds[:, :, 1] = first + np.ceil(banks["parts"][1] * n)
    return bounds


def make_grid(windows: np.ndarray) -> tuple[np.ndarray, int]:
    """Return rows `(l, s, k, spacing, gap, hop, tile)`, and the most points that a tile needs.

    A view is needed only every `spacing` time points. Counted in those, a law's taps are `gap`
    apart and positions `hop` apart. A `tile` of positions has its view in the first-level cache.
    """
    grid = np.empty((len(windows), 7), dtype=np.int64)
    grid[:, :3] = windows
    grid[:, 3] = np.gcd(windows[:, 1], windows[:, 2])
    grid[:, 4:6] = windows[:, 1:] // grid[:, 3:4]
    reach = (grid[:, 0] - 1) * grid[:, 4]
    n_points = max(256, 4 * int(reach.max()))
    grid[:, 6] = (n_points - reach - 1) // grid[:, 5] + 1
    return grid, n_points


def scratch(z: np.ndarray, n_sources: int, n_points: int) -> tuple[np.ndarray, ...]:
    """Return the kernels' `table`, `smooth` and `view`, with room to round up to whole vectors."""
    return (
        np.empty((2 * z.shape[1], z.shape[2] + 1)),
        np.zeros((n_sources, n_points + LANES), dtype=np.float32),
        aligned((n_points + LANES, LANES)),
    )


def _aligned_copy(array: np.ndarray) -> np.ndarray:
    copy = aligned(array.shape)
    copy[...] = array
    return copy
