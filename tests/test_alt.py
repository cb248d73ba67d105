"""`ALTTransformer` as users meet it."""

import os
import random
import subprocess
import sys
import threading
from dataclasses import replace

import naive_alt
import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import adjusted_rand_score, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn_checks import EXTRA_CHECKS, weights_are_not_repeats

from tsfeat import ALTTransformer
from tsfeat._core.input import check_series
from tsfeat.alt import _fitting
from tsfeat.alt._model import run_model
from tsfeat.alt.readout import _choosing
from tsfeat.datasets import make_series

PAPER = {"windows": [(9, 5, 1), (25, 4, 2)], "statistics": ["mean-mean", "p5-mean", "p5-kurtosis"]}
both_methods = pytest.mark.parametrize("method", [{}, PAPER], ids=["ours", "paper"])
OUTPUTS = ["votes", "scaled", "raw"]
CHECKED = [ALTTransformer(output=output) for output in OUTPUTS] + [
    ALTTransformer(statistics=["mean-mean", "p5-mean"], output=output) for output in OUTPUTS[1:]
]


@parametrize_with_checks(CHECKED, expected_failed_checks=weights_are_not_repeats)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("check", EXTRA_CHECKS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_names_and_set_output(output, check):
    check("ALTTransformer", ALTTransformer(output=output, max_laws=128, random_state=0))


@pytest.mark.parametrize("form", ["table", "array", "list", "padded"])
def test_grid_search_in_processes(form):
    X, y = make_series(36, n_timepoints=64, noise=0.2, random_state=0)
    ragged = [x[:, : 48 + i % 16] for i, x in enumerate(X)]
    padded = np.where(np.arange(64) < 48 + np.arange(36)[:, None, None] % 16, X, np.nan)
    padded[::3, 0, 9] = np.nan
    X = {"table": X[:, 0], "array": X, "list": ragged, "padded": padded}[form]
    grid = {
        "alt__windows": ["auto", [(17, 5, 1)]],
        "alt__statistics": ["auto", ["mean-mean", "p5-mean"]],
        "svm": [SVC(), KNeighborsClassifier()],
    }
    pipeline = Pipeline([("alt", ALTTransformer(random_state=0)), ("svm", SVC())])
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.cv_results_["mean_test_score"].min() > 0.7
    assert search.best_score_ > 0.95


@both_methods
@pytest.mark.parametrize("output", OUTPUTS)
def test_same_seed_same_result_for_any_n_jobs_and_no_global_change(method, output, capsys):
    X, y = make_series(150, 2, 100, random_state=0)

    def state():
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        numpy_state = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return random.getstate(), numpy_state, threading.active_count(), pools

    before = state()
    one, two = (ALTTransformer(**method, output=output, n_jobs=n, random_state=0) for n in (1, 2))
    expected = one.fit_transform(X[:100], y[:100])
    assert_array_equal(two.fit(X[:100], y[:100]).transform(X[:100]), expected)
    assert_array_equal(two.transform(X), one.transform(X))
    other = ALTTransformer(**method, output=output).fit_transform(X[:100], y[:100])
    assert not np.array_equal(other, expected)
    assert state() == before
    assert capsys.readouterr() == ("", "")


def test_a_large_fit_is_the_same_for_any_n_jobs():
    X, y = make_series(1100, 2, 24, noise=1, random_state=0)
    one, three = (ALTTransformer(n_jobs=n, random_state=0) for n in (1, 3))
    assert_array_equal(one.fit_transform(X, y), three.fit_transform(X, y))
    assert_array_equal(one.decision_function(X[:50] + 0.1), three.decision_function(X[:50] + 0.1))


def test_verbose_shows_a_bar(capsys):
    ALTTransformer(verbose=1).fit(*make_series(20, random_state=0))
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("method", [{}, PAPER, PAPER | {"learn_size": 1.0, "max_laws": None}])
@pytest.mark.parametrize("copies", [1, 2])
def test_shuffled_labels_do_not_leak(method, copies):
    scores = []
    for seed in range(6):
        X, y = make_series(160, n_timepoints=48, n_classes=2, random_state=seed)
        y = np.random.default_rng(seed).permutation(y)
        alt = ALTTransformer(**method, random_state=seed).fit(
            np.tile(X, (copies, 1, 1)), np.tile(y, copies)
        )
        scores.append(cross_val_score(SVC(), alt.transform(X), y).mean())
    assert np.mean(scores) < 0.55


@pytest.mark.parametrize("method", [{}, PAPER | {"learn_size": 1.0, "max_laws": None}])
def test_groups_stop_near_copies_from_leaking(method):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(120), 3)
    X, y = rng.normal(size=(120, 48))[groups] + rng.normal(0, 1e-3, (360, 48)), groups % 2

    def score(**given):
        votes = ALTTransformer(**method, random_state=0).fit_transform(X, y, **given)
        return cross_val_score(SVC(), votes, y, groups=groups, cv=GroupKFold()).mean()

    assert score(groups=groups) < 0.62 < score()


