"""Raw features -> scaled features -> votes."""

import numpy as np

from tsfeat._core.compiling import kernel
from tsfeat._core.vectors import LANES, fma, full, load, total

Scaling = dict[str, np.ndarray]


def fit_scaling(raw: np.ndarray, statistics: list[str] | None, shape: tuple[int, ...]) -> Scaling:
    """Learn to standardise; `shape` is (window, class, statistic, channel) for `statistics`."""
    scaling = {}
    if statistics:
        # These span many orders of magnitude. asinh(x / unit) is a logarithm well above the unit
        # and linear near zero, where the signed statistics spend their time.
        sizes = np.abs(raw).reshape(-1, *shape)
        signed = np.array([name.endswith(("moment3", "kurtosis")) for name in statistics])
        typical = np.median(sizes, axis=(0, 2), keepdims=True)[0]
        typical = np.where(typical > 0, typical, sizes.mean(axis=(0, 2), keepdims=True)[0])
        unit = np.where(typical > 0, typical, 1) * np.where(signed, 1, 1e-4)[:, None]
        scaling["unit"] = np.broadcast_to(unit, shape).copy()
        # A level common to all classes hides which class's laws fit better, but may tell classes
        # apart too. So shrink it until it varies half as much as those differences.
        logs = np.arcsinh(raw.reshape(-1, *shape) / scaling["unit"])
        level = logs.mean(axis=2, keepdims=True)
        differences = (logs - level).var(axis=0).mean(axis=1, keepdims=True)
        kept = np.sqrt(differences / (level.var(axis=0) + 1e-12)).clip(1e-3, 1)
        scaling["removed"] = 1 - kept / 2 if shape[1] > 1 else 0 * kept
        raw = _compress(raw, scaling)
    sums = np.zeros((2, raw.shape[1]))
    _add_powers(raw, sums)
    mean, square = sums / len(raw)
    deviation = np.sqrt(np.maximum(square - mean**2, 1e-6))
    limit = np.full(len(mean), 5)
    arrays = {"center": mean, "gain": 1 / deviation, "low": -limit, "high": limit}
    return scaling | {name: array.astype(np.float32) for name, array in arrays.items()}


def with_hinges(scaling: Scaling, rng: np.random.Generator) -> Scaling:
    """Clip each feature close to its mean on a random side, so that a linear read-out can bend."""
    limits = np.array([[-0.5, -3], [3, 0.5]], dtype=np.float32)
    low, high = limits.take(rng.integers(2, size=len(scaling["center"])), axis=1)
    return scaling | {"low": low, "high": high}


def soften(votes: np.ndarray) -> np.ndarray:
    """Centre each series' votes and draw them toward unit length, which keeps their order.

    Votes of training series come from smaller fits than those of new series. This evens them out.
    """
    votes = votes - votes.mean(axis=1, keepdims=True)
    return votes / np.sqrt(0.5 + (votes * votes).sum(axis=1, keepdims=True))


def apply_scaling(raw: np.ndarray, scaling: Scaling) -> np.ndarray:
    """Return the scaled features in single precision, overwriting `raw` where that saves a copy."""
    features = _compress(raw, scaling) if "unit" in scaling else raw
    _standardise(features, *(scaling[name] for name in ("center", "gain", "low", "high")))
    return features


def cast_votes(features: np.ndarray, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
    """Return `features @ coef.T + intercept`, with each row's rounding independent of the rest."""
    votes = np.empty((len(features), len(coef)))
    _dot(features, coef, votes)
    return votes + intercept


def _compress(raw: np.ndarray, scaling: Scaling) -> np.ndarray:
    logs = np.arcsinh(raw.reshape(-1, *scaling["unit"].shape) / scaling["unit"])
    logs -= scaling["removed"] * logs.mean(axis=2, keepdims=True)
    return logs.reshape(raw.shape).astype(np.float32)


@kernel
def _add_powers(features: np.ndarray, sums: np.ndarray) -> None:
    for i in range(features.shape[0]):
        for j in range(features.shape[1]):
            value = np.float64(features[i, j])
            sums[0, j] += value
            sums[1, j] += value * value


@kernel
def _standardise(
    features: np.ndarray, center: np.ndarray, gain: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    for i in range(features.shape[0]):
        for j in range(features.shape[1]):
            value = (features[i, j] - center[j]) * gain[j]
            features[i, j] = min(max(value, low[j]), high[j])


@kernel
def _dot(features: np.ndarray, coef: np.ndarray, votes: np.ndarray) -> None:
    n, d = features.shape
    whole = d - d % (4 * LANES)
    for top in range(0, n, 16):  # these rows stay in cache while the classes pass
        for c in range(len(coef)):
            for i in range(top, min(top + 16, n)):
                sums = full(np.float32(0), 4)
                for j in range(0, whole, 4 * LANES):
                    sums = fma(load(features, i * d + j, 4), load(coef, c * d + j, 4), sums)
                vote = np.float64(total(sums))
                for j in range(whole, d):
                    vote += features[i, j] * coef[c, j]
                votes[i, c] = vote
