"""Telling what each feature and each law is."""

from typing import Any

import numpy as np

from tsfeat.alt._windows import as_triples
from tsfeat.alt.default._banks import STATISTICS, Banks


def bank_names(banks: Banks, classes: np.ndarray | None) -> list[str]:
    table = describe_laws(banks, classes)
    stems = [
        "law{}_r{}l{}k{}_{}ch{}".format(i, *window, "slope_" * slope, "+".join(map(str, channels)))
        + ("" if classes is None else f"_class{label}")
        for i, (window, slope, channels, label) in enumerate(
            zip(*(table[key] for key in ("window", "slope", "channels", "class")), strict=True)
        )
    ]
    panels = np.reshape(stems, (banks.shape[0], -1))
    return [f"{stem}_{name}" for panel in panels for name in STATISTICS for stem in panel]


def describe_laws(banks: Banks, classes: np.ndarray | None) -> dict[str, Any]:
    """Return columns with one entry per law, ordered panel, law, bank."""
    n_panels, _, n_laws, size = banks.shape
    panel, law, place = np.indices((n_panels, n_laws, size)).reshape(3, -1)
    bank = panel * size + place
    triples, taps, used = as_triples(banks.windows), banks.signed_laws, banks.signs != 0
    sources = [banks.sources[b, used[b]] for b in bank]
    return {
        "law": np.arange(len(bank)),
        "bank": bank,
        "window": [triples[b] for b in bank],
        "step": banks.windows[bank, 1],
        "channels": [tuple((read // 2).tolist()) for read in sources],
        "signs": [tuple(banks.signs[b, used[b]].astype(int).tolist()) for b in bank],
        "slope": [bool(read[0] % 2) for read in sources],
        "class": [None] * len(bank) if classes is None else classes[banks.origins[bank, law]],
        "taps": [taps[b, j, : triples[b][1]] for b, j in zip(bank, law, strict=True)],
    }


def law_weights(coef: np.ndarray, n_panels: int) -> np.ndarray:
    squares = np.square(coef, dtype=np.float64).sum(axis=0)
    per_law = squares.reshape(n_panels, len(STATISTICS), -1).sum(axis=1).ravel()
    return per_law / (per_law.sum() or 1)
