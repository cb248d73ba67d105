"""Pictures of what a model learned, as scikit-learn Display classes.

`from_estimator` computes and draws; the numbers stay as attributes, and `plot` draws them again.
A drawn display has `figure_`, `ax_` and `axes_` (all its panels). One with several panels divides
the place of the `ax` that it is given, which becomes the first of them.
matplotlib is imported only to draw.
"""

from tsfeat.plot._evidence import EvidenceDisplay
from tsfeat.plot._filters import FiltersDisplay, filter_distances
from tsfeat.plot._frequency import FrequencyDisplay
from tsfeat.plot._laws import LawsDisplay
from tsfeat.plot._timeline import TimelineDisplay
from tsfeat.plot._training import TrainingCurveDisplay

__all__ = [
    "EvidenceDisplay",
    "FiltersDisplay",
    "FrequencyDisplay",
    "LawsDisplay",
    "TimelineDisplay",
    "TrainingCurveDisplay",
    "filter_distances",
]
