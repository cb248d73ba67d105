import copy
import pickle
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import naive_prism
import numpy as np
import pytest
import torch
from estimators import prism
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from sklearn.metrics import recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn_checks import EXTRA_CHECKS
from skorch.callbacks import Callback, EarlyStopping, EpochScoring

from tsfeat import PRISMClassifier
from tsfeat._core.series import Reader, Series
from tsfeat.datasets import make_series
from tsfeat.prism import PRISM, _memory
from tsfeat.prism._layers import TokenSampler
from tsfeat.prism._runtime import alone, kernel_team
from tsfeat.prism._selection import hold_out
from tsfeat.prism._start import patch_whitening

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


@parametrize_with_checks(
    [PRISMClassifier(**SMALL, max_epochs=25, random_state=0)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows make other random batches"
    },
)
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("check", EXTRA_CHECKS)
def test_names_and_set_output(check):
    check("PRISMClassifier", prism(max_epochs=1))


@pytest.mark.parametrize("max_tokens", [None, 7, 45])
@pytest.mark.parametrize("batch_norm", [False, True])
def test_kernels_equal_plain_torch_with_dropout_padding_and_threads(batch_norm, max_tokens):
    x = torch.randn(40, 2, 300, generator=torch.Generator().manual_seed(0))
    lengths, results = torch.arange(40) * 7 + 3, []
    for fused, fill in [(True, 0), (False, 99)]:
        generator = torch.Generator().manual_seed(0)
        front = PRISM(2, **SMALL, batch_norm=batch_norm, fused=fused, generator=generator)
        front.sampler.size = max_tokens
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


def test_warm_start_goes_on_from_the_fitted_network():
    model = prism(warm_start=True).fit(X, y)
    center, filters = model.center_.copy(), model.filters_
    faster = X[:, :, ::2]
    assert model.score(faster, y) < 0.5
    assert model.fit(faster, y).score(faster, y) > 0.9
    np.testing.assert_array_equal(model.center_, center)
    assert 0.5 < (model.filters_ * filters).sum(axis=2).mean() < 0.999
    assert len(model.history_) == 30
    with pytest.raises(ValueError, match=r"new classes \[9\]"):
        model.fit(X, np.where(y == 2, 9, y))
    with pytest.raises(ValueError, match="embed_dim"):
        model.set_params(embed_dim=8).fit(X, y)


def warm_start(model, X, y):
    return copy.deepcopy(model).set_params(warm_start=True, max_epochs=100).fit(X, y)


# A subject whose sensor hums at the period of class 1
X_hum, y_hum = make_series(150, 2, 48, noise=0.3, random_state=1)
X_hum += 0.9 * np.sin(2 * np.pi * np.arange(48) / 12)


def recalls(model):
    return recall_score(y_hum[30:], model.predict(X_hum[30:]), average=None)


@pytest.mark.parametrize("tune", [PRISMClassifier.adapt, warm_start])
@pytest.mark.parametrize(
    "options", [{}, {"head": "mlp"}, {"head": "transformer", "batch_norm": True}]
)
def test_fine_tuning_on_two_classes_keeps_the_third(tune, options):
    model = prism(**options, embed_dim=64, learning_rate=0.01).fit(X, y)
    given = np.flatnonzero(y_hum[:30] < 2)
    tuned = tune(model, X_hum[given], y_hum[given])
    before, after = recalls(model), recalls(tuned)
    assert after[:2].mean() > before[:2].mean() + 0.05
    assert after[2] >= before[2] - 0.05
    assert tuned.score(X[y == 2], y[y == 2]) > 0.95
    np.testing.assert_array_equal(tuned.transform(X), model.transform(X))


