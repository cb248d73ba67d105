import naive_prism
import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

from tsfeat.datasets import make_series
from tsfeat.prism import PRISM
from tsfeat.prism._estimator import PRISMClassifier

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
