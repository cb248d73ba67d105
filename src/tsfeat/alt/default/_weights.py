"""Where a read-out's weight lies: by family, channel and time scale."""

import numpy as np
from scipy import fft

from tsfeat.alt.default._banks import Banks
from tsfeat.alt.default._evidence import Stages
from tsfeat.alt.default._family import Family

_FREQUENCIES = fft.rfftfreq(2048)[1:]  # so that every band of the finest spectrum has one


def weight_by_scale(
    stages: Stages, n_channels: int, length: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the edges 2, 4, 8, ... up to `length`, and each family's weight between them.

    Each is (n_channels, n_scales) and adds up to the family's share of the read-out.
    """
    edges = 2 ** np.arange(1, max(2, (length - 1).bit_length()) + 1)
    method, found = stages.method, {}
    for family, weights in zip(
        method.families, method.feature_weights(stages.readout), strict=True
    ):
        # What lies beyond the first or the last edge counts with its neighbour.
        shares = np.diff(_share_below(family, edges[1:-1]), prepend=0, append=1)
        found[family.name] = family.channel_shares(n_channels).T @ (weights[:, None] * shares)
    return edges, found


def _share_below(family: Family, periods: np.ndarray) -> np.ndarray:
    """Return how much of each feature looks at waves shorter than each of `periods`."""
    if isinstance(family, Banks):
        # A law can follow waves from two of its steps to about twice its length. Its passband
        # would mislead: that also holds fast waves, of which smooth series have little.
        n_taps, step, _ = family.windows[:: family.panel_size].T[..., None]
        by_panel = (np.log(periods / (2 * step)) / np.log(n_taps)).clip(0, 1)
        return by_panel.repeat(family.n_features // len(by_panel), axis=0)
    gains = family.passbands(_FREQUENCIES)
    return gains @ (_FREQUENCIES[:, None] * periods > 1) / gains.sum(axis=1, keepdims=True)