def test_adapt_returns_a_new_model_and_leaves_the_original():
    model = prism(random_state=np.random.default_rng(0), validation_fraction=0.2).fit(X, y)
    saved = pickle.dumps(model.random_state), model.predict_proba(X), copy.deepcopy(model.history_)
    adapted = model.adapt(X_hum[:6], y_hum[:6])
    assert recalls(adapted).mean() > recalls(model).mean() + 0.05
    np.testing.assert_equal(
        (pickle.dumps(model.random_state), model.predict_proba(X), model.history_), saved
    )
    assert adapted.validation_fraction == 0.2
    assert not adapted.warm_start
    for twin in (pickle.loads(pickle.dumps(adapted)), model.adapt(X_hum[:6], y_hum[:6])):
        np.testing.assert_array_equal(twin.predict_proba(X), adapted.predict_proba(X))
    assert model.adapt(X[:1], y[:1]).score(X, y) > 0.9
    with pytest.raises(ValueError, match=r"new classes \[9\]"):
        model.adapt(X[:2], [0, 9])
    with pytest.raises(ValueError, match="not fitted"):
        prism().adapt(X, y)


def test_equal_weights_change_nothing():
    expected = prism(max_epochs=2).fit(X, y).predict_proba(X)
    for weight in (1, 1e308):
        found = prism(max_epochs=2).fit(X, y, sample_weight=[weight] * 90).predict_proba(X)
        np.testing.assert_array_equal(found, expected)


def test_a_series_of_weight_zero_has_no_effect():
    weights, groups = np.random.default_rng(0).integers(0, 3, 90), np.arange(90) // 9
    weights[groups == 4] = 0
    kept = weights > 0
    spoiled = np.where(kept[:, None, None], X, 1e3), np.where(kept, y, 0)
    settings = {"batch_norm": True, "class_weight": "balanced", "validation_fraction": 0.2}
    found = prism(**settings, max_epochs=3).fit(*spoiled, groups, weights)
    expected = prism(**settings, max_epochs=3).fit(X[kept], y[kept], groups[kept], weights[kept])
    np.testing.assert_equal(vars(found), vars(expected))


