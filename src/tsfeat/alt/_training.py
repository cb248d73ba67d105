"""What a method learns from: the training series, what is known of each, and the settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsfeat._core.folds import shuffle_by_class
from tsfeat._core.scaling import wild_series
from tsfeat._core.series import CHUNK_VALUES, JOB_VALUES, Reader, Series
from tsfeat._core.threads import on_threads
from tsfeat._core.weights import check_sample_weight
from tsfeat.alt._digests import digest
from tsfeat.alt._familiarity import levels

# So simple a series, such as a few counts, repeats by nature: new series will repeat it too.
_NATURAL_BITS = 32
_LEAST_WEIGHT = 1e-4  # of the largest; a smaller one would be lost in single precision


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
    auto_factor: int = 1  # multiplies the number of laws that max_laws="auto" stands for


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
    if len(rows) < len(series):
        series = series.select(rows)
    weights = np.maximum(weights[rows] / weights.max(), _LEAST_WEIGHT)
    return rows, series, weights / weights.mean()


def describe_training_set(
    series: Series,
    reader: Reader,
    codes: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    settings: Settings,
    rng: np.random.Generator,
) -> TrainingSet:
    digests, extremes = np.empty(len(series), dtype=np.uint64), np.empty((2, len(series), 1))
    means = np.empty((len(series), series.n_channels), dtype=np.float32)

    def note(rows: np.ndarray, part: Series) -> None:
        z = reader(part)
        digests[rows], means[rows] = digest(z, part.lengths), levels(z, part.lengths)
        extremes[:, rows, 0] = z.min(axis=(1, 2)), z.max(axis=(1, 2))

    list(on_threads(note, series.pieces(None, JOB_VALUES), settings.n_workers))
    wild = wild_series(*extremes)[:, 0]
    n_wild = np.bincount(codes, wild)
    wild &= ~((n_wild > 2) & (2 * n_wild > np.bincount(codes)))[codes]  # a loud class is no fault
    _, first, copies = np.unique(digests, return_index=True, return_inverse=True)
    natural = np.zeros(len(first), dtype=bool)
    repeated = np.flatnonzero(np.bincount(copies) > 1)
    for places, part in series.pieces(first[repeated], CHUNK_VALUES):
        natural[repeated[places]] = _information(reader(part)) <= _NATURAL_BITS
    originals = np.where(natural[copies], np.arange(len(series)), first[copies])
    copies = np.unique(originals, return_inverse=True)[1]
    kept_together = copies if groups is None else groups[originals]
    learn_rows = _choose_learn_rows(codes, settings.learn_share, rng)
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


def _information(z: np.ndarray) -> np.ndarray:
    """Estimate each series' bits, as its changes times the bits that a new value takes."""
    changes = np.count_nonzero(np.diff(z), axis=(1, 2))
    n_values = 1 + np.count_nonzero(np.diff(np.sort(z)), axis=2).max(axis=1)
    return changes * np.log2(n_values)


def _choose_learn_rows(codes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a share of each class. At least two, so that each can use the other's laws."""
    quota = np.maximum(np.rint(share * np.bincount(codes)), 2)
    order, rank = shuffle_by_class(codes, rng)
    return np.sort(order[rank < quota[codes[order]]])