@pytest.mark.parametrize(("n_groups", "copies"), [(2, 1), (5, 1), (400, 2)])
def test_few_groups_and_copies_across_groups_do_not_leak(n_groups, copies):
    scores = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(200, 40)), rng.permutation(200) % 2
        groups = np.arange(200 * copies) % n_groups
        alt = ALTTransformer(random_state=seed)
        votes = alt.fit_transform(np.tile(X, (copies, 1)), np.tile(y, copies), groups)
        scores.append(cross_val_score(SVC(), votes[:200], y).mean())
    assert np.mean(scores) < 0.55


@pytest.mark.parametrize("max_laws", [24, 32, 56, 64, 100, 520])
def test_small_budgets_predict_as_they_were_fitted(max_laws):
    X, y = make_series(90, random_state=0)
    alt = ALTTransformer(max_laws=max_laws, random_state=0).fit(X[:60], y[:60])
    assert alt.score(X[60:], y[60:]) > 0.8


def test_learn_series_meet_only_the_other_halfs_laws():
    X, y = make_series(4, n_timepoints=30, n_classes=2, random_state=0)
    alt = ALTTransformer(**PAPER, output="raw", max_laws=None, learn_size=1.0, random_state=0)
    found = alt.fit_transform(X, y)[0]
    options = [naive_alt.paper_features(X[[2, i]], [0, 1], X[:1], **PAPER)[0] for i in (1, 3)]
    assert any(np.allclose(found, expected, rtol=1e-2) for expected in options)


def test_predictions_are_computed_not_looked_up():
    X, y = make_series(30, noise=3, random_state=0)
    alt = ALTTransformer(random_state=0).fit(X, y)
    assert_allclose(alt.predict_proba(X), alt.predict_proba(X + 1e-6), atol=1e-3)
    assert np.abs(alt.transform(X) - alt.transform(X + 1e-6)).max() > 0.3


@pytest.mark.parametrize("groups", [np.zeros(150), np.arange(150) % 3, np.arange(150) > 0])
@pytest.mark.parametrize("max_laws", [32, "auto"])
def test_groups_that_hold_whole_classes_stay_learnable(groups, max_laws):
    X, y = make_series(150, noise=0.1, random_state=0)
    votes = ALTTransformer(max_laws=max_laws, random_state=0).fit_transform(X, y, groups)
    assert (votes.argmax(axis=1) == y).mean() > 0.9


def test_features_too_many_to_hold_still_give_the_ridge_solution(monkeypatch):
    monkeypatch.setattr(_fitting, "_KEPT_FEATURES", 192 * 400)
    X, y = make_series(702, n_timepoints=32, noise=1, random_state=0)
    monkeypatch.setattr(_choosing, "_PENALTIES", (0.01,))
    alt = ALTTransformer(max_laws=64, random_state=0, families=["laws"])
    alt.fit(X, y, groups=np.arange(702))  # with groups, the penalty is taken as it was chosen
    x = run_model(replace(alt.model_, readout=None), check_series(alt, X, reset=False))
    ridge = Ridge(alpha=0.01 * x.var(axis=0).sum()).fit(x.astype(float), 2 * np.eye(3)[y] - 1)
    assert_allclose(alt.model_.readout.coef, ridge.coef_, atol=1e-3)


def test_without_class_labels():
    X, y = make_series(90, noise=0.3, random_state=0)
    alt = ALTTransformer(output="scaled", random_state=0)
    assert not is_classifier(alt)
    assert not any(hasattr(alt, name) for name in ("predict", "predict_proba", "score"))
    clusters = make_pipeline(alt, KMeans(3, n_init=3, random_state=0)).fit_predict(X)
    assert adjusted_rand_score(y, clusters) > 0.95
    gain = np.random.default_rng(0).uniform(1, 5, 90)
    assert (
        cross_val_score(make_pipeline(alt, RidgeCV()), X * gain[:, None, None], gain).mean() > 0.7
    )


def test_learn_indices_are_stratified_and_budgets_hold():
    X, y = make_series(120, 2, random_state=0)
    alt = ALTTransformer(**PAPER, max_laws=1000, random_state=0).fit(X, y)
    assert np.bincount(y[alt.learn_indices_]).tolist() == [10, 10, 10]
    assert 990 <= sum(2 * pool.counts[0].sum() for pool in alt.model_.method.pools) <= 1000
    for budget in (8, 100, 512, 1000):
        alt = ALTTransformer(output="raw", max_laws=budget).fit(X, y)
        assert (
            0.85 * budget
            <= sum(name.startswith("law") for name in alt.get_feature_names_out()) / 3
            <= budget
        )
    assert_array_equal(alt.learn_indices_, np.arange(120))


