from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tsfeat.datasets import segment

RAMP = np.arange(10.0)
TIMED = {"times": RAMP, "rate": 1, "max_gap": 2}


@given(st.integers(0, 999), st.integers(1, 9), st.integers(1, 9), st.sampled_from([0, 0.6, 1]))
def test_matches_a_plain_loop(seed, window, step, min_share):
    rng = np.random.default_rng(seed)
    recordings = [rng.normal(size=(2, n)) for n in (40, 9, 23)]
    labels = [np.r_[[0] * 9, rng.integers(-1, 2, x.shape[1] - 9)] for x in recordings]
    expected = []
    for i, (x, codes) in enumerate(zip(recordings, labels, strict=True)):
        for start in range(0, x.shape[1] - window + 1, step):
            seen = sorted(codes[start : start + window])
            label = max(seen, key=seen.count)
            if seen.count(label) / window >= min_share:
                expected.append((x[:, start : start + window], label, i, start))
    found = segment(recordings, window, step=step, labels=labels, min_share=min_share)
    for ours, plain in zip(found, zip(*expected, strict=True), strict=True):
        assert_array_equal(ours, plain)


@pytest.mark.parametrize("labels", [["01", "1"], [True, False], [-3, 2**62 + 1], [0.5, 1.5]])
def test_labels_and_subjects_keep_their_type(labels):
    _, y, groups, _ = segment([RAMP, RAMP[:5]], 5, labels=labels, subjects=labels)
    assert_array_equal(y, np.repeat(labels, [2, 1]), strict=True)
    assert_array_equal(groups, y, strict=True)


def test_padding_gives_no_windows_and_unused_recordings_warn():
    padded = np.array([[RAMP], [np.where(RAMP < 3, RAMP, np.nan)]])
    with pytest.warns(UserWarning, match=r"no window, at positions \[1\]"):
        X, y, groups, _ = segment(padded, 5)
    assert (X.ravel().tolist(), y, groups.tolist()) == (RAMP.tolist(), None, [0, 0])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_tables_break_at_dropouts_and_keep_nanoseconds(convert):
    origin = pd.Timestamp("2024-05-01 12:00:00.000000001", tz="Asia/Tokyo")
    ms = np.array([0, 190, 400, 5000, 5210, 5400])
    table = pd.DataFrame(
        {"t": origin + pd.to_timedelta(ms, "ms"), "a": ms, "b": -ms, "doing": list("sssrww")}
    )
    tables = {"ann": convert(table), "bo": convert(table[["b", "doing", "a", "t"]])}
    X, y, groups, starts = segment(
        tables, 5, times="t", labels="doing", rate=10, max_gap=timedelta(seconds=1)
    )
    expected = np.array([0, 5000, 0, 5000])[:, None] + np.arange(5) * 100
    assert_allclose(X, np.stack([expected, -expected], axis=1), atol=1e-9)
    assert (y.tolist(), groups.tolist()) == (["s", "r"] * 2, ["ann", "ann", "bo", "bo"])
    assert (starts.astype(np.int64) - origin.value).tolist() == [0, 5 * 10**9] * 2


def test_rounding_of_epoch_seconds_opens_no_gap_and_loses_no_point():
    x, times = np.arange(1000.0), 1.7e9 + np.arange(1000) / 100
    X, _, _, starts = segment(x, 100, times=times, rate=100, max_gap=0.01)
    assert_allclose(X.ravel(), x, atol=1e-4)
    assert_array_equal(starts, times[::100])


@pytest.mark.parametrize("source", [1000, 130, 70])
def test_downsampling_does_not_alias(source):
    t = np.arange(10 * source) / source
    x = 1e6 + np.sin(2 * np.pi * t) + np.sin(2 * np.pi * 32 * t)
    X, *_ = segment(x, 50, times=t, rate=50, max_gap=1)
    assert np.abs(X[1:-1] - 1e6 - np.sin(2 * np.pi * np.arange(50) / 50)).max() < 0.02


def test_long_runs_of_nan_are_dropouts():
    holed = np.where(np.isin(RAMP, [1, 4, 5, 6]), np.nan, RAMP)
    X, *_ = segment([np.array([RAMP, holed])], 10, **TIMED | {"times": [RAMP]})
    assert_array_equal(X[0], [RAMP, [0, 1, 2, 3, np.nan, np.nan, np.nan, 7, 8, 9]])
    assert segment(holed, 3, **TIMED)[0][:, 0].tolist() == [[0, 1, 2], [7, 8, 9]]


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        (RAMP, {"window": 2.5}, "window=2.5 is not valid"),
        ([np.ones((50, 3))], {}, "time is the last axis"),
        (np.ones((3, 50)), {}, "one recording or several"),
        ([], {}, "no recordings"),
        ([RAMP, RAMP[:0]], {}, "no series in recording 1"),
        ([RAMP, np.ones((2, 9))], {}, "2 channels in recording 1"),
        ([RAMP, RAMP], {"labels": ["a"]}, "labels does not match the 2"),
        ([RAMP, RAMP], {"labels": ["a", None]}, "label in recording 1 has a missing"),
        ([RAMP, RAMP], {"labels": ["a", 1]}, "mixes the types"),
        (RAMP, {"labels": [0, 1]}, r"10 time points .* shape \(2,\)"),
        (RAMP, {"labels": RAMP % 2, "min_share": 1}, "No window reaches"),
        (RAMP, {"times": RAMP, "rate": 1}, "go together"),
        (RAMP, TIMED | {"times": RAMP % 5}, "0.0 follows 4.0 at position 5"),
        (RAMP, TIMED | {"times": RAMP * 1000}, "are in seconds"),
        (RAMP, TIMED | {"rate": 1e13}, "GB of memory. Raise step"),
        (pd.DataFrame({"x": RAMP, "who": RAMP // 5}), {"subjects": "who"}, "2 subjects"),
        (pd.DataFrame({"x": RAMP, "note": "ok"}), {}, "Column 'note' .* text"),
        ([pd.DataFrame({"x": RAMP}), pd.DataFrame({"X": RAMP})], {}, "no column 'X' in record"),
    ],
)
def test_errors_name_the_cause(recordings, options, message):
    with pytest.raises(ValueError, match=message):
        segment(recordings, **{"window": 4} | options)
