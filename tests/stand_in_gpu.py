"""A stand-in for a CUDA card: it computes on the CPU, and refuses what a card refuses.

A tensor is on the card if its storage is marked, so views and parameters follow by themselves. One
torch mode translates "cuda" in Python calls. Another sees each operation, backward ones too, checks
where its inputs are and marks its outputs. Like all torch modes, they hold for one thread.

It shows nothing of a real card's speed, rounding or kernels.
"""

from collections import Counter
from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda:0")
# From the docs of `torch.use_deterministic_algorithms`, as the starts of operations' names.
NOT_DETERMINISTIC = (
    *("avg_pool3d_backward", "_adaptive_avg_pool", "adaptive_max_pool", "fractional_max_pool"),
    *("max_unpool", "upsample_", "reflection_pad", "nll_loss", "_ctc_loss", "_embedding_bag"),
    *("put", "histc", "bincount", "median", "grid_sampler", "cumsum", "scatter_reduce"),
)
PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "matmul", "linear", "einsum"}
WAITS = {"_local_scalar_dense", "item", "is_nonzero", "nonzero", "masked_select", "equal"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def on_card(tensor):
    return getattr(tensor.untyped_storage(), "on_card", False)


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, Tensor)]


def _place(tensor, card):
    tensor.untyped_storage().on_card = card
    return tensor


def _is_cuda(device):
    return torch.device(device).type == "cuda"


class _Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.place = torch.device(device)
        return generator

    def __init__(self, device="cpu"):
        pass

    def __deepcopy__(self, memo):
        return _Generator(self.place).set_state(self.get_state())

    @property
    def device(self):
        return self.place


class _Calls(TorchFunctionMode):
    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        if name == "__get__":
            answers = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            wanted = getattr(func.__self__, "__name__", None)
            return answers[wanted] if wanted in answers and on_card(args[0]) else func(*args)
        if name in ("numpy", "__array__") and on_card(args[0]):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name == "tolist" and on_card(args[0]):
            self.card.counts["waits"] += 1
        if name in ("cpu", "cuda"):
            return self._move(args[0], name == "cuda")
        if name == "to":
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            card = on_card(args[0]) if device is None else _is_cuda(device)
            if len(args) > 1 and isinstance(args[1], Tensor):
                card = on_card(args[1])
            return self._move(args[0].to(dtype or args[0].dtype), card)
        if name == "_parse_to" or (device := kwargs.get("device")) is None:
            out = func(*args, **kwargs)
            if name == "__deepcopy__":
                _place(out, on_card(args[0]))
        else:
            out = func(*args, **kwargs | {"device": "cpu" if _is_cuda(device) else device})
            if name in ("tensor", "as_tensor"):
                out = self._move(out, _is_cuda(device))
            else:
                _place(out, _is_cuda(device))
        generator = kwargs.get("generator")
        if generator is not None and _is_cuda(generator.device) != on_card(out):
            raise RuntimeError(f"{name} got a generator on another device, {generator.device}")
        return out

    def _move(self, tensor, card):
        if on_card(tensor) == card:
            return tensor
        self.card.counts["uploads" if card else "waits"] += 1
        if card:
            self.card.uploaded.append(tuple(tensor.shape))
        return _place(tensor.clone(), card)


class _Operations(TorchDispatchMode):
    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.overloadpacket.__name__
        with torch._C.DisableTorchFunction():
            inputs = _tensors(args, kwargs)
            card = any(map(on_card, inputs))
            if card:
                self._check(name, args, inputs)
            out = func(*args, **kwargs)
            if card and name != "copy_":
                for tensor in _tensors(out):
                    _place(tensor, True)
        return out

    def _check(self, name, args, inputs):
        counts = self.card.counts
        counts["operations"] += 1
        counts["waits"] += name in WAITS
        # A card takes copies, indices and single numbers from the host, and nothing else.
        if name == "copy_":
            if on_card(args[0]) != on_card(args[1]):
                counts["uploads" if on_card(args[0]) else "waits"] += 1
            return
        if name in INDEXING:
            indices = _tensors(args[1])
            counts["uploads"] += sum(not on_card(index) for index in indices)
            counts["waits"] += sum(index.dtype == torch.bool for index in indices)
            inputs = _tensors(args[0], args[2:])
        strays = [tensor for tensor in inputs if tensor.ndim and not on_card(tensor)]
        if strays or (name.endswith("_") and not on_card(inputs[0])):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")
        if torch.are_deterministic_algorithms_enabled() and name.startswith(NOT_DETERMINISTIC):
            raise RuntimeError(f"{name} does not have a deterministic implementation")
        if inputs[0].dtype == torch.float32:
            # Convolutions use TF32 unless told otherwise, and products if told so.
            reduced = torch.backends.cuda.matmul.fp32_precision == "tf32"
            counts["rounded"] += name.startswith("conv") or (name in PRODUCTS and reduced)


class Card:
    """`counts` has the card's operations, uploads, waits for it, and products rounded to TF32."""

    def __init__(self):
        self.free = self.total = 2**32
        self.reset()

    def reset(self):
        self.counts = Counter()
        self.uploaded = []  # the shapes


@contextmanager
def stand_in_gpu():
    """Make "cuda" work in this thread, and yield its `Card`."""
    card = Card()
    with (
        mock.patch.multiple(
            torch.cuda,
            device_count=lambda: 1,
            mem_get_info=lambda device: (card.free, card.total),
            memory_reserved=lambda device: 0,
            memory_allocated=lambda device: 0,
        ),
        mock.patch.object(torch, "Generator", _Generator),
        _Calls(card),
        _Operations(card),
    ):
        yield card
