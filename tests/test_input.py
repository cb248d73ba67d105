"""Both estimators take data as it is, and say what is wrong when they cannot."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from estimators import all_three, alt, both
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tsfeat._core.input import check_series
from tsfeat._core.labels import encode_groups, holds_classes
from tsfeat.datasets import make_series

seeds = st.integers(0, 2**31)
few = settings(max_examples=3)


def data(seed=0, n_channels=2, n=60):
    return make_series(n, n_channels, 48, noise=0.3, random_state=seed)


def memory_map(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def cells(X):
    column = np.empty(len(X), dtype=object)
    column[:] = list(X)
    return column


FORMS = {
    **{
        dtype: lambda X, _, dtype=dtype: X.astype(dtype)
        for dtype in ["float16", "float32", "longdouble", "int8", "uint64", ">f8", "object"]
    },
    "memory map": memory_map,
    "Fortran": lambda X, _: np.asfortranarray(X),
    "reversed": lambda X, _: X[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "tensor": lambda X, _: torch.tensor(X, requires_grad=True),
    "bfloat16": lambda X, _: torch.tensor(X).bfloat16(),
    "tensors": lambda X, _: list(torch.tensor(X)),
    "nested lists": lambda X, _: X.tolist(),
    "nested table": lambda X, _: X[:, 0].tolist(),
    "1-D arrays": lambda X, _: tuple(X[:, 0]),
    "object cells": lambda X, _: cells(X),
    "pandas cells": lambda X, _: pd.Series(cells(X)),
    "pandas": lambda X, _: pd.DataFrame(X[:, 0], index=np.arange(len(X))[::-1]),
    "pandas nullable": lambda X, _: pd.DataFrame(X[:, 0]).convert_dtypes(),
    "polars": lambda X, _: pl.DataFrame(X[:, 0]),
}


@both
@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_result_of_a_clean_copy(make, form, tmp_path):
    X, y = data(n_channels=1, n=18)
    X = np.rint(20 * X + 60).clip(0, 127)  # exact in every dtype
    given, twin = FORMS[form](X.copy(), tmp_path), FORMS[form](X.copy(), tmp_path)
    settings = {} if make is alt else {"max_epochs": 2}
    found, expected = (make(**settings).fit(x, y).predict_proba(x) for x in (given, X))
    assert_array_equal(found, expected)
    after, before = (check_series(alt(), x, reset=True).raw() for x in (given, twin))
    assert_array_equal(after, before)
    assert_array_equal(after, X)


@all_three
@few
@given(seed=seeds)
def test_a_result_ignores_padding_and_the_other_series(make, seed):
    X, y = data(seed)
    lengths = np.random.default_rng(seed).integers(1, 49, len(X))
    ragged = [x[:, :n] for x, n in zip(X, lengths, strict=True)]
    padded = np.where(np.arange(48) < lengths[:, None, None], X, np.nan)
    padded = np.pad(padded, [(0, 0), (0, 0), (0, 7)], constant_values=np.nan)
    model = make().fit(ragged, y)
    expected = model.predict_proba(ragged)
    assert_array_equal(make().fit(padded, y).predict_proba(padded), expected)
    assert_allclose([model.predict_proba([x])[0] for x in ragged], expected, atol=1e-6)


@given(seed=seeds)
def test_gaps_are_interpolated(seed):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((4, 3, 12)) < 0.4, np.nan, rng.normal(size=(4, 3, 12)))
    X[:, 0, -1], X[0, 1] = 1, np.nan
    before, center = X.copy(), np.array([5.0, 6, 7])
    found = check_series(alt(), X, reset=True).read(center, np.ones(3), dtype=np.float64)
    for i, c in np.ndindex(4, 3):
        known = np.flatnonzero(~np.isnan(X[i, c]))
        expected = np.interp(np.arange(12), known, X[i, c, known]) if len(known) else center[c]
        assert_allclose(found[i, c] + center[c], expected, atol=1e-12)
    assert_array_equal(X, before)


def test_masks_and_nulls_are_gaps():
    X = np.array([[1.0, 99, 3], [4, 5, 6]])
    expected = np.where(X == 99, np.nan, X)
    tables = pd.DataFrame(expected).convert_dtypes(), pl.DataFrame(expected).fill_nan(None)
    integers = pd.DataFrame({0: [1, 4], 1: pd.Categorical([None, 5]), 2: [3, 6]})
    tables += integers, integers.astype("category"), pd.DataFrame(expected).astype("Sparse")
    tables += (pa.table({"a": [1, 4], "b": [None, 5], "c": [3, 6]}),)
    lists = [[[1, missing, 3], [4, 5, 6]] for missing in (None, pd.NA)]
    lists += [np.array(lists[1]), list(np.array(lists[1]))]
    for form in (np.ma.masked_equal(X, 99), *lists, *tables):
        assert_array_equal(check_series(alt(), form, reset=True).raw()[:, 0], expected)


@all_three
@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
def test_accuracy_holds_at_any_scale_and_offset(make, gain, offset):
    X, y = data(n=150)
    X = gain * X + offset
    assert make().fit(X[:90], y[:90]).score(X[90:], y[90:]) > 0.93


@all_three
@pytest.mark.parametrize("fault", ["flat series", "dead channel", "empty channel", "spike"])
@few
@given(seed=seeds)
def test_faults_in_training_do_not_ruin_the_rest(make, fault, seed):
    X, y = data(seed, n=150)
    where, value = {
        "flat series": (np.s_[:4], 0.5),
        "dead channel": (np.s_[:90, 0], 3.0),
        "empty channel": (np.s_[:90, 0], np.nan),
        "spike": (np.s_[seed % 90, 0, seed % 48], 1e12),
    }[fault]
    X[where] = value
    model = make().fit(X[:90], y[:90])
    assert np.isfinite(model.transform(X)).all()
    assert np.isfinite(model.predict_proba(X)).all()
    assert model.score(X[90:], y[90:]) > 0.88


@pytest.mark.parametrize("noise", [0, 1e-9, 1e-3])
def test_brief_events_on_a_quiet_baseline_keep_their_height(noise):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = rng.normal(0, noise, (80, 1000))
    X[np.arange(80), rng.integers(100, 900, 80)] += 1 + 2 * y
    assert alt().fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.95


def test_a_channel_with_rare_events_is_not_taken_for_dead():
    X = np.zeros((5000, 1, 100))
    X[1, 0, 7] = 1e-9
    assert 0 < alt(output="raw").fit(X).scale_[0] <= 1e-9


LABELS = {
    "strings": np.array(["b", "A", "a"]),
    "digit strings": np.array(["10", "2", "-1"]),
    "objects": np.array(["x", "y", "z"], dtype=object),
    "StringDType": np.array(["b", "é", "a"], dtype="T"),
    "booleans": np.array([True, False, True]),
    "negative": np.array([-5, 0, -1], dtype=np.int8),
    "whole floats": np.array([1.0, -2.0, 3.0]),
    "categorical": pd.Categorical(["z", "x", "y"], categories=["z", "unused", "y", "x"]),
    "nullable": pd.array([3, 1, 2], dtype="Int64"),
}


@both
@pytest.mark.parametrize("kind", LABELS)
def test_labels_come_back_as_they_went_in(make, kind):
    X, codes = data()
    y = LABELS[kind][codes]
    found = make(class_weight={y[0]: 2}).fit(X, y).predict(X)
    assert found.dtype == np.asarray(y).dtype
    assert (found == np.asarray(y)).mean() > 0.95


@all_three
def test_a_class_of_one_and_a_class_of_identical_series(make):
    X, y = data()
    X[y == 2] = X[2]
    X[0], y[0] = np.linspace(-3, 3, 48), 7
    model = make(class_weight="balanced").fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 7]
    assert model.predict(X[[0, 2]]).tolist() == [7, 2]
    assert model.score(X, y) > 0.9


def spoil(index, value):
    X = data()[0]
    X[index] = value
    return X


@both
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (spoil((3, 1, 5), np.inf), "Series 3 holds infinity in channel 1 at time point 5. Replace"),
        (spoil(4, np.nan), "Series 4 is all NaN. Remove"),
        ([np.ones(5), np.ones(0)], "Series 1 is empty. Remove"),
        ([np.ones((2, 5)), np.ones((3, 5))], "Series 1 has 3 channels but series 0 has 2"),
        ([[[1, 2], [3]]], "Series 0 has channels of unequal length. Pad"),
        ([None, np.ones(5)], "Series 0 has shape"),
        (pd.DataFrame({"a": list(np.ones((60, 5)))}), "Column 'a'.*column by itself"),
        (np.ones(60), r"1-D.*reshape\(1, -1\)"),
        (np.ones((60, 2, 3, 4)), "4-D.*Merge the extra axes"),
        (pd.DataFrame({"t0": np.ones(60), "site": "7"}), "Column 'site'.*text.*leave it out"),
        (pl.DataFrame({"t0": np.ones(60), "site": ["a"] * 60}), "Column 'site'.*leave it out"),
        (pd.DataFrame({"t0": np.ones(60), "day": pd.Timestamp(0)}), "Column 'day'.*leave it out"),
        (pl.DataFrame({"t0": np.ones(60), "day": np.zeros(60, "M8[ms]")}), "Column 'day'"),
        (pa.table({"t0": np.ones(60), "site": ["a"] * 60}), "Column 'site'.*leave it out"),
        (np.array([[1.0, np.datetime64("2020")]] * 60, dtype=object), "not a real number"),
        (np.array([[1.0, pd.NaT]] * 60), "NaT at index"),
    ],
)
def test_bad_series_are_named(make, X, message):
    model = make()
    with pytest.raises(ValueError, match=message):
        model.fit(X, np.arange(60) % 2)
    assert vars(model) == vars(make())


@both
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a"] * 60, 'only one class.*outlier detector.*output="scaled"'),
        (["a", "b", None] * 20, "label of series 2 is missing"),
        (["a", np.nan, "b"] * 20, "label of series 1 is missing"),
        (np.array([0, 1, np.nan] * 20), "label of series 2 is missing"),
        (pd.Series(["a", pd.NA, "b"] * 20, dtype="string"), "label of series 1 is missing"),
        (pd.Categorical(["a", "b", None] * 20), "label of series 2 is missing"),
        (np.array(["a", None] * 30, np.dtypes.StringDType(na_object=None)), "series 1 is missing"),
        (["1", 1, 2] * 20, "mix text"),
        (np.linspace(0, 1, 60), "continuous.*ALTRegressor"),
        ([0, 1], "60 series but 2 labels"),
    ],
)
def test_bad_labels_are_named(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(data()[0], y)


@both
def test_shapes_at_predict_time(make):
    X, y = data()
    model = make().fit(X, y)
    assert model.score(X[..., :40], y) > 0.9
    with pytest.raises(ValueError, match=r"1 channel\(s\).*fitted on 2"):
        model.predict(X[:, :1])
    with pytest.raises(ValueError, match="Series 0 is all NaN"):
        model.fit(np.full((2, 3, 9), np.nan), [0, 1])
    assert model.score(X, y) > 0.9  # a failed fit leaves the last one
    with pytest.raises(ValueError, match=r"40 features.*expecting 48"):
        model.fit(X[:, 0], y).predict(X[:, 0, :40])


def test_the_advice_on_swapped_axes_works_on_what_was_passed():
    X, y = data()
    model = alt().fit(X, y)
    each = "[np.asarray(x).T for x in X]"
    for passed, cure in [
        (X[:2].transpose(0, 2, 1), "X.transpose(0, 2, 1)"),
        ([pd.DataFrame(x.T) for x in X[:2]], each),
        ([pl.DataFrame(x.T) for x in X[:2]], each),
        (pd.DataFrame(X[0].T), "np.asarray(X).T[None]"),
        (X[0], "X[None]"),
    ]:
        with pytest.raises(ValueError, match="was fitted on 2") as error:
            model.predict(passed)
        assert cure in str(error.value)
        assert ("transpose" in cure) == ("transpose" in str(error.value))
        found = model.predict_proba(eval(cure, {"X": passed, "np": np}))
        assert_allclose(found, model.predict_proba(X[: len(found)]), atol=1e-6)


@both
def test_time_first_input_gets_a_warning(make):
    X, y = make_series(6, 3, 200, random_state=0)
    with pytest.warns(UserWarning, match=r"X\.transpose\(0, 2, 1\)"):
        make().fit(X.transpose(0, 2, 1), y)


@both
@pytest.mark.parametrize(
    "columns",
    [range(48), np.arange(48) / 50, pd.to_timedelta(range(48), unit="s")],
    ids=["integers", "floats", "times"],
)
def test_columns_in_another_order_are_refused(make, columns):
    X, y = data(n_channels=1)
    table = pd.DataFrame(X[:, 0], columns=columns)
    model = make().fit(table, y)
    with pytest.raises(ValueError, match=r"another order.*X\[X_train.columns\]"):
        model.predict(table.iloc[:, ::-1])
    for same in (X[:, 0], pd.DataFrame(X[:, 0], columns=range(1, 49))):
        assert_array_equal(model.predict_proba(same), model.predict_proba(table))
    assert model.fit(table.iloc[:, ::-1], y).score(table.iloc[:, ::-1], y) > 0.9


@both
def test_a_series_in_a_column_is_not_taken_for_many_short_ones(make):
    X, y = data(n_channels=1)
    model = make().fit(X, y)
    for columns in (X[0].T, pd.DataFrame(X[0].T), X[:2, 0].T):
        with pytest.raises(ValueError, match=r"column\(s\).*pass X\.T"):
            model.predict(columns)
    assert model.score(X[:, 0, :40], y) > 0.9
    assert len(model.predict(X[0].T[:, None])) == 48


@pytest.mark.parametrize("dtype", [int, float, object])
def test_mostly_distinct_integers_are_a_regression_target(dtype):
    X, _ = data()
    target = np.random.default_rng(0).integers(1000, size=60)
    model = alt(output="scaled").fit(X, target.astype(dtype))
    assert not hasattr(model, "classes_")
    assert_array_equal(model.transform(X), alt(output="scaled").fit(X, target + 0.5).transform(X))
    assert holds_classes((np.arange(60) // 2).astype(dtype))
    assert holds_classes(target.astype(str))


def test_tuples_can_name_groups():
    groups = pd.Series([("b", 1), ("a", 2), ("b", 1), ("a", 1)])
    assert encode_groups(groups, 4).tolist() == [2, 1, 2, 0]
