import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from wearables import Centre, Spy, classifier, recording, study

from tsfeat import RecordingClassifier

TRAIN, NEW = study(), recording("di", seed=9)
MODEL = classifier().fit(TRAIN, TRAIN["y"])


def pushed(stream, table, cuts=()):
    edges = [0, *sorted(cuts), len(table)]
    parts = [stream.push(table[a:b]) for a, b in pairwise(edges)]
    return pd.concat(parts, ignore_index=True)


def untidy(rate, seed):
    """Twenty seconds with jitter, repeats, holes in one channel and in all, and a dropout."""
    rng, table = np.random.default_rng(seed), recording(rate=rate)[5 * rate : 25 * rate].copy()
    table["t"] += rng.uniform(0, 0.4 / rate, len(table)) + 3 * (table["t"] > 17)
    table.loc[rng.random(len(table)) < 0.03, "x"] = np.nan
    table.loc[rng.random(len(table)) < 0.03, ["x", "z"]] = np.nan
    return pd.concat([table, table[::17].assign(z=0.0)]).sort_values("t", kind="stable")


@given(st.sampled_from([30, 50, 160]), st.sampled_from([7, 25, 130]), st.integers(0, 99))
def test_chunking_changes_no_window(rate, step, seed):
    table = untidy(rate, seed)
    model = classifier(Spy(), step=step).fit(NEW, NEW["y"])
    asked = []
    for cuts in ((), np.random.default_rng(seed).integers(0, len(table), 40)):
        model.estimator_.asked_.clear()
        pushed(model.stream(), table, cuts)
        asked.append(np.concatenate(model.estimator_.asked_))
    assert len(asked[0]) > 10 * 50 / step
    assert_array_equal(*asked)


def test_one_by_one_gives_the_same_decisions_on_time():
    table, stream = NEW[400:700].reset_index(drop=True), MODEL.stream()
    parts = [stream.push(table[i : i + 1]) for i in range(len(table))]
    assert [i for i, part in enumerate(parts) if len(part)] == list(range(99, 300, 25))
    assert parts[99]["time"][0] + stream.delay == pytest.approx(table["t"][99])
    assert (parts[0].dtypes == parts[99].dtypes).all()
    assert list(parts[0]) == ["time", "label", "probability"]
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), MODEL.stream().push(table))


@pytest.mark.parametrize("rate", [50, 100])
def test_agrees_with_predict_and_the_truth(rate):
    table = recording(rate=rate)
    plain = classifier(smooth=False, channels="x").fit(TRAIN, TRAIN["y"])
    found = plain.stream().push(table)
    rows = np.rint(found["time"] * rate).astype(int)
    assert_array_equal(found["label"], plain.predict(table)[rows])
    assert_allclose(found["probability"], plain.predict_proba(table)[rows].max(axis=1), atol=0.03)
    smoothed = plain.set_params(smooth=True).stream().push(table)
    assert np.mean(smoothed["label"] == table["y"].to_numpy()[rows]) > 0.9


def test_a_dropout_starts_afresh():
    found = MODEL.stream().push(NEW.drop(index=range(1000, 1210)))
    after = found[found["time"] > 19].reset_index(drop=True)
    pd.testing.assert_frame_equal(after, MODEL.stream().push(NEW[1210:]))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (NEW[490:600], "Row 0 is late"),
        (NEW[500:700][::-1], "Row 1 is late"),
        (NEW[500:700].assign(x=np.inf), "infinite"),
        (NEW[500:700].assign(who="bo"), "one recording"),
        (NEW[500:700].drop(columns="x"), "lacks"),
        (NEW[500:700].assign(t=np.nan), "missing"),
        (NEW[500:900].assign(t=NEW["t"] // 1), "timestamps of these rows repeat"),
        (NEW[500:700].assign(t=pd.Timestamp("2024-01-01")), "another way"),
        (np.zeros((5, 2)), "another way"),
        (NEW[500:700].assign(x=np.nan), "NaN"),  # from the inner estimator
    ],
)
def test_a_refused_chunk_changes_nothing(bad, message):
    stream = MODEL.stream()
    first = stream.push(NEW[:500])
    with pytest.raises(ValueError, match=message):
        stream.push(bad)
    found = pd.concat([first, stream.push(NEW[500:].drop(columns="who"))], ignore_index=True)
    pd.testing.assert_frame_equal(found, MODEL.stream().push(NEW))


def test_resumes_from_a_pickle_that_does_not_grow():
    stream, parts, sizes = MODEL.stream(), [], []
    for i in range(0, 3000, 300):
        parts.append(stream.push(NEW[i : i + 300]))
        sizes.append(len(saved := pickle.dumps(stream)))
        stream = pickle.loads(saved)
    pd.testing.assert_frame_equal(pd.concat(parts, ignore_index=True), MODEL.stream().push(NEW))
    assert max(sizes) - min(sizes) < 100


def test_fitting_again_leaves_a_stream_alone():
    model = classifier().fit(TRAIN, TRAIN["y"])
    stream = model.stream()
    model.set_params(window="4s").fit(TRAIN, TRAIN["y"])
    pd.testing.assert_frame_equal(stream.push(NEW), MODEL.stream().push(NEW))


def test_a_pandas_row_is_matched_by_name():
    stream, table = MODEL.stream(), NEW[["z", "t", "x", "who"]][500:600]
    found = [stream.push(row) for _, row in table.iterrows()][-1]
    pd.testing.assert_frame_equal(found, MODEL.stream().push(table))


def test_polars_with_a_time_zone():
    origin = pd.Timestamp("2024-05-01 12:00", tz="Asia/Tokyo")
    table = pl.from_pandas(NEW.assign(t=origin + pd.to_timedelta(NEW.index * 20, "ms")))
    stream = MODEL.stream()
    found = pl.concat([stream.push(table[a:b]) for a, b in [(0, 0), (0, 9), (9, 9), (9, 3000)]])
    assert found["label"].to_list() == MODEL.stream().push(NEW)["label"].tolist()
    assert (found["time"][0].hour, found["time"][0].second) == (12, 1)


def test_arrays_single_readings_and_familiarity():
    x = np.arange(60) // 20
    rows = np.c_[x, np.arange(60) / 100]
    model = RecordingClassifier(Centre(), window=10, step=5, smooth=False, channels=[0, 1])
    stream = model.fit(rows, x).stream()
    found = np.concatenate([stream.push([]), *map(stream.push, rows)])
    assert found["time"].tolist() == list(range(5, 56, 5))
    assert_array_equal(found["label"], x[5::5])
    assert_array_equal(found["familiarity"], rows[5::5, 1])

    stream = MODEL.stream()
    with pytest.warns(UserWarning, match="no column names") as caught:
        parts = [stream.push(part) for part in np.split(NEW[["x", "z"]].to_numpy(), 3)]
    assert len(caught) == 1
    pd.testing.assert_frame_equal(pd.DataFrame(np.concatenate(parts)), MODEL.stream().push(NEW))


def test_a_stream_that_can_never_decide_warns():
    with pytest.warns(UserWarning, match="20 s apart.*milliseconds"):
        assert not len(pushed(MODEL.stream(), NEW[:40].assign(t=NEW["t"] * 1000), range(40)))
