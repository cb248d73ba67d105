from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold

from tsfeat._core.labels import encode_groups
from tsfeat.datasets import _recording, segment

RAMP = np.arange(10.0)
TIMED = {"times": RAMP, "rate": 1, "max_gap": 2}


@pytest.mark.filterwarnings("ignore:.*mark single readings")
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
        (RAMP, {"window": "2s"}, "sampling rate is unknown"),
        (RAMP, {"window": "2 fortnights", "rate": 1}, "such as '2.5s'"),
        (RAMP, {"step": "1ms", "rate": 1}, "less than one time point"),
        (RAMP, {"label_at": "end"}, "'majority', 'center'"),
        (RAMP, {"labels": [None] * 10}, "label that is not missing"),
        (RAMP * np.nan, {}, "every value is NaN"),
        (np.r_[RAMP[:9], np.inf], TIMED, "infinite at reading 9"),
        (pd.DataFrame({"x": RAMP, "note": "ok"}), {}, "Column 'note' .* text.*channels="),
        ([pd.DataFrame({"x": RAMP}), pd.DataFrame({"X": RAMP})], {}, "no column 'X' in record"),
    ],
)
def test_errors_name_the_cause(recordings, options, message):
    with pytest.raises(ValueError, match=message):
        segment(recordings, **{"window": 4} | options)


def study(n=40):
    """Noise from three subjects with one diagnosis each, in one long table."""
    return pd.DataFrame(
        {
            "subject": np.repeat([7, 3, 5], n),
            "t": np.tile(np.arange(n) / 10, 3),
            "x": np.random.default_rng(0).normal(size=3 * n),
            "dx": np.repeat([0, 1, 0], n),
        }
    )


def by_subject(table):
    return dict(list(table.groupby("subject")))


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(ours, theirs)


ONE = pd.DataFrame({"x": np.sin(RAMP), "act": [0, 0, 1, 1, 1, 0, 0, 2, 2, 2]})
CLOCKED = pd.DataFrame({"x": np.sin(RAMP), "t": RAMP})
SAMPLED = {"rate": 1, "max_gap": 2}


@pytest.mark.parametrize(
    ("recordings", "options", "culprit"),
    [
        (by_subject(study().drop(columns="t")), {"labels": "dx"}, "subject"),
        (list(by_subject(study().drop(columns="t")).values()), {"labels": "dx"}, "subject"),
        ({7: study()[["subject", "x"]][:40]}, {}, "subject"),
        (study()[["subject", "x"]], {}, "subject"),
        (study().drop(columns="t"), {"subjects": "subject"}, "dx"),
        (study()[["x", "subject"]], {"subjects": study()["subject"]}, "subject"),
        (ONE, {"labels": ONE["act"]}, "act"),
        (pl.from_pandas(ONE), {"labels": ONE["act"].to_numpy()}, "act"),
        (ONE, {"labels": ONE["act"].where(RAMP > 1)}, "act"),
        (ONE.assign(name=ONE["act"].map({0: "c", 1: "a", 2: "b"})), {"labels": "name"}, "act"),
        (study()[["subject", "x"]], {"labels": study()["dx"], "subjects": 1}, "subject"),
        (ONE.assign(act=np.cos(RAMP)), {"labels": np.cos(RAMP)}, "act"),
        ([CLOCKED], {"times": [CLOCKED["t"]], **SAMPLED}, "t"),
        (CLOCKED.assign(t=RAMP * 1000), {"times": RAMP, **SAMPLED}, "t"),
        (CLOCKED.assign(copy=RAMP), {"times": "t", **SAMPLED}, "copy"),
        (CLOCKED.assign(t=pd.to_datetime(RAMP, unit="s")), {"times": RAMP, **SAMPLED}, "t"),
    ],
)
def test_a_column_like_a_label_id_or_time_is_refused_until_channels_are_named(
    recordings, options, culprit
):
    with pytest.raises(ValueError, match=f"Column '{culprit}' .*channels="):
        segment(recordings, 4, **options)
    assert segment(recordings, 4, channels=["x"], **options)[0].shape[1] == 1


