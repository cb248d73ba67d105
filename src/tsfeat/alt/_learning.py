"""Which series give laws, and how the budget of laws is spent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tsfeat._core.checks import check_memory, require
from tsfeat._core.labels import shuffle_by_class, stratified_folds
from tsfeat._core.series import Series
from tsfeat._core.vectors import LANES
from tsfeat.alt._bank_kernels import LAWS
from tsfeat.alt._chain import Chain
from tsfeat.alt._channels import useful_channels
from tsfeat.alt._drawing import draw_banks
from tsfeat.alt._pooling import gather_pools
from tsfeat.alt._windows import as_triples, ladder, spread_over


@dataclass(frozen=True)
class Lesson:
    """The training series, and what is known of each."""

    series: Series
    codes: np.ndarray  # its class; all zero without labels
    units: np.ndarray  # its group or, without groups, its set of exact duplicates
    digests: np.ndarray
    learn: np.ndarray  # the rows that give laws


def choose_learn_rows(codes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Draw a share of each class; at least two, so that neither need meet its own laws."""
    quota = np.maximum(np.rint(share * np.bincount(codes)), 2)
    order, rank = shuffle_by_class(codes, rng)
    return np.sort(order[rank < quota[codes[order]]])


def learn_banks(
    lesson: Lesson,
    chain: Chain,
    windows: np.ndarray | None,
    max_laws: Any,
    n_workers: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    least = 1 if windows is None else len(windows)
    n_banks = max(256, LANES * least) if max_laws == "auto" else max_laws // LAWS
    require(n_banks >= least, "max_laws", max_laws, f"at least {LAWS * least}: a bank per window")
    check_memory(n_banks * LAWS * 2e3, f"Drawing {n_banks * LAWS:,} laws", "Lower max_laws.")
    # A small budget still covers four scales.
    n_panels = max(-(-n_banks // LANES), least, min(4, n_banks))
    if windows is None:
        windows = ladder(lesson.series.lengths)
    panels = spread_over(windows, n_panels)
    series, codes, learn = lesson.series, lesson.codes, lesson.learn
    varies = np.isfinite(chain.scale)
    live = np.flatnonzero(varies | ~varies.any())
    useful = useful_channels(series, chain.read, live, codes, lesson.units, windows, n_workers, rng)
    n_banks //= n_panels
    return draw_banks(series, chain.read, learn, codes[learn], panels, n_banks, live, useful, rng)


def learn_pools(
    lesson: Lesson,
    chain: Chain,
    windows: np.ndarray | None,
    statistics: list[str],
    max_laws: Any,
    n_workers: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Find the paper's laws, and note which half of them each learn series must not meet."""
    series, learn = lesson.series, lesson.learn
    longest = int(series.lengths.max())
    if windows is None:
        windows = ladder(series.lengths)[1:]
    elif (widest := max(as_triples(windows)))[0] > longest:
        raise ValueError(
            f"Series have at most {longest} time points but window {widest} needs {widest[0]}. "
            "Shorten the window or pass longer series."
        )
    codes = lesson.codes[learn]
    n_classes = codes.max() + 1
    n_pools = len(windows) * n_classes * series.n_channels
    most = 256 if max_laws == "auto" else max_laws and max_laws // n_pools
    require(
        most is None or most >= 2,
        "max_laws",
        max_laws,
        f"at least {2 * n_pools}: two laws per window, class and channel",
    )

    units, which = np.unique(lesson.units[learn], return_inverse=True)
    half = stratified_folds(codes, which, 2, rng)
    members = [[learn[(codes == c) & (half == h)] for h in (0, 1)] for c in range(n_classes)]
    pools = gather_pools(series, chain.center, members, windows, statistics, most, n_workers, rng)

    # The rest of a learn series' unit resembles it too closely to meet its laws.
    meets = np.zeros(lesson.units.max() + 1, dtype=np.int8)
    meets[units[which]] = 2 - half
    related = np.flatnonzero(meets[lesson.units])
    digests, first = np.unique(lesson.digests[related], return_index=True)
    return pools | {"digests": digests, "meets": meets[lesson.units[related[first]]]}
