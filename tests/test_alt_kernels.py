"""The fast code against its naive twin, on the CPU and through torch."""

import json
import os
import platform
import subprocess
import sys

import naive_alt
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tsfeat import ALTTransformer
from tsfeat._core.input import check_series
from tsfeat.alt._laws import find_laws
from tsfeat.alt._model import run_model
from tsfeat.alt.paper._statistics import reduce_on_cpu

FAMILIES = ["laws", "shape", "envelope", "spectrum", "covariance"]
seeds = st.integers(0, 2**31)
# "cpu:0" is the processor too, but reached through the torch twin.
engines = pytest.mark.parametrize(
    "engine",
    [
        "cpu",
        "cpu:0",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
    ],
)
windows = st.lists(
    st.tuples(st.integers(2, 6), st.integers(1, 3), st.integers(1, 4)).map(
        lambda w: ((2 * w[0] - 2) * w[1] + 1, w[0], w[2])
    ),
    min_size=1,
    max_size=2,
)


def output(alt, X, engine):
    return run_model(alt.model_, check_series(alt, X, reset=False), 1, engine)


def walks(rng, n, n_channels, shortest, longest):
    lengths = rng.integers(shortest, longest + 1, n)
    return [rng.normal(size=(n_channels, t)).cumsum(axis=1) for t in lengths]


@given(seeds, st.sampled_from([2, 3, 4, 5, 12, 48]))
def test_laws_are_the_eigenvectors(seed, l):
    points = np.random.default_rng(seed).normal(size=(21, 2 * l - 1)).cumsum(axis=1) + 10
    expected = np.array([naive_alt.law(q) for q in points])
    assert_allclose(np.abs((find_laws(points) * expected).sum(axis=1)), 1, atol=1e-9)


@pytest.mark.parametrize("l", [2, 5, 30])
def test_stretches_with_many_laws_get_one_of_them_every_time(l):
    t = np.arange(2 * l - 1.0)
    points = np.array([0 * t, 0 * t + 3, 1e-200 + 0 * t, t == 0, (-1) ** t, 1e200 * 0.5**t])
    laws = find_laws(points)
    assert_allclose(np.linalg.norm(laws, axis=1), 1)
    for q, law in zip(points, laws, strict=True):
        assert np.abs(np.correlate(q, law)).max() <= 1e-12 * np.abs(q).max()
    assert_array_equal(find_laws(points[::-1])[::-1], laws)


@pytest.mark.parametrize("case", [0, 1])
@engines
def test_paper_features_match_the_authors(shared, case, engine):
    golden = json.loads((shared / "alt_golden.json").read_text())[case]
    data, rows = np.load(shared / golden["dataset"]), golden["learn_rows_of_train"]
    alt = ALTTransformer(golden["windows"], golden["statistics"], "raw", None, learn_size=1.0)
    alt.fit(data["X_train"][rows], data["y_train"][rows])
    found = output(alt, data["X_test"][golden["rows_of_test"]], engine)
    assert_allclose(found, np.reshape(golden["features"], found.shape), rtol=1e-3)


@engines
@given(
    seeds, windows, st.integers(1, 2), st.sampled_from(["mean", "all", "p0", "p5", "p62.5", "p100"])
)
def test_paper_features_match_the_naive_twin(engine, seed, windows, n_channels, row):
    rng = np.random.default_rng(seed)
    widest = max(windows)[0]
    learn, X = (walks(rng, n, n_channels, widest, widest + 25) for n in (5, 3))
    labels = ["b", "a", "b", "a", "c"]
    names = [f"{row}-{s}" for s in ("mean", "variance", "moment3", "moment4", "kurtosis")]
    alt = ALTTransformer(windows, names, "raw", None, learn_size=1.0).fit(learn, labels)
    shape = (-1, len(names), n_channels)
    found = output(alt, X, engine).reshape(shape)
    expected = naive_alt.paper_features(learn, labels, X, windows, names).reshape(shape)
    # Single precision bounds a response's error by the series' size, not by the response's own.
    root = np.sqrt(expected[:, 0]) + expected[:, 3] ** 0.125 + 1e-5
    for i, degree in enumerate([2, 4, 6, 8]):
        slack = 1e-3 * np.abs(expected[:, i]) + 2e-5 * degree * root ** (degree - 1)
        assert (np.abs(found[:, i] - expected[:, i]) <= slack).all()
    assert_allclose(found[:, 4][root > 0.02], expected[:, 4][root > 0.02], rtol=5e-3, atol=5e-3)


@given(seeds, st.integers(1, 200), st.sampled_from(["even", "ties", "zeros", "wide"]))
def test_percentiles_are_exact_whatever_the_spread(seed, n, spread):
    rng = np.random.default_rng(seed)
    values = {
        "even": rng.random(n),
        "ties": rng.integers(0, 4, n),
        "zeros": rng.random(n) * (rng.random(n) < 0.1),
        "wide": 10 ** rng.uniform(-30, 30, n),
    }[spread].astype(np.float32)
    # Against the row (0, 1), a law (0, v) responds with v.
    laws = np.zeros((14, 3, 16), dtype=np.float32)
    laws[:, 1] = np.resize(np.append(np.ones(3), values), (14, 16))
    shares = np.array([0, 0.05, 0.5, 0.97, 1])
    z, ranges = np.array([[0, 1]], dtype=np.float32), np.array([[[3, 3 + n]]])
    found = reduce_on_cpu(z, 0.0, np.array([1]), 1, 1, laws, ranges, shares, 0)
    assert_allclose(found.ravel(), np.quantile(values.astype(float) ** 2, shares), rtol=1e-12)


