"""Our extension of ALT: five families of features, three of which describe each law separately."""

from tsfeat.alt.default._evidence import Stages, evidence_by_frequency, trace_logits
from tsfeat.alt.default._learning import check_families
from tsfeat.alt.default._method import DefaultMethod
from tsfeat.alt.default._names import law_table
from tsfeat.alt.default._weights import weight_by_scale

__all__ = [
    "DefaultMethod",
    "Stages",
    "check_families",
    "evidence_by_frequency",
    "law_table",
    "trace_logits",
    "weight_by_scale",
]
