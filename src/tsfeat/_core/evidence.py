"""What `explain` shares between the estimators: what is asked, and the shape of the answer."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsfeat._core.checks import check_memory, is_integer, require
from tsfeat._core.series import Series


@dataclass(frozen=True, eq=False)
class Contrast:
    """What is explained for each series: one of the model's outputs, less a mix of them."""

    target: np.ndarray | None  # (n,); None is the largest output that is not itself taken away
    against: np.ndarray  # (n, n_outputs), the mix

    @classmethod
    def of_classes(cls, classes: np.ndarray, target: Any, versus: Any, n_series: int) -> Self:
        """Set the logit of `target` against that of `versus`, or else against the mean logit."""
        codes = None if target is None else _class_codes(classes, "target", target, n_series)
        if versus is None:
            return cls(codes, np.broadcast_to(1 / len(classes), (n_series, len(classes))))
        rivals = _class_codes(classes, "versus", versus, n_series)
        return cls(codes, rivals[:, None] == np.arange(len(classes)))

    @classmethod
    def of_column(cls, n_outputs: int, target: Any, n_series: int) -> Self:
        """Take one of a regressor's outputs as it is."""
        column = 0 if target is None and n_outputs == 1 else target
        wanted = f"the column of y to explain, from 0 to {n_outputs - 1}"
        require(is_integer(column, 0) and column < n_outputs, "target", target, wanted)
        return cls(np.full(n_series, column), np.broadcast_to(0.0, (n_series, n_outputs)))

    def take(self, rows: np.ndarray) -> "Contrast":
        return Contrast(None if self.target is None else self.target[rows], self.against[rows])

    def chosen(self, outputs: np.ndarray) -> np.ndarray:
        """Return the index of the output that is explained, for each row of `outputs`."""
        if self.target is not None:
            return self.target
        return np.where(self.against == 1, -np.inf, outputs).argmax(axis=1)

    def weights(self, outputs: np.ndarray) -> np.ndarray:
        """Return each output's weight in what is explained, (n, n_outputs)."""
        is_chosen = self.chosen(outputs)[:, None] == np.arange(outputs.shape[1])
        return is_chosen.astype(np.float64) - self.against


def _class_codes(classes: np.ndarray, name: str, given: Any, n_series: int) -> np.ndarray:
    """Return an index into `classes` for each series. `name` is the parameter that gave them."""
    labels = np.asarray(given, dtype=object)
    if labels.shape not in ((), (n_series,)):
        raise ValueError(
            f"{name} has shape {labels.shape}. Pass one label, or {n_series}: one for each series."
        )
    known = {label: code for code, label in enumerate(classes.tolist())}
    for label in labels.flat:
        if not (isinstance(label, Hashable) and label in known):
            raise ValueError(f"{name}={label!r} is not a class. Use one of {list(known)}.")
    return np.resize([known[label] for label in labels.flat], n_series)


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
