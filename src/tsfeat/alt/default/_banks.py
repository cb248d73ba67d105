"""Banks of laws that compete, with three statistics for each law.

A bank is 8 laws that read one view of the series: 4 eigenvectors, then their negatives. A panel is
a run of banks that share a window and the signals that they may mix. Features are ordered panel,
statistic, law, bank.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from tsfeat._core.vectors import LANES, aligned
from tsfeat.alt.default._kernels import LAWS, RELATIONS, RUN, count
from tsfeat.alt.default._panels import Panels, from_lanes, make_grid, position_bounds, to_lanes

STATISTICS = ("above", "wins", "strength")


@dataclass(frozen=True, eq=False)
class Banks:
    name: str
    panel_size: int
    windows: np.ndarray  # (bank, 3): l, s, k
    sources: np.ndarray  # (bank, source): 2c for channel c, 2c + 1 for its slope
    signs: np.ndarray  # (bank, source): zero for a source that the bank does not read
    padded: np.ndarray  # (bank,): whether its windows may overhang the ends
    parts: np.ndarray  # (bank, 2): the share of its positions at which it starts and stops counting
    laws: np.ndarray  # (bank, 4, tap): zeros follow an eigenvector shorter than the longest
    thresholds: np.ndarray  # (bank, 8)
    origins: np.ndarray  # (bank, 8): the class that gave the law

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """The features' axes: panel, statistic, law, bank."""
        return len(self.laws) // self.panel_size, len(STATISTICS), LAWS, self.panel_size

    @property
    def n_features(self) -> int:
        return len(self.laws) * len(STATISTICS) * LAWS

    @property
    def signed_laws(self) -> np.ndarray:
        """Every law's taps, (bank, 8, tap)."""
        return np.concatenate([self.laws, -self.laws], axis=1)

    @cached_property
    def panels(self) -> Panels:
        size = self.panel_size
        return Panels(
            *make_grid(self.windows[::size]),
            sources=np.array(self.sources[::size]),
            mix=to_lanes(self.signs, size),
            padded=to_lanes(self.padded, size),
            parts=to_lanes(self.parts, size),
            laws=to_lanes(self.laws.transpose(0, 2, 1), size),
            thresholds=to_lanes(self.thresholds, size),
        )

    @classmethod
    def from_panels(cls, name: str, panels: Panels, origins: np.ndarray, size: int) -> Self:
        """Keep the first `size` banks of each panel."""
        return cls(
            name,
            size,
            windows=panels.grid[:, :3].repeat(size, axis=0),
            sources=panels.sources.repeat(size, axis=0),
            signs=from_lanes(panels.mix, size),
            padded=from_lanes(panels.padded, size),
            parts=from_lanes(panels.parts, size),
            laws=from_lanes(panels.laws.transpose(0, 2, 1, 3), size),
            thresholds=from_lanes(panels.thresholds, size),
            origins=from_lanes(origins, size),
        )

    def features(self, z: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the raw features, (n, n_features), of standardised series (n, n_channels, T)."""
        return self.count(self.panels.arguments(z, lengths, *position_bounds(self.panels, lengths)))

    def count(self, arguments: tuple[np.ndarray, ...]) -> np.ndarray:
        out = aligned((len(arguments[0]), *self.shape[:-1], LANES))
        count(*arguments, aligned((RUN, RELATIONS + 1, LANES)), out)
        return np.ascontiguousarray(out[..., : self.panel_size]).reshape(len(out), -1)

    def state(self) -> dict[str, Any]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return arrays | {"statistics": list(STATISTICS)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if tuple(state["statistics"]) != STATISTICS:
            raise ValueError(
                f"This model uses the statistics {state['statistics']}, which this tsfeat does "
                "not compute. Upgrade tsfeat to open it."
            )
        return cls(**{field.name: state[field.name] for field in fields(cls)})
