"""The paper's method, behind the functions that `tsfeat.alt._method` lists."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from tsfeat._core.checks import require
from tsfeat._core.folds import stratified_folds
from tsfeat._core.series import Reader
from tsfeat.alt._digests import digest, look_up
from tsfeat.alt._scaling import Scaling
from tsfeat.alt._training import Settings, TrainingSet
from tsfeat.alt._windows import as_triples, ladder
from tsfeat.alt.paper._gathering import gather_pools
from tsfeat.alt.paper._pools import Pool
from tsfeat.alt.paper._scaling import LogScaling, fit_log_scaling
from tsfeat.alt.paper._statistics import extend, pooled_features
from tsfeat.alt.readout import Block, Readout

_AUTO_LAWS = 256  # for each window, class and channel
_RAW_LIMIT = 1e30  # the statistics are of the values as they are, spikes and all
# Multiplications in one chunk, for each value that the device's chunks may hold. They take a
# fraction of a second, which is how long Ctrl-C has to wait.
_PRODUCTS_PER_VALUE = 2**12


@dataclass(frozen=True, eq=False)
class PaperMethod:
    reader: Reader
    statistics: list[str]
    windows: np.ndarray
    pools: list[Pool]  # one for each window
    # A series obeys its own laws, which would give away its label. So the learn series and the
    # rest of their groups are recognised, and use only the laws of the half that they are not in.
    digests: np.ndarray
    halves: np.ndarray  # 1 or 2 for each digest

    name: ClassVar[str] = "paper"
    needs_classes: ClassVar[bool] = True
    judges_familiarity: ClassVar[bool] = False
    learn_share: ClassVar[float] = 0.25
    scaling_type: ClassVar[type[Scaling]] = LogScaling

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """The features' axes: window, class, statistic, channel."""
        n_classes = self.pools[0].counts.shape[1]
        return len(self.windows), n_classes, len(self.statistics), len(self.reader.center)

    @property
    def n_features(self) -> int:
        return math.prod(self.shape)

    @property
    def blocks(self) -> list[Block]:
        return [Block("laws", slice(0, self.n_features))]

    @staticmethod
    def make_reader(center: np.ndarray, scale: np.ndarray) -> Reader:
        return Reader(center, np.where(np.isinf(scale), 1.0, scale), _RAW_LIMIT)

    @classmethod
    def learn(cls, training: TrainingSet, settings: Settings, rng: np.random.Generator) -> Self:
        series, rows, groups = training.series, training.learn_rows, training.groups
        windows, statistics, max_laws = settings.windows, settings.statistics, settings.max_laws
        assert statistics is not None
        wanted = "'auto' with the paper's statistics, which describe the laws alone"
        require(settings.families in (None, ["laws"]), "families", settings.families, wanted)
        longest = int(series.lengths.max())
        if windows is None:
            windows = ladder(series.lengths)[1:]
        elif (widest := max(as_triples(windows)))[0] > longest:
            raise ValueError(
                f"Series have at most {longest} time points but window {widest} needs "
                f"{widest[0]}. Shorten the window or pass longer series."
            )
        codes = training.codes[rows]
        n_classes = codes.max() + 1
        n_sets = len(windows) * n_classes * series.n_channels
        most = _AUTO_LAWS if max_laws == "auto" else max_laws and max_laws // n_sets
        wanted = f"at least {2 * n_sets}: two laws per window, class and channel"
        require(most is None or most >= 2, "max_laws", max_laws, wanted)

        half = stratified_folds(codes, np.unique(groups[rows], return_inverse=True)[1], 2, rng)
        members = [[rows[(codes == c) & (half == h)] for h in (0, 1)] for c in range(n_classes)]
        center, n_workers = training.reader.center, settings.n_workers
        pools = gather_pools(series, center, members, windows, statistics, most, n_workers, rng)

        other_half = np.zeros(groups.max() + 1, dtype=np.int8)
        other_half[groups[rows]] = 2 - half
        related = np.flatnonzero(other_half[groups])
        digests, first = np.unique(training.digests[related], return_index=True)
        halves = other_half[groups[related[first]]]
        return cls(training.reader, statistics, windows, pools, digests, halves)

    def fit_scaling(
        self, raw: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> tuple[Scaling, np.ndarray]:
        return fit_log_scaling(raw, self.statistics, self.shape)

    def run(
        self,
        z: np.ndarray,
        lengths: np.ndarray,
        scaling: Scaling | None,
        readout: Readout | None,
        device: str,
    ) -> np.ndarray:
        law_sets = np.zeros(len(z), dtype=np.intp)
        found, places = look_up(self.digests, digest(z, lengths))
        law_sets[found] = self.halves[places]
        # A series too short for one row is filled to one with its channels' training means.
        z = extend(z, max((l - 1) * s + 1 for l, s, _ in self.windows))
        learned = self.statistics, self.windows, self.pools, self.reader
        if device == "cpu":
            raw = pooled_features(*learned, z, lengths, law_sets)
        else:
            from tsfeat.alt._devices import kept_twin
            from tsfeat.alt.paper._torch import PaperTwin

            twin = kept_twin(partial(PaperTwin, *learned, device), device, self)
            raw = twin.features(z, lengths, law_sets)
        if not np.isfinite(raw).all():
            raise ValueError(
                "The paper's statistics overflow on values this large. Divide X by a constant."
            )
        values = raw if scaling is None else scaling.apply(raw)
        return values if readout is None else readout.scores(values)

    def chunk_limits(self, n: int, length: int, n_workers: int, max_values: int) -> tuple[int, int]:
        _, n_classes, n_statistics, n_channels = self.shape
        max_rows = min(max(1, 4 * max_values // self.n_features), -(-n // n_workers))
        max_products = _PRODUCTS_PER_VALUE * max_values
        # A few values are held for each row and class, for one channel at a time.
        max_values = min(max_values, max_values * n_channels // (n_classes * n_statistics))
        products = sum(
            blocks[0].size / stride
            for pool, stride in zip(self.pools, self.windows[:, 2], strict=True)
            for blocks in (pool.laws, pool.factors)
            if blocks is not None
        )
        return min(max_values, int(max_products / products)), max_rows

    def feature_names(self, classes: np.ndarray | None) -> list[str]:
        assert classes is not None
        windows, channels = enumerate(as_triples(self.windows)), range(self.shape[3])
        return [
            f"window{w}_r{r}l{l}k{k}_class{label}_{statistic}_ch{channel}"
            for (w, (r, l, k)), label, statistic, channel in product(
                windows, classes, self.statistics, channels
            )
        ]

    def state(self) -> dict[str, Any]:
        pools = [pool.state() for pool in self.pools]
        return vars(self) | {"reader": dict(vars(self.reader)), "pools": pools}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        pools = [Pool.from_state(pool) for pool in state["pools"]]
        state = {**state, "reader": Reader(**state["reader"]), "pools": pools}
        return cls(**state)
