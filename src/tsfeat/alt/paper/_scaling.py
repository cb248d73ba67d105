"""Our scaling of the paper's statistics, which span many orders of magnitude."""

from dataclasses import dataclass

import numpy as np

from tsfeat.alt._scaling import Scaling


@dataclass(frozen=True, eq=False)
class LogScaling(Scaling):
    """Take `asinh(x / unit)`, remove a share of its mean over the classes, and standardise."""

    unit: np.ndarray  # (window, class, statistic, channel)
    removed: np.ndarray

    def apply(self, features: np.ndarray, columns: slice = slice(None)) -> np.ndarray:
        return super().apply(_without_level(_logs(features, self.unit), self.removed), columns)


def fit_log_scaling(
    raw: np.ndarray, statistics: list[str], shape: tuple[int, ...]
) -> tuple[LogScaling, np.ndarray]:
    """Return the scaling and the scaled features. `shape` is that of `unit`."""
    # asinh(x / unit) is a logarithm well above the unit and linear near zero, where the signed
    # statistics spend their time.
    sizes = np.abs(raw).reshape(-1, *shape)
    signed = np.array([name.endswith(("moment3", "kurtosis")) for name in statistics])
    typical = np.median(sizes, axis=(0, 2), keepdims=True)[0]
    typical = np.where(typical > 0, typical, sizes.mean(axis=(0, 2), keepdims=True)[0])
    unit = np.where(typical > 0, typical, 1) * np.where(signed, 1, 1e-4)[:, None]
    unit = np.broadcast_to(unit, shape).copy()

    # A level common to all classes hides which class's laws fit better, but may tell classes
    # apart too. So shrink it until it varies half as much as those differences.
    logs = _logs(raw, unit)
    level = logs.mean(axis=2, keepdims=True)
    differences = (logs - level).var(axis=0).mean(axis=1, keepdims=True)
    kept = np.sqrt(differences / (level.var(axis=0) + 1e-12)).clip(1e-3, 1)
    removed = 1 - kept / 2 if shape[1] > 1 else 0 * kept

    features = _without_level(logs, removed)
    standard = Scaling.fit(features)
    return LogScaling(**vars(standard), unit=unit, removed=removed), standard.apply(features)


def _logs(raw: np.ndarray, unit: np.ndarray) -> np.ndarray:
    return np.arcsinh(raw.reshape(-1, *unit.shape) / unit)


def _without_level(logs: np.ndarray, removed: np.ndarray) -> np.ndarray:
    logs -= removed * logs.mean(axis=2, keepdims=True)
    return logs.reshape(len(logs), -1).astype(np.float32)
