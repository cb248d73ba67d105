"""Class weights and sample weights, checked."""

from numbers import Real
from typing import Any

import numpy as np

from tsfeat._core.checks import require
from tsfeat._core.tables import as_real


def class_weights(
    class_weight: Any,
    classes: np.ndarray,
    codes: np.ndarray,
    sample_weight: np.ndarray | None = None,
) -> np.ndarray:
    """Return one weight per class, for `None`, `"balanced"` or a dict keyed by label.

    `"balanced"` gives each class the same total, with each series counted by its `sample_weight`.
    """
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(codes, sample_weight, minlength=len(classes))
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
    wanted = "None, 'balanced' or a dict from label to weight"
    require(isinstance(class_weight, dict), "class_weight", class_weight, wanted)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so spare keys are a mistake only while some class has no weight.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, not in y. Use the labels {labels}.")
    weights = [class_weight.get(label, 1.0) for label in labels]
    valid = all(isinstance(w, Real) and 0 <= float(w) < np.inf for w in weights) and any(weights)
    wanted = "finite weights of zero or more, at least one of them positive"
    require(valid, "class_weight", class_weight, wanted)
    return np.array(weights, dtype=np.float64)


def check_sample_weight(sample_weight: Any, n_series: int) -> np.ndarray | None:
    """Return one weight per series as a new float64 array, or `None` if all weigh one."""
    if sample_weight is None:
        return None
    weights = as_real(sample_weight, "sample_weight").astype(np.float64)
    if weights.shape != (n_series,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_series} series. Pass one "
            f"weight per series, of shape ({n_series},)."
        )
    if (invalid := ~np.isfinite(weights) | (weights < 0)).any():
        i = invalid.argmax()
        raise ValueError(
            f"sample_weight is {weights[i]} for series {i}. Use finite weights of zero or more."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero for every series. Make some weights positive.")
    return None if (weights == 1).all() else weights
