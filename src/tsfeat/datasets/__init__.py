"""From files, tables and long recordings to `X` and `y`."""

from tsfeat.datasets._archive import load_series
from tsfeat.datasets._long import from_long
from tsfeat.datasets._segment import segment
from tsfeat.datasets._synthetic import make_bursts, make_series

__all__ = ["from_long", "load_series", "make_bursts", "make_series", "segment"]
