"""Labels on single readings, in `segment` and in `RecordingClassifier`'s training."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyClassifier

from tsfeat import RecordingClassifier
from tsfeat.datasets import segment
from tsfeat.recordings import _training

T = np.arange(3600) / 360
BEATS = np.arange(200, 3400, 201)
KINDS = ["N", "N", "N", "V"] * 4


class Keeper(DummyClassifier):
    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return super().fit(X, y)


def marks(readings=BEATS, kinds=KINDS, background=None):
    labels = np.full(len(T), background, dtype=object)
    labels[readings] = kinds
    return labels


def centres(labels, rate, times=T, step=1):
    """Return the time at the centre of each window, and its label."""
    timing = {"times": [times], "rate": rate, "max_gap": 0.5}
    _, y, _, starts = segment([T], 20, step=step, labels=[labels], label_at="center", **timing)
    return starts + 10 / rate, y


@pytest.mark.parametrize("background", [None, "rest"])
@pytest.mark.parametrize("rate", [47, 100, 360, 500, 1000])
@pytest.mark.parametrize("step", [1, 7, None])
def test_each_event_gives_one_window_at_the_nearest_point(step, rate, background):
    when, y = centres(marks(background=background), rate, step=step)
    assert y[y != "rest"].tolist() == KINDS
    assert np.abs(when[y != "rest"] - T[BEATS]).max() <= 0.5 / rate + 1e-9


def test_events_without_times_get_their_windows_if_those_fit():
    labels = marks([9, 10, 15, 3590, 3591], ["a", "b", "c", "d", "e"])
    X, y, _, starts = segment(T, 20, labels=labels, label_at="center")
    assert y.tolist() == ["b", "c", "d"]
    assert starts.tolist() == [0, 5, 3580]
    assert_array_equal(X[:, 0, 10], T[[10, 15, 3590]])


@pytest.mark.filterwarnings("error")
def test_a_number_that_keeps_changing_is_no_series_of_events():
    target = np.sqrt(np.maximum(T, 0.1))
    _, y, _, starts = segment(T, 20, labels=target, label_at="center")
    assert_array_equal(starts, np.arange(0, 3600, 20))
    assert_array_equal(y, target[starts + 10])
    assert len(segment(T, 20, labels=target)[0]) == 180


def test_events_that_lose_to_the_majority_are_told_of():
    message = r"\['N', 'V'\] mark single readings.*label_at=\"center\""
    with pytest.raises(ValueError, match=message):
        segment(T, 20, labels=marks())
    with pytest.warns(UserWarning, match=message):
        segment(T, 20, labels=marks(background="rest"))


def test_events_follow_uneven_shuffled_times_across_a_dropout():
    rng = np.random.default_rng(0)
    times = T + rng.uniform(0, 0.002, len(T)) + 3.0037 * (T > 4.7)
    order = np.r_[1800:3600, :1800]
    when, y = centres(marks()[order], 100, times[order])
    assert y.tolist() == KINDS
    assert np.abs(when - times[BEATS]).max() <= 0.005


def test_events_on_one_point_share_a_window_unless_their_labels_differ():
    assert centres(marks([719, 721], "N"), 100)[0].tolist() == pytest.approx([2])
    assert centres(marks([720, 721], ["N", "V"]), 500)[1].tolist() == ["N", "V"]
    for pair in [719, 721], [720, 721]:
        with pytest.raises(ValueError, match=r"different labels but fall on one.*Raise rate"):
            centres(marks(pair, ["N", "V"]), 100)


def test_one_longer_trigger_does_not_cost_the_others():
    labels = marks(BEATS, "stim", background="rest")
    labels[BEATS[3] + 1] = "stim"
    when, y = centres(labels, 100)
    gaps = np.abs(when[y == "stim", None] - T[np.delete(BEATS, 3)])
    assert_array_equal((gaps <= 0.005 + 1e-9).sum(axis=0), 1)


def test_a_state_on_every_second_row_may_change_within_a_grid_step():
    when, y = centres(marks(np.arange(0, 3600, 2), np.repeat(["sit", "walk"], [901, 899])), 50)
    assert_allclose(np.diff(when), 1 / 50)
    assert set(y[when < 4.99]) == {"sit"} and set(y[when > 5.01]) == {"walk"}


@pytest.mark.parametrize("rate", [100, 500])
def test_stretches_hold_until_the_next_reading_however_short(rate):
    labels = np.random.default_rng(0).integers(0, 3, len(T))
    when, y = centres(labels, rate)
    assert_array_equal(y, labels[np.floor(when * 360 + 1e-6).astype(int)])


@pytest.mark.parametrize("thinned", [False, True])
@pytest.mark.parametrize("step", [1, None])
@pytest.mark.parametrize("rate", [100, 360, 500])
def test_the_classifier_trains_on_one_window_for_each_event(rate, step, thinned, monkeypatch):
    if thinned:
        monkeypatch.setattr(_training, "_FEW_VALUES", 0)
    model = RecordingClassifier(Keeper(), "0.5s", step, time="t", channels=["x"], rate=rate)
    inner = model.fit(pd.DataFrame({"t": T, "x": T}), marks()).estimator_
    assert inner.y_.tolist() == KINDS
    assert_allclose(inner.X_[:, 0, model.window_ // 2], T[BEATS], atol=0.5 / rate + 1e-3)


def test_crowded_events_are_thinned_like_other_windows(monkeypatch):
    monkeypatch.setattr(_training, "_FEW_VALUES", 0)
    labels = marks(np.arange(0, 3600, 2), np.repeat(["sit", "walk"], 900))
    model = RecordingClassifier(Keeper(), 160, channels=[0]).fit(T[:, None], labels)
    assert_allclose(np.diff(model.estimator_.X_[:, 0, 0]), 20 / 360)
