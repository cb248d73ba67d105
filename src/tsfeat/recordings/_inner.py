"""Talking to the inner estimator, which may be any classifier or pipeline of series."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from tsfeat.datasets._recording import BLOCK_VALUES


def fit_inner(estimator: Any, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
    """Fit on windows, and name the cure if the estimator takes only tables."""
    try:
        _fit_with_groups(estimator, X, y, groups)
    except ValueError as error:
        # Tags cannot tell this beforehand: a pipeline may flatten windows without declaring it.
        if "Found array with dim 3" in str(error):
            error.add_note(
                f"The estimator gets windows, (n_windows, n_channels, window) = {X.shape}. Turn "
                "them into features first, as in make_pipeline(ALTTransformer(), classifier)."
            )
        raise


def _fit_with_groups(estimator: Any, X: np.ndarray, y: np.ndarray, groups: np.ndarray) -> None:
    """Fit, and hand `groups` to whatever takes them, whether or not metadata routing is on."""
    by_name = {} if get_config()["enable_metadata_routing"] else _groups_keywords(estimator)
    if by_name:
        estimator.fit(X, y, **dict.fromkeys(by_name, groups))
        return
    with config_context(enable_metadata_routing=True):
        if _requests_groups(estimator):
            estimator.fit(X, y, groups=groups)
            return
    estimator.fit(X, y)


def _groups_keywords(estimator: Any) -> list[str]:
    """Return the keywords of `fit` that reach a `groups` parameter when routing is off."""
    if hasattr(estimator, "steps"):
        steps = [(name, step) for name, step in estimator.steps if hasattr(step, "fit")]
        return [f"{name}__{keyword}" for name, step in steps for keyword in _groups_keywords(step)]
    return ["groups"] if has_fit_parameter(estimator, "groups") else []


def _requests_groups(estimator: Any) -> bool:
    try:
        return bool(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    except NotImplementedError:  # some meta-estimators have no routing
        return False


def ask(
    estimator: Any, classes: np.ndarray, blocks: Iterable[np.ndarray], n: int, *, familiarity: bool
) -> dict[str, np.ndarray]:
    """Judge `n` windows that come in blocks.

    Return their `probability`, (n, n_classes), and their `familiarity`, (n,), if that is wanted
    and the estimator has it.
    """
    found: dict[str, np.ndarray] = {"probability": np.empty((n, len(classes)))}
    if familiarity and hasattr(estimator, "score_samples"):
        found["familiarity"] = np.empty(n)
    done = 0
    for X in _batches(blocks):
        rows = slice(done, done + len(X))
        done += len(X)
        if "familiarity" in found and hasattr(estimator, "_predict_proba_and_familiarity"):
            both = estimator._predict_proba_and_familiarity(X)
            found["probability"][rows], found["familiarity"][rows] = both
            continue
        if hasattr(estimator, "predict_proba"):
            found["probability"][rows] = estimator.predict_proba(X)
        else:
            found["probability"][rows] = np.asarray(estimator.predict(X))[:, None] == classes
        if "familiarity" in found:
            found["familiarity"][rows] = estimator.score_samples(X)
    return found


def _batches(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Join small blocks, so that many short stretches do not cost a call each.

    A batch is a fresh array, which the estimator may change.
    """
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += block.size
        if size >= BLOCK_VALUES // 2:
            yield _join(held)
            held, size = [], 0
    if held:
        yield _join(held)


def _join(blocks: list[np.ndarray]) -> np.ndarray:
    shape = sum(len(block) for block in blocks), *blocks[0].shape[1:]
    return np.concatenate(blocks, out=np.empty(shape))  # in C order, which views would not give
