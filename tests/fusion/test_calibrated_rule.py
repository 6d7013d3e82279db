from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats

from biochord import Cause
from biochord.fusion import CalibratedRule, Sum
from biochord.fusion.calibrated_rule import make_strategy
from biochord.fusion.threshold import safe_threshold
from biochord.metrics import DistanceWarning
from biochord.registry import FUSIONS
from tests.toy import assessed, normal_trials

RULES = [name for name in FUSIONS.names() if name not in ("signal", "feature")]
BACKGROUND = normal_trials(60, [4, 3, 2])
NEW = normal_trials(150, [4, 3, 2], seed=1)


@pytest.mark.parametrize("name", RULES)
def test_the_far_asked_holds_on_new_trials(name):
    calibration = CalibratedRule(make_strategy(name), far=0.01).fit(BACKGROUND, "abc")
    accepted = calibration.decide(NEW.scores, NEW.quality).accepted
    assert 0.002 < accepted[~NEW.genuine].mean() < 0.011
    assert accepted[NEW.genuine].mean() > 0.8


@pytest.mark.parametrize("name", RULES)
def test_an_impostor_who_tries_every_subset_gets_no_more_than_the_far(name):
    calibration = CalibratedRule(make_strategy(name), far=0.01, min_modalities=1).fit(
        BACKGROUND, "abc"
    )
    impostors = NEW.rows(~NEW.genuine)
    tries = [
        calibration.decide(impostors.scores * kept, impostors.quality).accepted
        for kept in product([1, np.nan], repeat=3)
    ]
    assert 0.002 < np.any(tries, axis=0).mean() < 0.011


def test_too_few_modalities_give_no_score():
    calibration = CalibratedRule(Sum(), far=0.01, min_modalities=2).fit(BACKGROUND, "abc")
    scores = np.array([[9, 9, np.nan], [99, np.nan, np.nan], [99, np.inf, np.nan]])
    assert calibration.decide(scores, np.ones_like(scores)).accepted.tolist() == [
        True,
        False,
        False,
    ]


def test_the_smallest_cohort_holds_its_far_on_average():
    rng = np.random.default_rng(0)
    # 11 people with one probe each: a pair's two trials are the same comparison.
    cuts = [safe_threshold(np.repeat(rng.normal(size=55), 2), 0.01, 11, 110) for _ in range(300)]
    assert 0.003 < stats.norm.sf(cuts).mean() < 0.012


def test_tied_scores_are_rejected_together():
    assert 0 < safe_threshold(np.zeros(500), 0.01, 30, 500) < 1e-6


def test_distances_are_pointed_out():
    with pytest.warns(DistanceWarning, match=r"^b scores genuine trials lower"):
        CalibratedRule(Sum(), far=0.01).fit(replace(NEW, scores=NEW.scores * [1, -1, 1]), "abc")


def test_a_threshold_stays_within_reach_of_bounded_scores():
    assert 0.98 < safe_threshold(np.random.default_rng(0).uniform(size=2000), 0.01, 20, 380) < 0.999


def test_sequential_weighs_at_least_min_modalities():
    calibration = CalibratedRule(make_strategy("sequential"), far=0.01, min_modalities=2).fit(
        BACKGROUND, "abc"
    )
    scores = np.array([[5, -9, np.nan], [5, 4, np.nan], [5, np.nan, 4]])
    decisions = calibration.decide(scores, np.ones_like(scores))
    assert decisions.accepted.tolist() == [False, True, False]
    assert decisions.consulted.sum(axis=1).tolist() == [2, 2, 2]


@pytest.mark.parametrize("name", ["weighted-sum", "max", "or"])
def test_one_forged_modality_rejects_whatever_the_others_say(name):
    rule = CalibratedRule(make_strategy(name), far=0.01).fit(BACKGROUND.columns([0, 1]), "ab")
    scores, quality = np.full((2, 2), 9.0), np.ones((2, 2))
    found = assessed(scores, quality, [[0, 0], [Cause.FORGERY, 0]])
    decided = rule.decide_assessed(found)
    assert decided.accepted.tolist() == [True, False]
    assert np.isfinite(decided.scores + decided.threshold).all()
    assert rule.llr_assessed(found)[1] < 0
