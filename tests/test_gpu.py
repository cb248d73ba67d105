"""The GPU paths without a GPU, on the stand-in of `stand_in_gpu.py`."""

import copy
import gc
import os
import pickle
import threading

import numpy as np
import pytest
import torch
from estimators import all_three, alt, paper_alt, prism
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import EpochScoring, GradientNormClipping
from stand_in_gpu import stand_in_gpu

from tsfeat import ALTRegressor
from tsfeat._core.devices import free_bytes, plain_torch
from tsfeat.alt import _devices, _fitting, _model
from tsfeat.alt.default import _torch
from tsfeat.datasets import make_series
from tsfeat.prism import PRISM, _batches
from tsfeat.prism._layers import CrossEntropy

pytest.importorskip("torch", "2.9", reason="the stand-in reads torch's newer precision settings")

X, y = make_series(n_series=24, n_channels=2, n_timepoints=80, n_classes=3, random_state=0)
RAGGED = [x[:, : 80 - 3 * i] for i, x in enumerate(X)]
lengths = pytest.mark.parametrize("X", [X, RAGGED], ids=["equal", "ragged"])
FAMILIES = ["laws", "shape", "envelope", "spectrum", "covariance"]
STATISTICS = ["mean-mean", "p5-variance", "p50-moment3", "all-moment4", "all-kurtosis"]
BACK_ENDS = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]


@pytest.fixture
def precision():
    """Put torch's precision back after the test."""
    yield
    torch.set_float32_matmul_precision("highest")
    for holder in [torch.backends, *BACK_ENDS]:
        holder.fp32_precision = "none"


@pytest.fixture
def card(precision):
    """The stand-in, for a user who has asked for determinism and allowed TF32."""
    torch.set_float32_matmul_precision("high")
    torch.use_deterministic_algorithms(True)
    try:
        with stand_in_gpu() as card:
            yield card
    finally:
        torch.use_deterministic_algorithms(False)
    assert not card.counts["rounded"]
    assert torch.get_float32_matmul_precision() == "high"


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: x + torch.ones(3), "same device"),
        (lambda x: torch.cat([x[1:], torch.ones(3)]), "same device"),
        (lambda x: torch.ones(3)[x.long()], "same device"),
        (lambda x: x.index_select(0, torch.arange(2)), "same device"),
        (lambda x: (2 * x).numpy(), "to numpy"),
        (lambda x: x.normal_(generator=torch.Generator()), "generator"),
        (lambda x: x.cumsum(0), "deterministic"),
        (lambda x: torch.nn.functional.cross_entropy(x[None], x[:1].long()), "deterministic"),
    ],
)
def test_the_stand_in_refuses_what_a_card_refuses(card, fault, message):
    fault(torch.ones(3))
    with pytest.raises((RuntimeError, TypeError), match=message):
        fault(torch.ones(3).cuda())


def test_the_stand_in_counts(card):
    x = torch.eye(3).to("cuda")
    assert (x @ x).sum().item() == 3
    assert [card.counts.pop(name) for name in ("uploads", "waits", "rounded")] == [1, 1, 1]


def small_alt(**parameters):
    return alt(windows=[(5, 3, 1), (13, 4, 2)], families=FAMILIES, max_laws=256, **parameters)


def small_paper_alt(**parameters):
    return paper_alt(windows=[(5, 3, 1), (13, 4, 2)], statistics=STATISTICS, **parameters)


def regressor(**parameters):
    return ALTRegressor(windows=[(5, 3, 1)], max_laws=256, random_state=0, **parameters)


both_methods = pytest.mark.parametrize("make", [small_alt, small_paper_alt])


def assert_mostly_close(found, expected):
    """A count can flip on rounding, which moves a few features and, a little, every score."""
    assert found.dtype == expected.dtype
    assert np.isclose(found, expected, rtol=0.02, atol=0.02).mean() > 0.98


