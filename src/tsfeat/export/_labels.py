"""The labels that an exported model can give."""

from typing import Any

import numpy as np


def label_texts(classes: np.ndarray) -> list[str]:
    return [label.decode() if isinstance(label, bytes) else str(label) for label in classes]


def label_table(classes: np.ndarray) -> np.ndarray:
    """Return the classes, followed by the label for a series that cannot be judged.

    That is an empty string, NaN, or the integer type's minimum. Where the minimum could be a class,
    as for booleans and unsigned integers, the type becomes int64.
    """
    kind = classes.dtype.kind
    no_label: int | str
    dtype: Any
    if kind == "f":
        return np.append(classes, classes.dtype.type("nan"))
    if kind in "biu":
        has_room = kind == "i" and classes.min() > np.iinfo(classes.dtype).min
        limits = np.iinfo(classes.dtype if has_room else np.int64)
        labels, no_label, dtype = classes.tolist(), limits.min, limits.dtype
        unfit = [label for label in labels if not limits.min < label <= limits.max]
    else:
        labels = label_texts(classes)
        no_label, dtype = "", object
        unfit = [label for label in labels if not label]
    if unfit:
        raise ValueError(
            f"The class {unfit[0]!r} cannot be exported: its type must leave {no_label!r} free, "
            "for a series that the file cannot judge. Give that class another label, and fit again."
        )
    return np.array([*labels, no_label], dtype=dtype)