@pytest.mark.parametrize(("class_weight", "chance"), [(None, 0.8), ("balanced", 0.5)])
def test_weights_set_the_odds_between_equal_series(class_weight, chance):
    twice, labels = np.tile(X[:1], (2, 1, 1)), [0, 1]
    model = prism(label_smoothing=0, dropout=0, max_epochs=100, class_weight=class_weight)
    model.fit(twice, labels, sample_weight=[0.5, 2])
    assert model.predict_proba(X[:1])[0, 1] == pytest.approx(chance, abs=0.01)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1] * 89 + [-1], "-1.0 for series 89"),
        ([1, np.nan] * 45, "nan for series 1"),
        ([1, None] * 45, "nan for series 1"),
        ([np.inf] * 90, "inf for series 0"),
        ([1] * 89, r"shape \(89,\).*90 series"),
        (np.ones((90, 1)), "one weight per series"),
        ([0] * 90, "zero for every series"),
        (["1"] * 90, "text"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        prism().fit(X, y, sample_weight=weights)


@pytest.mark.parametrize(
    "setting",
    [lambda: torch.autocast("cpu"), lambda: torch.device("meta"), torch.inference_mode],
    ids=["autocast", "default device", "inference mode"],
)
def test_the_callers_torch_settings_change_nothing(setting):
    def results(model):
        return [model.predict_proba(X), model.transform(X[:1]), model.explain(X[:3])]

    def fit():
        model = prism(head="mlp", mix_channels=True, max_epochs=2).fit(X, y)
        return model.adapt(X[:2], y[:2])

    expected = results(fit())
    with setting():
        model = fit()
        np.testing.assert_equal(results(model), expected)
    np.testing.assert_equal(results(model), expected)  # from the network that was cached inside


def test_a_batch_that_is_split_by_length_trains_as_if_it_were_whole(monkeypatch):
    ragged = [x[:, : 48 if i % 8 == 0 else 9 + i % 6] for i, x in enumerate(X)]

    def fit():
        model = prism(batch_norm=True, dropout=0, max_epochs=2, learning_rate=1e-3)
        return model.fit(ragged, y, sample_weight=np.arange(90))

    whole = fit()
    monkeypatch.setattr(_memory, "_FREELY_PADDED_VALUES", 0)
    assert len(_memory.split_by_length(np.array([48, 9, 14, 9, 10]), 2)) == 3
    split = fit()
    assert split.history_[-1]["train_loss"] == pytest.approx(whole.history_[-1]["train_loss"], 1e-5)
    np.testing.assert_allclose(split.filters_, whole.filters_, atol=1e-5)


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


class Stop(Callback):
    """Ends training after so many steps, by skorch's convention."""

    def __init__(self, n_steps):
        self.n_steps = n_steps

    def on_batch_begin(self, net, training, **_):
        self.n_steps -= training
        if self.n_steps < 0:
            raise KeyboardInterrupt


@pytest.mark.parametrize("fraction", [None, 0.1])
@pytest.mark.parametrize(("n_steps", "n_epochs"), [(2, 0), (63, 10)])
def test_a_callback_may_stop_training_and_the_fit_stays(fraction, n_steps, n_epochs):
    handler = signal.getsignal(signal.SIGINT)
    model = prism(callbacks=[Stop(n_steps)], validation_fraction=fraction).fit(X, y)
    assert len(model.history_) == n_epochs
    assert (model.score(X, y) > 0.9) == (n_epochs > 0)
    assert signal.getsignal(signal.SIGINT) is handler


class Interrupt(Callback):
    def on_epoch_end(self, net, **_):
        signal.raise_signal(signal.SIGINT)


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
        ({"max_tokens": 0}, "max_tokens.*None or an integer"),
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


def test_sampled_tokens_are_evenly_spaced_and_equally_likely():
    sampler = TokenSampler(4, torch.Generator().manual_seed(0))
    chosen = sampler(torch.full((5000,), 10))
    assert set(chosen.diff().flatten().tolist()) == {2, 3}
    np.testing.assert_allclose(chosen.flatten().bincount() / 5000, [0.4] * 10, atol=0.025)
    assert sampler(torch.tensor([2, 4])).tolist() == [[0, 1, 2, 3]] * 2


@pytest.mark.parametrize("mix_channels", [False, True])
def test_a_sampled_embedding_is_the_mean_of_the_chosen_tokens(mix_channels):
    generator = torch.Generator().manual_seed(0)
    front = PRISM(2, **SMALL, mix_channels=mix_channels, dropout=0, generator=generator)
    x, lengths = torch.randn(3, 2, 700, generator=generator), torch.tensor([700, 16, 90])
    chosen, counts = [], front.count_tokens(lengths)
    front.sampler.register_forward_hook(lambda _, __, out: chosen.extend(out))
    front.sampler.size = 5
    found = front(x, lengths)
    front.eval().pool = False
    tokens = front(x, lengths)
    expected = torch.stack([tokens[i][:, chosen[i][: counts[i]]].mean(1) for i in range(3)])
    ours, theirs = (
        (out, *torch.autograd.grad(out.sin().sum(), list(front.parameters())))
        for out in (found, expected)
    )
    torch.testing.assert_close(ours, theirs, atol=2e-4, rtol=1e-3)


def test_the_default_samples_long_series_and_the_papers_protocol_does_not():
    X, y = make_series(32, 2, 1000, random_state=0)

    def chances(**setting):
        return prism(**setting, max_epochs=2).fit(X, y).predict_proba(X)

    np.testing.assert_array_equal(chances(), chances(max_tokens=128))
    assert not np.array_equal(chances(), chances(max_tokens=None))
    np.testing.assert_array_equal(
        chances(random_shift=False), chances(random_shift=False, max_tokens=None)
    )


def test_a_brief_event_is_learned_from_a_sample_of_the_tokens():
    X, y = np.random.default_rng(0).normal(size=(200, 400)), np.arange(200) % 2
    X[y == 1, -50:] += 4 * np.sin(np.arange(50))
    model = prism(max_tokens=12, max_epochs=40).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > 0.95


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.parametrize("chunk_bytes", [2**16, 2**30])  # threads share the chunks, or each kernel
def test_the_number_of_threads_changes_no_result(chunk_bytes, set_threads, monkeypatch):
    monkeypatch.setattr("tsfeat.prism._inference._CPU_CHUNK_BYTES", chunk_bytes)
    X, y = make_series(64, 2, 200, random_state=0)
    X[::3, :, 90:] = np.nan
    results = []
    for n_threads in (1, 2):
        set_threads(n_threads)
        model = prism(max_epochs=2, batch_size=64).fit(X, y)
        results.append(np.hstack([model.predict_proba(X), model.transform(X)]))
    np.testing.assert_array_equal(*results)


def count_torch_threads():
    """Return the calling thread's counts for OpenMP and, if torch has it, MKL."""
    info = torch.__config__.parallel_info()
    return set(re.findall(r"(?:omp|mkl)_get_max_threads\(\) : (\d+)", info))


@pytest.mark.skipif(not count_torch_threads(), reason="needs a torch with OpenMP")
def test_torchs_own_threads_rest_while_ours_work(set_threads):
    def count_alone():
        with alone():
            return count_torch_threads()

    set_threads(2)
    with kernel_team() as team, ThreadPoolExecutor(1) as other:
        assert team.size == 2
        assert count_torch_threads() == {"1"}
        assert other.submit(count_alone).result() == {"1"}
        assert other.submit(count_torch_threads).result() == {"2"}
    assert count_torch_threads() == {"2"}


def test_whitening_follows_the_covariance_of_a_patch():
    noise = np.random.default_rng(0).normal(size=(200, 2, 2000))
    noise[:, 0] = lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], noise[:, 0])
    noise[::2, :, 1000:] = np.nan
    series = Series(noise, np.tile([1000, 2000], 100))
    found = patch_whitening(series, Reader(np.zeros(2), np.ones(2), 100.0), 4)
    for whitening, covariance in zip(
        found, [toeplitz(0.9 ** np.arange(4)), np.eye(4)], strict=True
    ):
        product = whitening @ (covariance + 0.03 * np.eye(4)) @ whitening
        np.testing.assert_allclose(product, np.eye(4), atol=0.04)


