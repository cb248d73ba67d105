"""Telling what each feature and each law is."""

from typing import Any

import numpy as np

from tsfeat.alt._windows import as_triples
from tsfeat.alt.default._banks import STATISTICS, Banks


def feature_names(families: list[Any], classes: np.ndarray | None) -> list[str]:
    names, n_laws = [], 0
    for family in families:
        if isinstance(family, Banks):
            names += _bank_names(family, classes, n_laws)
            n_laws += family.origins.size
        else:
            names += family.feature_names()
    return names


def _bank_names(banks: Banks, classes: np.ndarray | None, first_law: int) -> list[str]:
    table, signal = _describe(banks, classes), "" if banks.name == "laws" else f"{banks.name}_"
    columns = zip(*(table[key] for key in ("window", "slope", "channels", "class")), strict=True)
    stems = [
        "law{}_r{}l{}k{}_".format(i, *window)
        + f"{signal}{'slope_' * slope}ch{'+'.join(map(str, channels))}"
        + ("" if classes is None else f"_class{label}")
        for i, (window, slope, channels, label) in enumerate(columns, first_law)
    ]
    panels = np.reshape(stems, (banks.shape[0], -1))
    return [f"{stem}_{name}" for panel in panels for name in STATISTICS for stem in panel]


def law_table(
    families: list[Any], weights: list[np.ndarray] | None, classes: np.ndarray | None
) -> dict[str, Any]:
    """Join the families' laws. `weights` are those of each family's features."""
    keys = (
        "law",
        "family",
        "bank",
        "window",
        "step",
        "channels",
        "signs",
        "slope",
        "class",
        "taps",
    )
    table: dict[str, Any] = {key: [] for key in keys + ("weight",) * (weights is not None)}
    for i, banks in enumerate(families):
        if not isinstance(banks, Banks):
            continue
        part = _describe(banks, classes)
        part["bank"] += len(table["law"]) // banks.shape[2]
        part["law"] += len(table["law"])
        if weights is not None:
            part["weight"] = weights[i].reshape(banks.shape).sum(axis=1).ravel()
        for key, column in part.items():
            table[key].extend(column)
    if weights is not None:
        table["weight"] = np.array(table["weight"]) / (sum(table["weight"]) or 1)
    numeric = {"law", "bank", "step", "weight"} | (set() if classes is None else {"class"})
    return table | {key: np.array(table[key]) for key in numeric & set(table)}


def _describe(banks: Banks, classes: np.ndarray | None) -> dict[str, Any]:
    """Return columns with one entry per law, ordered panel, law, bank."""
    n_panels, _, n_laws, size = banks.shape
    panel, law, place = np.indices((n_panels, n_laws, size)).reshape(3, -1)
    bank = panel * size + place
    triples, taps, used = as_triples(banks.windows), banks.signed_laws, banks.signs != 0
    sources = [banks.sources[b, used[b]] for b in bank]
    return {
        "law": np.arange(len(bank)),
        "family": [banks.name] * len(bank),
        "bank": bank.copy(),
        "window": [triples[b] for b in bank],
        "step": banks.windows[bank, 1],
        "channels": [tuple((read // 2).tolist()) for read in sources],
        "signs": [tuple(banks.signs[b, used[b]].astype(int).tolist()) for b in bank],
        "slope": [bool(read[0] % 2) for read in sources],
        "class": [None] * len(bank) if classes is None else classes[banks.origins[bank, law]],
        "taps": [taps[b, j, : triples[b][1]] for b, j in zip(bank, law, strict=True)],
    }
