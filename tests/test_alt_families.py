"""The default on the problems that real recordings pose."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from estimators import alt, paper_alt
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from tsfeat.datasets import make_series
from tsfeat.plot import FrequencyDisplay

FAMILIES = ["laws", "shape", "envelope", "spectrum", "covariance"]


@pytest.fixture
def rng():
    return np.random.default_rng(12345)


def sine(rng, frequencies, length):
    phase = rng.random((len(frequencies), 1))
    return np.sin(2 * np.pi * (frequencies[:, None] * np.arange(length) + phase))


def both_scores(X, y, n, groups=None):
    """The accuracy of the README's pipeline, and of `predict`."""
    model = make_pipeline(alt(), SVC()).fit(X[:n], y[:n], alttransformer__groups=groups)
    return np.array([model.score(X[n:], y[n:]), model[0].score(X[n:], y[n:])])


def test_close_tones_are_told_apart_and_shown_at_their_frequency(rng):
    y = np.arange(200) % 2
    X = 0.3 * sine(rng, (1000 + 20 * y) / 12_000, 8192) + rng.normal(size=(200, 8192))
    X = np.stack([rng.normal(size=X.shape), X], axis=1)
    model = alt().fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) >= 0.95
    assert max(model.family_weights_, key=model.family_weights_.get) == "spectrum"

    plt.switch_backend("agg")
    display = FrequencyDisplay.from_estimator(model, X[101:111:2], target=1, sampling_rate=12_000)
    display.figure_.canvas.draw()
    plt.close(display.figure_)
    total = sum(display.evidence.values())
    channel, peak = np.unravel_index(total.argmax(), total.shape)
    assert channel == 1
    assert 990 < 12_000 * display.frequencies[peak] < 1030
    assert total.sum() == pytest.approx(model.explain(X[101:111:2], 1).sum() / 5, rel=1e-3)


def test_wrong_labels_are_not_learned(rng):
    X, y = make_series(1500, n_classes=2, random_state=0)
    noisy = y ^ (rng.random(1500) < 0.2)
    model = alt().fit(X[:500], noisy[:500])
    assert model.score(X[500:], y[500:]) > 0.97
    assert log_loss(noisy[500:], model.predict_proba(X[500:])) < 0.54


def test_a_weak_source_shows_through_a_mix_of_stronger_ones(rng):
    y = np.arange(400) % 2
    sources = 5 * rng.normal(size=(400, 8, 256)) * np.exp(rng.normal(0, 0.3, (400, 8, 1)))
    sources[:, 0] = rng.normal(size=(400, 256)) * (1 + 0.5 * y[:, None])
    assert both_scores(rng.normal(size=(8, 8)) @ sources, y, 200).min() >= 0.85


def test_a_new_faint_tone_is_an_anomaly(rng):
    X = sine(rng, rng.normal(0.03, 0.001, 400), 1000) + rng.normal(0, 0.2, (400, 1000))
    odd = np.arange(400) >= 300
    X += 0.07 * odd[:, None] * sine(rng, np.full(400, 0.23), 1000)
    model = alt(output="scaled")
    neighbours = NearestNeighbors().fit(model.fit_transform(X[:200]))
    distances = neighbours.kneighbors(model.transform(X[200:]))[0].mean(axis=1)
    assert roc_auc_score(odd[200:], distances) >= 0.88


def test_gain_and_offset_cost_little(shared, rng):
    data = np.load(shared / "data/univariate/GunPoint.npz")
    X, y = np.vstack([data["X_train"], data["X_test"]]), np.r_[data["y_train"], data["y_test"]]
    spoiled = X * np.exp(rng.uniform(-1.1, 1.1, (200, 1, 1))) + rng.normal(0, 3, (200, 1, 1))
    assert (both_scores(spoiled, y, 50) >= both_scores(X, y, 50) - 0.05).all()


@pytest.mark.parametrize("make", [alt, paper_alt])
@pytest.mark.parametrize("fault", ["series", "stretch", "many", "units"])
@pytest.mark.parametrize("fill", [2147483647, 9.97e36, -9999])
def test_a_fill_value_does_not_flatten_the_other_series(make, fault, fill):
    X, y = make_series(130, 2, 100, noise=0.3, random_state=0)
    where = {"series": np.s_[0], "stretch": np.s_[0, :, :60], "many": np.s_[:30:6, :, 40:60]}
    spoiled = X[:30].copy()
    if fault == "units":
        spoiled[0] *= 1000
    else:
        spoiled[where[fault]] = fill
    model = make().fit(spoiled, y[:30])
    assert_allclose(model.scale_, X.std(), rtol=0.1)
    if make is alt or fault != "many":
        assert model.score(X[30:], y[30:]) >= 0.97


