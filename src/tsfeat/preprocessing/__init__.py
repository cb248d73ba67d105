"""Steps that go before an estimator of series."""

from tsfeat.preprocessing._gravity import GravityAligner

__all__ = ["GravityAligner"]
