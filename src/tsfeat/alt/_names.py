"""Telling what each feature and each law is."""

from itertools import product
from typing import Any

import numpy as np

from tsfeat.alt._banks import STATISTICS, Banks, signed_laws
from tsfeat.alt._windows import as_triples


def pooled_names(model: dict[str, Any], classes: np.ndarray, n_channels: int) -> list[str]:
    windows = enumerate(as_triples(model["windows"]))
    return [
        f"window{w}_r{r}l{l}k{k}_class{label}_{statistic}_ch{channel}"
        for (w, (r, l, k)), label, statistic, channel in product(
            windows, classes, model["statistics"], range(n_channels)
        )
    ]


def bank_names(banks: Banks, classes: np.ndarray | None) -> list[str]:
    table = describe_laws(banks, classes)
    stems = [
        "law{}_r{}l{}k{}_{}ch{}".format(i, *window, "slope_" * slope, "+".join(map(str, channels)))
        + ("" if classes is None else f"_class{label}")
        for i, (window, slope, channels, label) in enumerate(
            zip(*(table[key] for key in ("window", "slope", "channels", "class")), strict=True)
        )
    ]
    panels = np.reshape(stems, (len(banks["windows"]), -1))
    return [f"{stem}_{name}" for panel in panels for name in STATISTICS for stem in panel]


def describe_laws(banks: Banks, classes: np.ndarray | None) -> dict[str, Any]:
    """Return columns with one entry per law, ordered panel, law, bank."""
    panel, law, bank = np.indices(banks["origins"].shape).reshape(3, -1)
    triples = as_triples(banks["windows"])
    signs = banks["mix"][panel, :, bank]
    sources = [banks["sources"][g][used != 0] for g, used in zip(panel, signs, strict=True)]
    origins, taps = banks["origins"].ravel(), signed_laws(banks)
    return {
        "law": np.arange(len(panel)),
        "bank": panel * banks["origins"].shape[2] + bank,
        "window": [triples[g] for g in panel],
        "step": banks["windows"][panel, 1],
        "channels": [tuple((used // 2).tolist()) for used in sources],
        "signs": [tuple(used[used != 0].astype(int).tolist()) for used in signs],
        "slope": [bool(used[0] % 2) for used in sources],
        "class": [None] * len(panel) if classes is None else classes[origins],
        "taps": [taps[g, : triples[g][1], j, b] for g, j, b in zip(panel, law, bank, strict=True)],
    }


def law_weights(coef: np.ndarray, n_panels: int) -> np.ndarray:
    squares = np.square(coef, dtype=np.float64).sum(axis=0)
    per_law = squares.reshape(n_panels, len(STATISTICS), -1).sum(axis=1).ravel()
    return per_law / (per_law.sum() or 1)