def test_real_channels_are_not_taken_for_labels():
    table = study().assign(dead=0.5, switch=np.arange(120) // 10 % 2, target=np.arange(120) ** 0.5)
    X, *_ = segment(table.drop(columns=["dx", "t"]), 4, labels="target", subjects="subject")
    assert X.shape[1] == 3
    with pytest.raises(ValueError, match="other than"):
        segment(study(), 4, labels="dx", channels=["x", "dx"])


def test_integer_column_names_name_columns():
    options = {"rate": 10, "max_gap": 1}
    expected = segment(study(), 8, subjects="subject", times="t", labels="dx", **options)
    numbered = study().set_axis(range(4), axis=1)
    assert_same(segment(numbered, 8, subjects=0, times=1, labels=np.int64(3), **options), expected)
    assert segment(ONE[["x"]], 5, labels=2)[1].tolist() == [2, 2]


def test_a_series_is_matched_to_keys_by_its_index():
    recordings = {"ann": RAMP, "bo": RAMP}
    labels = pd.Series({"cy": "?", "bo": "ill", "ann": "well"})
    _, y, groups, _ = segment(recordings, 10, labels=labels, subjects=labels.str.upper())
    assert (y.tolist(), groups.tolist()) == (["well", "ill"], ["WELL", "ILL"])
    assert segment(recordings, 10, labels=pd.Series(["a", "b"]))[1].tolist() == ["a", "b"]
    assert segment({1: RAMP, 0: RAMP}, 10, labels=pd.Series(["a", "b"]))[1].tolist() == ["b", "a"]
    with pytest.raises(ValueError, match=r"no entry for \[2\]"):
        segment({1: RAMP, 2: RAMP}, 10, labels=pd.Series(["a", "b"]))
    with pytest.raises(ValueError, match="repeats a key"):
        segment(recordings, 10, labels=pd.Series(["a", "b"], index=["ann", "ann"]))
    with pytest.raises(ValueError, match="index in another order"):
        segment(ONE[["x"]], 5, labels=ONE["act"][::-1])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("order", ["stacked", "taking turns", "shuffled"])
def test_a_long_table_is_split_by_subject(convert, order):
    options = {"labels": "dx", "subjects": "subject", "times": "t", "rate": 10, "max_gap": 1}
    table = study()
    if order != "stacked":
        table = table.sample(frac=1, random_state=0)
        table = table if order == "shuffled" else table.sort_values("t")
    found = segment(convert(table), 16, **options)
    assert_same(found, segment(by_subject(study()), 16, **options))
    assert_same(found, segment(study().groupby("subject"), 16, **options))
    assert found[2].tolist() == [3, 3, 5, 5, 7, 7]
    if order != "shuffled":
        untimed = convert(table.drop(columns="t"))
        assert_same(segment(untimed, 16, labels="dx", subjects="subject")[:3], found[:3])


def test_a_long_table_takes_labels_by_subject_and_keeps_separate_visits_apart():
    table = pd.DataFrame({"x": np.arange(18), "who": np.repeat(["a", "b", "a"], 6)})
    for labels in ({"b": 1, "a": 0}, pd.Series({"b": 1, "a": 0})):
        X, y, groups, _ = segment(table, 4, subjects="who", labels=labels)
        assert (X[:, 0, 0].tolist(), y.tolist()) == ([0, 12, 6], [0, 0, 1])
        assert groups.tolist() == ["a", "a", "b"]


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_a_clock_that_restarts_is_not_sorted_into_one_recording(jitter):
    table = study()[["t", "x"]]
    table["t"] += np.random.default_rng(0).uniform(0, jitter, 120)
    with pytest.raises(ValueError, match=r"restarts.*position 40.*subjects="):
        segment(table, 8, times="t", rate=10, max_gap=1)


def test_files_joined_in_the_wrong_order_are_sorted():
    t = np.r_[40:80, 0:40]
    assert segment(-t, 80, times=t, **SAMPLED)[0].ravel().tolist() == list(range(0, -80, -1))


HOLED = [1, 1, 1, None, None, None, None, 2, 2, None]


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (HOLED, "i"),
        (np.array(HOLED, dtype=float), "f"),
        (np.ma.masked_equal([label or 0 for label in HOLED], 0), "i"),
        (pd.Series(HOLED, dtype="Int64"), "i"),
        (pd.Series(HOLED, dtype="Int64").astype("category"), "i"),
        (pd.Series(HOLED, dtype="Int64").astype("string"), "U"),
        (pd.Series(HOLED, dtype="Int64").astype(object).to_numpy(), "i"),
        (pl.Series(HOLED), "i"),
        (np.array([str(label or "") for label in HOLED]), "U"),
    ],
)
def test_windows_with_missing_labels_are_left_out(labels, kind):
    _, y, _, starts = segment(RAMP, 3, step=1, labels=labels)
    assert (y.astype(int).tolist(), starts.tolist()) == ([1, 1, 2, 2], [0, 1, 6, 7])
    assert y.dtype.kind == kind
    assert segment(RAMP, 3, step=1, labels=labels, min_share=1)[3].tolist() == [0]


