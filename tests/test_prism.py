import naive_prism
import numpy as np
import pytest
import torch
from estimators import prism
from sklearn.metrics import recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn_checks import EXTRA_CHECKS
from skorch.callbacks import Callback, EarlyStopping, EpochScoring

from tsfeat import PRISMClassifier
from tsfeat.datasets import make_series
from tsfeat.prism import PRISM
from tsfeat.prism._validation import hold_out

SMALL = {"kernel_sizes": (3, 9), "n_filters": 2, "embed_dim": 16}


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    "options", [{}, {"symmetric": False}, {"mix_channels": True}, {"batch_norm": True}]
)
def test_equals_the_literal_layers_in_output_and_gradient(fused, options):
    generator = torch.Generator().manual_seed(0)
    front = PRISM(2, **SMALL, **options, dropout=0, fused=fused, generator=generator)
    x = torch.randn(3, 2, 150, generator=generator)
    probe = torch.randn(3, 2, 16, generator=generator)
    w = dict(front.named_parameters())
    literal = naive_prism.embed(w, x, [3, 3, 9, 9], options.get("symmetric", True))
    ours, theirs = (
        (out, *torch.autograd.grad(out, list(w.values()), probe)) for out in (front(x), literal)
    )
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("head", ["linear", "mlp", "transformer", "transformer-unpooled"])
def test_heads_learn_ragged_series_repeatably(head):
    X, y = make_series(90, 2, 64, random_state=0)
    X[::2, :, 50:] = np.nan
    state = torch.get_rng_state()
    settings = {"head": head, "max_epochs": 20, "batch_size": 16, "validation_fraction": 0.2}
    a, b = (PRISMClassifier(**SMALL, **settings, random_state=0).fit(X, y) for _ in range(2))
    assert a.score(X, y) > 0.9
    np.testing.assert_array_equal(a.predict_proba(X), b.predict_proba(X))
    np.testing.assert_array_equal(a.transform(X)[:1], a.transform(X[:1, :, :50]))
    np.testing.assert_array_equal(a.filters_, a.filters_[..., ::-1])
    np.testing.assert_allclose(np.linalg.norm(a.filters_, axis=2), 1, rtol=1e-5)
    assert torch.equal(state, torch.get_rng_state())


@parametrize_with_checks([PRISMClassifier(**SMALL, max_epochs=25, random_state=0)])
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("check", EXTRA_CHECKS)
def test_names_and_set_output(check):
    check("PRISMClassifier", prism(max_epochs=1))


@pytest.mark.parametrize("batch_norm", [False, True])
def test_kernels_equal_plain_torch_with_dropout_padding_and_threads(batch_norm):
    x = torch.randn(40, 2, 300, generator=torch.Generator().manual_seed(0))
    lengths, results = torch.arange(40) * 7 + 3, []
    for fused, fill in [(True, 0), (False, 99)]:
        generator = torch.Generator().manual_seed(0)
        front = PRISM(2, **SMALL, batch_norm=batch_norm, fused=fused, generator=generator)
        out = front(x.masked_fill(torch.arange(300) >= lengths[:, None, None], fill), lengths)
        results.append((out, *torch.autograd.grad(out.sin().sum(), list(front.parameters()))))
    torch.testing.assert_close(*results, atol=2e-3, rtol=1e-3)


def test_tokens_average_to_the_pooled_output_and_pass_gradients_to_the_input():
    front = PRISM(2, **SMALL, generator=torch.Generator().manual_seed(0)).eval()
    x = torch.randn(3, 2, 50, generator=torch.Generator().manual_seed(1), requires_grad=True)
    pooled = front(x.detach())
    front.pool = False
    torch.testing.assert_close(front(x).mean(2), pooled)
    assert torch.autograd.grad(front(x)[..., 0].sum(), x)[0].all()


X, y = make_series(90, 2, 48, noise=0.3, random_state=0)


def test_the_papers_protocol_keeps_the_epoch_of_least_validation_loss():
    protocol = {"standardize": False, "batch_norm": True, "pool_channels": True}
    protocol["random_shift"] = False
    noisy = np.random.default_rng(0).permutation(y)
    model = prism(**protocol, lr_schedule="constant", validation_fraction=0.2).fit(X, noisy)
    best = 1 + np.argmin([epoch["valid_loss"] for epoch in model.history_])
    assert best < len(model.history_)
    expected = model.predict_proba(X)
    model.set_params(max_epochs=int(best)).fit(X, noisy)
    np.testing.assert_array_equal(model.predict_proba(X), expected)


