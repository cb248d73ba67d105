"""Layers that repeat with a seed on any device. torch's own always use the global generator."""

import torch
from torch import Tensor, nn

_N_OFFSETS = 4096  # different dropout masks in one call; an offset must fit in int16


def _generator_for(x: Tensor, generator: torch.Generator | None) -> torch.Generator | None:
    """Return `generator`, or one that it seeds if `x` is on a device that it cannot serve.

    Moving a module does not move its generator.
    """
    if generator is None or x.is_meta or generator.device.type == x.device.type:
        return generator
    seed = torch.randint(2**62, (), generator=generator, device=generator.device)
    return torch.Generator(x.device).manual_seed(int(seed))


def uniform(shape: tuple[int, ...], fan_in: int, generator: torch.Generator | None) -> nn.Parameter:
    """Return a parameter that starts as torch's convolutions and linear layers do."""
    bound, values = fan_in**-0.5, torch.empty(shape)
    return nn.Parameter(values.uniform_(-bound, bound, generator=_generator_for(values, generator)))


class Linear(nn.Module):
    def __init__(self, n_in: int, n_out: int, generator: torch.Generator | None) -> None:
        super().__init__()
        self.weight = uniform((n_out, n_in), n_in, generator)
        self.bias = uniform((n_out,), n_in, generator)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight, self.bias)


class TokenSampler(nn.Module):
    """Chooses which tokens of each series a training step reads.

    It takes `size` evenly spaced ones from a random start. Every token is as likely as any other,
    so their mean estimates the mean of all without bias, wherever in the series the evidence lies.
    """

    def __init__(self, size: int | None, generator: torch.Generator | None) -> None:
        super().__init__()
        self.size, self.generator = size, generator

    def thins(self, n_tokens: int) -> bool:
        return self.training and self.size is not None and self.size < n_tokens

    def forward(self, counts: Tensor) -> Tensor:
        """Return token numbers, (B, size). A series with fewer gets all its own, then padding."""
        assert self.size is not None
        spread = counts.clamp(min=self.size)[:, None]
        generator = _generator_for(counts, self.generator)
        start = torch.empty_like(spread).random_(generator=generator) % spread
        return (start + spread * torch.arange(self.size, device=counts.device)) // self.size


class Dropout(nn.Module):
    """Dropout with one random number per row, not per value.

    Each call draws one long line of keep-or-drop factors, and each row takes a random stretch.
    """

    def __init__(self, rate: float, generator: torch.Generator | None) -> None:
        super().__init__()
        self.rate, self.generator = rate, generator

    def draw(self, x: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """Return the factors, and where among them the `width` for each row of `x` start."""
        if not (self.training and self.rate):
            return x.new_ones(width), x.new_zeros(x.shape[:-1], dtype=torch.int16)
        generator = _generator_for(x, self.generator)
        kept = x.new_empty(_N_OFFSETS + width).bernoulli_(1 - self.rate, generator=generator)
        offsets = x.new_empty(x.shape[:-1], dtype=torch.int16)
        return kept / (1 - self.rate), offsets.random_(_N_OFFSETS, generator=generator)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return x
        factors, offsets = self.draw(x, x.shape[-1])
        return x * factors.unfold(0, x.shape[-1], 1)[offsets.long()]


class CrossEntropy(nn.Module):
    """Each row's cross-entropy with its class code, smoothed.

    Given codes, torch's own goes through `NLLLoss`, which it lists as an error on a GPU in
    deterministic mode. Given probabilities it does not.
    """

    def __init__(self, smoothing: float) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, scores: Tensor, codes: Tensor) -> Tensor:
        is_own = codes[:, None] == torch.arange(scores.shape[1], device=scores.device)
        return nn.functional.cross_entropy(
            scores, is_own.to(scores.dtype), reduction="none", label_smoothing=self.smoothing
        )
