"""What a method learns from: the training series, what is known of each, and the settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsfeat._core.labels import check_sample_weight, shuffle_by_class
from tsfeat._core.series import CHUNK_VALUES, Reader, Series, wild_series
from tsfeat.alt._digests import digest
from tsfeat.alt._familiarity import levels

_FEW_VALUES = 32
_LEAST_WEIGHT = 1e-12  # of the largest; a smaller one would overflow as a penalty


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters, checked."""

    windows: np.ndarray | None  # rows (l, s, k), or None to let the method choose
    statistics: list[str] | None  # the paper's, or None for ours
    families: list[str] | None  # None to let the method choose
    max_laws: Any
    learn_share: float
    for_readout: bool  # whether the features go to the read-out, or to the user
    n_workers: int
    device: str


@dataclass(frozen=True)
class TrainingSet:
    series: Series
    reader: Reader
    codes: np.ndarray  # each series' class; all zero without classes
    weights: np.ndarray  # positive, with a mean of one
    has_groups: bool
    groups: np.ndarray  # its group or, without groups, its set of copies
    copies: np.ndarray  # numbers the series, and gives copies of one the same number
    digests: np.ndarray
    levels: np.ndarray  # (n, n_channels), its standardised means
    wild: np.ndarray  # whether it reaches far beyond the others, as a fill value does
    learn_rows: np.ndarray  # the rows that may give laws


def drop_unweighted(series: Series, sample_weight: Any) -> tuple[np.ndarray, Series, np.ndarray]:
    """Return the rows that have a weight, their series, and their weights with a mean of one."""
    weights = check_sample_weight(sample_weight, len(series))
    if weights is None:
        return np.arange(len(series)), series, np.ones(len(series))
    rows = np.flatnonzero(weights)
    if len(rows) < len(series):  # a list of views, so that nothing is copied
        series = Series([series.source[row] for row in rows], series.lengths[rows])
    weights = np.maximum(weights[rows] / weights.max(), _LEAST_WEIGHT)
    return rows, series, weights / weights.mean()


def describe_training_set(
    series: Series,
    reader: Reader,
    codes: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    learn_share: float,
    rng: np.random.Generator,
) -> TrainingSet:
    digests, extremes = np.empty(len(series), dtype=np.uint64), np.empty((2, len(series), 1))
    means = np.empty((len(series), series.n_channels), dtype=np.float32)
    for rows, part in series.pieces(None, CHUNK_VALUES):
        z = reader(part)
        digests[rows], means[rows] = digest(z, part.lengths), levels(z, part.lengths)
        extremes[:, rows, 0] = z.min(axis=(1, 2)), z.max(axis=(1, 2))
    wild = wild_series(*extremes)[:, 0]
    _, first, copies = np.unique(digests, return_index=True, return_inverse=True)
    if _repeat_by_nature(series, first[np.bincount(copies) > 1]):
        first = copies = np.arange(len(series))
    kept_together = copies if groups is None else groups[first[copies]]
    learn_rows = _choose_learn_rows(codes, learn_share, rng)
    return TrainingSet(
        series,
        reader,
        codes,
        weights,
        groups is not None,
        kept_together,
        copies,
        digests,
        means,
        wild,
        learn_rows,
    )


def _repeat_by_nature(series: Series, repeated: np.ndarray) -> bool:
    """Tell series that new data will repeat too, such as counts, from copies of a measurement."""
    values: set[float] = set()
    for _, part in series.pieces(repeated, CHUNK_VALUES):
        block = part.raw()
        values.update(np.unique(block[~np.isnan(block)])[: _FEW_VALUES + 1].tolist())
        if len(values) > _FEW_VALUES:
            return False
    return bool(values)


def _choose_learn_rows(codes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a share of each class. At least two, so that each can use the other's laws."""
    quota = np.maximum(np.rint(share * np.bincount(codes)), 2)
    order, rank = shuffle_by_class(codes, rng)
    return np.sort(order[rank < quota[codes[order]]])
