"""What ALT's classifier and regressor share: running, describing and saving a fitted model."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from tsfeat._core.checks import device_or_cpu
from tsfeat._core.input import check_fitted
from tsfeat._core.series import Series
from tsfeat._core.state import restore_state, saved_state
from tsfeat.alt._format1 import migrate
from tsfeat.alt._model import Model, run_model
from tsfeat.alt._parameters import count_threads, progress_bar
from tsfeat.alt._saving import from_plain, to_plain
from tsfeat.alt._windows import as_triples
from tsfeat.alt.default import DefaultMethod, Stages, law_table
from tsfeat.alt.readout import Readout


class ALTBase(BaseEstimator):
    model_: Model
    n_jobs: int | None
    device: str
    verbose: int

    __metadata_request__fit: ClassVar = {"groups": True}

    @property
    def family_weights_(self) -> dict[str, float]:
        """Each family's share of the read-out. One without a share is not computed to predict."""
        shares, blocks = self._readout().shares.tolist(), self.model_.method.blocks
        return {block.name: share for block, share in zip(blocks, shares, strict=True)}

    @property
    def center_(self) -> np.ndarray:
        return self.model_.method.reader.center

    @property
    def scale_(self) -> np.ndarray:
        return self.model_.method.reader.scale

    def law_table(self) -> dict[str, Any]:
        """Describe every law, as columns for `pandas.DataFrame`.

        Returns
        -------
        dict
            `law` (its number in the feature names), `family`, `bank`, `window` (r, l, k), `step`,
            the `channels` that it reads and their `signs`, whether it reads their `slope`, the
            `class` that gave it, and its `taps`. A model that predicts adds its `weight`: its
            family's share of the read-out, divided by squared coefficients and summing to one
            over the laws.
        """
        method, readout = self._default_method("law_table"), self.model_.readout
        weights = None if readout is None else method.feature_weights(readout)
        return law_table(method.families, weights, getattr(self, "classes_", None))

    def _keep(self, model: Model) -> None:
        self.model_ = model
        self.windows_ = list(dict.fromkeys(as_triples(model.method.windows)))

    def _run(self, series: Series, name: str, model: Model, amend: Any = None) -> np.ndarray:
        workers, device = count_threads(self.n_jobs), device_or_cpu(self.device)
        with progress_bar(self.verbose, name, len(series)) as progress:
            return run_model(model, series, workers, device, progress=progress, amend=amend)

    def _readout(self) -> Readout:
        check_fitted(self)
        if self.model_.readout is None:
            raise NotFittedError("This model has no read-out. Fit it with output='votes'.")
        return self.model_.readout

    def _default_method(self, what: str) -> DefaultMethod:
        check_fitted(self)
        if not isinstance(self.model_.method, DefaultMethod):
            raise ValueError(
                f"{what} needs statistics='auto': the paper's statistics pool all of a class's "
                "laws, so no single law has a weight. get_feature_names_out describes the pools."
            )
        return self.model_.method

    def _stages(self, what: str) -> Stages:
        readout = self._readout()
        assert self.model_.scaling is not None
        return Stages(self._default_method(what), self.model_.scaling, readout)

    def __getstate__(self) -> dict[str, Any]:
        return to_plain(saved_state(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        restore_state(self, state, migrate, from_plain)
