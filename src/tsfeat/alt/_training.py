"""What a method learns from: the training series, what is known of each, and the settings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsfeat._core.labels import shuffle_by_class
from tsfeat._core.series import Reader, Series
from tsfeat.alt._digests import digest_series


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters, checked."""

    windows: np.ndarray | None  # rows (l, s, k), or None to let the method choose
    statistics: list[str] | None  # the paper's, or None for ours
    max_laws: Any
    learn_share: float
    n_workers: int
    device: str


@dataclass(frozen=True)
class TrainingSet:
    series: Series
    reader: Reader
    codes: np.ndarray  # each series' class; all zero without classes
    groups: np.ndarray  # its group or, without groups, its set of exact duplicates
    digests: np.ndarray
    originals: np.ndarray  # the row of its first exact duplicate, which is usually its own
    learn_rows: np.ndarray  # the rows that may give laws


def describe_training_set(
    series: Series,
    reader: Reader,
    codes: np.ndarray,
    groups: np.ndarray | None,
    learn_share: float,
    rng: np.random.Generator,
    *,
    labelled: bool,
) -> TrainingSet:
    # Without labels nothing can leak, so no series has to be recognised later.
    digests = digest_series(series, reader) if labelled else np.arange(len(series))
    _, first, duplicate_set = np.unique(digests, return_index=True, return_inverse=True)
    originals = first[duplicate_set]
    groups = duplicate_set if groups is None else groups[originals]
    learn_rows = _choose_learn_rows(codes, learn_share, rng)
    return TrainingSet(series, reader, codes, groups, digests, originals, learn_rows)


def _choose_learn_rows(codes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a share of each class. At least two, so that each can use the other's laws."""
    quota = np.maximum(np.rint(share * np.bincount(codes)), 2)
    order, rank = shuffle_by_class(codes, rng)
    return np.sort(order[rank < quota[codes[order]]])
