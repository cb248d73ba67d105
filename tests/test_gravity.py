import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from tsfeat import ALTTransformer
from tsfeat.preprocessing import GravityAligner

TRIADS = [(4, 5, 6), (0, 1, 2)]
X = np.random.default_rng(0).normal(size=(12, 7, 30))
X[:, 6] += 9.8


def naive(x):
    complete = [v for v in x[4:].T if not np.isnan(v).any()]
    up = np.mean(complete, axis=0) / np.linalg.norm(np.mean(complete, axis=0))
    out = []
    for triad in TRIADS:
        out.append([v @ up for v in x[list(triad)].T])
        out.append([np.linalg.norm(np.cross(v, up)) for v in x[list(triad)].T])
    return np.array([*out, x[3]])


def turned(X):
    out, turns = X.copy(), Rotation.random(len(X), random_state=0).as_matrix()
    for triad in TRIADS:
        out[:, triad] = turns @ X[:, triad]
    return out


def test_matches_the_definition_with_gaps_and_padding():
    holed = X.copy()
    holed[0, 5, 3] = holed[1, 0, 4] = holed[2, :, 20:] = np.nan
    before = holed.copy()
    assert_allclose(GravityAligner(TRIADS).fit_transform(holed), [naive(x) for x in holed])
    assert_array_equal(holed, before)


def test_turning_the_device_changes_nothing():
    aligner = GravityAligner(TRIADS).fit(X)
    assert_allclose(aligner.transform(turned(X)), aligner.transform(X), atol=1e-12)
    y = np.arange(12) % 2
    model = make_pipeline(aligner, ALTTransformer(max_laws=64, random_state=0))
    model.set_output(transform="pandas").fit(X, y)
    assert_array_equal(model.predict(turned(X)), model.predict(X))


@pytest.mark.parametrize(
    "form",
    [list, np.ndarray.tolist, torch.tensor, np.ma.array, np.float32, lambda X: pd.Series(list(X))],
)
def test_takes_every_form(form):
    found = GravityAligner(TRIADS).fit_transform(form(X))
    assert_allclose(found, [naive(x) for x in X], atol=1e-5)


def test_unequal_lengths_integers_and_free_fall():
    ragged = [(1000 * x[:, : 5 + i]).astype(np.int16) for i, x in enumerate(X)]
    aligner = pickle.loads(pickle.dumps(GravityAligner(TRIADS).fit(X)))
    for found, x in zip(aligner.transform(ragged), ragged, strict=True):
        assert_allclose(found, naive(x.astype(float)), rtol=1e-5)
    weightless = np.array([[[3.0, -3, 3, -3], [4, -4, 4, -4], [0, 0, 0, 0]]])
    assert GravityAligner((0, 1, 2)).fit_transform(weightless).tolist() == [[[0] * 4, [5] * 4]]


@pytest.mark.parametrize(
    "triads", [[], [(0, 1)], [(0, 1, 7)], [(0, 1, 2), (2, 3, 4)], [(0, 1, 2), (3, 4)], "xyz", None]
)
def test_bad_triads_are_refused(triads):
    with pytest.raises(ValueError, match=r"triads=.*three different channels"):
        GravityAligner(triads).fit(X)


def test_other_channels_are_refused():
    with pytest.raises(ValueError, match="among the 1 of X"):
        GravityAligner().fit(X[:, 0])
    with pytest.raises(ValueError, match="6 channel"):
        GravityAligner().fit(X).transform(X[:, :6])


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_transformers_unfitted,
    ],
)
def test_scikit_learn_checks_that_need_no_table(check):
    check("GravityAligner", GravityAligner())
