"""What `explain` shares between the estimators: choosing the class, and the shape of the answer."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tsfeat._core.checks import check_memory
from tsfeat._core.series import Series


def target_codes(classes: np.ndarray, target: Any, n_series: int) -> np.ndarray:
    """Return each series' index into `classes`, or -1 for whichever class is predicted."""
    if target is None:
        return np.full(n_series, -1)
    labels = np.asarray(target, dtype=object)
    if labels.shape not in ((), (n_series,)):
        raise ValueError(
            f"target has shape {labels.shape}. Pass one label, or {n_series}: one for each series."
        )
    known = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in labels.flat if label not in known]:
        raise ValueError(f"target={unknown[0]!r} is not a class. Use one of {list(known)}.")
    return np.resize([known[label] for label in labels.flat], n_series)


def contrasts(codes: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """Return the weights, (n, n_classes), that take a class's logit less the mean of all."""
    n_classes = logits.shape[1]
    chosen = np.where(codes < 0, logits.argmax(axis=1), codes)
    return (chosen[:, None] == np.arange(n_classes)) - 1 / n_classes


def in_shape_of(
    X: Any, series: Series, chunks: Iterable[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray | list[np.ndarray]:
    """Gather `(rows, evidence)` chunks into the form of `X`, with zeros in its padding."""
    source = series.source
    size = source.size if isinstance(source, np.ndarray) else sum(x.size for x in source)
    check_memory(8.0 * size, f"Evidence for {len(series):,} series", "Explain fewer at a time.")
    if isinstance(source, np.ndarray):
        block = np.zeros(source.shape)
        for rows, evidence in chunks:
            block[rows, :, : evidence.shape[2]] = evidence
        return block[:, 0] if np.ndim(X) == 2 else block
    items = [np.zeros(x.shape) for x in source]
    for rows, evidence in chunks:
        for row, values in zip(rows, evidence, strict=True):
            items[row][:, : series.lengths[row]] = values[:, : series.lengths[row]]
    return [item.reshape(np.shape(x)) for item, x in zip(items, X, strict=True)]
