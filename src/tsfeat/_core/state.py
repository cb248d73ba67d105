"""An estimator's fitted state: replaced whole or not at all, and saved with a format version."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

FORMAT_VERSION = 2

State = dict[str, Any]


@contextmanager
def fitting(estimator: Any, *, keep: bool = False) -> Iterator[None]:
    """Drop the last fit, unless `keep`; put it back if the block fails or is interrupted."""
    before = dict(vars(estimator))
    if not keep:
        for name in before:
            if name.endswith("_") and not name.startswith("__"):
                delattr(estimator, name)
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def saved_state(estimator: Any) -> State:
    """Return what `__getstate__` stores.

    The format version stands in for scikit-learn's, whose mismatch warning would be a false
    alarm: the state is parameters and plain arrays.
    """
    return {**vars(estimator), "format_version": FORMAT_VERSION}


def restore_state(
    estimator: Any,
    state: State,
    migrate: Callable[[State], State] = dict,
    rebuild: Callable[[State], State] = dict,
) -> None:
    """Do the work of `__setstate__`.

    `migrate` turns a state of format 1 into one of format 2, and `rebuild` that into attributes.
    """
    state = dict(state)
    version = state.pop("format_version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"This {type(estimator).__name__} was saved in format {version} by a newer tsfeat; "
            f"this one reads formats up to {FORMAT_VERSION}. Upgrade tsfeat to open it."
        )
    vars(estimator).update(rebuild(migrate(state) if version == 1 else state))