def test_an_unlabelled_recording_only_warns():
    with pytest.warns(UserWarning, match=r"positions \[0\]"):
        assert segment([RAMP, RAMP], 10, labels=[[None] * 10, ["a"] * 10])[1].tolist() == ["a"]


def test_a_window_can_take_the_label_of_its_centre():
    labels = list("aabaaaabbb")
    assert segment(RAMP, 5, labels=labels, label_at="center")[1].tolist() == ["b", "b"]
    assert segment(RAMP, 5, labels=labels, label_at="center", min_share=0.5)[3].tolist() == [5]


def test_repeated_timestamps_are_averaged():
    times, x = [0, 1, 1, 2, 3, 3, 4, 5, 6], [0, 0, 2, 2, np.nan, 3, 4, 5, 6]
    assert segment(x, 7, times=times, **SAMPLED)[0].ravel().tolist() == list(range(7))


@pytest.mark.parametrize("dated", [False, True])
def test_readings_stamped_to_the_second_keep_their_own_values(dated):
    x = np.random.default_rng(0).normal(size=470)
    whole = np.arange(470) // 50 + 60 * (np.arange(470) >= 200)
    times = whole.astype("M8[s]") if dated else whole
    X, *_ = segment(x, 10, times=times, rate=50, max_gap=0.5)
    assert_allclose(X.ravel(), x, atol=1e-6)


@pytest.mark.parametrize(
    "window", ["2s", "2000 ms", "2 Seconds", timedelta(seconds=2), pd.Timedelta("2s")]
)
def test_windows_may_be_durations(window):
    step, expected = np.timedelta64(500, "ms"), segment(RAMP, 4, step=1)
    assert_same(segment(RAMP, window, step=step, rate=2), expected)
    timed = segment(RAMP, window, step=step, times=RAMP / 2, rate=2, max_gap="1s")
    assert_array_equal(timed[0], expected[0])


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([("a", np.int64(1)), ("a", np.int64(2))], ["('a', 1)", "('a', 2)"]),
        ([(4,), (2,)], [4, 2]),
        (list(pd.period_range("2024-01", periods=2, freq="M")), None),
        (list(pd.date_range("2024-01-01", periods=2)), None),
    ],
)
def test_keys_may_be_tuples_or_periods(keys, expected):
    labels = dict(zip(keys[::-1], "ba", strict=True))
    X, y, groups, _ = segment(dict.fromkeys(keys, RAMP), 10, labels=labels)
    assert (y.tolist(), groups.tolist()) == (["a", "b"], expected or keys)
    assert len(list(GroupKFold(2).split(X, y, groups))) == 2
    assert sorted(encode_groups(groups, 2)) == [0, 1]


