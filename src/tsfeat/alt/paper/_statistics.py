"""The paper's statistics: each class's laws pooled into a few numbers (its steps 2 to 7)."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tsfeat._core.checks import is_one_of, require
from tsfeat._core.series import Reader
from tsfeat._core.vectors import LANES, aligned
from tsfeat.alt.paper._kernels import TILE, reduce_rows
from tsfeat.alt.paper._pools import Pool

_NAME = re.compile(r"(mean|all|p(?:100|\d\d?(?:\.\d+)?))-(mean|variance|moment3|moment4|kurtosis)")


def check_statistics(statistics: Any) -> list[str] | None:
    """Return the names, or None for `"auto"`."""
    if is_one_of(statistics, "auto"):
        return None
    require(
        isinstance(statistics, list | tuple | np.ndarray)
        and len(statistics)
        and all(isinstance(name, str) and _NAME.fullmatch(name) for name in statistics),
        "statistics",
        statistics,
        "'auto' or a list such as ['mean-mean', 'p5-variance']. Before the dash comes 'mean', "
        "'all' or a percentile 'p0' to 'p100'; after it 'mean', 'variance', 'moment3', 'moment4' "
        "or 'kurtosis'",
    )
    return [str(name) for name in statistics]


def plan(statistics: list[str]) -> tuple[list[str], bool, bool]:
    """Return the percentiles needed, and whether row means and higher row moments are."""
    percentiles = sorted({name.split("-")[0] for name in statistics if name[0] == "p"})
    means = any(name.startswith("mean-") or name == "all-mean" for name in statistics)
    moments = any(name.startswith("all-") and name != "all-mean" for name in statistics)
    return percentiles, means, moments


def extend(z: np.ndarray, length: int) -> np.ndarray:
    """Add zeros to (n, n_channels, T) until it is at least `length` long."""
    return z if z.shape[2] >= length else np.pad(z, [(0, 0), (0, 0), (0, length - z.shape[2])])


def reduce_on_cpu(
    z: np.ndarray,
    offset: float,
    n_rows: np.ndarray,
    step: int,
    stride: int,
    laws: np.ndarray,
    ranges: np.ndarray,
    shares: np.ndarray,
    n_moments: int,
) -> np.ndarray:
    """See `reduce_rows`."""
    height = n_rows.max()
    out = np.zeros((len(z), ranges.shape[1], len(shares) + n_moments, height + -height % TILE))
    rows = np.zeros((laws.shape[1], TILE), dtype=np.float32)
    # An odd number of blocks keeps the tile's rows from sharing cache sets.
    tile = aligned((TILE, (int(np.diff(ranges).max()) // LANES + 2 | 1) * LANES))
    z = np.ascontiguousarray(z)
    reduce_rows(z, offset, n_rows, step, stride, laws, ranges, shares, rows, tile, out)
    return out[..., :height]


def pooled_features(
    statistics: list[str],
    windows: np.ndarray,
    pools: list[Pool],
    reader: Reader,
    z: Any,
    lengths: Any,
    law_sets: np.ndarray | int,
    reduce: Callable[..., Any] = reduce_on_cpu,
    library: Any = np,
) -> Any:
    """Return the raw features of the series that `reader` made `z` of, in the paper's order.

    `z` is at least as long as a row of each window. `law_sets` is 0 for a series that uses every
    law, or 1 or 2 for the half that it uses. `library` is numpy or torch, and `reduce` suits it.
    """
    center, scale = reader.center, reader.scale
    percentiles, _, moments = plan(statistics)
    shares = np.array([float(name[1:]) / 100 for name in percentiles])
    n_classes = pools[0].counts.shape[1]
    shape = (len(z), len(windows), n_classes, len(statistics), z.shape[1])
    out = library.empty(shape, dtype=library.float64, device=z.device)
    for w, ((l, s, k), pool) in enumerate(zip(windows.tolist(), pools, strict=True)):
        n_rows = ((lengths - s * l + 1) // k).clip(min=1)
        counts = pool.counts[law_sets]  # (n, n_classes)
        for c in range(z.shape[1]):
            common = (z[:, c], center[c] / scale[c], n_rows, s, k)
            columns = {}
            if pool.laws is not None and pool.ranges is not None:
                rows = reduce(*common, pool.laws[c], pool.ranges[law_sets], shares, 4 * moments)
                columns = {name: rows[:, :, i] for i, name in enumerate(percentiles)}
            if pool.factors is not None and pool.factor_ranges is not None:
                sums = reduce(*common, pool.factors[c], pool.factor_ranges[law_sets], shares[:0], 1)
                columns["mean"] = sums[:, :, 0] / counts[..., None]
            for i, name in enumerate(statistics):
                row, series = name.replace("all-mean", "mean-mean").split("-")
                if row == "all":
                    column, within = rows[:, :, -4] / counts[..., None], rows[:, :, -3:]
                    value = _summarise(series, column, n_rows, library, within, counts)
                else:
                    value = _summarise(series, columns[row], n_rows, library)
                out[:, w, :, i, c] = value * scale[c] ** _DEGREE[series]
    return out.reshape(len(z), -1)


_DEGREE = {"mean": 2, "variance": 4, "moment3": 6, "moment4": 8, "kurtosis": 0}


def _summarise(
    name: str,
    column: Any,  # (n, n_classes, most rows), zero past each series' rows
    n_rows: Any,
    library: Any,
    within: Any = None,
    counts: Any = 1,
) -> Any:
    """Reduce each column.

    With `within`, an entry is the mean of `counts` values with those central moments 2 to 4, and
    the statistic is of all the values.
    """
    n = n_rows[:, None]
    mean = column.sum(axis=-1) / n
    if name == "mean":
        return mean
    inside = library.arange(column.shape[-1], device=column.device) < n[..., None]
    d = (column - mean[..., None]) * inside
    w2, w3, w4 = (0.0, 0.0, 0.0) if within is None else library.moveaxis(within, 2, 0)
    d2 = d * d
    if name == "moment3":
        return (d * (d2 + 3 * w2) + w3).sum(axis=-1) / n
    m2 = (d2 + w2).sum(axis=-1) / n
    if name == "variance":
        return m2 * (n * counts) / (n * counts - 1).clip(min=1)
    m4 = (d2 * (d2 + 6 * w2) + 4 * d * w3 + w4).sum(axis=-1) / n
    if name == "moment4":
        return m4
    varies = (m2 > (1e-12 * mean) ** 2) & (m2 * m2 > 0)
    return library.where(varies, m4 / library.where(varies, m2 * m2, 1) - 3, 0)