def test_paper_names_follow_the_columns():
    X, y = make_series(12, 2, random_state=0)
    names = ALTTransformer(**PAPER, output="raw").fit(X, y).get_feature_names_out()
    assert len(names) == 2 * 3 * 3 * 2
    assert names[1] == "window0_r9l5k1_class0_mean-mean_ch1"
    assert names[-1] == "window1_r25l4k2_class2_p5-kurtosis_ch1"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"windows": [(24, 4, 1)]}, r"\(19, 4, 1\) and \(25, 4, 1\)"),
        ({"windows": [(3, 4, 1)]}, r"valid: \(7, 4, 1\)\.$"),
        ({"windows": (25, 4, 1)}, "list of triples"),
        ({"windows": []}, "list of triples"),
        ({"windows": [(5, 1, 1)]}, "l >= 2"),
        ({"windows": [(25.0, 4, 1)]}, "integers"),
        ({"windows": [(201, 2, 1)], "statistics": ["p5-mean"]}, "at most 128 .* needs 201"),
        ({"windows": [(9, 5, 2**63)]}, "below 2"),
        ({"statistics": "p5-mean"}, "a list such as"),
        ({"statistics": ["p101-mean"]}, "'p0' to 'p100'"),
        ({"output": "features"}, "'votes', 'scaled', 'raw'"),
        ({"max_laws": None}, "needs the paper's statistics"),
        ({"max_laws": 7}, "at least 8"),
        ({"max_laws": 11, **PAPER}, "at least 12"),
        ({"max_laws": 10**12}, "GB.*Lower max_laws"),
        ({"learn_size": 0}, "above 0"),
        ({"class_weight": {"a": 1}}, r"Use the labels \[0, 1, 2\]"),
        ({"class_weight": "balanced", "output": "raw"}, "classifier that follows"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"device": "gpu"}, "'cuda'"),
        ({"device": "cuda:99"}, "no such GPU"),
        ({"random_state": -1}, "random_state"),
        ({"verbose": "yes"}, "0 or 1"),
    ],
)
def test_bad_parameters_name_the_cure(parameters, message):
    with pytest.raises(ValueError, match=message):
        ALTTransformer(**parameters).fit(*make_series(12, random_state=0))


def test_every_law_of_a_huge_set_is_refused_at_once():
    X, y = make_series(40, n_timepoints=100_000, random_state=0)
    alt = ALTTransformer([(49_999, 25_000, 1)] * 50, ["p5-mean"], max_laws=None, learn_size=1.0)
    with pytest.raises(ValueError, match=r"laws would take [\d,.]+ GB.*Lower max_laws"):
        alt.fit(X, y)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_papers_method_with_every_law(n_jobs):
    # Counting the work that follows the signal, unlike timing it, does not depend on the machine.
    program = f"""
import os, signal
from tsfeat import ALTTransformer
from tsfeat.alt.paper import PaperMethod
from tsfeat.datasets import make_series
run, sizes = PaperMethod.run, []
def interrupted(self, z, *rest):
    sizes.append(len(z))
    if len(sizes) == 1:
        os.kill(os.getpid(), signal.SIGINT)
    return run(self, z, *rest)
PaperMethod.run = interrupted
alt = ALTTransformer(statistics=["p5-mean"], max_laws=None, n_jobs={n_jobs})
try:
    alt.fit(*make_series(5000, random_state=0))
except KeyboardInterrupt:
    print(sum(sizes), hasattr(alt, "model_"))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    n_started, fitted = done.stdout.split()
    assert 0 < int(n_started) <= 16
    assert fitted == "False"


def test_balanced_weights_find_rare_seizures(shared):
    data = np.load(shared / "data/large/Epilepsy2.npz")
    X, y = data["X_test"][:5000], data["y_test"][:5000]
    train = np.r_[np.flatnonzero(y == "0")[:20], np.flatnonzero(y == "1")[:980]]
    alt = ALTTransformer(class_weight="balanced", random_state=0).fit(X[train], y[train])
    assert recall_score(y[2000:], alt.predict(X[2000:]), average=None).min() >= 0.85


@pytest.mark.parametrize(
    ("name", "floor"),
    [("univariate/GunPoint", 0.98), ("multivariate/ERing", 0.95), ("ragged/JapaneseVowels", 0.96)],
)
def test_accuracy_on_real_data(shared, name, floor):
    data = np.load(shared / f"data/{name}.npz")
    model = make_pipeline(ALTTransformer(random_state=0), SVC()).fit(
        data["X_train"], data["y_train"]
    )
    assert model.score(data["X_test"], data["y_test"]) >= floor
