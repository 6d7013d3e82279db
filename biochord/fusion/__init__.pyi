from .calibrated_rule import CalibratedRule
from .decision import And, KOfN, Majority, Or, WeightedVote
from .feature import FeatureFusion
from .learned import LikelihoodRatio, Logistic, SpoofAware, Stacking
from .normalisation import Calibration, Normaliser
from .rule import Rule
from .score import Max, Min, Product, Sequential, Sum, WeightedSum
from .signal import SignalFusion
from .threshold import people_needed

__all__ = [
    "And",
    "CalibratedRule",
    "Calibration",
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
    "SpoofAware",
    "Stacking",
    "Sum",
    "WeightedSum",
    "WeightedVote",
    "people_needed",
]
