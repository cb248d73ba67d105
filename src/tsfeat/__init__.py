"""Time-series classification as one ordinary scikit-learn step."""

from tsfeat.alt._estimator import ALTTransformer

__all__ = ["ALTTransformer"]