def test_no_window_is_all_nan():
    x = np.array([np.where((RAMP > 1) & (RAMP < 7), np.nan, RAMP)] * 2)
    X, y, _, starts = segment([x], 2, labels=[RAMP // 2])
    assert (starts.tolist(), y.tolist(), X[:, 0, 1].tolist()) == ([0, 6, 8], [0, 3, 4], [1, 7, 9])


@pytest.mark.parametrize("origin", [0, 1_700_000_000_000])
def test_milliseconds_are_not_taken_for_seconds(origin):
    x, ms = np.arange(400.0), origin + 20 * np.arange(400)
    with pytest.raises(ValueError, match="divide milliseconds by 1000"):
        segment(x, 50, times=ms, rate=50, max_gap=60)
    assert len(segment(x, 50, times=ms / 1000, rate=50, max_gap=60)[0]) == 8
    assert len(segment(x, 50, times=ms.astype("M8[ms]"), rate=50, max_gap=60)[0]) == 8


def test_far_years_do_not_wrap():
    firsts = np.array(["1500-01-01", "2024-01-01", "2500-01-01"], dtype="M8[s]")
    times = [first + np.arange(10) for first in firsts]
    starts = segment([RAMP] * 3, 5, times=times, **SAMPLED)[3]
    assert_array_equal(starts.astype("M8[s]"), np.concatenate([t[::5] for t in times]))


@pytest.mark.parametrize("source", [20, 50, 200])
def test_resampling_in_blocks_leaves_no_seam(source, monkeypatch):
    rng = np.random.default_rng(0)
    t, x = np.arange(20 * source) / source, rng.normal(size=(2, 20 * source))
    x[0, rng.random(len(t)) < 0.2] = np.nan
    x[1, 5 * source : 7 * source] = np.nan
    options = {"step": 7, "times": [t], "rate": 50, "max_gap": 1}
    whole = segment([x], 30, **options)[0]
    monkeypatch.setattr(_recording, "_BLOCK_POINTS", 20)
    blocks = segment([x], 30, **options)[0]
    assert_allclose(blocks[:, 0], whole[:, 0], atol=1e-9)
    # Beside a channel's dropout the filter reads a filler, which depends on the block.
    assert_allclose(blocks[:, 1], whole[:, 1], atol=0.01)


def noise_table():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"who": np.repeat([1, 2, 3, 4], 20), "x": rng.normal(size=80)})


@pytest.mark.parametrize("name", ["index", "Unnamed: 0", "", "time_s", "SampleNo"])
@pytest.mark.parametrize("rising", [np.arange(80), np.arange(80) % 20 // 2 * 0.04])
def test_a_row_number_or_a_clock_is_no_channel_by_default(name, rising):
    table = noise_table().assign(**{name: rising})
    with pytest.raises(ValueError, match=f"Column {name!r} only rises.*channels="):
        segment(table, 10, subjects="who")
    assert segment(table, 10, subjects="who", channels=["x", name])[0].shape == (8, 2, 10)


def test_a_meter_that_rises_and_an_index_that_varies_are_channels():
    table = noise_table().assign(steps=np.arange(80), uv_index=np.arange(80) % 7)
    assert segment(table, 10, subjects="who")[0].shape == (8, 3, 10)


@pytest.mark.parametrize("names", [["who"], ["who", "x"]])
def test_a_list_of_column_names_is_not_taken_for_subjects(names):
    with pytest.raises(ValueError, match="One column of recording 0 is needed"):
        segment(noise_table(), 10, subjects=names, channels=["x"])


@pytest.mark.filterwarnings("ignore:Determining the column names")
def test_data_that_is_not_read_yet_is_refused(tmp_path):
    with pytest.raises(ValueError, match="collect a lazy table"):
        segment(pl.LazyFrame({"x": RAMP}), 5)
    for path in ("a.csv", tmp_path / "a.csv", [tmp_path / "a.csv"]):
        with pytest.raises(ValueError, match="If it names a file, read that first"):
            segment(path, 5)