@lengths
@pytest.mark.parametrize(
    ("make", "calls"),
    [
        (small_alt, ["transform", "predict_proba", "decision_function", "score_samples"]),
        (small_paper_alt, ["transform", "predict_proba", "decision_function"]),
        (regressor, ["predict", "score_samples"]),
    ],
)
def test_alt_on_a_card(card, X, make, calls):
    model, host = make(device="cuda").fit(X, y), make().fit(X, y)
    assert card.counts["operations"] > 100
    for call in calls:
        card.counts["operations"] = 0
        assert_mostly_close(getattr(model, call)(X), getattr(host, call)(X))
        assert card.counts["operations"] > 100
    assert_mostly_close(model.predict(X[:1]), host.predict(X[:1]))


@both_methods
@pytest.mark.parametrize("output", ["raw", "scaled"])
def test_alts_features_on_a_card(card, make, output):
    found = make(output=output, device="cuda").fit_transform(RAGGED, y)
    assert card.counts["operations"] > 100
    assert_mostly_close(found, make(output=output).fit_transform(RAGGED, y))


def test_alt_adapts_and_explains_on_a_card(card):
    host = small_alt().fit(X, y)
    model = copy.deepcopy(host).set_params(device="cuda")
    assert_mostly_close(model.explain(X[:2]), host.explain(X[:2]))
    model.predict(X)  # the adapted copy must not take over this network
    found, expected = (each.adapt(X[:6], y[5::-1]).predict_proba(X) for each in (model, host))
    assert_mostly_close(found, expected)
    assert np.abs(found - model.predict_proba(X)).max() > 0.05


@both_methods
def test_alt_on_a_card_with_little_room(card, make):
    model = make(output="raw", device="cuda").fit(X, y)
    expected = model.transform(RAGGED[:3])
    card.free = 2**13
    card.reset()
    assert_allclose(copy.deepcopy(model).transform(RAGGED[:3]), expected, rtol=1e-3, atol=1e-5)
    if make is small_paper_alt:  # some laws stayed on the host, and went up channel by channel
        assert any(len(shape) == 3 and shape[-1] == 16 for shape in card.uploaded)


@both_methods
def test_only_a_chunk_and_its_output_travel(card, make, monkeypatch):
    model = make(device="cuda").fit(X, y)
    model.predict(X[:1])
    monkeypatch.setattr(_model, "_GPU_CHUNK_VALUES", 2**12)
    card.reset()
    model.predict(X)
    n_chunks = sum(shape[1:] == X.shape[1:] for shape in card.uploaded)
    assert n_chunks > 1
    assert card.counts["uploads"] == 2 * n_chunks  # the values and the lengths
    assert card.counts["waits"] == n_chunks + 1  # the one is the check that the card works


def test_a_fit_that_passes_over_its_series_again_builds_no_more_networks(card, monkeypatch):
    built, build = [], _torch.Network.__init__
    monkeypatch.setattr(_torch.Network, "__init__", lambda *a: built.append(1) or build(*a))
    monkeypatch.setattr(_fitting, "_KEPT_FEATURES", 2**14)
    small_alt(device="cuda").fit(X, y)
    assert len(built) == 2  # for raw features, and for scaled ones


@both_methods
def test_what_is_on_the_card_is_never_saved_and_goes_with_the_model(card, make):
    gc.collect()
    others = set(_devices._twins)
    model = make(device="cuda").fit(X, y)
    model.predict(X[:1])
    assert b"torch" not in pickle.dumps((model, model.model_))
    assert set(_devices._twins) > others
    del model
    gc.collect()
    assert set(_devices._twins) == others


@both_methods
@pytest.mark.parametrize(
    "setting",
    [
        lambda: torch.autocast("cpu"),  # which is where the stand-in computes
        lambda: torch.device("meta"),
        torch.inference_mode,
    ],
    ids=["autocast", "default device", "inference mode"],
)
def test_the_callers_torch_settings_do_not_reach_alt(card, make, setting):
    model = make().fit(X, y).set_params(device="cuda")
    expected = copy.deepcopy(model).predict_proba(X[:3])
    with setting():
        assert_array_equal(model.predict_proba(X[:3]), expected)
    assert_array_equal(model.predict_proba(X[:3]), expected)  # from the twin that was built inside


