"""The read-out: features, targets and weights in; scores out. It knows nothing of series."""

from tsfeat.alt.readout._calibration import calibrate
from tsfeat.alt.readout._ridge import Ridge, check_size, fit_ridge
from tsfeat.alt.readout._scores import Calibration, Readout

__all__ = ["Calibration", "Readout", "Ridge", "calibrate", "check_size", "fit_ridge"]
