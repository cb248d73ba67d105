import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from tsfeat.datasets import from_long

VALUES = np.random.default_rng(0).normal(size=(3, 2, 12))
NAMES = {"id": "run", "time": "t", "channels": ["u", "v"], "label": "state"}
STEPS = np.tile(np.arange(12), 3)
DATES = pd.Timestamp("2024-10-27", tz="UTC") + pd.to_timedelta(STEPS * 30, unit="min")


def make(**changes):
    columns = {
        "run": np.repeat(["a", "b", "c"], 12),
        "t": STEPS,
        "u": VALUES[:, 0].ravel(),
        "v": VALUES[:, 1].ravel(),
        "state": np.repeat([-1, 5, -1], 12),
    }
    return pd.DataFrame(columns | changes).sample(frac=1, random_state=0)


@pytest.mark.parametrize("convert", [pd.DataFrame, pd.DataFrame.convert_dtypes, pl.from_pandas])
@pytest.mark.parametrize(
    "t",
    [
        STEPS,
        STEPS + 2**60,
        STEPS.astype(str),
        DATES.tz_convert("Europe/Paris"),  # across a change of the clocks
        DATES.strftime("%Y-%m-%d %H:%M"),
        DATES - DATES[0],
    ],
)
def test_shuffled_rows_give_the_series(convert, t):
    X, y, ids = from_long(convert(make(t=t)), **NAMES)
    assert_array_equal(X, VALUES, strict=True)
    assert (y.tolist(), ids.tolist()) == ([-1, 5, -1], ["a", "b", "c"])


def test_unequal_lengths_missing_readings_and_no_label():
    table = pd.DataFrame({"i": [7, 3, 7], "t": [1, 0, 0], "x": pd.array([None, 2, 1], "Int64")})
    X, y, ids = from_long(table, id="i", time="t", channels="x")
    assert (X[0].tolist(), y, ids.tolist()) == ([[2]], None, [3, 7])
    assert_array_equal(X[1], [[1, np.nan]])


@pytest.mark.parametrize("labels", [["01", "1", "01"], [True, False, True]])
def test_labels_keep_their_type(labels):
    _, y, _ = from_long(make(state=pd.Categorical(np.repeat(labels, 12))), **NAMES)
    assert_array_equal(y, np.array(labels), strict=True)


@pytest.mark.parametrize(
    ("changes", "names", "message"),
    [
        ({"t": [*STEPS[:-1], 3]}, {}, "Id 'c' has several rows at time 3"),
        ({"state": [0] * 35 + [1]}, {}, "Id 'c' has two labels, '0' and '1'"),
        ({"t": DATES.strftime("%d/%m/%Y %H:%M")}, {}, "'t' holds the text '27/10/2024"),
        ({"t": [*STEPS[:-1], None]}, {}, "'t' has a missing value"),
        ({"t": [*DATES[:-1], None]}, {}, "'t' has a missing value"),
        ({"run": ["a"] * 35 + [None]}, {}, "'run' has a missing value"),
        ({"run": ["1"] * 35 + [1]}, {}, "'run' mixes the types"),
        ({"state": pd.array(["a"] * 35 + [None], "string")}, {}, "'state' has a missing value"),
        ({"v": "high"}, {}, "Column 'v' .* text"),
        ({}, {"time": "T"}, r"no column 'T'.*\['run', 't'"),
        ({}, {"channels": ["u", "state"]}, "channels=.* is not valid"),
    ],
)
def test_errors_name_the_cause(changes, names, message):
    with pytest.raises(ValueError, match=message):
        from_long(make(**changes), **NAMES | names)


def test_empty_table():
    with pytest.raises(ValueError, match="no rows"):
        from_long(make()[:0], **NAMES)