@lengths
@pytest.mark.parametrize(
    "params",
    [
        {"max_tokens": 4},
        {"head": "mlp", "batch_norm": True, "validation_fraction": 0.25},
        {"head": "transformer-unpooled", "mix_channels": True, "class_weight": "balanced"},
    ],
    ids=["linear", "mlp", "transformer"],
)
def test_prism_on_a_card(card, X, params):
    model = prism(max_epochs=1, device="cuda", **params).fit(X, y)
    host = pickle.loads(pickle.dumps(model)).set_params(device="cpu")
    for call in ("predict_proba", "decision_function", "transform"):
        for series in (X, X[:1]):
            card.counts["operations"] = 0
            found = getattr(model, call)(series)
            assert card.counts["operations"] > 10
            assert_allclose(found, getattr(host, call)(series), atol=1e-5)
    assert_array_equal(model.predict(X), host.predict(X))
    np.testing.assert_equal(model.explain(X[:2]), host.explain(X[:2]))


@lengths
@pytest.mark.parametrize("kept", [True, False], ids=["data on the card", "data on the host"])
def test_prism_learns_on_a_card_what_it_learns_on_the_cpu(card, X, kept, monkeypatch):
    places, load = set(), _batches.Batches._batch

    def spy(self, *args):
        places.add(getattr(self.loader.on_device, "is_cuda", False))
        return load(self, *args)

    settings = {"max_epochs": 2, "batch_size": 12, "max_tokens": 4}
    expected = prism(**settings).fit(X, y).predict_proba(X)
    monkeypatch.setattr(_batches.Batches, "_batch", spy)
    card.free = card.free if kept else 2**14
    model = prism(device="cuda", **settings).fit(X, y)
    assert places == {kept}
    assert_allclose(model.predict_proba(X), expected, atol=1e-4)


def test_prism_whitens_one_channel_on_a_card(card):
    found, expected = (
        prism(max_epochs=1, device=device).fit(X[:, :1], y).predict_proba(X[:, :1])
        for device in ("cuda", "cpu")
    )
    assert_allclose(found, expected, atol=1e-4)


def test_prism_goes_on_training_on_a_card(card, monkeypatch):
    monkeypatch.setattr("tsfeat.prism._memory._FREELY_PADDED_VALUES", 0)
    callbacks = [EpochScoring("accuracy", on_train=True, name="hits"), GradientNormClipping(1)]
    model = prism(max_epochs=1, device="cuda", warm_start=True, callbacks=callbacks)
    model.fit([X[0], *X[1:, :, :12]], y)  # batches are split by length
    before = model.predict_proba(X)
    model.fit(X[y > 0], y[y > 0])  # the absent class is rehearsed
    assert 0 <= model.history_[1]["hits"] <= 1
    assert np.abs(model.predict_proba(X) - before).max() > 1e-4


def test_prism_adapts_on_a_card(card):
    model = prism(max_epochs=1).fit(X, y)
    expected = model.adapt(X[:6], y[:6]).predict_proba(X)
    adapted = model.set_params(device="cuda").adapt(X[:6], y[:6])
    assert card.counts["operations"] > 100
    assert_allclose(adapted.predict_proba(X), expected, atol=1e-3)