@pytest.mark.parametrize(
    ("n_channels", "length", "options", "whitens"),
    [
        (1, 48, {}, True),
        (1, 3, {}, True),
        (1, 48, {"validation_fraction": 0.2, "batch_norm": True}, True),
        (1, 48, {"standardize": False}, False),
        (2, 48, {}, False),
    ],
)
def test_the_fitted_model_is_the_trained_one_whitened_or_not(n_channels, length, options, whitens):
    X, y = make_series(60, n_channels, 48, random_state=0)
    X, trained = X[..., :length], []

    class Keep(Callback):
        def on_train_end(self, net, **_):
            trained.append(copy.deepcopy(net.module_).eval())

    model = prism(**options, max_epochs=3, callbacks=[Keep()]).fit(X, y)
    assert (trained[0].front.whitening is not None) == whitens
    x = torch.tensor((X - model.center_[:, None]) / model.scale_[:, None], dtype=torch.float32)
    np.testing.assert_allclose(model.decision_function(X), trained[0](x).detach(), atol=1e-4)
    model.set_params(warm_start=True).fit(X, y)
    assert trained[1].front.whitening is None


@pytest.mark.parametrize("symmetric", [True, False])
def test_filters_for_one_channel_start_as_band_passes(symmetric):
    settings = {"kernel_sizes": (41, 1, 21), "n_filters": 4, "symmetric": symmetric}
    model = prism(**settings, max_epochs=1, learning_rate=1e-9).fit(X[:, :1], y)
    spectra = np.abs(np.fft.rfft(model.filters_[0], 4096))
    for size, bank in [(41, spectra[:4]), (21, spectra[8:])]:
        cycles = bank.argmax(axis=1) / 4096 * size
        np.testing.assert_allclose(cycles, [0.5, 1.5, 2.5, 3.5], atol=0.6)
        assert bank[:, 6 * 4096 // size :].max() < 0.1 * bank.max()
