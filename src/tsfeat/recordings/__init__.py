"""From a table of readings to a label for each, a timeline, or a live stream of decisions."""

from tsfeat.recordings._estimator import RecordingClassifier
from tsfeat.recordings._stream import Stream

__all__ = ["RecordingClassifier", "Stream"]
