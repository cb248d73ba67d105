import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from wearables import PLAN, Centre, Spy, classifier, quick, recording, study

from tsfeat import ALTTransformer, RecordingClassifier
from tsfeat._core import state
from tsfeat.datasets import segment
from tsfeat.recordings import _tables

TRAIN, NEW = study(), recording("di", seed=9)


@pytest.fixture(scope="module")
def model():
    return classifier().fit(TRAIN, TRAIN["y"])


def accuracy(model, table):
    return np.mean(model.predict(table) == table["y"].to_numpy())


@parametrize_with_checks([RecordingClassifier(Spy(), window=2, channels=[0])], legacy=False)
def test_scikit_learn_api(estimator, check):
    check(estimator)


def test_the_default_classifies_and_saves(tmp_path):
    model = RecordingClassifier(time="t", recording="who").fit(TRAIN, TRAIN["y"])
    assert (model.channels_, model.rate_, model.window_, model.step_) == (["x", "z"], 50, 100, 25)
    assert accuracy(model, NEW) > 0.95
    ours = ["tsfeat.alt._estimator.ALTTransformer", f"{type(model).__module__}.RecordingClassifier"]
    copies = pickle.loads(pickle.dumps(model)), skops.io.loads(skops.io.dumps(model), trusted=ours)
    for copy in copies:
        assert_array_equal(copy.predict_proba(NEW), model.predict_proba(NEW))
        pd.testing.assert_frame_equal(copy.timeline(NEW), model.timeline(NEW))


def test_state_is_plain_and_versioned(model, monkeypatch):
    saved = model.__getstate__()
    del saved["estimator"], saved["estimator_"]
    leaves = [*saved.pop("smoothing_").values(), *saved.pop("channels_"), *saved.values()]
    assert {type(leaf) for leaf in leaves} <= {np.ndarray, str, int, float, bool, type(None)}
    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT_VERSION", state.FORMAT_VERSION + 1)
        newer = pickle.dumps(model)
    with pytest.raises(ValueError, match="newer tsfeat"):
        pickle.loads(newer)


def test_trains_on_the_windows_that_segment_cuts():
    table = TRAIN.drop(index=range(700, 790))
    table = table.assign(y=table["y"].where(table["t"] % 20 > 3))
    spy = classifier(Spy(), rate=20, step="1s").fit(table, table["y"]).estimator_
    options = {"times": "t", "rate": 20, "max_gap": 0.25, "label_at": "center"}
    X, y, groups, _ = segment(table, "2s", step="1s", labels="y", subjects="who", **options)
    assert_array_equal(spy.X_, X)
    assert (spy.y_.tolist(), spy.groups_.tolist()) == (y.tolist(), groups.tolist())