@pytest.mark.parametrize("home", ["cpu", "cuda"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_modules_generator_serves_any_device(card, home, device):
    def two_passes(seed):
        generator = torch.Generator(home).manual_seed(0)
        module = PRISM(2, embed_dim=8, dropout=0.5, generator=generator).to(device)
        generator.manual_seed(seed)
        x = torch.tensor(X, dtype=torch.float32, device=device)
        with plain_torch():
            return [module(x).detach().cpu().numpy() for _ in range(2)]

    state = torch.get_rng_state()
    first, second = two_passes(1)
    assert_array_equal(two_passes(1), [first, second])
    assert not np.allclose(first, second)
    assert not np.allclose(first, two_passes(2)[0])
    assert torch.equal(torch.get_rng_state(), state)


def test_the_loss_is_torchs():
    scores = torch.randn(9, 4, generator=torch.Generator().manual_seed(0))
    codes = torch.arange(9) % 4
    expected = torch.nn.CrossEntropyLoss(reduction="none", label_smoothing=0.2)(scores, codes)
    assert_allclose(CrossEntropy(0.2)(scores, codes), expected, rtol=1e-6)


def test_prisms_memory_is_checked_for_what_runs_on_the_card(card):
    # Reading every token of these takes about 0.1 GB in the CPU's kernels, and 1.7 in plain torch.
    long = np.random.default_rng(0).normal(size=(24, 1, 80_000))
    card.free = card.total = 10**9
    model = prism(max_epochs=1, device="cuda").set_params(embed_dim=128, batch_size=24)
    with pytest.raises(ValueError, match=r"step on 24 series.*GPU 'cuda' has 1\.0 GB.*batch_size"):
        copy.copy(model).set_params(max_tokens=None).fit(long, y)
    with pytest.raises(ValueError, match="GPU 'cuda' has"):
        copy.copy(model).set_params(validation_fraction=0.75).fit(long, y)
    with pytest.raises(ValueError, match=r"GPU 'cuda' has.*shorter series"):
        model.fit(X[:, :1], y).predict(long.reshape(1, 1, -1))


def test_memory_that_torch_keeps_for_reuse_is_free(card, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "memory_reserved", lambda device: 700)
        patch.setattr(torch.cuda, "memory_allocated", lambda device: 200)
        assert free_bytes("cuda") == card.free + 500


@all_three
def test_a_card_that_is_counted_but_cannot_be_used(make, monkeypatch):
    def start_cuda():
        raise RuntimeError("The driver is too old")

    model = make().fit(X, y)
    expected = model.predict_proba(X)
    with stand_in_gpu():  # as before a fork
        model.set_params(device="cuda").predict(X[:1])
    ones = torch.ones
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(
        torch, "ones", lambda *a, **k: start_cuda() if k.get("device") == "cuda" else ones(*a, **k)
    )
    assert_array_equal(model.predict_proba(X), expected)
    with pytest.raises(ValueError, match=r"cannot use that GPU.*too old.*device='cpu'"):
        model.fit(X, y)


def settings():
    """Return all that torch tells of its precision. It refuses some questions in mixed states."""
    answers = [holder.fp32_precision for holder in [torch.backends, *BACK_ENDS]]
    for ask in (torch.get_float32_matmul_precision, lambda: BACK_ENDS[0].allow_tf32):
        try:
            answers.append(ask())
        except RuntimeError:
            answers.append("refused")
    return answers


FULL = ["ieee", "ieee", "highest", False]


@pytest.mark.parametrize(
    "reduce",
    [
        lambda: torch.set_float32_matmul_precision("high"),
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(BACK_ENDS[0], "allow_tf32", True),
        lambda: setattr(BACK_ENDS[0], "fp32_precision", "tf32"),
        lambda: setattr(BACK_ENDS[1], "fp32_precision", "bf16"),
        lambda: setattr(torch.backends, "fp32_precision", "tf32"),
    ],
)
def test_precision_is_full_inside_and_the_users_afterwards(precision, reduce):
    reduce()
    before = settings()
    with pytest.raises(KeyboardInterrupt), plain_torch():
        assert settings()[1:] == FULL
        raise KeyboardInterrupt
    assert settings() == before


def test_back_ends_go_on_following_the_widest_setting(precision):
    torch.backends.fp32_precision = "tf32"
    with plain_torch():
        pass
    torch.backends.fp32_precision = "ieee"
    assert settings()[1:] == FULL


def test_a_precision_that_is_chosen_meanwhile_stays(precision):
    torch.set_float32_matmul_precision("high")
    with plain_torch():
        torch.set_float32_matmul_precision("medium")
    assert torch.get_float32_matmul_precision() == "medium"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_last_thread_to_leave_puts_the_precision_back(precision):
    entered, may_leave = threading.Event(), threading.Event()

    def stay():
        with plain_torch():
            entered.set()
            may_leave.wait(60)

    torch.set_float32_matmul_precision("high")
    before, thread = settings(), threading.Thread(target=stay)
    with plain_torch():
        thread.start()
        entered.wait(60)
    try:
        assert settings()[1:] == FULL
        if hasattr(os, "fork"):  # a child has no such thread to wait for
            if not (child := os.fork()):
                os._exit(settings() != before)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        may_leave.set()
        thread.join()
    assert settings() == before
