"""Error rates as pure functions on arrays of scores.

Higher scores mean more alike, and a trial is accepted when its score is finite and at or above
the threshold. NaN is a trial without a score. Rates are fractions, not percent.

FAR is the share of all impostor trials that are accepted, and FRR that of all genuine trials that
are not, with or without a score. HTER is their mean. FMR and FNMR count only the trials with a
score. A failure to acquire is a probe with no score in any trial, and a failure to enrol is a
person with no score in any trial that claims them.

The EER is where the linearly interpolated ROC crosses FAR = FRR. Tools that take the nearest
threshold instead, such as pyeer and Bob, differ a little, and most where many scores tie. Scores
that are all tied give 0.5. Perfectly separated ones give 0, and a threshold in the middle of the
gap. Only one kind of trial is an `InputError`.

Intervals draw people with replacement, and keep all of their trials. The same input gives the same
interval. To stay quick on millions of trials, a replicate's ROC is taken at up to 200 genuine
scores, more than 2,500 pairs of people are weighted to first order, and more than 1,000 people are
drawn in 1,000 random groups. The figures themselves are always exact.
"""

from biochord.metrics.attacks import (
    AttackCosts,
    AttackRates,
    a_dcf,
    apcer,
    bpcer,
    iapar,
    sasv_eer,
    spoof_eer,
)
from biochord.metrics.curves import (
    DistanceWarning,
    Roc,
    auc,
    det,
    eer,
    eer_threshold,
    looks_like_distances,
    roc,
)
from biochord.metrics.intervals import (
    Interval,
    PairedTest,
    det_band,
    eer_interval,
    gap_interval,
    paired_eer_test,
    paired_eer_tests,
    rate_interval,
    zero_error_bound,
)
from biochord.metrics.linkage import Unlinkability, unlinkability
from biochord.metrics.operating_point import (
    Rates,
    cllr,
    frr_at_far,
    min_dcf,
    rates,
    threshold_at_far,
)
from biochord.metrics.people import (
    Differential,
    Failures,
    OpenSet,
    PersonRates,
    Zoo,
    cmc,
    differential,
    failure_rates,
    open_set,
    person_rates,
    zoo,
)

__all__ = [
    "AttackCosts",
    "AttackRates",
    "Differential",
    "DistanceWarning",
    "Failures",
    "Interval",
    "OpenSet",
    "PairedTest",
    "PersonRates",
    "Rates",
    "Roc",
    "Unlinkability",
    "Zoo",
    "a_dcf",
    "apcer",
    "auc",
    "bpcer",
    "cllr",
    "cmc",
    "det",
    "det_band",
    "differential",
    "eer",
    "eer_interval",
    "eer_threshold",
    "failure_rates",
    "frr_at_far",
    "gap_interval",
    "iapar",
    "looks_like_distances",
    "min_dcf",
    "open_set",
    "paired_eer_test",
    "paired_eer_tests",
    "person_rates",
    "rate_interval",
    "rates",
    "roc",
    "sasv_eer",
    "spoof_eer",
    "threshold_at_far",
    "unlinkability",
    "zero_error_bound",
    "zoo",
]
