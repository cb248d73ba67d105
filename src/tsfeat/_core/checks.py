"""Refusals that both estimators share: bad parameters, absent devices and too little memory."""

import re
from collections.abc import Collection, Iterator
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import psutil

_ALWAYS_FITS = 2**28  # bytes; looking up the limit would slow small calls
_ROOT = Path("/")


def require(ok: Any, name: str, value: Any, wanted: str) -> None:
    if not ok:
        raise ValueError(f"{name}={value!r} is not valid. Use {wanted}.")


def is_integer(value: Any, minimum: float = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= minimum


def is_one_of(value: Any, *choices: str) -> bool:
    return isinstance(value, str) and value in choices


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    require(is_one_of(value, *choices), name, value, "one of " + ", ".join(map(repr, choices)))


def check_verbose(verbose: Any) -> None:
    require(is_integer(verbose, 0) or verbose in (True, False), "verbose", verbose, "0 or 1")


def require_kind(model: Any, kinds: tuple[type, ...], who: str) -> None:
    """Refuse a model of another kind, and say how to reach the part of it that would do."""
    if isinstance(model, kinds):
        return
    wanted = " or ".join(kind.__name__ for kind in kinds)
    refusal = f"{who} needs a fitted {wanted}, but got {type(model).__name__}."
    for part, code, earlier in _parts(model, "model", []):
        if isinstance(part, kinds):
            cure = f"Pass {code}, which predicts by itself, without any step that follows it."
            if earlier:
                cure += f" Its input is the output of {', then '.join(earlier)}."
            raise ValueError(f"{refusal} {cure}")
    raise ValueError(f"{refusal} That holds no {wanted}, so fit one and pass it.")


def _parts(model: Any, code: str, earlier: list[str]) -> Iterator[tuple[Any, str, list[str]]]:
    """Yield each estimator within `model`, the code that gives it, and the steps before it."""
    yield model, code, earlier
    for i, (name, step) in enumerate(getattr(model, "steps", [])):
        before = [*earlier, f"{code}[:{i}]"] if i else earlier
        yield from _parts(step, f"{code}[{name!r}]", before)
    for holder in ("named_transformers", "named_estimators_"):  # unions and ensembles
        for name, part in getattr(model, holder, {}).items():
            yield from _parts(part, f"{code}.{holder}[{name!r}]", earlier)
    for holder in ("best_estimator_", "estimator_"):  # searches and other wrappers
        if hasattr(model, holder):
            yield from _parts(getattr(model, holder), f"{code}.{holder}", earlier)


def make_rng(random_state: Any) -> np.random.Generator:
    """Return a private generator; `None` draws fresh entropy and leaves numpy's state alone."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)  # the widest range on every platform
    valid = random_state is None or isinstance(random_state, np.random.Generator)
    require(
        valid or is_integer(random_state, 0),
        "random_state",
        random_state,
        "None, an integer of zero or more, or a numpy generator",
    )
    return np.random.default_rng(random_state)


def check_device(device: Any) -> None:
    """Refuse a device that is unknown or absent. The CPU needs no torch."""
    known = isinstance(device, str) and re.fullmatch(r"cpu|cuda(:\d+)?", device)
    require(known, "device", device, "'cpu', 'cuda' or 'cuda:<index>'")
    if obstacle := _why_unusable(device):
        raise ValueError(
            f"device={device!r} was asked for, but {obstacle}. Use device='cpu', or a machine "
            "with a GPU and a CUDA build of torch that suits the card and its driver."
        )


def _why_unusable(device: str) -> str | None:
    if device == "cpu":
        return None
    import torch

    if int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        return "torch finds no such GPU"
    # torch counts cards without starting CUDA. Only running something shows that the driver is too
    # old, that this build has no code for the card, or that CUDA was lost in a fork.
    try:
        torch.ones(1, device=device).cpu()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return f"torch cannot use that GPU ({str(error).strip()})"
    return None


def device_or_cpu(device: str) -> str:
    """Where a fitted model runs: a GPU that is absent or unusable now gives way to the CPU."""
    return "cpu" if _why_unusable(device) else device


def check_memory(n_bytes: float, what: str, cure: str, device: str = "cpu") -> None:
    """Refuse, before allocating, a request larger than the machine, container or card can hold."""
    if n_bytes <= _ALWAYS_FITS:
        return
    if device == "cpu":
        machine = psutil.virtual_memory().total
        limit = min([machine, *_container_limits()])
        place = "this machine has" if limit == machine else "this container or job is limited to"
    else:
        import torch

        limit, place = torch.cuda.mem_get_info(device)[1], f"the GPU {device!r} has"
    if n_bytes > limit:
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, but {place} {limit / 1e9:,.1f} GB of "
            f"memory. {cure}"
        )


def _container_limits() -> list[int]:
    """Return the memory limits of this process's Linux control groups, and of those above them.

    Docker, Kubernetes and Slurm all set theirs there. Inside a container the process's own group
    is often mounted as the top one.
    """
    limits = []
    for line in _read(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            top, name = _ROOT / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            top, name = _ROOT / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        group = Path(path.lstrip("/"))
        limits += [_read(top / folder / name) for folder in (group, *group.parents)]
    return [int(limit) for limit in limits if limit.isdigit()]  # no limit reads "max"


def _read(file: Path) -> str:
    try:
        return file.read_text().strip()
    except OSError:
        return ""
