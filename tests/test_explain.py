import numpy as np
import pandas as pd
import pytest
import torch
from estimators import alt, both, paper_alt, prism
from numpy.testing import assert_allclose, assert_array_equal

from tsfeat import ALTTransformer, PRISMClassifier
from tsfeat.datasets import make_bursts, make_series
from tsfeat.prism._network import rebuild_network
from tsfeat.prism._records import Architecture

HEADS = ["linear", "mlp", "transformer", "transformer-unpooled"]


@pytest.mark.parametrize(
    "model", [ALTTransformer(random_state=0), PRISMClassifier(max_epochs=60, random_state=0)]
)
def test_a_planted_burst_is_found(model):
    X, y, where = make_bursts(300, random_state=0)
    evidence = model.fit(X[:200], y[:200]).explain(X[200:])
    channel, time = np.divmod(evidence.reshape(100, -1).argmax(axis=1), 200)
    ranks_first = evidence.sum(axis=2).argmax(axis=1) == 1
    assert (ranks_first & (channel == 1) & where[np.arange(200, 300), time]).mean() >= 0.9


def logits_of_an_average_series(model):
    if isinstance(model, ALTTransformer):  # its scaled features are zero
        readout = model.model_.readout
        return readout.calibration.sharpness * readout.intercept + readout.calibration.shift
    network = rebuild_network(Architecture(**model.architecture_), model.weights_)
    with torch.no_grad():
        return network.classify(torch.tensor(model.mean_embedding_)[None])[0].numpy()


@pytest.mark.parametrize(
    ("model", "slack"),
    [(alt(families=[name]), 1e-3) for name in ("shape", "envelope", "spectrum", "covariance")]
    + [(alt(), 1e-3), (alt(max_laws=100), 1e-3), (prism(), 1e-3), (prism(mix_channels=True), 1e-3)]
    + [(prism(head=head), 0.25) for head in HEADS[1:]],
)
def test_evidence_adds_up_to_the_logit(model, slack):
    X, y = make_series(60, 2, 400, random_state=0)
    ragged = [x[:, : 330 + i if i < 58 else 60 - i] for i, x in enumerate(X)]
    logits = model.fit(ragged[:45], y[:45]).decision_function(ragged[45:])
    sums = np.array([evidence.sum() for evidence in model.explain(ragged[45:], target=1)])
    assert np.ptp(sums) > 1
    usual = logits_of_an_average_series(model)
    expected = logits[:, 1] - logits.mean(axis=1) - (usual[1] - usual.mean())
    assert_allclose(sums, expected, atol=slack)

    sums = [evidence.sum() for evidence in model.explain(ragged[45:], target=1, versus=2)]
    assert_allclose(sums, logits[:, 1] - logits[:, 2] - (usual[1] - usual[2]), atol=2 * slack)


@both
def test_versus_takes_one_label_or_one_for_each_series(make):
    X, codes = make_series(40, 1, 40, random_state=0)  # more than ALT traces at a time
    model = make().fit(X, np.array(["a", "b", "c"])[codes])
    _, second, first = model.classes_[model.predict_proba(X).argsort(axis=1)].T
    expected = model.explain(X, first, versus=second)
    assert_allclose(
        expected.sum(2), (model.explain(X) - model.explain(X, second)).sum(2), atol=1e-4
    )
    assert_allclose(model.explain(X, versus=second), expected)
    assert_allclose(model.explain(X, versus=first), -expected, atol=1e-7)  # the runner-up's case
    assert not model.explain(X, "a", versus="a").any()
    with pytest.raises(ValueError, match=r"versus='d' is not a class. Use one of \['a'"):
        model.explain(X, versus="d")
    with pytest.raises(ValueError, match=r"versus has shape \(2,\)"):
        model.explain(X, versus=["a", "b"])


def test_versus_points_to_what_tells_the_two_classes_apart():
    """Two classes share a tone in channel 0, and one of them has another in channel 1."""
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    X = rng.normal(size=(150, 2, 100))
    tones = np.sin(np.arange(100) + rng.uniform(0, 7, (150, 2, 1)))
    X += 2 * tones * (y[:, None] > np.arange(2))[:, :, None]
    model, probe = alt().fit(X[:120], y[:120]), X[120:][y[120:] == 1]
    for versus, channel in [(0, 0), (2, 1)]:
        by_channel = model.explain(probe, 1, versus=versus).sum(axis=2)
        assert (by_channel.argmax(axis=1) == channel).all()


