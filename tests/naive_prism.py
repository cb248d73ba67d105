"""PRISM's front end as literal layers, on the weights in a dict. Shares no code with tsfeat."""

import torch
import torch.nn.functional as nn


def embed(w, x, sizes, symmetric=True):
    """(B, C, T) to (B, C, D), in training mode without dropout. `sizes` has one entry a filter."""
    C, F, p = w["depthwise"].shape
    free = w["free_taps"].split([k // 2 + 1 if symmetric else k for k in sizes], dim=1)
    bands = []
    for taps in free:
        taps = torch.cat([taps[:, 1:].flip(1), taps], 1) if symmetric else taps
        taps = taps / (taps.norm(dim=1, keepdim=True) + 1e-8)
        bands.append(nn.conv1d(x, taps[:, None], padding="same", groups=C))
    z = torch.stack(bands, 2).flatten(1, 2)
    kernel, bias = w["depthwise"].reshape(-1, 1, p), w["depthwise_bias"].flatten()
    z = nn.conv1d(z, kernel, bias, stride=p // 2, groups=C * F)
    if "mix" in w:
        z = torch.einsum("foc,bcfl->bofl", w["mix"], z.unflatten(1, (C, F))).flatten(1, 2)
    h = nn.conv1d(z, w["pointwise"].mT.reshape(-1, F, 1), w["pointwise_bias"].flatten(), groups=C)
    if "batch_weight" in w:
        affine = w["batch_weight"].flatten(), w["batch_bias"].flatten()
        h = nn.batch_norm(h, None, None, *affine, training=True)
    h = h.relu().unflatten(1, (C, -1)).mT
    h = nn.layer_norm(h, h.shape[3:]) * w["norm_weight"][:, None] + w["norm_bias"][:, None]
    return h.mean(2)