def test_series_that_repeat_by_nature_get_useful_votes(rng):
    X = rng.integers(2, size=(800, 6))
    assert both_scores(X, rng.permutation(64)[X @ 2 ** np.arange(6)] % 2, 500).min() > 0.95
    X = rng.poisson(0.2, (600, 40)) * (rng.random((600, 1)) > 0.4)
    assert both_scores(X, X.any(axis=1), 300).min() > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_a_few_recordings_a_class_still_serve_the_pipeline(seed):
    recordings, labels = make_series(46, 1, 200, n_classes=2, noise=1.5, random_state=seed)
    X = np.vstack([[x[:, t : t + 100] for t in range(0, 100, 10)] for x in recordings])
    pipeline, own = both_scores(X, labels.repeat(10), 60, groups=np.arange(60) // 10)
    assert pipeline > own - 0.03
    assert own > 0.8


def test_labels_shuffled_by_subject_do_not_leak(shared, rng):
    data = np.load(shared / "data/field/gait_parkinson.npz")
    X, groups = data["X"][::3], np.unique(data["groups"][::3], return_inverse=True)[1]
    scores = []
    for _ in range(4):
        y = rng.permutation(groups.max() + 1)[groups] % 2
        votes = alt().fit_transform(X, y, groups)
        scores.append(cross_val_score(SVC(), votes, y, groups=groups, cv=GroupKFold()).mean())
    assert np.mean(scores) < 0.55


@pytest.mark.parametrize(("name", "floor"), [("eeg_ssvep", 0.55), ("wrist_sleep", 0.62)])
def test_unseen_subjects(shared, name, floor):
    data = np.load(shared / f"data/field/{name}.npz")
    X, y, train = data["X"], data["y"], data["fold"] != 0
    model = alt(class_weight="balanced").fit(X[train], y[train], data["groups"][train])
    assert balanced_accuracy_score(y[~train], model.predict(X[~train])) > floor


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_classifies_and_names_its_columns(family, rng):
    X, y = make_series(120, 2, 96, noise=0.2, random_state=0)
    X[::5, 0, 7] = np.nan
    X = [x[:, : 70 + i % 26] for i, x in enumerate(X)]
    model = alt(families=[family], max_laws=256).fit(X[:60], y[:60])
    assert model.family_weights_ == {family: 1}
    assert model.score(X[60:], y[60:]) > 0.9
    assert len(model.law_table()["law"]) == (256 if family in FAMILIES[:3] else 0)
    raw = alt(families=[family], output="raw", max_laws=256).fit(X)
    assert len(set(raw.get_feature_names_out())) == raw.transform(X[:1]).shape[1]


@pytest.mark.parametrize("length", [1, 2, 3, 9])
def test_every_family_takes_the_shortest_series(length, rng):
    y = np.arange(60) % 2
    X = rng.normal(size=(60, 1, length)) + 8 * y[:, None, None]
    model = alt(families=FAMILIES).fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) == 1
    assert np.isfinite(model.explain(X[40:])).all()


def test_the_budget_is_shared_and_the_table_lists_every_law():
    X, y = make_series(30, 2, random_state=0)
    model = alt(max_laws=1024).fit(X, y)
    table = model.law_table()
    assert [table["family"].count(name) for name in FAMILIES] == [640, 256, 128, 0, 0]
    assert_array_equal(table["law"], np.arange(1024))
    assert_array_equal(np.bincount(table["bank"]), [8] * 128)
    assert list(model.family_weights_) == FAMILIES
    assert sum(model.family_weights_.values()) == pytest.approx(1)


@pytest.mark.parametrize("families", [[], "spectrum", ["laws", "fourier"]])
def test_unknown_families_are_refused(families):
    with pytest.raises(ValueError, match="a list from 'laws', 'shape'"):
        alt(families=families).fit(*make_series(12, random_state=0))


def test_probabilities_are_modest_about_new_subjects_when_groups_are_few(rng):
    subjects = np.arange(38).repeat(12)
    X = (rng.normal(size=(38, 40)) * 0.7)[subjects] + rng.normal(size=(456, 40))
    model = alt().fit(X[:216], subjects[:216] % 2, subjects[:216])
    assert log_loss(subjects[216:] % 2, model.predict_proba(X[216:])) < 0.85  # a coin has 0.69


def test_three_subjects_a_class_do_not_make_it_sure_of_new_ones(rng):
    subjects = np.arange(46).repeat(20)
    X = (rng.normal(size=(46, 40)) * 1.5)[subjects] + rng.normal(size=(920, 40))
    model = alt().fit(X[:120], subjects[:120] % 2, subjects[:120])
    assert log_loss(subjects[120:] % 2, model.predict_proba(X[120:])) < 0.95  # unsoftened, 1.15


@pytest.mark.parametrize("case", ["integers", "a tiny class"])
def test_copies_of_rich_series_do_not_leak(case, rng):
    X, y = np.tile(rng.normal(size=(80, 40)), (2, 1)), np.arange(160) % 2
    if case == "integers":
        X = np.rint(3 * X)
    else:
        X, y = np.vstack([X, rng.normal(size=(2, 40))[[0, 0, 1]]]), np.r_[y, 2, 2, 2]
    assert np.mean(alt().fit_transform(X, y).argmax(axis=1) == y) < 0.62


@pytest.mark.parametrize("ratio", [50, 1000])
def test_a_heavy_class_does_not_swallow_a_clearly_different_one(ratio):
    X, y = make_series(80, n_classes=2, random_state=0)
    assert alt(class_weight={1: ratio}).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.95
    heavy = np.r_[1e9, np.ones(39)]
    assert alt().fit(X[:40], y[:40], sample_weight=heavy).score(X[40:], y[40:]) > 0.9


def test_a_loud_rare_class_is_familiar():
    X, y = make_series(600, n_classes=2, random_state=0)
    y[::15] = 2
    X[y == 2] *= 40
    assert alt().fit(X[:300], y[:300]).score_samples(X[300:])[y[300:] == 2].mean() > 0.2


def test_a_fill_value_in_most_series():
    X, y = make_series(160, noise=0.3, random_state=0)
    X[np.arange(160) % 5 < 3, :, -1] = 9.97e36
    assert alt().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.95


@pytest.mark.filterwarnings("ignore:X has 12 channels")
def test_covariance_of_one_scale(rng):
    y = np.arange(100) % 2
    X = rng.normal(size=(100, 12, 7)) * (1 + 2 * y[:, None, None])
    assert alt(families=["covariance"]).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9
