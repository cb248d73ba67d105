"""A fitted model as plain arrays and builtins, and back. docs/architecture.md lists the format."""

from typing import Any

import numpy as np

from tsfeat.alt._familiarity import Familiarity
from tsfeat.alt._method import Method
from tsfeat.alt._model import Model
from tsfeat.alt._votes import TrainingScores
from tsfeat.alt.default import DefaultMethod
from tsfeat.alt.paper import PaperMethod
from tsfeat.alt.readout import Calibration, Readout

_METHODS: dict[str, type[Method]] = {
    DefaultMethod.name: DefaultMethod,
    PaperMethod.name: PaperMethod,
}
# The other attributes that may hold a record
_RECORDS = {"training_scores_": TrainingScores, "familiarity_": Familiarity}


def to_plain(state: dict[str, Any]) -> dict[str, Any]:
    """Replace the records among an estimator's attributes by dicts."""
    if "model_" not in state:  # not fitted
        return state
    model, readout = state["model_"], state["model_"].readout
    plain = {
        "method": model.method.name,
        "features": model.method.state(),
        "scaling": _fields(model.scaling),
        "readout": readout and vars(readout) | {"calibration": _fields(readout.calibration)},
    }
    return state | {"model_": plain} | {k: _fields(state[k]) for k in _RECORDS if k in state}


def from_plain(state: dict[str, Any]) -> dict[str, Any]:
    if "model_" not in state:
        return state
    plain = state["model_"]
    readout = plain["readout"]
    if readout is not None:
        readout = readout | {"calibration": _record(Calibration, readout["calibration"])}
    method = _METHODS[plain["method"]].from_state(plain["features"])
    scaling = _record(method.scaling_type, plain["scaling"])
    records = {name: _record(kind, state[name]) for name, kind in _RECORDS.items() if name in state}
    return state | records | {"model_": Model(method, scaling, _record(Readout, readout))}


def _fields(record: Any) -> dict[str, np.ndarray] | None:
    return None if record is None else dict(vars(record))


def _record(kind: Any, fields: dict[str, Any] | None) -> Any:
    return None if fields is None else kind(**fields)
