"""`GravityAligner`. Pickles name this module, so it stays where it is."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from tsfeat._core.checks import check_memory, is_integer, require
from tsfeat._core.input import check_series
from tsfeat._core.series import CHUNK_VALUES
from tsfeat._core.state import fitting, restore_state, saved_state


class GravityAligner(TransformerMixin, BaseEstimator):
    """Make three-axis sensors read the same at whatever angle they are worn.

    A series' mean acceleration points up. With `u` its unit vector, each triad's reading `v`
    becomes two channels: the vertical part `v . u`, and the length of the rest, `|v - (v . u) u|`.
    Turning the device changes neither. Its tilt is lost, and with it whatever only tilt can tell.

    Parameters
    ----------
    triads : list of three channel indices each
        Such as `[(0, 1, 2), (3, 4, 5)]`. The first is the accelerometer, which must include
        gravity. The others, such as a gyroscope, must have the same axes.

    Attributes
    ----------
    triads_ : ndarray of shape (n_triads, 3)
    n_channels_in_ : int

    Examples
    --------
    >>> upright = np.array([[[3.0, 0, -3], [0, 0, 0], [9, 10, 11]]])  # one series: x, y and z
    >>> GravityAligner([(0, 1, 2)]).fit_transform(upright)
    array([[[ 9., 10., 11.],
            [ 3.,  0.,  3.]]])
    >>> GravityAligner([(0, 1, 2)]).fit_transform(upright[:, [2, 0, 1]])  # on its side
    array([[[ 9., 10., 11.],
            [ 3.,  0.,  3.]]])
    """

    def __init__(self, triads: Any = ((0, 1, 2),)) -> None:
        self.triads = triads

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the triads against the channels of `X`. Nothing is learned from its values."""
        with fitting(self):
            n_channels = check_series(self, X, reset=True).n_channels
            triads = np.atleast_2d(np.array(self.triads, dtype=object))
            valid = (
                triads.shape[1:] == (3,)
                and all(is_integer(c, 0) and c < n_channels for c in triads.flat)
                and len(set(triads.flat)) == triads.size > 0
            )
            require(
                valid,
                "triads",
                self.triads,
                f"sets of three different channels, such as [(0, 1, 2)], among the {n_channels} of "
                "X, which is (n_series, n_channels, n_timepoints)",
            )
            self.triads_ = triads.astype(np.intp)
        return self

    def transform(self, X: Any) -> np.ndarray | list[np.ndarray]:
        """Return two channels for each triad, then the other channels as they are.

        An array gives an array, and a list of series a list. Where one of a triad's axes is NaN,
        both of its channels are.
        """
        series = check_series(self, X, reset=False)
        source, n_out = series.source, series.n_channels - len(self.triads_)
        if isinstance(source, list):
            return [_align(x[None], self.triads_)[0].astype(_float_type(x)) for x in source]
        shape, dtype = (len(source), n_out, source.shape[2]), _float_type(source)
        check_memory(
            np.prod(shape, dtype=float) * dtype.itemsize,
            f"The output for {len(source):,} series",
            "Transform fewer series at a time.",
        )
        out, step = np.empty(shape, dtype), CHUNK_VALUES // source[0].size + 1
        for i in range(0, len(source), step):
            out[i : i + step] = _align(source[i : i + step], self.triads_)
        return out

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing, as series fit in no table. A pipeline calls this on all its steps."""
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return saved_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state)


def _float_type(x: np.ndarray) -> np.dtype:
    return np.promote_types(x.dtype, np.float32)


def _align(X: np.ndarray, triads: np.ndarray) -> np.ndarray:
    """(n, n_channels, T) -> (n, n_channels - n_triads, T)"""
    v = X[:, triads].astype(np.float64)  # (n, n_triads, 3, T)
    complete = ~np.isnan(v[:, 0]).any(axis=1, keepdims=True)
    up = v[:, 0].sum(axis=2, where=complete)  # (n, 3)
    length = np.linalg.norm(up, axis=1, keepdims=True)
    # Without a mean acceleration nothing is vertical, and all of a reading is the rest.
    up /= np.where(length > 0, length, 1)
    vertical = np.einsum("nkat,na->nkt", v, up)
    v -= vertical[:, :, None] * up[:, None, :, None]
    rest = np.sqrt(np.einsum("nkat,nkat->nkt", v, v))
    pairs = np.stack([vertical, rest], axis=2).reshape(len(X), -1, X.shape[2])
    return np.concatenate([pairs, np.delete(X, triads.ravel(), axis=1)], axis=1)
