"""Error rates as pure functions on arrays of scores.

`genuine` holds the scores of trials by the person claimed, and `impostor` those by someone else.
Higher scores mean more alike, and a trial is accepted when its score is finite and at or above
the threshold. NaN is a trial without a score. Rates are fractions, not percent.

FAR is the share of all impostor trials that are accepted, and FRR that of all genuine trials that
are not, with or without a score. HTER is their mean. FMR and FNMR count only the trials with a
score.

The EER is where the linearly interpolated ROC crosses FAR = FRR. Tools that take the nearest
threshold instead, such as pyeer and Bob, differ a little, and most where many scores tie. Scores
that are all tied give 0.5. Perfectly separated ones give 0, and a threshold in the middle of the
gap. Only one kind of trial is an `InputError`.

Intervals draw people with replacement 1,000 times, with all of their trials, and alike on every
run. To stay quick on millions of trials, a replicate's ROC is taken at up to 200 genuine
scores, more than 2,500 pairs of people are weighted to first order, and more than 1,000 people are
drawn in 1,000 random groups. The figures themselves are always exact.
"""

from biochord.metrics.attacks import AttackCosts as AttackCosts
from biochord.metrics.attacks import AttackRates as AttackRates
from biochord.metrics.attacks import a_dcf as a_dcf
from biochord.metrics.attacks import apcer as apcer
from biochord.metrics.attacks import bpcer as bpcer
from biochord.metrics.attacks import iapar as iapar
from biochord.metrics.attacks import sasv_eer as sasv_eer
from biochord.metrics.attacks import spoof_eer as spoof_eer
from biochord.metrics.curves import DistanceWarning as DistanceWarning
from biochord.metrics.curves import Rates as Rates
from biochord.metrics.curves import Roc as Roc
from biochord.metrics.curves import auc as auc
from biochord.metrics.curves import cllr as cllr
from biochord.metrics.curves import det as det
from biochord.metrics.curves import eer as eer
from biochord.metrics.curves import eer_threshold as eer_threshold
from biochord.metrics.curves import frr_at_far as frr_at_far
from biochord.metrics.curves import looks_like_distances as looks_like_distances
from biochord.metrics.curves import min_dcf as min_dcf
from biochord.metrics.curves import rates as rates
from biochord.metrics.curves import roc as roc
from biochord.metrics.curves import threshold_at_far as threshold_at_far
from biochord.metrics.intervals import Interval as Interval
from biochord.metrics.intervals import PairedTest as PairedTest
from biochord.metrics.intervals import det_band as det_band
from biochord.metrics.intervals import eer_interval as eer_interval
from biochord.metrics.intervals import gap_interval as gap_interval
from biochord.metrics.intervals import paired_eer_test as paired_eer_test
from biochord.metrics.intervals import paired_eer_tests as paired_eer_tests
from biochord.metrics.intervals import paired_frr_tests as paired_frr_tests
from biochord.metrics.intervals import rate_interval as rate_interval
from biochord.metrics.intervals import zero_error_bound as zero_error_bound
from biochord.metrics.people import Differential as Differential
from biochord.metrics.people import OpenSet as OpenSet
from biochord.metrics.people import PersonRates as PersonRates
from biochord.metrics.people import Unlinkability as Unlinkability
from biochord.metrics.people import Zoo as Zoo
from biochord.metrics.people import cmc as cmc
from biochord.metrics.people import differential as differential
from biochord.metrics.people import open_set as open_set
from biochord.metrics.people import person_rates as person_rates
from biochord.metrics.people import unlinkability as unlinkability
from biochord.metrics.people import zoo as zoo
