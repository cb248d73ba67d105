"""PRISM: per-channel, multi-resolution banks of symmetric filters.

`PRISM` is the front end as a `torch.nn.Module`. torch is loaded when it is first asked for.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tsfeat.prism._frontend import PRISM

__all__ = ["PRISM"]


def __getattr__(name: str) -> Any:
    if name != "PRISM":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tsfeat.prism._frontend import PRISM

    return PRISM
