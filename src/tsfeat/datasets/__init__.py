"""From files, tables and long recordings to `X` and `y`."""

from tsfeat.datasets._synthetic import make_series

__all__ = ["make_series"]
