"""Time-series classification as one ordinary scikit-learn step."""

from os import PathLike
from typing import Any

from tsfeat.alt._estimator import ALTTransformer
from tsfeat.alt._regressor import ALTRegressor
from tsfeat.prism._estimator import PRISMClassifier
from tsfeat.recordings import RecordingClassifier

__all__ = [
    "ALTRegressor",
    "ALTTransformer",
    "PRISMClassifier",
    "RecordingClassifier",
    "to_c",
    "to_onnx",
]


def to_onnx(
    estimator: ALTTransformer | ALTRegressor | PRISMClassifier,
    path: str | PathLike[str],
    *,
    dtype: Any = "float32",
) -> None:
    """Write a fitted model as one ONNX file, with its input scaling and its labels.

    The file takes `X`, (n_series, n_channels, n_timepoints) at the longest training length; pad
    shorter series with NaN. It gives `probabilities`, (n_series, n_classes), and `label`,
    (n_series,). A series with a gap or an infinity gets NaN probabilities, and for its label an
    empty string, NaN or the integer type's minimum. The metadata lists the `classes` as JSON. A
    regressor gives only `prediction`, in float64 and in the shape of its `predict`.

    Parameters
    ----------
    estimator : PRISMClassifier, ALTRegressor or ALTTransformer
        ALT must have the default statistics and output. From a pipeline, pass that step, such
        as `model["alt"]`.
    path : str or path
    dtype : {"float32", "float64"}
        The type of `X`. A small signal on a large offset needs "float64".
    """
    from tsfeat.export._onnx import export  # loads torch

    export(estimator, path, dtype)


def to_c(model: ALTTransformer | ALTRegressor | PRISMClassifier, path: str | PathLike[str]) -> None:
    """Write a fitted model as one C99 file and its header, which need no heap and only libm.

    For "name.c", "name.h" declares `int name_predict(const float *x, float *probabilities)`. `x`
    is one series of the longest training length in its original units, channel after channel. A
    classifier returns an index into `classes_`, whose text is in `name_classes`. A regressor fills
    the output with its targets and returns 0. NaN or an infinity in `x` gives NaN and -1.

    Parameters
    ----------
    model : PRISMClassifier, ALTRegressor or ALTTransformer
        As for `to_onnx`.
    path : str or path
        Ends in ".c". The header goes beside it. Its name's ASCII letters and digits, joined by
        underscores, start the names in C.
    """
    from tsfeat.export._c import export  # loads torch

    export(model, path)
