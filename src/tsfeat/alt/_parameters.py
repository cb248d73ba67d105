"""The parameters that ALT's estimators share, checked and put to use."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from tsfeat._core.checks import check_device, check_verbose, is_integer, is_one_of, require
from tsfeat._core.threads import count_workers
from tsfeat.alt._fitting import Progress
from tsfeat.alt._training import Settings
from tsfeat.alt._windows import check_windows
from tsfeat.alt.default import check_families


def check_settings(
    estimator: Any,
    statistics: list[str] | None,
    learn_size: Any,
    auto_share: float,
    for_readout: bool,
) -> Settings:
    windows, max_laws = check_windows(estimator.windows), estimator.max_laws
    valid = max_laws is None or is_one_of(max_laws, "auto") or is_integer(max_laws)
    require(valid, "max_laws", max_laws, "'auto' or a positive integer")
    check_verbose(estimator.verbose)
    check_device(estimator.device)
    share = auto_share if is_one_of(learn_size, "auto") else learn_size
    valid = isinstance(share, Real) and 0 < float(share) <= 1
    require(valid, "learn_size", learn_size, "'auto' or a share above 0 and at most 1")
    n_workers = count_threads(estimator.n_jobs)
    return Settings(
        windows,
        statistics,
        check_families(estimator.families),
        max_laws,
        float(share),
        for_readout,
        n_workers,
        estimator.device,
    )


def count_threads(n_jobs: Any) -> int:
    valid = n_jobs is None or (is_integer(n_jobs, -np.inf) and n_jobs != 0)
    require(valid, "n_jobs", n_jobs, "None, a number of threads, or -1 for all cores")
    return count_workers(n_jobs)


@contextmanager
def progress_bar(verbose: int, name: str, total: int) -> Iterator[Progress]:
    """Yield a function to tell of finished series, or None if no bar is wanted."""
    if not verbose:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=f"ALT {name}", unit=" series", unit_scale=True) as bar:
        yield bar.update
        bar.update(total - bar.n)
