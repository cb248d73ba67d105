"""The default method, behind the functions that `tsfeat.alt._method` lists."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from tsfeat._core.checks import check_memory, require
from tsfeat._core.series import LIMIT, Reader
from tsfeat._core.vectors import LANES
from tsfeat.alt._scaling import Scaling, finish
from tsfeat.alt._training import Settings, TrainingSet
from tsfeat.alt._windows import ladder, spread_over
from tsfeat.alt.default._banks import Banks
from tsfeat.alt.default._drawing import draw_banks
from tsfeat.alt.default._kernels import LAWS
from tsfeat.alt.default._names import bank_names
from tsfeat.alt.default._screening import useful_channels
from tsfeat.alt.readout import Readout

_AUTO_BANKS = 256
_BYTES_PER_LAW = 2000  # while it is drawn
_FEWEST_SCALES = 4  # even for a small budget
_POINTS_PER_THREAD = 2**12  # fewer do not pay for waking one
_POINTS_FOR_TURNS = 2**16  # from here on, smaller chunks even out the threads' work


@dataclass(frozen=True, eq=False)
class DefaultMethod:
    reader: Reader
    families: list[Banks]

    name: ClassVar[str] = "default"
    needs_classes: ClassVar[bool] = False
    learn_share: ClassVar[float] = 1.0
    scaling_type: ClassVar[type[Scaling]] = Scaling

    @property
    def windows(self) -> np.ndarray:
        return np.vstack([banks.windows[:: banks.panel_size] for banks in self.families])

    @property
    def n_features(self) -> int:
        return sum(family.n_features for family in self.families)

    @staticmethod
    def make_reader(center: np.ndarray, scale: np.ndarray) -> Reader:
        return Reader(center, scale, LIMIT)

    @classmethod
    def learn(cls, training: TrainingSet, settings: Settings, rng: np.random.Generator) -> Self:
        windows, max_laws = settings.windows, settings.max_laws
        require(
            max_laws is not None,
            "max_laws",
            max_laws,
            "'auto' or a positive integer. None, which keeps every law, needs the paper's "
            "statistics, such as statistics=['p5-mean']: ours make three columns per law",
        )
        least = 1 if windows is None else len(windows)
        n_banks = max(_AUTO_BANKS, LANES * least) if max_laws == "auto" else max_laws // LAWS
        require(
            n_banks >= least, "max_laws", max_laws, f"at least {LAWS * least}: a bank per window"
        )
        n_laws = n_banks * LAWS
        check_memory(n_laws * _BYTES_PER_LAW, f"Drawing {n_laws:,} laws", "Lower max_laws.")
        n_panels = max(-(-n_banks // LANES), least, min(_FEWEST_SCALES, n_banks))
        series, reader, rows = training.series, training.reader, training.learn_rows
        if windows is None:
            windows = ladder(series.lengths)
        varies = np.isfinite(reader.scale)
        live = np.flatnonzero(varies | ~varies.any())
        useful = useful_channels(
            series, reader, live, training.codes, training.groups, windows, settings.n_workers, rng
        )
        panels, size = spread_over(windows, n_panels), n_banks // n_panels
        codes = training.codes[rows]
        return cls(
            reader, [draw_banks(series, reader, rows, codes, panels, size, live, useful, rng)]
        )

    def fit_scaling(
        self, raw: np.ndarray, for_readout: bool, rng: np.random.Generator
    ) -> tuple[Scaling, np.ndarray]:
        scaling = Scaling.fit(raw)
        if for_readout:
            # Clipping each feature close to its mean, on a random side, lets a linear model bend.
            limits = np.array([[-0.5, -3], [3, 0.5]], dtype=np.float32)
            low, high = np.ascontiguousarray(limits[:, rng.integers(2, size=raw.shape[1])])
            scaling = replace(scaling, low=low, high=high)
        return scaling, scaling.apply(raw)

    def run(
        self,
        z: np.ndarray,
        lengths: np.ndarray,
        scaling: Scaling | None,
        readout: Readout | None,
        device: str,
    ) -> np.ndarray:
        if device == "cpu":
            (banks,) = self.families
            return finish(banks.features(z, lengths), scaling, readout)
        from tsfeat.alt.default._torch import Network, run_network

        return run_network(Network(self.families, scaling, readout), z, lengths, device)

    def chunk_limits(self, n: int, length: int, n_workers: int, max_values: int) -> tuple[int, int]:
        # The kernels write whole vectors, however few banks a panel has.
        written = sum(banks.n_features // banks.panel_size * LANES for banks in self.families)
        max_rows = max(1, 4 * max_values // written)
        if n_workers > 1 and n * length > _POINTS_PER_THREAD:
            turns = 3 if n * length > _POINTS_FOR_TURNS else 1
            max_rows = min(max_rows, -(-n // (turns * n_workers)))
        return max_values, max_rows

    def feature_names(self, classes: np.ndarray | None) -> list[str]:
        return bank_names(self.families[0], classes)

    def state(self) -> dict[str, Any]:
        families = [family.state() for family in self.families]
        return {"reader": dict(vars(self.reader)), "families": families}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Reader(**state["reader"]), [Banks.from_state(f) for f in state["families"]])
