"""The CPU kernels as differentiable torch operations. Shapes are given in `_kernels`."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.autograd.function import once_differentiable

from tsfeat.prism import _kernels

_team = threading.local()
_MIN_TASKS = 16
_TOKENS_PER_THREAD = 1024  # below this, waking a thread costs more than it saves


def can_fuse(x: Tensor) -> bool:
    """Whether the kernels apply: they give no input gradient, and tracers cannot see into them."""
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and x.is_cpu
        and x.dtype == torch.float32
        and not (x.requires_grad or torch.is_autocast_enabled("cpu"))
    )


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@contextmanager
def kernel_threads() -> Iterator[None]:
    """Give the kernels as many threads as torch has, and torch's own small operations one.

    Between operations torch's threads spin, on the cores that the kernels need. OpenMP's setting
    belongs to the calling thread, so others are not affected. A lasting pool would not survive
    a fork.
    """
    if hasattr(_team, "pool"):
        yield
        return
    _team.size = torch.get_num_threads()
    with _openmp().limit(limits=1), ThreadPoolExecutor(max(1, _team.size - 1)) as _team.pool:
        try:
            yield
        finally:
            del _team.pool


def _parts(z: Tensor) -> int:
    """Tasks per channel. It ignores the thread count, so sums keep their order."""
    return max(1, min(z.shape[1], -(-_MIN_TASKS // z.shape[0])))


def _run(kernel: Any, z: Tensor, *arguments: Any) -> None:
    """Share the tasks of `z` (C, B, L, F) among as many threads as torch may use."""
    n_channels, n_series, n_tokens, _ = z.shape
    parts = _parts(z)
    tasks = np.arange(n_channels * parts)
    arrays = [a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in arguments]
    worthwhile = n_channels * n_series * n_tokens // _TOKENS_PER_THREAD
    if worthwhile < 2:
        kernel(tasks, parts, *arrays)
        return
    with kernel_threads():
        n_threads = min(_team.size, len(tasks), worthwhile)
        own, *others = np.array_split(tasks, n_threads)
        jobs = [_team.pool.submit(kernel, share, parts, *arrays) for share in others]
        kernel(own, parts, *arrays)
        for job in jobs:
            job.result()


def _per_task(z: Tensor, *shape: int) -> Tensor:
    return z.new_zeros(len(z) * _parts(z), *shape)


def _sum_tasks(z: Tensor, per_task: Tensor) -> Tensor:
    return per_task.unflatten(0, (len(z), -1)).sum(1)


class StridedFilter(torch.autograd.Function):
    """`x.unfold(2, K, stride) @ taps` per channel, without storing the windows."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, counts: Tensor, stride: int, taps: Tensor) -> Tensor:
        n_channels, n_taps, n_filters = taps.shape
        z = x.new_empty(n_channels, len(x), (x.shape[2] - n_taps) // stride + 1, n_filters)
        _run(_kernels.filter_forward, z, x, counts, stride, taps, z)
        ctx.save_for_backward(x, counts)
        ctx.stride, ctx.n_taps = stride, n_taps
        return z

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_taps = _per_task(grad, grad.shape[3], ctx.n_taps)
        _run(_kernels.filter_backward, grad, *ctx.saved_tensors, ctx.stride, grad, grad_taps)
        return None, None, None, _sum_tasks(grad, grad_taps).mT


class PooledTokens(torch.autograd.Function):
    """Pointwise map, ReLU, dropout, LayerNorm and mean, without storing (B, C, L, D).

    Takes `z, counts, weight, bias, pool, offsets`.
    """

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        z, _, _, bias, _, _ = inputs
        out = z.new_empty(z.shape[1], *bias.shape)
        _run(_kernels.pool_forward, z, *inputs, out)
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        z, counts, weight, bias, _, _ = inputs = ctx.saved_tensors
        grad = (grad - grad.mean(2, keepdim=True)) / counts[:, None, None]
        grad_z = z.new_empty(z.shape)
        grad_weight, grad_bias = _per_task(z, *weight.shape[1:]), _per_task(z, bias.shape[1])
        _run(_kernels.pool_backward, z, *inputs, grad, grad_z, grad_weight, grad_bias)
        return grad_z, None, _sum_tasks(z, grad_weight), _sum_tasks(z, grad_bias), None, None
