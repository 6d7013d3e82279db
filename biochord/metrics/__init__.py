"""Error rates as pure functions on arrays of scores.

Higher scores mean more alike, and a trial is accepted when its score is finite and at or above
the threshold. NaN is a trial without a score. Rates are fractions, not percent.
"""

from biochord.metrics.costs import cllr, min_dcf
from biochord.metrics.curves import Roc, auc, det, roc
from biochord.metrics.equal_error import (
    DistanceWarning,
    eer,
    eer_threshold,
    looks_like_distances,
)
from biochord.metrics.intervals import (
    Interval,
    PairedTest,
    eer_interval,
    paired_eer_test,
    rate_interval,
    zero_error_bound,
)
from biochord.metrics.linkage import Unlinkability, unlinkability
from biochord.metrics.operating_point import Rates, frr_at_far, rates, threshold_at_far
from biochord.metrics.people import Failures, PersonRates, cmc, failure_rates, person_rates

__all__ = [
    "DistanceWarning",
    "Failures",
    "Interval",
    "PairedTest",
    "PersonRates",
    "Rates",
    "Roc",
    "Unlinkability",
    "auc",
    "cllr",
    "cmc",
    "det",
    "eer",
    "eer_interval",
    "eer_threshold",
    "failure_rates",
    "frr_at_far",
    "looks_like_distances",
    "min_dcf",
    "paired_eer_test",
    "person_rates",
    "rate_interval",
    "rates",
    "roc",
    "threshold_at_far",
    "unlinkability",
    "zero_error_bound",
]