@pytest.mark.parametrize("time", [None, "t"])
def test_no_window_spans_recordings_groups_or_a_dropout(time):
    i = np.arange(600)
    table = pd.DataFrame({"t": i, "who": i // 310, "x": np.where(abs(i - 450) < 5, np.nan, i)})
    model = classifier(Spy(), window=10, step=1, time=time, channels="x")
    spy = model.fit(table, i % 2, groups=np.where(abs(i - 150) < 50, "b", "a")).estimator_
    pieces = [(0, 101), (101, 200), (200, 310), (310, 446), (455, 600)]
    starts = [start for a, b in pieces for start in range(a, b - 9)]
    assert_array_equal(spy.X_[np.argsort(spy.X_[:, 0, 0]), 0], np.add.outer(starts, range(10)))
    assert_array_equal(spy.groups_ == "b", abs(spy.X_[:, 0, 0] - 150) < 50)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_pipelines_and_searches(routing):
    def fitted(inner):
        return classifier(inner).fit(TRAIN, TRAIN["y"]).estimator_

    with sklearn.config_context(enable_metadata_routing=True):
        spy = Spy().set_fit_request(groups=True)
    with sklearn.config_context(enable_metadata_routing=routing):
        piped = fitted(make_pipeline(FunctionTransformer(), spy if routing else Spy()))[-1]
        voting = fitted(VotingClassifier([("spy", spy)], voting="soft")).estimators_[0]
        search = fitted(GridSearchCV(quick(), {"logisticregression__C": [9]}, cv=GroupKFold(3)))
    assert set(piped.groups_) == set(voting.groups_) == {"ann", "bo", "cy"}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_cross_validation_and_search_skip_missing_labels(convert):
    table = convert(TRAIN.assign(y=TRAIN["y"].where(TRAIN["t"] % 10 > 1)))
    given = {"X": table, "y": table["y"], "groups": table["who"]}
    assert cross_val_score(classifier(scoring="f1_macro"), **given, cv=GroupKFold(3)).min() > 0.9
    grid = {"window": ["2s", "25s"], "estimator__logisticregression__C": [1e-9, 100]}
    search = GridSearchCV(classifier(step="1s"), grid, cv=GroupKFold(3), error_score="raise")
    assert search.fit(**given).best_params_["window"] == "2s"


def test_score_applies_the_metric_to_labelled_rows():
    y = NEW["y"].where(NEW["t"] % 7 > 2)
    model, known = classifier(scoring="f1_macro").fit(TRAIN, TRAIN["y"]), y.notna()
    assert model.score(NEW, y) == f1_score(y[known], model.predict(NEW)[known], average="macro")
    expected = log_loss(y[known], model.predict_proba(NEW)[known])
    assert model.set_params(scoring="neg_log_loss").score(NEW, y) == pytest.approx(-expected)


def test_columns_are_matched_by_name(model):
    expected = model.predict(NEW)
    assert_array_equal(model.predict(NEW[["z", "t", "x", "who"]].assign(more=1)), expected)
    assert_array_equal(model.predict(pl.from_pandas(NEW[["z", "who", "x", "t"]])), expected)
    with pytest.warns(UserWarning, match=r"\['x', 'z'\], evenly spaced at 50 Hz"):
        assert_array_equal(model.predict(NEW[["x", "z"]].to_numpy()), expected)
    for name in ("z", "t", "who"):
        with pytest.raises(ValueError, match=f"'{name}'"):
            model.predict(NEW.drop(columns=name))


def test_integer_names_and_arrays():
    rows = TRAIN.assign(who=TRAIN.index // 3000)[["who", "t", "x", "z"]].to_numpy()
    by_position = classifier(recording=0, time=1).fit(rows, TRAIN["y"].tolist())
    by_name = classifier(recording=0, time=1).fit(pd.DataFrame(rows), TRAIN["y"])
    expected = by_position.predict(rows)
    assert np.mean(expected == TRAIN["y"]) > 0.95
    for model in (by_position, by_name):
        assert_array_equal(model.predict(pd.DataFrame(rows)[[3, 1, 2, 0]]), expected)
    with pytest.warns(UserWarning, match="by position"):
        assert_array_equal(by_position.predict(pd.DataFrame(rows, columns=list("abcd"))), expected)
    with pytest.raises(ValueError, match=r"expecting 4 .*X\.T"):
        by_position.predict(rows.T)


@pytest.mark.parametrize("rate", [25, 100, 333])
def test_another_rate_is_resampled(rate):
    model = classifier(channels=["x"]).fit(TRAIN, TRAIN["y"])
    assert accuracy(model, recording(rate=rate)) > 0.95


@pytest.mark.parametrize(
    ("stamps", "rate"),
    [
        (lambda i, u: i / 50 + 0.004 * u, 50),
        (lambda i, u: np.round(i / 30, 3), 30),
        (lambda i, u: 1.7e9 + i * 30, 1 / 30),
        (lambda i, u: np.cumsum(1 + (u < 0.2)) / 50, 50),  # lost readings
        (lambda i, u: i / 50 + 60 * (i // 40), 50),  # on for a moment each minute
        (lambda i, u: i // 10 / 5 + i % 10 / 1e4, pytest.approx(50, rel=0.01)),  # bursts
    ],
)
def test_the_rate_is_found(stamps, rate):
    table = NEW.assign(t=stamps(np.arange(3000), np.random.default_rng(0).random(3000)))
    assert classifier(Spy(), window=20, max_gap=50).fit(table, table["y"]).rate_ == rate


def test_labels_and_ids_never_become_channels():
    table = TRAIN.assign(y=TRAIN["y"].map(PLAN.index), age=TRAIN["who"].map(len))
    model = classifier(Spy()).fit(table, table["y"].where(table["t"] > 5), groups=table["age"])
    assert model.channels_ == ["x", "z"]
    coded = table.drop(columns="age")
    for X, y, options, culprit in [
        (table, table["y"], {}, "age"),
        (coded, table["y"].to_numpy(), {}, "y"),
        (coded, table["y"] > 0, {}, "y"),
        (TRAIN, table["y"].to_numpy(), {}, "y"),
        (table[["x", "y"]].assign(n=table.index // 3000), table["y"], {"recording": None}, "n"),
    ]:
        with pytest.raises(ValueError, match=f"Column '{culprit}' .*channels="):
            classifier(Spy(), window=9, time="t" if "t" in X else None, **options).fit(X, y)
    with pytest.raises(ValueError, match="other than"):
        classifier(channels=["x", "y"]).fit(table, table["y"])


def test_predictions_follow_the_rows_own_order(model, monkeypatch):
    monkeypatch.setattr(_tables, "SCAN_ROWS", 1000)
    expected = np.concatenate([model.predict_proba(one) for _, one in TRAIN.groupby("who")])
    assert_allclose(expected.sum(axis=1), 1)
    assert_array_equal(model.predict(TRAIN), model.classes_[expected.argmax(axis=1)])
    for table in (TRAIN, TRAIN.sample(frac=1, random_state=0), TRAIN.sort_values("t"), TRAIN[::-1]):
        assert_allclose(model.predict_proba(table), expected[table.index])


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([3, 2**60 + 1, None], dtype="Int64"),
        pd.Series([True, False, None], dtype="boolean"),
        pd.Series(["01", "1", None], dtype="category"),
    ],
)
def test_labels_keep_their_type(labels):
    y = labels[TRAIN["y"].map(["sit", "run", "walk"].index)].reset_index(drop=True)
    model = classifier(channels="x").fit(TRAIN, y)
    found = model.predict(NEW)[[100, 1200]].tolist()
    assert [(type(a), a) for a in found] == [(type(a), a) for a in labels.dropna().tolist()]
    assert model.score(TRAIN, y) > 0.9


def centre_model(**options):
    x = np.arange(200) // 20 % 3
    options = {"window": 10, "step": 1, "smooth": False, "channels": [0, 1]} | options
    return RecordingClassifier(Centre(), **options).fit(np.c_[x, x, np.arange(200)], x)


def test_edges_and_short_stretches_follow_the_rule():
    nan = [np.nan]
    x = [2] * 3 + [0] * 9 + [1] * 9 + [2] * 3  # the ends lie outside every centre
    x += nan * 8 + [2] * 5  # half a window: mirrored, and judged
    x += nan * 10 + [0] * 2 + nan * 6 + [1] * 10  # less: takes the nearest window
    rows, model = np.c_[x, np.where(np.isnan(x), np.nan, 0.5), x], centre_model()
    assert model.predict(rows).tolist() == [0] * 12 + [1] * 16 + [2] * 18 + [1] * 19
    timeline = model.timeline(rows)
    stretches = [(0, 12, 0), (12, 24, 1), (32, 37, 2), (47, 49, 1), (55, 65, 1)]
    assert timeline[["start", "end", "label"]].tolist() == stretches
    assert_allclose(timeline["probability"], 0.9)
    assert model.predict([[2, 0, 0]]).tolist() == [2]


@pytest.mark.parametrize(("window", "step"), [(10, 10), (9, 4), (4, 7)])
def test_a_row_takes_the_nearest_centre(window, step):
    x = np.random.default_rng(0).integers(0, 3, 100)
    centres = np.arange(0, 101 - window, step) + window // 2
    nearest = [min(centres[::-1], key=lambda centre: abs(centre - i)) for i in range(100)]
    assert_array_equal(centre_model(window=window, step=step).predict(np.c_[x, x, x]), x[nearest])


def test_the_timeline_carries_familiarity_where_there_is_any(model):
    x, familiar = np.repeat([0, 1], 20), np.repeat([0.9, 0.9, 0.1, 0.3], 10)
    timeline = centre_model(time=2).timeline(np.c_[x, familiar, np.arange(40) + 100])
    assert_allclose(timeline["familiarity"], [0.9, 0.2])
    assert timeline[["start", "end"]].tolist() == [(100, 120), (120, 140)]
    assert list(model.timeline(NEW)) == ["recording", "start", "end", "label", "probability"]


def with_arrow(table):
    return table.convert_dtypes(dtype_backend="pyarrow")


@pytest.mark.parametrize("convert", [pd.DataFrame, with_arrow, pl.from_pandas])
def test_the_timeline_is_the_kind_of_table_that_came_in(model, convert):
    origin = pd.Timestamp("2024-05-01 23:59:30", tz="Asia/Tokyo")
    table = TRAIN.drop(index=range(200, 300))
    table["t"] = origin + pd.to_timedelta((table["t"] * 1000).round(), "ms")
    timeline = model.timeline(convert(table))
    assert type(timeline) is type(convert(table))
    assert list(timeline["label"]) == ["sit", *PLAN * 3]
    assert list(timeline["recording"]) == ["ann"] * 7 + ["bo"] * 6 + ["cy"] * 6
    assert timeline["start"][0].hour == 23
    start, end = ([(t - origin).total_seconds() for t in timeline[c]] for c in ("start", "end"))
    assert_allclose([start[0], end[0], start[1], end[6]], [0, 4, 6, 60])
    assert_allclose(start[8:13], [10, 20, 30, 40, 50], atol=0.8)
    counts = np.rint(np.subtract(end, start) * 50).astype(int)
    assert_array_equal(np.repeat(list(timeline["label"]), counts), model.predict(table))


def dated(unit):
    times = pd.Timestamp("2024-05-01 09:00") + pd.to_timedelta((NEW["t"] * 1000).round(), "ms")
    return NEW.assign(t=times.dt.as_unit(unit))


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize("kind", ["naive", "zoned", "duration"])
def test_results_join_the_readings_by_time(model, kind, unit):
    table = dated(unit)
    t = table["t"]
    table["t"] = {"naive": t, "zoned": t.dt.tz_localize("Asia/Tokyo"), "duration": t - t[0]}[kind]
    joined = pd.merge_asof(table, model.timeline(table), left_on="t", right_on="start")
    assert_array_equal(joined["label"], model.predict(table))
    assert joined["end"].dtype == model.stream().push(table)["time"].dtype == table["t"].dtype
    other = pl.from_pandas(table)
    assert model.timeline(other)["end"].dtype == other["t"].dtype


def test_whole_seconds_stay_unless_they_are_too_coarse_for_the_rate(model):
    x = np.repeat([0, 1], 20)
    table = pd.DataFrame({"x": x, "f": 1, "t": np.arange(40).astype("M8[s]")})
    slow = RecordingClassifier(Centre(), 2, 1, time="t", channels=["x", "f"]).fit(table, x)
    assert slow.timeline(table)["end"].dtype == "M8[s]"
    assert slow.timeline(table)["end"].astype("int64").tolist() == [20, 40]
    assert model.timeline(dated("s"))["end"].dtype == "M8[ms]"


@pytest.mark.parametrize("offset", ["+02:00", "-0500", "+05:30", "Z", ""])
def test_times_in_text_keep_their_offset(model, offset):
    table = dated("us")
    table["t"] = table["t"].dt.strftime("%Y-%m-%d %H:%M:%S.%f") + offset
    parsed = table.assign(t=pd.to_datetime(table["t"]).dt.as_unit("us"))
    pd.testing.assert_frame_equal(model.timeline(table), model.timeline(parsed))
    pd.testing.assert_frame_equal(model.stream().push(table), model.stream().push(parsed))
    start = model.timeline(pl.from_pandas(table))["start"][0]
    assert start == parsed["t"][0]
    assert start.hour == (3 if offset == "+05:30" else 9)  # polars has no such zone, so UTC


def test_a_missing_column_of_ids_gets_the_cure_that_fits(model):
    with pytest.raises(ValueError, match="If X is one recording, add that column"):
        model.timeline(NEW.drop(columns="who"))
    with pytest.raises(ValueError, match="in the index, so call reset_index"):
        model.timeline(NEW.set_index("who"))
    with pytest.raises(ValueError, match=r"no column 't' in X\. Add it, or use one of"):
        model.timeline(NEW.drop(columns="t"))


def test_readings_in_dicts_are_told_how_to_become_a_table(model):
    rows = NEW[:3].to_dict("records")
    cures = {"rows": rows, r"\[row\]": rows[0], "columns": NEW.to_dict("list")}
    for cure, given in cures.items():
        for call in model.stream().push, model.predict:
            with pytest.raises(ValueError, match=rf"Pass DataFrame\({cure}\)"):
                call(given)


def test_gaps_repeats_and_classifiers_without_probabilities():
    model = classifier(quick(SVC())).fit(TRAIN, TRAIN["y"])
    table = pd.concat([NEW, NEW[::40]]).sort_values("t", kind="stable")
    table.loc[table.index % 13 == 0, "x"] = np.nan
    assert accuracy(model, table) > 0.95
    coarse = NEW.assign(t=NEW["t"] // 1)
    assert_array_equal(model.predict(coarse), model.predict(NEW))


def test_a_step_of_one_never_copies_all_windows():
    x = np.random.default_rng(0).normal(size=(100_000, 3))
    y = np.arange(len(x)) // 10_000 % 2
    y[50_001] = 2  # thinning the training windows must keep this one
    model = RecordingClassifier(Centre(), window=128, step=1)
    model.fit(x[:20_000], y[:20_000]).predict(x[:200])  # compiles
    tracemalloc.start()
    try:
        model.fit(x, y).predict(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6  # all windows would take 307 MB
    assert model.classes_.tolist() == [0, 1, 2]


def test_a_class_without_a_window_warns():
    y = TRAIN["y"].mask(TRAIN.index.isin([501, 502]), "fall")
    with pytest.warns(UserWarning, match=r"\['fall'\] at its centre"):
        model = classifier(channels="x").fit(TRAIN, y)
    assert model.predict_proba(NEW).shape == (3000, 3)


UNNAMED = {"recording": None, "channels": "x"}


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TRAIN, {"time": None}, "sampling rate is unknown"),
        (TRAIN, {"time": "when"}, "no column 'when'"),
        (TRAIN, {"window": "2h"}, "longest unbroken stretch has 3000"),
        (TRAIN, {"window": 2.56}, "such as '2.5s'"),
        (TRAIN, {"rate": "50Hz"}, "'auto' or Hz"),
        (TRAIN, {"max_gap": -1}, "max_gap=-1"),
        (TRAIN, {"smooth": "yes"}, "True or False"),
        (TRAIN, {"scoring": "f2"}, "f2"),
        (TRAIN, {"estimator": ALTTransformer(output="scaled", max_laws=16)}, "cannot predict"),
        (TRAIN, UNNAMED, "clock restarts.*recording="),
        (TRAIN.sort_values("t"), UNNAMED, "repeat.*recording="),
        (TRAIN.sort_values("t"), UNNAMED | {"rate": 50}, "repeat.*recording="),
        (TRAIN.assign(t=TRAIN["t"] * 1000), {}, "divide milliseconds"),
        (TRAIN.assign(t=TRAIN["t"] * 1000), {"rate": 50}, "divide milliseconds"),
        (TRAIN.assign(t=TRAIN["t"] * 1000 + 1.7e12), {"window": 100}, "divide milliseconds"),
        (TRAIN.assign(y="sit"), {}, "only one class"),
        (TRAIN.assign(y=None), {}, "No window has a label"),
        (TRAIN.assign(y=TRAIN["z"]), {"channels": "x"}, "continuous"),
        (TRAIN.assign(x=TRAIN["x"].mask(TRAIN.index == 7, np.inf)), {}, "ann is infinite"),
        (TRAIN.assign(who=TRAIN["who"].mask(TRAIN.index == 7)), {}, "missing value at position 7"),
        (TRAIN[:0], {}, "no rows"),
    ],
)
def test_a_refused_fit_names_the_cause_and_keeps_the_last(model, table, options, message):
    model = pickle.loads(pickle.dumps(model)).set_params(**options)
    with pytest.raises(ValueError, match=message):
        model.fit(table, table["y"])
    assert (model.window_, model.channels_) == (100, ["x", "z"])


def test_refusals_after_fit(model):
    with pytest.raises(NotFittedError):
        classifier().predict(NEW)
    for table, message in [
        (NEW.assign(t=NEW["t"] * 1000), "20 s apart.*milliseconds"),
        (NEW.assign(t=0), "timestamps .* repeat"),
        (NEW.assign(x=np.nan, z=np.nan), "Every value of recording di"),
        ({"di": NEW}, "X is a dict"),
        ([NEW, NEW], "concatenate"),
        (np.zeros((5, 2, 100)), "one row per reading"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(table)
    with pytest.raises(ValueError, match="3000 rows, but y has shape"):
        model.score(NEW, PLAN)
    with pytest.raises(ValueError, match="another order"):
        model.score(NEW[::-1], NEW["y"])


def test_an_mne_recording_takes_one_line():
    mne = pytest.importorskip("mne")
    raw = mne.io.RawArray(NEW[["x", "z"]].T, mne.create_info(["Cz", "Fz"], 50, "eeg"), verbose=0)
    model = RecordingClassifier(quick(), time="time").fit(raw.to_data_frame(), NEW["y"])
    assert (model.channels_, model.rate_) == (["Cz", "Fz"], 50)
    assert model.score(raw.to_data_frame(), NEW["y"]) > 0.95


def test_a_saved_index_or_an_unnamed_clock_is_no_channel():
    with pytest.raises(ValueError, match="Column 'index' only rises"):
        classifier().fit(TRAIN.reset_index(), TRAIN["y"])
    with pytest.raises(ValueError, match="Column 't' only rises"):
        classifier(time=None, rate=50).fit(TRAIN, TRAIN["y"])


def test_common_slips_are_told_their_cure():
    with pytest.raises(ValueError, match=r"Pass table\['y'\]"):
        classifier().fit(TRAIN, "y")
    with pytest.raises(ValueError, match="join them into one"):
        classifier(recording=["who", "y"]).fit(TRAIN, TRAIN["y"])
    with pytest.raises(ValueError, match=r"make_pipeline\(ALTTransformer"):
        classifier(SVC()).fit(TRAIN, TRAIN["y"])
