"""Protocols, comparisons, reports and plots."""

from biochord.evaluation.comparison import Comparison
from biochord.evaluation.other_systems import compare_scores, evaluate_scores
from biochord.evaluation.protocol import evaluate, raw_scores
from biochord.evaluation.report import Report
from biochord.evaluation.strategies import compare
from biochord.lazy import lazy_attributes

__all__ = [
    "Comparison",
    "Report",
    "compare",
    "compare_scores",
    "evaluate",
    "evaluate_scores",
    "raw_scores",
]

# `plots` loads matplotlib, so it waits until it is asked for.
__getattr__ = lazy_attributes(__name__, {})