def assert_families_match(alt, X, engine):
    found = output(alt, X, engine)
    z = [((x - alt.center_[:, None]) / alt.scale_[:, None]).astype(np.float32) for x in X]
    for family, block in zip(alt.model_.method.families, alt.model_.method.blocks, strict=True):
        if family.name in ("spectrum", "covariance"):
            naive = getattr(naive_alt, f"{family.name}_features")
            expected = [naive(family, x) for x in z]
            assert_allclose(found[:, block.columns], expected, rtol=5e-3, atol=5e-3)
        else:
            assert_banks_match(
                family, [naive_alt.signal(family.name, x) for x in z], found[:, block.columns]
            )


def assert_banks_match(banks, z, found):
    # A near tie may fall either way in single precision, and nothing else may differ.
    slack = 1e-5 * max(1, *(np.abs(x).max() for x in z))
    low, exact, high = (
        np.array([naive_alt.bank_features(banks, x, side * slack) for x in z])
        for side in (-1, 0, 1)
    )
    assert np.isclose(found, exact, atol=2e-4).mean() > 0.98
    assert ((low - 1e-5 <= found) & (found <= high + 1e-5)).all()


@pytest.mark.parametrize("family", FAMILIES[:3])
@pytest.mark.parametrize("n_channels", [1, 3])
def test_each_law_is_the_smallest_eigenvector_of_a_stretch_of_its_class(n_channels, family):
    X, y = np.random.default_rng(0).normal(size=(4, n_channels, 40)), np.arange(4) % 2
    alt = ALTTransformer(output="raw", max_laws=128, random_state=0, families=[family]).fit(X, y)
    z = [naive_alt.signal(family, x) for x in (X - alt.center_[:, None]) / alt.scale_[:, None]]
    (banks,) = alt.model_.method.families
    for b, (l, s, _) in enumerate(banks.windows):
        views = [naive_alt.bank_view(banks, b, x, range(40)) for x in z]
        span = (2 * l - 2) * s + 1
        true = np.array(
            [[naive_alt.law(v[t : t + span : s]) for t in range(41 - span)] for v in views]
        )
        for law, origin in zip(banks.laws[b], banks.origins[b], strict=False):
            assert np.abs(true[y == origin] @ law).max() > 1 - 1e-6


@engines
@given(seeds, st.just("auto") | windows, st.sampled_from([1, 2, 9]), st.sampled_from([1, 7, 60]))
def test_each_family_matches_the_naive_twin(engine, seed, windows, n_channels, longest):
    rng = np.random.default_rng(seed)
    alt = ALTTransformer(windows, output="raw", max_laws=128, random_state=seed, families=FAMILIES)
    alt.fit(walks(rng, 6, n_channels, longest + 64 * (longest > 1), longest + 64))
    assert_families_match(alt, walks(rng, 3, n_channels, 1, longest), engine)


@engines
@pytest.mark.parametrize("windows", ["auto", [(9, 5, 1)], [(401, 3, 7), (7, 4, 300)]])
def test_long_and_flat_series_match_the_naive_twin(engine, windows):
    X = walks(np.random.default_rng(0), 4, 2, 700, 900)
    alt = ALTTransformer(windows, output="raw", max_laws=512, random_state=0).fit(X)
    assert_families_match(alt, [X[0] + 0.1, np.ones((2, 40))], engine)


def test_counts_do_not_overflow_on_very_long_series():
    X = np.random.default_rng(0).normal(size=(2, 1, 50))
    alt = ALTTransformer([(9, 5, 1)], output="raw", random_state=0, families=["laws"]).fit(X)
    flat = alt.transform(np.full((1, 1, 200_000), alt.center_[0])).reshape(16, 3, 8, 16)
    assert_allclose(flat[0, 0], alt.model_.method.families[0].thresholds[:16].T < 0, atol=1e-6)
    assert_allclose(flat[:, 1], 1, atol=1e-6)


@engines
@pytest.mark.parametrize("kind", ["scaled", "votes"])
def test_scaling_and_votes_follow_their_formulas(engine, kind):
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(30, 2, 40)), np.arange(30) % 3, 3 * rng.normal(size=(5, 2, 40))
    same = {"random_state": 0, "families": ["laws", "shape", "covariance"]}
    raw = ALTTransformer(output="raw", **same).fit(X, y)
    train = raw.transform(X).astype(float)
    mean, deviation = train.mean(axis=0), np.maximum(train.std(axis=0), 1e-3)
    alt = ALTTransformer(output=kind, **same).fit(X, y)
    limits = (-5, 5) if kind == "scaled" else (alt.model_.scaling.low, alt.model_.scaling.high)
    expected = ((raw.transform(new) - mean) / deviation).clip(*limits)
    if kind == "votes":
        expected = expected @ alt.model_.readout.coef.T + alt.model_.readout.intercept
    found = output(alt, new, engine)
    assert np.isclose(found, expected, atol=2e-3).mean() > 0.999
    # The rest are counts that torch rounded the other way, at one position in forty.
    assert_allclose(found, expected, atol=2e-3 if engine == "cpu" else 0.5)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 processor")
def test_kernels_are_right_without_avx512(tmp_path):
    # numba keeps the host's features, AVX-512 among them, unless they are cleared too.
    target = {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    chosen = "(laws or twin or percentiles or formulas) and not cpu:0"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        __file__,
        "-k",
        chosen,
    ]
    done = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
