"""What ALT's classifier and regressor share: running, describing and saving a fitted model."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from tsfeat._core.checks import device_or_cpu, is_one_of
from tsfeat._core.input import check_fitted, check_series
from tsfeat._core.series import Series
from tsfeat._core.state import restore_state, saved_state
from tsfeat.alt._familiarity import Familiarity
from tsfeat.alt._format1 import migrate
from tsfeat.alt._model import Model, run_model
from tsfeat.alt._parameters import count_threads, progress_bar
from tsfeat.alt._saving import from_plain, to_plain
from tsfeat.alt._windows import as_triples
from tsfeat.alt.default import DefaultMethod, Stages, law_table
from tsfeat.alt.readout import Readout


def _has_our_statistics(alt: "ALTBase") -> bool:
    if not is_one_of(getattr(alt, "statistics", "auto"), "auto"):
        raise AttributeError("score_samples needs statistics='auto'.")
    return True


class ALTBase(BaseEstimator):
    model_: Model
    familiarity_: Familiarity | None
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

    @available_if(_has_our_statistics)
    def score_samples(self, X: Any) -> np.ndarray:
        """Return how much each series resembles the training series, from 0 to 1.

        It is the share of held-out training series that are less familiar. So about one ordinary
        series in twenty scores under 0.05, and a run of such scores says that the sensor, the
        subject or the activity is new, and that predictions deserve no trust.
        """
        return self._with_familiarity(X)[:, -1]

    def _with_familiarity(self, X: Any) -> np.ndarray:
        """Return the read-out's scores, if there is one, and then a column of familiarity."""
        series = check_series(self, X, reset=False)
        if self.familiarity_ is None:
            raise ValueError(
                "This model does not describe its training series, as score_samples needs: it was "
                "saved by tsfeat 0.1, or has the paper's statistics. Fit it again."
            )
        return self._run(series, "score", replace(self.model_, familiarity=self.familiarity_))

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

    def _outputs(self, X: Any) -> np.ndarray:
        """Return the logits, or a regressor's targets."""
        readout, series = self._readout(), check_series(self, X, reset=False)
        return readout.calibration.logits(self._run(series, "predict", self.model_))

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
