from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from wearables import Centre

from tsfeat import RecordingClassifier
from tsfeat.recordings._smoothing import Smoother


def naive(smoother, p):
    """Sum over every sequence of labels."""
    evidence, context = (p / smoother.neutral) ** smoother.power, np.zeros(p.shape)
    for path in product(range(p.shape[1]), repeat=len(p)):
        chance = smoother.share[path[0]] * smoother.transitions[path[:-1], path[1:]].prod()
        for t, label in enumerate(path):
            context[t, label] += chance * np.delete(evidence[range(len(p)), path], t).prod()
    result = p * context / smoother.share
    return result / result.sum(axis=1, keepdims=True)


def test_matches_a_sum_over_all_paths():
    rng = np.random.default_rng(0)
    smoother = Smoother.learn([rng.integers(0, 3, 40)], np.array([0.2, 0.3, 0.5]), 8, 2)
    p = rng.dirichlet([3, 3, 3], 5)
    both_ways, forward = p.copy(), p.copy()
    smoother.smooth(both_ways)
    smoother.follow(forward, smoother.share.copy())
    assert_allclose(both_ways, naive(smoother, p))
    assert_allclose(forward[1:], [naive(smoother, p[: t + 1])[t] for t in range(1, 5)])


def test_transitions_are_counted_within_recordings():
    smoother = Smoother.learn([np.array([0, 0, 0, 1]), np.array([2, 2])], np.ones(3) / 3, 4, 1)
    counts = np.array([[3, 1.5, 0.5], [0.5, 1, 0.5], [0.5, 0.5, 2]])
    assert_allclose(smoother.transitions, counts / counts.sum(axis=1, keepdims=True))


def fit(y, step, sure):
    return RecordingClassifier(Centre(sure), window=40, step=step, channels=[0]).fit(y, y)


@pytest.mark.parametrize("step", [1, 5, 10])
def test_flicker_goes_but_brief_rare_events_stay(step):
    y = np.arange(20_000) // 2000 % 2
    for start in range(705, 20_000, 4000):
        y[start : start + 10] = 2  # a quarter of a window, and one reading in 400
    seen = y.copy()
    for start in range(1305, 20_000, 2000):
        seen[start : start + 10] = 1 - y[start]  # as brief, but such labels never were
    model = fit(y, step, sure=0.9)
    found = model.predict(seen)
    assert (found[710::4000] == 2).all()
    assert_array_equal(found[1310::2000], y[1310::2000])
    assert len(model.timeline(seen)) == 20
    assert len(model.set_params(smooth=False).timeline(seen)) == 40


def test_an_order_and_a_length_that_training_never_had_are_found():
    model = fit(np.repeat([0, 1, 2], 2000), step=10, sure=0.999)
    timeline = model.timeline(np.repeat([2, 0, 2, 1], [500, 60, 500, 500]))
    assert timeline["label"].tolist() == [2, 0, 2, 1]
