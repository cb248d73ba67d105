"""Results as tables of the kind that the readings came in."""

from typing import Any

import numpy as np

from tsfeat._core.tables import is_pandas, is_table
from tsfeat.recordings._tables import Readings

_TIME_COLUMNS = {"time", "start", "end"}


def table_like(readings: Readings, columns: dict[str, np.ndarray]) -> Any:
    """Return a pandas or polars table or, for readings in an array, a structured array."""
    if is_table(readings.data):
        build = _pandas_table if is_pandas(readings.data) else _polars_table
        return build(columns, readings.zone())
    table = np.empty(len(columns["label"]), [(k, v.dtype) for k, v in columns.items()])
    for name, values in columns.items():
        table[name] = values
    return table


def _pandas_table(columns: dict[str, np.ndarray], zone: Any) -> Any:
    import pandas as pd

    table = pd.DataFrame(columns)
    if table["label"].dtype == object:  # an empty column would not be taken for text
        table["label"] = table["label"].astype(pd.Series(["text"]).dtype)
    if zone is not None:
        for name in _TIME_COLUMNS & set(columns):
            table[name] = table[name].dt.tz_localize("UTC").dt.tz_convert(zone)
    return table


def _polars_table(columns: dict[str, np.ndarray], zone: Any) -> Any:
    import polars as pl

    # From an array of objects, polars would make a column of objects.
    lists = {name: values.tolist() for name, values in columns.items() if values.dtype == object}
    text = {"label": pl.String} if "label" in lists else None
    table = pl.DataFrame(columns | lists, schema_overrides=text)
    if zone is not None:
        utc = pl.col(_TIME_COLUMNS & set(columns)).dt.replace_time_zone("UTC")
        table = table.with_columns(utc.dt.convert_time_zone(zone))
    return table