@both
def test_evidence_has_the_shape_of_the_input(make):
    X, y = make_series(30, 1, 40, random_state=0)
    model = make().fit(X, np.array(["a", "b", "c"])[y])
    expected = model.explain(X)
    assert_allclose(model.explain(X, target=model.predict(X)), expected)
    assert_allclose(model.explain(pd.DataFrame(X[:, 0])), expected[:, 0])
    short, whole = model.explain([X[0, 0, :3], X[1]])
    assert_allclose(whole, expected[1], atol=1e-6)
    X[0, :, 3:] = np.nan
    assert_allclose(model.explain(X)[0, 0], np.pad(short, (0, 37)), atol=1e-6)
    with pytest.raises(ValueError, match=r"Use one of \['a', 'b', 'c'\]"):
        model.explain(X, target="d")


@pytest.mark.parametrize("model", [alt(), PRISMClassifier(max_epochs=150, random_state=0)])
@pytest.mark.parametrize("name", ["GunPoint", "Plane"])
def test_masking_the_top_tenth_hurts_more_than_a_random_tenth(shared, model, name):
    data = np.load(shared / f"data/univariate/{name}.npz")
    X, y = data["X_test"][:, 0], data["y_test"]
    evidence = model.fit(data["X_train"], data["y_train"]).explain(X)
    top = evidence > np.quantile(evidence, 0.9, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    moved = np.array([np.roll(mask, rng.integers(len(mask))) for mask in top])
    hurt, control = (model.score(np.where(mask, model.center_, X), y) for mask in (top, moved))
    assert hurt < control - 0.03


def test_the_table_of_laws_agrees_with_names_and_features():
    X, y, _ = make_bursts(100, random_state=0)
    table = pd.DataFrame(alt().fit(X, y).law_table())
    assert len(table) == 2048
    assert table.weight.sum() == pytest.approx(1)
    assert table.weight[table.channels == (1,)].sum() > 0.8
    assert table["class"].value_counts().to_dict() == {"fast": 1024, "slow": 1024}

    raw = alt(output="raw").fit(X, y)
    features = dict(zip(raw.get_feature_names_out(), raw.transform(X[:1])[0], strict=True))
    assert sum(name.startswith("law") for name in features) == 3 * 2048
    # Recompute a plain bank's wins from the table alone.
    banks = raw.model_.method.families[0]
    whole = ~banks.padded[:16] & (np.ptp(banks.parts[:16], axis=1) == 1)
    bank = table[(table.bank.isin(np.flatnonzero(whole))) & ~table.slope]
    bank = bank[bank.bank == bank.bank.iloc[0]]
    signal = bank.signs.iloc[0][0] * (X[0, 1] - raw.center_[1]) / raw.scale_[1]
    responses = np.array([np.correlate(signal, taps) for taps in bank.taps])
    names = [f"law{law}_r9l5k1_ch1_class{c}_wins" for law, c in bank[["law", "class"]].to_numpy()]
    wins = (responses == responses.max(axis=0)).mean(axis=1)
    assert_allclose([features[name] ** 2 for name in names], wins, atol=1e-6)


def test_the_papers_statistics_are_refused_with_the_reason():
    X, y = make_series(12, random_state=0)
    with pytest.raises(ValueError, match="needs statistics='auto'"):
        paper_alt().fit(X, y).explain(X)


def test_noise_channels_are_set_aside_only_for_real_labels():
    X, y = make_series(160, 1, 64, n_classes=2, noise=1.5, random_state=0)
    rng = np.random.default_rng(0)
    noisy = np.concatenate([rng.normal(size=(160, 60, 64)), X], axis=1)
    alone, beside = (alt().fit(x[:60], y[:60]).score(x[60:], y[60:]) for x in (X, noisy))
    assert beside > alone - 0.1

    def share_read(labels):
        table = alt().fit(noisy[:60], labels).law_table()
        return len(set().union(*table["channels"])) / 61

    assert_array_equal(np.median([share_read(rng.permutation(y[:60])) for _ in range(5)]), 1)
