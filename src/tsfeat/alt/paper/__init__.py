"""ALT as published (Kurbucz et al., 2025): each class's laws, pooled into a few statistics."""

from tsfeat.alt.paper._method import PaperMethod
from tsfeat.alt.paper._statistics import check_statistics

__all__ = ["PaperMethod", "check_statistics"]
