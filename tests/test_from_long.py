import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from tsfeat.datasets import from_long

pytestmark = pytest.mark.filterwarnings("error")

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
        DATES.tz_convert("Europe/Paris").astype(str),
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
        ({"t": DATES.strftime("%d-%m-%y %H:%M")}, {}, "'t' holds the text '27-10-24"),
        ({"t": DATES.strftime("%y-%m-%d %H:%M")}, {}, "'t' holds the text '24-10-27"),
        ({"t": [*DATES.astype(str)[:-1], "now"]}, {}, "'t' holds the text 'now'"),
        ({"t": [*DATES.astype(str)[:-1], "2025"]}, {}, "'t' holds the text '2025'"),
        ({"t": [*DATES.astype(str)[:-1], "2025-01-01"]}, {}, "'2025-01-01'.* on all or on none"),
        ({"t": [*DATES.astype(str)[:-1], "2025-31-01"]}, {}, "'t' holds the text '2025-31-01'"),
        ({"t": [*STEPS[:-1], 10**9]}, {}, "Id 'c': the times jump from 10 to 1000000000"),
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


def gather(*times):
    """Return where `from_long` puts the readings of series with these times."""
    parts = [pd.DataFrame({"i": i, "t": t, "x": np.arange(len(t))}) for i, t in enumerate(times)]
    table = pd.concat(parts).sample(frac=1, random_state=0)
    X, _, _ = from_long(table, id="i", time="t", channels="x")
    for x, t in zip(X, times, strict=True):
        assert_array_equal(x[~np.isnan(x)], np.arange(len(t)))
    return [np.flatnonzero(~np.isnan(x[0])).tolist() for x in X]


TICKS = np.r_[0:20, 21:40, 75:100]
DAYS = pd.date_range("2023-12-20", periods=100)
JITTER = np.random.default_rng(0).uniform(-3, 3, len(TICKS))
CLOCKS = {
    "integers": TICKS * 5 - 100,
    "small integers": (TICKS * 2 - 100).astype(np.int8),
    "nanoseconds": TICKS + 2**60,
    "float32": (TICKS / 100).astype(np.float32),
    "epoch seconds": 1.7e9 + TICKS / 100,
    "128 Hz in whole ms": np.rint(TICKS * 1000 / 128),
    "jitter": TICKS * 20 + JITTER,
    "durations": pd.to_timedelta(TICKS * 20, unit="ms"),
    "local days": pd.date_range("2024-03-20", periods=100, tz="Europe/Paris")[TICKS],
    "month ends": pd.date_range("2020-01-31", periods=100, freq="ME")[TICKS],
    "periods": pd.period_range("2020-01", periods=100, freq="M")[TICKS],
    "dates": DAYS[TICKS].date,
    "20240131": DAYS[TICKS].strftime("%Y%m%d").astype(int),
    "202401": pd.date_range("2020", periods=100, freq="MS")[TICKS].strftime("%Y%m"),
    "far years": [f"{2200 + t}-01-01T00:00:00.000000000" for t in TICKS],
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_skipped_time_is_a_gap(clock):
    assert gather(CLOCKS[clock]) == [TICKS.tolist()]


def test_gaps_are_found_when_most_readings_are_lost():
    kept = np.r_[0, 1 + np.flatnonzero(np.random.default_rng(0).random(300) < 0.3)]
    assert gather(kept / 50) == [kept.tolist()]


def test_short_series_use_the_clock_of_the_table():
    assert gather([0, 1, 2, 3], [7, 9], [5]) == [[0, 1, 2, 3], [0, 2], [0]]
    assert gather([5], [0, 1, 3], [5]) == [[0], [0, 1, 3], [0]]


def test_long_series_keep_their_own_rates():
    assert gather(TICKS / 100, TICKS / 50, TICKS / 60) == [TICKS.tolist()] * 3


def test_gaps_may_make_lengths_equal():
    X, _, _ = from_long(make().query("not (run == 'b' and t == 4)"), **NAMES)
    expected = VALUES.copy()
    expected[1, :, 4] = np.nan
    assert_array_equal(X, expected, strict=True)


@pytest.mark.parametrize("unit", [1e-3, 1])
def test_times_on_no_clock_keep_their_order_and_warn(unit):
    events = np.cumsum(np.r_[0, 1, np.random.default_rng(0).geometric(1 / 500, 98)])
    with pytest.warns(UserWarning, match="Id '1': timestamps are unevenly spaced") as caught:
        assert gather(TICKS * unit, events * unit) == [TICKS.tolist(), list(range(100))]
    assert caught[0].filename == __file__


def test_empty_table():
    with pytest.raises(ValueError, match="no rows"):
        from_long(make()[:0], **NAMES)
