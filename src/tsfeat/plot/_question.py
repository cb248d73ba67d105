"""What a display of evidence explains: a class, one class against another, or a number."""

from typing import Any

from tsfeat._core.checks import require
from tsfeat._core.evidence import Contrast
from tsfeat.alt._regressor import ALTRegressor
from tsfeat.plot._canvas import shorten


def read_question(estimator: Any, target: Any, versus: Any, n_series: int) -> Contrast:
    if isinstance(estimator, ALTRegressor):
        require(versus is None, "versus", versus, "None: a regressor has no classes to compare")
        return Contrast.of_column(estimator.n_outputs_, target, n_series)
    contrast = Contrast.of_classes(estimator.classes_, target, versus, n_series)
    if contrast.target is not None:
        differs = contrast.against[range(n_series), contrast.target] != 1
        require(differs.any(), "versus", versus, "a class other than target, or leave target out")
    return contrast


def class_captions(label: Any, versus: Any) -> tuple[str, str]:
    """Return the title of a classifier's evidence, and the label of its colour bar."""
    title = f"Evidence for {shorten(label, 36)}"
    rival = "" if versus is None else f" rather than {shorten(versus, 36)}"
    return title + rival, "against ← → for"


def column_captions(column: int | None) -> tuple[str, str]:
    """The same for a regressor. `column` is None where it predicts only one number."""
    which = "" if column is None else f" of column {column}"
    return f"What moves the prediction{which}", "lowers ← → raises"
