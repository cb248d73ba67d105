"""Which families describe the series, and how the budget of laws is spent on them."""

from functools import partial
from typing import Any

import numpy as np

from tsfeat._core.checks import check_memory, is_one_of, require
from tsfeat._core.series import Reader, Series
from tsfeat._core.threads import one_blas_thread
from tsfeat._core.vectors import LANES
from tsfeat.alt._training import Settings, TrainingSet
from tsfeat.alt._windows import POSITIONS, ladder, spread_over
from tsfeat.alt.default._covariance import Covariance
from tsfeat.alt.default._drawing import draw_banks
from tsfeat.alt.default._family import Family
from tsfeat.alt.default._kernels import LAWS
from tsfeat.alt.default._screening import useful_channels
from tsfeat.alt.default._signals import signal_of
from tsfeat.alt.default._spectrum import Spectrum

# Each family's share of the read-out, until held-out series say otherwise
PRIORS = {"laws": 6, "shape": 3, "envelope": 1, "spectrum": 0.5, "covariance": 0.5}
_BUDGET = {"laws": 5, "shape": 2, "envelope": 1}  # parts of max_laws
# Where other families bring long laws, some plain laws are short: unlike errors average out.
_SHORT_TAPS, _SHORT_SHARE = 3, 0.4
# In shorter series a family has nothing to describe, so "auto" leaves it out.
_SHORTEST = {"laws": 1, "shape": 4, "envelope": 16, "spectrum": 16, "covariance": 8}

_MANY_SERIES = 1000  # so many average out the noise of counting at half as many positions
_FEWEST_CELLS = 20  # pairs of a group and a class
_AUTO_BANKS = 256
_BYTES_PER_LAW = 2000  # while it is drawn
_FEWEST_SCALES = 4  # even for a small budget
_MOST_CHANNELS = 32  # for the spectrum and the covariance, whose cost grows with their square
_SAMPLE_VALUES, _SAMPLE_SERIES = 2**22, 256  # that the whitening is learned from


def check_families(families: Any) -> list[str] | None:
    """Return the names in their fixed order, or None for `"auto"`."""
    if is_one_of(families, "auto"):
        return None
    require(
        isinstance(families, list | tuple | np.ndarray)
        and len(families)
        and all(is_one_of(name, *PRIORS) for name in families),
        "families",
        families,
        f"'auto' or a list from {', '.join(map(repr, PRIORS))}",
    )
    return [name for name in PRIORS if name in list(families)]


def learn_families(
    training: TrainingSet, settings: Settings, rng: np.random.Generator
) -> list[Family]:
    series, reader = training.series, training.reader
    varies = np.isfinite(reader.scale)
    live = np.flatnonzero(varies | ~varies.any())
    length = int(np.median(series.lengths))
    names = settings.families or [
        name
        for name, shortest in _SHORTEST.items()
        if length >= shortest and (name != "covariance" or len(live) > 1)
    ]
    budgets = _share_banks([name for name in names if name in _BUDGET], settings)
    sparing = len(series) > _MANY_SERIES and len(budgets) > 1
    rungs = partial(ladder, series.lengths, n_positions=POSITIONS // 2 if sparing else POSITIONS)
    windows = rungs() if settings.windows is None else settings.windows
    useful = useful_channels(
        series, reader, live, training.codes, _units(training), windows, settings.n_workers, rng
    )

    families: list[Family] = []
    threads = settings.n_workers
    rows, least = training.learn_rows, 1 if settings.windows is None else len(windows)
    for name, n_banks in budgets.items():
        n_panels = max(-(-n_banks // LANES), least, min(_FEWEST_SCALES, n_banks))
        panels, size = spread_over(windows, n_panels), n_banks // n_panels
        if name == "laws" and len(budgets) > 1 and settings.windows is None:
            n_short = int(_SHORT_SHARE * n_panels)
            short = spread_over(rungs(_SHORT_TAPS), n_short)
            panels = np.vstack([spread_over(windows, n_panels - n_short), short])
        read, codes = partial(_read_signal, name, reader), training.codes[rows]
        families.append(
            draw_banks(name, series, read, rows, codes, panels, size, live, useful, rng, threads)
        )
    if "spectrum" in names or "covariance" in names:
        channels, is_wanted = _few_channels(live, useful), "covariance" in names
        covariance = _learn_covariance(series, reader, channels, length, is_wanted, rng)
        others: list[Family] = [
            Spectrum.learn(covariance, length, settings.for_readout),
            covariance,
        ]
        families += [family for family in others if family.name in names]
    return families


def _units(training: TrainingSet) -> np.ndarray:
    """What the screening counts as evidence: groups, unless they are too few to show anything."""
    cells = training.groups * (training.codes.max() + 1) + training.codes
    return training.groups if len(np.unique(cells)) >= _FEWEST_CELLS else training.copies


def _share_banks(names: list[str], settings: Settings) -> dict[str, int]:
    """Divide the budget. Each family needs a bank for each of the user's windows."""
    max_laws, least = settings.max_laws, 1 if settings.windows is None else len(settings.windows)
    require(
        max_laws is not None,
        "max_laws",
        max_laws,
        "'auto' or a positive integer. None, which keeps every law, needs the paper's "
        "statistics, such as statistics=['p5-mean']: ours make three columns per law",
    )
    auto = max(settings.auto_factor * _AUTO_BANKS, LANES * least)
    total = auto if max_laws == "auto" else max_laws // LAWS
    check_memory(total * LAWS * _BYTES_PER_LAW, f"Drawing {total * LAWS:,} laws", "Lower max_laws.")
    if settings.families is None and total < sum(_BUDGET.values()) * max(least, 2):
        names = names[:1]  # too few to divide
    wanted = f"at least {LAWS * least * len(names)}: a bank per window and family"
    require(total >= least * len(names), "max_laws", max_laws, wanted)
    parts = sum(_BUDGET[name] for name in names)
    banks = {name: max(least, total * _BUDGET[name] // parts) for name in names}
    if names:
        banks[names[0]] += total - sum(banks.values())
    return banks


def _read_signal(family: str, reader: Reader, part: Series) -> np.ndarray:
    return signal_of(family, reader(part), part.lengths)


def _few_channels(live: np.ndarray, useful: np.ndarray) -> np.ndarray:
    """Take all channels if they are few: one that says nothing may still be another's reference."""
    if len(live) <= _MOST_CHANNELS:
        return live
    return spread_over(useful, min(len(useful), _MOST_CHANNELS))


@one_blas_thread()
def _learn_covariance(
    series: Series,
    reader: Reader,
    channels: np.ndarray,
    length: int,
    all_scales: bool,
    rng: np.random.Generator,
) -> Covariance:
    """The spectrum needs only the finest scale's whitening."""
    n = int(np.clip(_SAMPLE_VALUES // (series.n_channels * length), 2, _SAMPLE_SERIES))
    rows = np.sort(rng.choice(len(series), min(n, len(series)), replace=False))
    pieces = ((reader(part), part.lengths) for _, part in series.pieces(rows, _SAMPLE_VALUES))
    return Covariance.learn(pieces, channels, length if all_scales else 1)
