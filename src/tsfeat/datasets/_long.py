"""A long table, with one row per series and time point -> `X` and `y`."""

from typing import Any

import numpy as np

from tsfeat.datasets._columns import Batch, channel_values, column, encode
from tsfeat.datasets._gaps import place_on_clock
from tsfeat.datasets._timestamps import as_times


def from_long(
    table: Any, *, id: Any, time: Any, channels: Any, label: Any = None
) -> tuple[Batch, np.ndarray | None, np.ndarray]:
    """Gather the rows of a long table, in any order, into one series per id.

    Parameters
    ----------
    table : pandas or polars DataFrame
        One row per series and time point.
    id : column name
        Tells which series a row belongs to.
    time : column name
        Numbers, datetimes or durations; text must spell numbers or ISO dates. Where they lie on
        a regular clock, a skipped time becomes NaN. Other times only order the rows, with a
        warning; `segment` resamples those.
    channels : column name or list of column names
        The readings. Missing ones become NaN.
    label : column name, optional
        The same on every row of an id.

    Returns
    -------
    X : ndarray of shape (n_series, n_channels, n_timepoints), or list of ndarray
        In float64. A list of `(n_channels, n_timepoints)` arrays if lengths differ.
    y : ndarray of shape (n_series,), or None without `label`
    ids : ndarray of shape (n_series,)
        Sorted, so the result does not depend on the order of the rows.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"run": list("baab"), "t": [1, 1, 0, 0], "volts": [4, 2, 1, 3]})
    >>> X, y, ids = from_long(table, id="run", time="t", channels="volts")
    >>> X.tolist(), ids.tolist()
    ([[[1.0, 2.0]], [[3.0, 4.0]]], ['a', 'b'])
    """
    ids, series = encode(column(table, id), f"Column {id!r}")
    if not len(ids):
        raise ValueError("The table has no rows. Pass one row per series and time point.")
    times = as_times(column(table, time), f"Column {time!r}")
    values = channel_values(table, channels, [id, time, label], "the table")

    # This is lexsort((times, series)), but faster: sort by time, then sort one integer
    # that holds both a row's series and its place in time.
    by_time = np.argsort(times)
    key = series[by_time] * len(times) + np.arange(len(times))
    owner, place = np.divmod(np.sort(key), len(times))
    order = by_time[place]
    ordered = times[order]
    if len(repeated := order[1:][(ordered[1:] == ordered[:-1]) & (owner[1:] == owner[:-1])]):
        row = repeated[0]
        raise ValueError(
            f"Id '{ids[series[row]]}' has several rows at time {times[row]}. Drop or average the "
            "duplicates, or use an id column that tells their series apart."
        )
    lengths = np.bincount(series)
    ends = np.cumsum(lengths)

    y = None
    if label is not None:
        classes, codes = encode(column(table, label), f"Column {label!r}")
        y = classes[first := codes[order[ends - lengths]]]
        if len(conflicts := np.flatnonzero(codes != first[series])):
            row = conflicts[0]
            raise ValueError(
                f"Id '{ids[series[row]]}' has two labels, '{y[series[row]]}' and "
                f"'{classes[codes[row]]}'. Give each id one label, or use segment for labels "
                "that change over time."
            )

    values = values.take(order, axis=1)
    columns, lengths = place_on_clock(ordered, lengths, lambda i: f"Id '{ids[i]}'", 2)
    ends = np.cumsum(lengths)
    if ends[-1] > len(columns):
        readings, values = values, np.full((len(values), ends[-1]), np.nan)
        values[:, columns] = readings
    if (lengths == lengths[0]).all():
        X = values.reshape(len(values), len(ids), -1).transpose(1, 0, 2)
        return np.ascontiguousarray(X), y, ids
    spans = zip((ends - lengths).tolist(), ends.tolist(), strict=True)
    return [values[:, start:end] for start, end in spans], y, ids
