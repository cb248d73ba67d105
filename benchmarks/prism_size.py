"""Parameters, and floating-point operations in the matrix products for one series."""

import torch
from common import header, row
from prism_accuracy import SETTINGS
from torch.utils.flop_counter import FlopCounterMode

from tsfeat import PRISMClassifier
from tsfeat.datasets import make_series
from tsfeat.prism._network import rebuild_network
from tsfeat.prism._records import Architecture

# channels, length, classes, extra settings, and the paper's count
CASES = [
    (3, 128, 6, {}, "about 13k"),
    (9, 128, 6, {}, "about 40k"),
    (61, 405, 2, {}, "about 270k"),
    (1, 3000, 5, SETTINGS["small"], "3,817"),
]

header("input", "classes", "the paper says", "its layout here", "our default", "MFLOPs, folded")
for n_channels, length, n_classes, extra, published in CASES:
    X, y = make_series(2 * n_classes, n_channels, length, n_classes, random_state=0)
    paper, ours = (
        PRISMClassifier(**layout, **extra, max_epochs=1).fit(X, y)
        for layout in ({"batch_norm": True, "pool_channels": True}, {})
    )
    network = rebuild_network(Architecture(**ours.architecture_), ours.weights_)
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, n_channels, length))
    counts = (f"{model.n_parameters_:,}" for model in (paper, ours))
    name = f"{n_channels} x {length:,}" + ", small variant" * bool(extra)
    row(name, n_classes, published, *counts, counter.get_total_flops() / 1e6)
