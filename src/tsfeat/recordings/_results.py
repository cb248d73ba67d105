"""Results as tables of the kind that the readings came in."""

from datetime import timedelta, timezone
from typing import Any

import numpy as np

from tsfeat._core.tables import is_pandas, is_table
from tsfeat.datasets._times import is_dated
from tsfeat.recordings._tables import Readings

_TIME_COLUMNS = {"time", "start", "end"}
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def table_like(readings: Readings, columns: dict[str, np.ndarray], rate: float | None) -> Any:
    """Return a pandas or polars table or, for readings in an array, a structured array."""
    if is_table(readings.data):
        dated = [name for name in _TIME_COLUMNS & set(columns) if is_dated(columns[name])]
        columns = columns | {n: _in_unit(columns[n], readings.unit(), rate or 1) for n in dated}
        build = _pandas_table if is_pandas(readings.data) else _polars_table
        return build(columns, readings.zone())
    table = np.empty(len(columns["label"]), [(k, v.dtype) for k, v in columns.items()])
    for name, values in columns.items():
        table[name] = values
    return table


def _in_unit(times: np.ndarray, unit: str, rate: float) -> np.ndarray:
    """Round to the readings' unit, as joins need, or to the next that tells time points apart."""
    finer = (u for u, n in _PER_SECOND.items() if n >= max(_PER_SECOND[unit], rate))
    unit = next(finer, "ns")
    ticks = _PER_SECOND[np.datetime_data(times.dtype)[0]] / _PER_SECOND[unit]
    if ticks <= 1:  # far dates would wrap in a finer unit
        return times
    half = np.array(ticks // 2, np.int64).astype(f"m8[{np.datetime_data(times.dtype)[0]}]")
    return (times + half).astype(f"{times.dtype.kind}8[{unit}]")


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
    if isinstance(zone, timezone):
        # polars has only named zones. Those of whole hours are named with the opposite sign.
        hours, rest = divmod(zone.utcoffset(None), timedelta(hours=1))
        zone = f"Etc/GMT{-hours:+d}" if hours and not rest else "UTC"
    if zone is not None:
        utc = pl.col(_TIME_COLUMNS & set(columns)).dt.replace_time_zone("UTC")
        table = table.with_columns(utc.dt.convert_time_zone(zone))
    return table
