"""How long the torch twins stay on a card, and how much work they take on at a time."""

import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from tsfeat._core.devices import free_bytes, plain_torch

_HOST_BYTES = 2**27

Twin = TypeVar("Twin")

# Kept out of the models, so that no pickle or copy holds a tensor. Running changes nothing in a
# twin, so threads that race at worst build the same one twice.
_twins: dict[tuple[object, ...], Any] = {}


def kept_twin(build: Callable[[], Twin], device: str, *stages: object) -> Twin:
    """Return `build()`, which is kept until one of the model's `stages` is dropped.

    The twin must not refer to the stages themselves, or they never would be.
    """
    key = (device, *map(id, stages))
    if key not in _twins:
        with plain_torch():
            _twins[key] = build()
        for stage in stages:
            if stage is not None:
                weakref.finalize(stage, _twins.pop, key, None)
    return _twins[key]


def batch_bytes(device: str) -> int:
    """Return the bytes for one batch's intermediates: half of what a card has free."""
    return free_bytes(device) // 2 if device.startswith("cuda") else _HOST_BYTES
