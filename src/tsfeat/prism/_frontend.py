"""PRISM's front end: filters, patches, tokens and pooling."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, layer_norm, pad

from tsfeat._core.threads import make_torch_safe_after_fork
from tsfeat.prism._fused import FilteredWindows, PooledTokens, can_fuse
from tsfeat.prism._kernels import NORM_EPS
from tsfeat.prism._layers import Dropout, TokenSampler, uniform
from tsfeat.prism._settings import check_front_end, patch_stride

_FILTER_EPS = 1e-8
_MOMENTUM = 0.1  # of BatchNorm's running statistics, as in torch


class Padded(NamedTuple):
    """Series that share one tensor."""

    x: Tensor  # (B, C, T)
    lengths: Tensor | None  # (B,), or None if nothing is padding


class _Filtered(NamedTuple):
    """Series after the filters and the depthwise convolution."""

    z: Tensor  # (C, B, L, F)
    counts: Tensor  # (B,): the tokens that are not padding
    is_padded: bool
    is_fused: bool  # whether the compiled kernels apply


class Folded(NamedTuple):
    """The linear steps, merged."""

    taps: Tensor  # (C, K, F): each filter convolved with its depthwise kernel
    weight: Tensor  # (C, F, D)
    bias: Tensor  # (C, D), with the depthwise bias carried through


class PRISM(nn.Module):
    """Embed each channel of a series through its own bank of symmetric filters.

    A channel passes through `F = n_filters * len(kernel_sizes)` centred filters of unit norm, a
    depthwise convolution of length `patch_size` and half that stride, and a pointwise map to
    `embed_dim`. Each of the resulting tokens goes through BatchNorm if asked, ReLU, dropout and
    LayerNorm. A series shorter than a patch is extended with zeros.

    Parameters
    ----------
    n_channels : int
        Channels in the input. Each has its own weights.
    kernel_sizes : sequence of odd int
        The filters' lengths, as in `tsfeat.PRISMClassifier`.
    n_filters : int
        Filters of each length, for each channel.
    patch_size : int
        Time points per token. Patches overlap by half.
    embed_dim : int
        Values in a token.
    symmetric : bool
        Mirror each filter about its centre.
    mix_channels : bool
        Learn a mix of the channels for each filter. Not in the paper.
    dropout : float
        Share of each token's values dropped in training.
    batch_norm : bool
        Apply BatchNorm before the ReLU.
    pool : bool
        Return the mean over tokens, or else every token.
    fused : bool
        Use the compiled CPU kernels where they apply. `False` keeps to plain torch, which second
        derivatives and `torch.func` need. Both give the same result.
    generator : torch.Generator or None
        Source of the initial weights and of dropout; `None` is torch's global one. It may be on
        another device than the module.

    Examples
    --------
    >>> x = torch.ones(2, 3, 100)
    >>> PRISM(n_channels=3)(x).shape
    torch.Size([2, 3, 128])
    >>> PRISM(n_channels=3, pool=False)(x, lengths=torch.tensor([100, 60])).shape
    torch.Size([2, 3, 24, 128])
    """

    tap_index: Tensor
    tap_support: Tensor
    running_mean: Tensor
    running_var: Tensor
    whitening: Tensor | None

    def __init__(
        self,
        n_channels: int,
        kernel_sizes: Sequence[int] = (11, 21, 51, 71),
        n_filters: int = 6,
        patch_size: int = 8,
        embed_dim: int = 128,
        *,
        symmetric: bool = True,
        mix_channels: bool = False,
        dropout: float = 0.1,
        batch_norm: bool = False,
        pool: bool = True,
        fused: bool = True,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        check_front_end(n_channels, kernel_sizes, n_filters, patch_size, embed_dim, dropout)
        self.n_channels, self.patch_size = n_channels, patch_size
        self.stride = patch_stride(patch_size)
        self.batch_norm, self.pool, self.fused = batch_norm, pool, fused
        sizes = [size for size in kernel_sizes for _ in range(n_filters)]
        C, F, D = n_channels, len(sizes), embed_dim

        # One vector holds all the free taps of a channel. `tap_index` says which of them goes to
        # each place of each centred filter, and `tap_support` which places a filter covers.
        position = torch.arange(max(sizes)) - max(sizes) // 2
        radius = torch.tensor(sizes)[:, None] // 2
        n_free = radius + 1 if symmetric else 2 * radius + 1
        support = position.abs() <= radius
        index = n_free.cumsum(0) - n_free + (position.abs() if symmetric else position + radius)
        self.register_buffer("tap_index", (index * support).flatten(), persistent=False)
        self.register_buffer("tap_support", support, persistent=False)
        free = [uniform((C, int(n)), k, generator) for n, k in zip(n_free, sizes, strict=True)]
        self.free_taps = nn.Parameter(torch.cat([taps.detach() for taps in free], dim=1))

        self.depthwise = uniform((C, F, patch_size), patch_size, generator)
        self.register_buffer("whitening", None)  # (C, patch, patch), while `PRISMClassifier` trains
        self.depthwise_bias = uniform((C, F), patch_size, generator)
        self.pointwise = uniform((C, F, D), F, generator)
        self.pointwise_bias = uniform((C, D), F, generator)
        self.mix = None  # (F, C out, C in)
        if mix_channels:
            self.mix = nn.Parameter(torch.eye(C) + 0.1 * uniform((F, C, C), C, generator).detach())
        if batch_norm:
            self.batch_weight = nn.Parameter(torch.ones(C, D))
            self.batch_bias = nn.Parameter(torch.zeros(C, D))
            self.register_buffer("running_mean", torch.zeros(C, D))
            self.register_buffer("running_var", torch.ones(C, D))
        self.sampler = TokenSampler(None, generator)  # `PRISMClassifier` gives it a size
        self.dropout = Dropout(dropout, generator)
        self.norm_weight = nn.Parameter(torch.ones(C, D))
        self.norm_bias = nn.Parameter(torch.zeros(C, D))

    def filters(self) -> Tensor:
        """Return the taps, (n_channels, F, max(kernel_sizes)), centred between zeros."""
        taps = self.free_taps.gather(1, self.tap_index.expand(self.n_channels, -1))
        taps = taps.unflatten(1, self.tap_support.shape) * self.tap_support
        return taps / (torch.linalg.vector_norm(taps, dim=2, keepdim=True) + _FILTER_EPS)

    def forward(self, x: Tensor, lengths: Tensor | None = None) -> Tensor:
        """Embed a batch.

        Parameters
        ----------
        x : Tensor of shape (n_series, n_channels, n_timepoints)
        lengths : integer Tensor of shape (n_series,), optional
            Whatever lies beyond a series' length is ignored.

        Returns
        -------
        Tensor of shape (n_series, n_channels, embed_dim)
            With `pool=False`, (n_series, n_channels, n_tokens, embed_dim), zero in the padding.
        """
        if x.ndim != 3 or x.shape[1] != self.n_channels:
            raise ValueError(
                f"x has shape {tuple(x.shape)}. Pass (n_series, {self.n_channels}, n_timepoints)."
            )
        if lengths is not None and lengths.shape != x.shape[:1]:
            raise ValueError(
                f"lengths has shape {tuple(lengths.shape)}. Pass one for each of {len(x)} series."
            )
        make_torch_safe_after_fork()
        return self.embed(x, lengths, self.fold())

    def fold(self) -> Folded:
        """Merge the linear steps. The result holds until the weights change."""
        p = self.patch_size
        # taps[j] = sum_i depthwise[i] * filter[j - i]. Reading the padded outer product back in
        # rows that are one shorter shifts row i by i places.
        rows = self._patch_kernel()[..., None] * pad(self.filters(), (0, p))[:, :, None]
        taps = rows.flatten(2)[..., :-p].unflatten(2, (p, -1)).sum(2)
        shift: Tensor = self.depthwise_bias
        if self.mix is not None:
            shift = torch.einsum("foc,cf->of", self.mix, shift)
        bias = self.pointwise_bias + (shift[:, None] @ self.pointwise)[:, 0]
        return Folded(taps.mT.contiguous(), self.pointwise, bias)

    def _patch_kernel(self) -> Tensor:
        return self.depthwise if self.whitening is None else self.depthwise @ self.whitening

    @torch.no_grad()
    def absorb_whitening(self) -> None:
        """Move it into the depthwise kernel: the output stays, and the network is the paper's."""
        self.depthwise.copy_(self._patch_kernel())
        self.whitening = None

    def count_tokens(self, lengths: Tensor) -> Tensor:
        """Return the number of tokens in series of these lengths."""
        return (lengths - self.patch_size).clamp(min=0) // self.stride + 1

    def embed(self, x: Tensor, lengths: Tensor | None, folded: Folded) -> Tensor:
        """Do what `forward` does, given the result of `fold`."""
        return self.embed_parts([Padded(x, lengths)], folded)

    def embed_parts(self, parts: Sequence[Padded], folded: Folded) -> Tensor:
        """Embed a batch whose parts are padded separately. BatchNorm sees them as one."""
        taps, weight, bias = folded
        filtered = [self._filter(x, lengths, taps) for x, lengths in parts]
        if self.batch_norm:
            weight, bias = self._fold_batch_norm(filtered, weight, bias)
        embedded = [self._embed_tokens(part, weight, bias) for part in filtered]
        return embedded[0] if len(embedded) == 1 else torch.cat(embedded)

    def embed_in_pieces(self, x: Tensor, folded: Folded, size: int) -> Tensor:
        """Do what `embed` does for a fitted, pooling model, holding `size` tokens at a time."""
        taps, weight, bias = folded
        if self.batch_norm:
            weight, bias = self._fold_batch_norm([], weight, bias)
        x, width = self._extend(x, taps), taps.shape[1]
        n_tokens = (x.shape[2] - width) // self.stride + 1
        total = None
        for first in range(0, n_tokens, size):
            n = min(size, n_tokens - first)
            piece = x.narrow(2, first * self.stride, (n - 1) * self.stride + width)
            counts = x.new_full((x.shape[0],), n, dtype=torch.int64)
            filtered = self._convolve(piece, counts, taps, is_padded=False)
            share = self._embed_tokens(filtered, weight, bias) * (n / n_tokens)
            total = share if total is None else total + share
        assert total is not None
        return total

    def _filter(self, x: Tensor, lengths: Tensor | None, taps: Tensor) -> _Filtered:
        p, n_timepoints = self.patch_size, x.shape[2]
        n_tokens = max(n_timepoints - p, 0) // self.stride + 1
        if lengths is None:
            counts = x.new_full((x.shape[0],), n_tokens, dtype=torch.int64)
        else:
            lengths = lengths.to(x.device, torch.int64)
            x = x.masked_fill(~_before(lengths, n_timepoints)[:, None], 0)
            counts = self.count_tokens(lengths).clamp(max=n_tokens)
        x, is_padded = self._extend(x, taps), lengths is not None
        if self.sampler.thins(n_tokens):
            return self._convolve_sample(x, counts, taps, is_padded=is_padded)
        return self._convolve(x, counts, taps, is_padded=is_padded)

    def _extend(self, x: Tensor, taps: Tensor) -> Tensor:
        """Add the zeros that the filters read beyond the ends."""
        margin = (taps.shape[1] - self.patch_size) // 2
        return pad(x, (margin, margin + max(self.patch_size - x.shape[2], 0)))

    def _can_fuse(self, x: Tensor, taps: Tensor) -> bool:
        return self.fused and can_fuse(x) and taps.dtype == x.dtype

    def _convolve(self, x: Tensor, counts: Tensor, taps: Tensor, *, is_padded: bool) -> _Filtered:
        is_fused = self._can_fuse(x, taps)
        if is_fused:
            starts = torch.arange(0, x.shape[2] - taps.shape[1] + 1, self.stride, device=x.device)
            z = FilteredWindows.apply(self.training, x, counts, starts.expand(len(x), -1), taps)
        elif torch.compiler.is_exporting():
            # A file would hold every patch at once. Otherwise we avoid conv1d, since on a GPU it
            # rounds to ten bits by default.
            z = conv1d(x, taps.mT.flatten(0, 1)[:, None], stride=self.stride, groups=len(taps))
            z = z.unflatten(1, (len(taps), -1)).permute(1, 0, 3, 2)
        else:
            z = torch.einsum("bclk,ckf->cblf", x.unfold(2, taps.shape[1], self.stride), taps)
        return _Filtered(self._mix_channels(z), counts, is_padded, is_fused)

    def _convolve_sample(
        self, x: Tensor, counts: Tensor, taps: Tensor, *, is_padded: bool
    ) -> _Filtered:
        """Do what `_convolve` does for a few tokens, the same in each of a series' channels."""
        chosen, is_fused = self.sampler(counts), self._can_fuse(x, taps)
        counts = counts.clamp(max=chosen.shape[1])
        if is_fused:
            z = FilteredWindows.apply(self.training, x, counts, chosen * self.stride, taps)
        else:
            windows = x.transpose(0, 1).unfold(2, taps.shape[1], self.stride)  # a view
            windows = windows[:, torch.arange(len(x), device=x.device)[:, None], chosen]
            z = (windows.flatten(1, 2) @ taps).unflatten(1, chosen.shape)
        return _Filtered(self._mix_channels(z), counts, is_padded, is_fused)

    def _mix_channels(self, z: Tensor) -> Tensor:
        if self.mix is None:
            return z
        mixed = self.mix @ z.permute(3, 0, 1, 2).flatten(2)  # (F, C, B * L)
        return mixed.unflatten(2, z.shape[1:3]).permute(1, 2, 3, 0).contiguous()

    def _embed_tokens(self, filtered: _Filtered, weight: Tensor, bias: Tensor) -> Tensor:
        z, counts, is_padded, is_fused = filtered
        # LayerNorm's weight and bias commute with the mean, so they are applied after it.
        if is_fused and self.pool:
            masks = self.dropout.draw(z, bias.shape[1])
            pooled = PooledTokens.apply(self.training, z, counts, weight, bias, *masks)
            return torch.addcmul(self.norm_bias, pooled, self.norm_weight)
        tokens = (z.flatten(1, 2) @ weight).unflatten(1, z.shape[1:3]) + bias[:, None, None]
        tokens = layer_norm(self.dropout(tokens.relu()), bias.shape[1:], eps=NORM_EPS)
        tokens = tokens.transpose(0, 1)  # (B, C, L, D)
        valid = _before(counts, z.shape[2])[:, None, :, None]
        if not self.pool:
            return (tokens * self.norm_weight[:, None] + self.norm_bias[:, None]) * valid
        pooled = (tokens * valid).sum(2) / valid.sum(2) if is_padded else tokens.mean(2)
        return torch.addcmul(self.norm_bias, pooled, self.norm_weight)

    def _fold_batch_norm(
        self, parts: list[_Filtered], weight: Tensor, bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the weight and bias of `batch_norm(z @ weight + bias)`, padding left out.

        The moments of that product follow from the mean and covariance of the much narrower `z`.
        """
        mean, variance = self.running_mean, self.running_var
        if self.training:
            valid = torch.cat([_before(part.counts, part.z.shape[2]).flatten() for part in parts])
            flat = [part.z.flatten(1, 2) for part in parts]
            z = flat[0] if len(flat) == 1 else torch.cat(flat, dim=1)  # (C, all tokens, F)
            valid, n = valid[:, None], valid.sum()
            center = (z * valid).sum(1, keepdim=True) / n
            z = (z - center) * valid
            mean = (center @ weight)[:, 0] + bias
            variance = ((z.mT @ z / n) @ weight * weight).sum(1).clamp(min=0)
            with torch.no_grad():
                self.running_mean.lerp_(mean, _MOMENTUM)
                self.running_var.lerp_(variance * n / (n - 1).clamp(min=1), _MOMENTUM)
        gain = self.batch_weight * torch.rsqrt(variance + NORM_EPS)
        return weight * gain[:, None], (bias - mean) * gain + self.batch_bias


def _before(ends: Tensor, size: int) -> Tensor:
    """Return (len(ends), size), true at the positions before each end."""
    return torch.arange(size, device=ends.device) < ends[:, None]
