"""Time-series classification as one ordinary scikit-learn step."""
