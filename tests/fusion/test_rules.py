import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from biochord import InputError, fusion
from biochord.fusion.calibrated_rule import make_strategy
from biochord.registry import FUSIONS
from tests.toy import normal_trials

TRIALS = normal_trials(40, [3, 2, 1])
RULES = [
    *(make_strategy(name) for name in FUSIONS.names() if name not in ("signal", "feature")),
    fusion.KOfN(2),
    fusion.WeightedSum(by_quality=True, normalise="tanh"),
    fusion.Stacking(RandomForestClassifier(10)),
    fusion.Stacking(SVC(max_iter=2000, tol=1)),
]


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_a_better_match_never_lowers_the_result(rule):
    rule.fit(TRIALS.scores, TRIALS.genuine)
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(2000, 3)) * rng.choice([1, 3, 100], size=(2000, 1))
    better = scores + rng.exponential(size=scores.shape) * (rng.random(scores.shape) < 0.5)
    assert (rule.fuse(better) >= rule.fuse(scores) - 1e-5).all()
    assert np.isnan(rule.fuse([[np.nan, np.inf, -np.inf]])).all()


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("z", 8 / (2 / 3) ** 0.5),
        ("min-max", 9 / 11),
        ("median-mad", 8 / 1.4826),
        ("tanh", (np.tanh(0.01 * (10 - 10) / 2) + 1) / 2),
    ],
)
def test_normalisers_by_hand(method, expected):
    scores, genuine = np.array([[1.0], [2], [3], [8], [12]]), np.arange(5) > 2
    normaliser = fusion.Normaliser(method).fit(scores, genuine)
    assert normaliser.transform(np.array([[10.0]])) == pytest.approx(expected)


def test_tanh_follows_its_formula():
    normaliser = fusion.Normaliser("tanh").fit(np.array([[0.0], [8], [12]]), np.arange(3) > 0)
    assert normaliser.transform(np.array([[60.0]])) == pytest.approx((np.tanh(0.25) + 1) / 2)


def test_the_sum_is_stouffers():
    rule = fusion.Sum().fit(TRIALS.scores, TRIALS.genuine)
    row = np.array([[1.0, 2.0, -0.5]])
    expected = stats.combine_pvalues(stats.norm.sf(rule.normalised(row)[0]), "stouffer").statistic
    assert rule.fuse(row)[0] == pytest.approx(expected)


def test_learned_weights_follow_separation_but_stay_near_equal_among_good_modalities():
    trials = normal_trials(20, [8, 4, 0])
    frame = pd.DataFrame(trials.scores)
    strong, good, useless = fusion.WeightedSum().fit(frame, trials.genuine, 20).weights_
    assert strong / good < 1.1
    assert useless < good / 5


def test_quality_shifts_the_weight():
    rule = fusion.WeightedSum([1, 1, 1], by_quality=True).fit(TRIALS.scores, TRIALS.genuine)
    row = [[4.0, 0.0, 0.0]]
    assert rule.fuse(row, [[0.1, 1, 1]]) < rule.fuse(row) < rule.fuse(row, [[1, 0.1, 0.1]])


def test_free_logistic_agrees_with_scikit_learn():
    trials = normal_trials(100, [2, 1], probes=5)
    ours = fusion.Logistic(shrinkage=0).fit(trials.scores, trials.genuine)
    peer = LogisticRegression(C=1e6, class_weight="balanced").fit(trials.scores, trials.genuine)
    grid = trials.scores[:50]
    assert ours.fuse(grid) == pytest.approx(peer.decision_function(grid), abs=0.15)


def test_likelihood_ratio_finds_that_of_two_normals():
    rng = np.random.default_rng(0)
    genuine = np.arange(40_000) < 20_000
    rule = fusion.LikelihoodRatio().fit((rng.normal(size=40_000) + 2 * genuine)[:, None], genuine)
    assert rule.fuse([[0.0], [1], [2]]) == pytest.approx([-2, 0, 2], abs=0.2)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (fusion.Majority(), [0, 0, 0, 1, 1]),
        (fusion.And(), [0, 0, 0, 0, 1]),
        (fusion.Or(), [0, 1, 1, 1, 1]),
        (fusion.KOfN(2), [0, 0, 1, 1, 1]),
        (fusion.WeightedVote([3, 1, 1, 1]), [0, 0, 1, 1, 1]),
    ],
    ids=str,
)
def test_votes_by_hand_and_a_tie_rejects(rule, expected):
    trials = normal_trials(10, [2] * 4)
    scores = np.where(np.tri(5, 4, -1), 9.0, -9.0)
    decisions = rule.fit(trials.scores, trials.genuine).decide(scores, np.ones_like(scores), 1.0)
    assert decisions.accepted.tolist() == expected
    assert decisions.accepted.tolist() == (rule.fuse(scores) >= 1).tolist()
    assert decisions.scores[[0, -1]].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (fusion.WeightedSum([1, 2]), "3 positive weights"),
        (fusion.WeightedSum([1, -1, 1]), "3 positive weights"),
        (fusion.KOfN(4), "from 1 to 3"),
        (fusion.Sum(normalise="zed"), "must be one of"),
    ],
    ids=str,
)
def test_bad_settings_are_refused(rule, message):
    with pytest.raises(InputError, match=message):
        rule.fit(TRIALS.scores, TRIALS.genuine)


def test_stacking_repeats_with_a_classifier_inside_a_pipeline():
    genuine = np.arange(300) < 60
    scores = np.random.default_rng(0).normal(size=(300, 2)) + genuine[:, None]
    rule = fusion.Stacking(make_pipeline(RandomForestClassifier(3)), trees=3)
    first, second = (rule.fit(scores, genuine).fuse(scores) for _ in range(2))
    np.testing.assert_array_equal(first, second)