def test_validation_is_stratified_and_keeps_groups_whole():
    rng, codes = np.random.default_rng(0), np.repeat([0, 1, 2], [100, 50, 1])
    assert np.bincount(codes[hold_out(codes, None, 0.2, rng)], minlength=3).tolist() == [20, 10, 0]
    groups = np.arange(151) // 5
    held = hold_out(codes, groups, 0.2, rng)
    assert not set(groups[held]) & set(groups[~held])
    assert np.bincount(codes[held]).tolist() == [20, 10]


def test_warm_start_adapts_to_a_subject_with_some_of_the_classes():
    model = prism(warm_start=True).fit(X, y)
    center, filters = model.center_.copy(), model.filters_
    subject, labels = X[y < 2, :, ::2], y[y < 2]  # twice as fast
    before = model.score(subject, labels)
    model.fit(subject, labels)
    assert model.score(subject, labels) > max(before, 0.95)
    assert model.classes_.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(model.center_, center)
    assert (model.filters_ * filters).sum(axis=2).mean() > 0.6
    assert len(model.history_) == 30
    with pytest.raises(ValueError, match=r"new classes \[9\]"):
        model.fit(X, np.where(y == 2, 9, y))
    with pytest.raises(ValueError, match="embed_dim"):
        model.set_params(embed_dim=8).fit(X, y)


def test_class_weight_moves_the_decision():
    X, y = make_series(600, n_timepoints=24, n_classes=2, noise=2.5, random_state=0)
    train = np.flatnonzero((y == 0) | (np.arange(600) < 60))
    plain, balanced = (
        recall_score(y[60:], prism(class_weight=w).fit(X[train], y[train]).predict(X[60:]))
        for w in (None, "balanced")
    )
    assert balanced > plain + 0.1


def test_callbacks_run_as_copies():
    stop = EarlyStopping(patience=2, threshold=0.9)
    model = prism(callbacks=[stop, EpochScoring("accuracy")], validation_fraction=0.2).fit(X, y)
    assert len(model.history_) == 3
    assert 0 < model.history_[0]["accuracy"] <= 1
    assert stop.misses_ == 0


class Interrupt(Callback):
    def on_epoch_end(self, net, **_):
        raise KeyboardInterrupt


@pytest.mark.parametrize("fitted", [False, True])
def test_ctrl_c_reaches_the_caller_and_changes_nothing(fitted):
    model = prism(warm_start=True).fit(X, y) if fitted else prism()
    before = dict(vars(model.set_params(callbacks=[Interrupt()])))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


def test_six_short_series_train_with_the_defaults(capsys):
    X, y = np.repeat([[0.0, 1, 2], [2, 1, 0], [1, -1, 1]], 2, axis=0), [0, 0, 1, 1, 2, 2]
    assert PRISMClassifier(random_state=0).fit(X, y).predict(X).tolist() == y
    assert capsys.readouterr() == ("", "")
    prism(verbose=1).fit(X, y)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learning_rate": 1e30}, "diverged.*Lower learning_rate"),
        ({"kernel_sizes": (4,)}, "odd"),
        ({"head": "cnn"}, "'linear'"),
        ({"head": "transformer-unpooled", "pool_channels": True}, "pool_channels=False"),
        ({"callbacks": [EarlyStopping()]}, "Set validation_fraction"),
        ({"callbacks": [EarlyStopping]}, "Set validation_fraction"),
        ({"callbacks": [EarlyStopping("valid_acc")]}, "Put EpochScoring"),
        ({"device": "cuda:99"}, "no such GPU"),
        ({"embed_dim": 10**10}, "GB.*Lower embed_dim"),
    ],
)
def test_bad_parameters_name_the_cure(parameters, message):
    with pytest.raises(ValueError, match=message):
        prism(**parameters).fit(X, y)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_on_a_gpu():
    model = prism(device="cuda").fit(X, y)
    found = model.predict_proba(X)
    assert model.score(X, y) > 0.9
    np.testing.assert_allclose(model.set_params(device="cpu").predict_proba(X), found, atol=1e-4)


@pytest.mark.parametrize(
    ("length", "shift", "seen"), [(64, True, {61, 62, 63, 64}), (64, False, {64}), (63, True, {63})]
)
def test_random_shift_trims_only_long_training_batches(length, shift, seen):
    lengths = set()

    class Record(Callback):
        def on_batch_begin(self, net, batch, **_):
            lengths.add(batch[0]["x"].shape[2])

    prism(random_shift=shift, callbacks=[Record()]).fit(*make_series(48, 1, length, random_state=0))
    assert lengths == seen
