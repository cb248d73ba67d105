"""The read-out, against scikit-learn's ridge refitted without each fold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from tsfeat._core import checks
from tsfeat.alt.readout import (
    Block,
    Problem,
    Trial,
    _algebra,
    _choosing,
    _fitting,
    _parts,
    fit_readout,
    thin,
)


def solve(x, blocks, targets, weights, fold, trial_rows=None):
    rng, rows = np.random.default_rng(0), np.arange(len(x)) if trial_rows is None else trial_rows
    x = x.astype(np.float32)
    problem = Problem(x.__getitem__, blocks, targets, weights, fold)
    return fit_readout(problem, Trial(rows, weights[rows], fold[rows]), rng)


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "d"), [(40, 70), (70, 20), (600, 700)])
def test_a_block_equals_refitting_without_each_fold(n, d, weighted, sampled, monkeypatch):
    monkeypatch.setattr(_choosing, "_PENALTIES", (0.1,))
    monkeypatch.setattr(_fitting, "_SHARPENED_ROWS", 0)
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=(n, d)) + 0.3, np.sign(rng.normal(size=(n, 3)) + 0.5)
    weights, fold = rng.uniform(0.1, 3, n) if weighted else np.ones(n), rng.permutation(n) % 3
    weights /= weights.mean()
    rows = np.arange(0, n, 2) if sampled else None
    found = solve(x, [Block("x", slice(0, d))], targets, weights, fold, rows)
    ridge = Ridge(alpha=0.1 * np.trace(np.cov(x.T, aweights=weights, ddof=0)))
    expected = ridge.fit(x, targets, weights).predict(x)
    assert_allclose(x @ found.coef.T + found.intercept, expected, atol=1e-3)
    assert_allclose(found.fitted, expected, atol=1e-3)
    for out in (fold == f for f in range(3)):
        ridge.fit(x[~out], targets[~out], weights[~out])
        assert_allclose(found.held_out[out], ridge.predict(x[out]), atol=2e-3)


def redundant_problem(n=900, d=800):
    rng = np.random.default_rng(0)
    causes, weights = rng.normal(size=(n, 30)), rng.uniform(0.1, 3, n)
    x = np.tanh(causes @ rng.normal(size=(30, d)) / 4 + rng.normal(size=d))
    targets = np.column_stack([np.sign(causes[:, :2] + 0.5), np.ones(n)])
    blocks = [Block("x", slice(0, d), redundant=True)]
    return x, blocks, targets, weights / weights.mean(), rng.permutation(n) % 3


@pytest.mark.parametrize(("steps", "most"), [(2, 0.15), (25, 0.002)])
def test_the_parts_of_a_redundant_block_lead_to_its_ridge(steps, most, monkeypatch):
    monkeypatch.setattr(_choosing, "_PENALTIES", (1.0,))
    monkeypatch.setattr(_parts, "count_steps", lambda _: steps)
    monkeypatch.setattr(_parts, "_PIECE_VALUES", 800 * 700)
    x, _, targets, weights, fold = arguments = redundant_problem()
    found = solve(*arguments, np.arange(0, 900, 3) + np.arange(300) % 3)
    assert not _fitting._is_for_kernel(arguments[1][0], 900, 3, 3)
    assert_allclose(found.fitted, x @ found.coef.T + found.intercept, atol=1e-3)
    ridge = Ridge(alpha=np.trace(np.cov(x.T, aweights=weights, ddof=0)))
    pairs = [(found.fitted, ridge.fit(x, targets, weights).predict(x))]
    for out in (fold == f for f in range(3)):
        ridge.fit(x[~out], targets[~out], weights[~out])
        pairs.append((found.held_out[out], ridge.predict(x[out])))
    for scores, exact in pairs:
        assert np.sqrt(np.mean((scores - exact) ** 2)) < most


def test_the_parts_held_out_scores_have_not_seen_their_targets(monkeypatch):
    monkeypatch.setattr(_choosing, "_PENALTIES", (0.1,))
    x, blocks, targets, weights, fold = redundant_problem()
    before = solve(x, blocks, targets, weights, fold, np.arange(300))
    targets[fold == 1] *= -1
    after = solve(x, blocks, targets, weights, fold, np.arange(300))
    assert_allclose(after.held_out[fold == 1], before.held_out[fold == 1], atol=1e-4)
    assert np.abs(after.held_out - before.held_out)[fold == 0].mean() > 0.3


def test_a_small_set_is_fitted_again_with_its_telling_features_enlarged(monkeypatch):
    monkeypatch.setattr(_choosing, "_PENALTIES", (0.1,))
    rng, codes = np.random.default_rng(0), np.arange(45) % 3
    x, targets = rng.normal(size=(45, 200)) + 0.3, 2 * np.eye(3)[codes] - 1
    x[:, 0] += 3 * codes
    arguments = x, [Block("x", slice(0, 200))], targets, np.ones(45), np.arange(45) % 5
    found = solve(*arguments)
    share = np.var([x[codes == c].mean(axis=0) for c in range(3)], axis=0) / x.var(axis=0)
    scaled = x * np.sqrt((share + share.mean()) / (1.05 - share))
    ridge = Ridge(alpha=0.1 * scaled.var(axis=0).sum()).fit(scaled, targets)
    assert_allclose(x @ found.coef.T + found.intercept, ridge.predict(scaled), atol=1e-3)
    monkeypatch.setattr(_fitting, "_SHARPENED_ROWS", 0)
    assert_array_equal(found.held_out, solve(*arguments).held_out)


def test_the_share_goes_to_the_block_that_predicts():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 60))
    blocks = [Block("noise", slice(0, 30), prior=6), Block("signal", slice(30, 60), prior=1)]
    found = solve(x, blocks, x[:, 30:33], np.ones(600), np.arange(600) % 5)
    assert found.shares[1] > 0.55
    assert found.shares.sum() == pytest.approx(1)


def test_a_sparse_block_finds_its_few_features_and_does_not_leak():
    rng = np.random.default_rng(0)
    x, targets = rng.normal(size=(200, 3000)), rng.choice([-1.0, 1], (200, 1))
    arguments = [Block("x", slice(0, 3000), sparse=True)], targets, np.ones(200), np.arange(200) % 5
    before = solve(x, *arguments)
    assert np.mean(np.sign(before.held_out) == targets) < 0.6 < np.mean(before.fitted * targets > 0)
    x[:, 7] += 2 * targets[:, 0]
    assert np.mean(np.sign(solve(x, *arguments).held_out) == targets) > 0.93


def test_a_sparse_block_survives_a_sample_from_one_fold(monkeypatch):
    monkeypatch.setattr(_parts, "_EMPHASIS_ROWS", 50)
    rng = np.random.default_rng(0)
    x, fold = rng.normal(size=(2000, 20)), 1 * (np.arange(2000) == 0)
    found = solve(x, [Block("x", slice(0, 20), sparse=True)], x[:, :1], np.ones(2000), fold)
    assert_allclose(found.fitted, x[:, :1], atol=0.05)
    assert np.isfinite(found.held_out).all()


def test_the_size_check_counts_only_the_features_that_a_sparse_block_keeps(monkeypatch):
    monkeypatch.setattr(checks, "_container_limits", lambda: [2**30])
    _fitting.check_size(20, [Block("x", slice(0, 6000), sparse=True)], 3)
    with pytest.raises(ValueError, match="Lower max_laws"):
        _fitting.check_size(20_000, [Block("x", slice(0, 6000))], 3)


def test_thinning_keeps_heavy_rows_and_the_weighted_mean():
    rng = np.random.default_rng(0)
    rare = np.arange(20_000) < 100
    weights = np.where(rare, 50.0, 1)
    rows, kept = thin(weights, 800, rng)
    assert_array_equal(rows[:100], np.arange(100))
    assert 700 < len(rows) < 900
    assert np.average(rare[rows], weights=kept) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("n", [20, 200])
def test_every_route_of_the_solve_agrees_with_numpy(n, n_targets):
    rng = np.random.default_rng(0)
    x, right = rng.normal(size=(n, 3 * n)).astype(np.float32), rng.normal(size=(n, n_targets))
    found = _algebra.solve(_algebra.factorise(_algebra.kernel_of(x)), right)
    assert_allclose(found, np.linalg.solve(x @ x.T, right), atol=1e-5)
