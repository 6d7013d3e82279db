"""Fusion at signal, feature, score and decision level, and in sequence.

`SignalFusion` and `FeatureFusion` are modalities with several members, so they nest under any
rule. A `Rule` takes a trials x modalities array with NaN for "missing", so it also serves scores
from other systems.
"""

from biochord.fusion.calibration import Calibration
from biochord.fusion.decider import Decider
from biochord.fusion.decision import And, KOfN, Majority, Or, WeightedVote
from biochord.fusion.feature import FeatureFusion
from biochord.fusion.learned import LikelihoodRatio, Logistic, Stacking
from biochord.fusion.normalisation import Normaliser
from biochord.fusion.rule import Rule
from biochord.fusion.score import Max, Min, Product, Sum, WeightedSum
from biochord.fusion.sequential import Sequential
from biochord.fusion.signal import SignalFusion
from biochord.fusion.threshold import people_needed

__all__ = [
    "And",
    "Calibration",
    "Decider",
    "FeatureFusion",
    "KOfN",
    "LikelihoodRatio",
    "Logistic",
    "Majority",
    "Max",
    "Min",
    "Normaliser",
    "Or",
    "Product",
    "Rule",
    "Sequential",
    "SignalFusion",
    "Stacking",
    "Sum",
    "WeightedSum",
    "WeightedVote",
    "people_needed",
]
