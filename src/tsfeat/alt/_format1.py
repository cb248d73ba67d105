"""Opening an `ALTTransformer` saved in format 1, whose arrays had the kernels' layout."""

from typing import Any

import numpy as np

_LANES = 16  # of format 1, whatever the kernels use now


def migrate(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state that format 2 would have stored."""
    state = state | {"families": "auto"}
    if "laws_" not in state:  # not fitted
        return state
    laws, scaling, readout = state.pop("laws_"), state.pop("scaling_"), state.pop("readout_")
    center, scale = state.pop("center_"), state.pop("scale_")
    if "pools" in laws:
        method, features = "paper", _paper_features(laws, center, scale)
    else:
        reader = {"center": center, "scale": scale, "limit": 1e4}
        method, features = "default", {"reader": reader, "families": [_laws_family(laws)]}
    state["training_scores_"] = state["familiarity_"] = None
    if readout is not None:
        readout = {
            "coef": readout["coef"],
            "intercept": readout["intercept"],
            "shares": np.ones(1),
            "calibration": {"sharpness": readout["sharpness"], "shift": readout["shift"]},
        }
        digests, scores = state.pop("training_digests_"), state.pop("training_votes_")
        state["training_scores_"] = {"digests": digests, "scores": scores}
    model = {"method": method, "features": features, "scaling": scaling, "readout": readout}
    return state | {"model_": model}


def _laws_family(old: dict[str, np.ndarray]) -> dict[str, Any]:
    size = old["origins"].shape[2]

    def by_bank(array: np.ndarray) -> np.ndarray:
        """(panel, ..., lane) -> (bank, ...)"""
        return np.concatenate(list(np.moveaxis(array[..., :size], -1, 1)))

    return {
        "name": "laws",
        "statistics": ["above", "wins", "strength"],
        "panel_size": size,
        "windows": old["windows"].repeat(size, axis=0),
        "sources": old["sources"].repeat(size, axis=0),
        "signs": by_bank(old["mix"]),
        "padded": by_bank(old["padded"]),
        "parts": by_bank(old["parts"].transpose(1, 0, 2)),
        "laws": by_bank(old["laws"].transpose(0, 2, 1, 3)),
        "thresholds": by_bank(old["thresholds"]),
        "origins": by_bank(old["origins"]),
    }


def _paper_features(old: dict[str, Any], center: np.ndarray, scale: np.ndarray) -> dict[str, Any]:
    def by_law(blocks: np.ndarray) -> np.ndarray:
        """(channel, block, tap, lane) -> (channel, law, tap)"""
        n_channels, n_blocks, n_taps, _ = blocks.shape
        return blocks.transpose(0, 1, 3, 2).reshape(n_channels, n_blocks * _LANES, n_taps)

    pools = []
    for (l, _, _), pool in zip(old["windows"], old["pools"], strict=True):
        new = {"counts": pool["counts"], "laws": None, "ranges": None, "factors": None}
        if "laws" in pool:
            new["laws"] = by_law(pool["laws"])[:, : pool["counts"][0].sum()]
            new["ranges"] = pool["ranges"]
        if "factors" in pool:
            rows = pool["factor_ranges"][..., :1] + np.arange(l)
            new["factors"] = by_law(pool["factors"])[:, rows]
        pools.append(new)
    return {
        "reader": {"center": center, "scale": np.where(np.isinf(scale), 1.0, scale), "limit": 1e30},
        "statistics": old["statistics"],
        "windows": old["windows"],
        "pools": pools,
        "digests": old["digests"],
        "halves": old["meets"],
    }
