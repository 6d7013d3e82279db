from . import inspection as inspection
from . import output as output
from . import plots as plots
from .comparison import Comparison, compare
from .groups import Groups
from .other_systems import compare_scores, evaluate_scores
from .parts import identity_by_part
from .protocol import evaluate, raw_scores
from .report import Report
from .splitting import Protocol
from .stressing import Stress, stress
from .systems import Systems, compare_systems, sweep

__all__ = [
    "Comparison",
    "Groups",
    "Protocol",
    "Report",
    "Stress",
    "Systems",
    "compare",
    "compare_scores",
    "compare_systems",
    "evaluate",
    "evaluate_scores",
    "identity_by_part",
    "raw_scores",
    "stress",
    "sweep",
]
