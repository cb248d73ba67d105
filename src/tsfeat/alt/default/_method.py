"""The default method, behind the functions that `tsfeat.alt._method` lists."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from tsfeat._core.series import LIMIT, Reader
from tsfeat._core.vectors import LANES
from tsfeat.alt._scaling import Scaling
from tsfeat.alt._training import Settings, TrainingSet
from tsfeat.alt.default._banks import Banks
from tsfeat.alt.default._covariance import Covariance
from tsfeat.alt.default._family import Family
from tsfeat.alt.default._learning import PRIORS, learn_families
from tsfeat.alt.default._names import feature_names
from tsfeat.alt.default._spectrum import Spectrum
from tsfeat.alt.readout import Block, Readout

_KINDS: dict[str, Any] = dict.fromkeys(PRIORS, Banks) | {
    "spectrum": Spectrum,
    "covariance": Covariance,
}
_HINGES = np.array([[-0.5, -3], [3, 0.5]], dtype=np.float32)
# In scaled output, a tone has only a few columns with which to be heard among the laws' thousands.
_PEAK_GAIN, _PEAK_LIMIT = 2, 20
_POINTS_PER_THREAD = 2**12  # fewer do not pay for waking one
_POINTS_FOR_TURNS = 2**16  # from here on, smaller chunks even out the threads' work


@dataclass(frozen=True, eq=False)
class DefaultMethod:
    reader: Reader
    families: list[Family]

    name: ClassVar[str] = "default"
    needs_classes: ClassVar[bool] = False
    judges_familiarity: ClassVar[bool] = True
    learn_share: ClassVar[float] = 1.0
    scaling_type: ClassVar[type[Scaling]] = Scaling

    @property
    def banks(self) -> list[Banks]:
        """The families that use laws."""
        return [family for family in self.families if isinstance(family, Banks)]

    @property
    def windows(self) -> np.ndarray:
        rows = [banks.windows[:: banks.panel_size] for banks in self.banks]
        return np.vstack([np.empty((0, 3), dtype=np.int64), *rows])

    @property
    def n_features(self) -> int:
        return self.blocks[-1].columns.stop

    @cached_property
    def blocks(self) -> list[Block]:
        blocks, start = [], 0
        for family in self.families:
            columns = slice(start, start := start + family.n_features)
            # A tone lies in a few bands among thousands.
            sparse, redundant = isinstance(family, Spectrum), isinstance(family, Banks)
            blocks.append(Block(family.name, columns, PRIORS[family.name], sparse, redundant))
        return blocks

    def in_use(self, readout: Readout | None) -> list[tuple[Family, slice]]:
        """Return the families that the output depends on, with their columns."""
        return [
            (family, block.columns)
            for i, (family, block) in enumerate(zip(self.families, self.blocks, strict=True))
            if readout is None or readout.shares[i]
        ]

    def feature_weights(self, readout: Readout) -> list[np.ndarray]:
        """Divide each family's share among its features, by their squared coefficients."""
        squares = np.square(readout.coef, dtype=np.float64).sum(axis=0)
        parts = [squares[block.columns] for block in self.blocks]
        return [w * p / (p.sum() or 1) for w, p in zip(readout.shares, parts, strict=True)]

    @staticmethod
    def make_reader(center: np.ndarray, scale: np.ndarray) -> Reader:
        return Reader(center, scale, LIMIT)

    @classmethod
    def learn(cls, training: TrainingSet, settings: Settings, rng: np.random.Generator) -> Self:
        return cls(training.reader, learn_families(training, settings, rng))

    def fit_scaling(
        self, raw: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> tuple[Scaling, np.ndarray]:
        scaling, for_readout = Scaling.fit(raw, settings.n_workers), settings.for_readout
        if for_readout:
            # Clipping each feature close to its mean, on a random side, lets a linear model bend.
            side = rng.integers(2, size=raw.shape[1])
            scaling.low[:], scaling.high[:] = _HINGES[:, side]
        for columns in [block.columns for block in self.blocks if block.sparse]:
            limit = _HINGES.max() if for_readout else _PEAK_GAIN * _PEAK_LIMIT
            scaling.low[columns], scaling.high[columns] = -limit, limit
            scaling.gain[columns] *= 1 if for_readout else _PEAK_GAIN
        return scaling, scaling.apply_on_threads(raw, settings.n_workers)

    def run(
        self,
        z: np.ndarray,
        lengths: np.ndarray,
        scaling: Scaling | None,
        readout: Readout | None,
        device: str,
    ) -> np.ndarray:
        families = self.in_use(readout)
        if device != "cpu":
            from tsfeat.alt._devices import kept_twin
            from tsfeat.alt.default._torch import Network, run_network

            def build() -> Network:
                return Network(families, scaling, readout).to(device)

            return run_network(kept_twin(build, device, self, scaling, readout), z, lengths)
        if readout is None:
            out: np.ndarray = np.empty((len(z), self.n_features), dtype=np.float32)
        else:
            out = np.zeros((len(z), len(readout.intercept)))
        for family, columns in families:
            features = family.features(z, lengths)
            if scaling is not None:
                scaling.apply(features, columns)
            if readout is None:
                out[:, columns] = features
            else:
                readout.add_scores(out, features, columns.start)
            del features  # the next family then reuses this memory, and fresh pages are dear
        return out if readout is None else out + readout.intercept

    def chunk_limits(self, n: int, length: int, n_workers: int, max_values: int) -> tuple[int, int]:
        # The kernels write whole vectors, however few banks a panel has.
        written = self.n_features + sum(
            b.n_features // b.panel_size * (LANES - b.panel_size) for b in self.banks
        )
        max_rows = max(1, 2 * max_values // written)
        if n_workers > 1 and n * length > _POINTS_PER_THREAD:
            turns = 3 if n * length > _POINTS_FOR_TURNS else 1
            max_rows = min(max_rows, -(-n // (turns * n_workers)))
        return max_values, max_rows

    def feature_names(self, classes: np.ndarray | None) -> list[str]:
        return feature_names(self.families, classes)

    def state(self) -> dict[str, Any]:
        families = [_family_state(family) for family in self.families]
        return {"reader": dict(vars(self.reader)), "families": families}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Reader(**state["reader"]), [_open_family(f) for f in state["families"]])


def _family_state(family: Any) -> dict[str, Any]:
    arrays = {field.name: getattr(family, field.name) for field in fields(family)}
    return arrays | {"name": family.name, "statistics": list(family.statistics)}


def _open_family(state: dict[str, Any]) -> Family:
    kind = _KINDS.get(state["name"])
    if kind is None or tuple(state["statistics"]) != kind.statistics:
        raise ValueError(
            f"This model uses the statistics {state['statistics']} of the family "
            f"{state['name']!r}, which this tsfeat does not compute. Upgrade tsfeat to open it."
        )
    return kind(**{field.name: state[field.name] for field in fields(kind)})
