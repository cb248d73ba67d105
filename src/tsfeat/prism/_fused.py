"""The CPU kernels as differentiable torch operations. Shapes are given in `_kernels`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from tsfeat.prism import _kernels
from tsfeat.prism._runtime import kernel_team

_MIN_TASKS = 16  # so that a few channels can still keep this many threads busy
_TOKENS_PER_THREAD = 1024  # below this, waking a thread costs more than it saves


def can_fuse(x: Tensor) -> bool:
    """Whether the kernels apply: they give no input gradient, and tracers cannot see into them."""
    return (
        not (torch.compiler.is_compiling() or torch.jit.is_tracing())
        and x.is_cpu
        and x.dtype == torch.float32
        and not (x.requires_grad or torch.is_autocast_enabled("cpu"))
    )


def _tasks_per_channel(z: Tensor) -> int:
    """This ignores the number of threads, so that sums keep their order."""
    return max(1, min(z.shape[1], -(-_MIN_TASKS // z.shape[0])))


def _run(kernel: Any, z: Tensor, *arguments: Any) -> None:
    """Share the tasks of `z` (C, B, L, F) among as many threads as torch may use."""
    n_channels, n_series, n_tokens, _ = z.shape
    per_channel = _tasks_per_channel(z)
    tasks = np.arange(n_channels * per_channel)
    arrays = [a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in arguments]
    useful_threads = min(len(tasks), n_channels * n_series * n_tokens // _TOKENS_PER_THREAD)
    if useful_threads < 2:
        kernel(tasks, per_channel, *arrays)
        return
    with kernel_team() as team:
        n, n_shares = len(tasks), min(team.size, useful_threads)
        shares = [tasks[i * n // n_shares : (i + 1) * n // n_shares] for i in range(n_shares)]
        list(team.map(kernel, [(share, per_channel, *arrays) for share in shares]))


def _zeros_per_task(z: Tensor, *shape: int) -> Tensor:
    return z.new_zeros(len(z) * _tasks_per_channel(z), *shape)


def _sum_per_channel(z: Tensor, per_task: Tensor) -> Tensor:
    return per_task.unflatten(0, (len(z), -1)).sum(1)


class FilteredWindows(torch.autograd.Function):
    """Each channel's windows times its taps, without storing the windows.

    Takes `training, x, counts, starts, taps`.
    """

    @staticmethod
    def forward(ctx: Any, training: bool, *inputs: Tensor) -> Tensor:
        x, counts, starts, taps = inputs
        z = x.new_empty(len(taps), *starts.shape, taps.shape[2])
        _run(_kernels.filter_forward, z, *inputs, training, z)
        ctx.save_for_backward(x, counts, starts)
        ctx.taps_shape = taps.shape[1:]
        return z

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grad_taps = _zeros_per_task(grad, *ctx.taps_shape)
        _run(_kernels.filter_backward, grad, *ctx.saved_tensors, grad, grad_taps)
        return None, None, None, None, _sum_per_channel(grad, grad_taps)


class PooledTokens(torch.autograd.Function):
    """Pointwise map, ReLU, dropout, LayerNorm and mean, without storing (B, C, L, D).

    Takes `training, z, counts, weight, bias`, and the result of `Dropout.draw`.
    """

    @staticmethod
    def forward(ctx: Any, training: bool, *inputs: Tensor) -> Tensor:
        z, counts, _, bias, _, _ = inputs
        totals = z.new_zeros(*z.shape[:2], bias.shape[1], dtype=torch.float64)
        _run(_kernels.pool_forward, z, *inputs, training, totals)
        ctx.save_for_backward(*inputs)
        return totals.div_(counts[:, None]).float().transpose(0, 1).contiguous()

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        z, counts, weight, bias, _, _ = inputs = ctx.saved_tensors
        grad = (grad - grad.mean(2, keepdim=True)) / counts[:, None, None]
        grad = grad.transpose(0, 1)
        grad_z = z.new_empty(z.shape)
        grad_weight = _zeros_per_task(z, *weight.shape[1:])
        grad_bias = _zeros_per_task(z, bias.shape[1])
        _run(_kernels.pool_backward, z, *inputs, grad, grad_z, grad_weight, grad_bias)
        return (
            None,
            grad_z,
            None,
            _sum_per_channel(z, grad_weight),
            _sum_per_channel(z, grad_bias),
            None,
            None,
        )
