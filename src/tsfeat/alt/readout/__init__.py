"""The read-out: features, targets and weights in; scores out. It knows nothing of series."""

from tsfeat.alt.readout._calibration import calibrate
from tsfeat.alt.readout._fitting import Solution, check_size, fit_readout, fit_with_shares
from tsfeat.alt.readout._parts import count_steps
from tsfeat.alt.readout._problem import Block, Problem, Trial, thin
from tsfeat.alt.readout._scores import Calibration, Readout

__all__ = [
    "Block",
    "Calibration",
    "Problem",
    "Readout",
    "Solution",
    "Trial",
    "calibrate",
    "check_size",
    "count_steps",
    "fit_readout",
    "fit_with_shares",
    "thin",
]
