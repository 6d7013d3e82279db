import numpy as np
import pytest
from scipy.stats import beta, permutation_test

from biochord import metrics
from biochord.metrics import intervals


def trials(people, probes, seed=0, shift=3.0):
    """Each probe against everyone, where people differ in how well they match."""
    rng = np.random.default_rng(seed)
    claimed, actual, _ = np.indices((people, people, probes)).reshape(3, -1)
    own, lamb = rng.normal(shift, 0.7, people), rng.normal(0, 0.4, people)
    mean = np.where(claimed == actual, own[actual], lamb[claimed])
    return mean + rng.normal(size=len(mean)), claimed, actual


def literal_bootstrap(scores, claimed, actual, draws):
    rng, people, eers = np.random.default_rng(1), claimed.max() + 1, []
    genuine = claimed == actual
    for _ in range(draws):
        drawn = np.bincount(rng.integers(people, size=people), minlength=people)
        copies = np.where(genuine, drawn[actual], drawn[actual] * drawn[claimed])
        eers.append(metrics.eer(*(scores[k].repeat(copies[k]) for k in (genuine, ~genuine))))
    return np.quantile(eers, [0.025, 0.975])


@pytest.mark.parametrize(("people", "probes"), [(30, 8), (75, 2)])
def test_eer_interval_matches_a_literal_bootstrap(people, probes):
    scores, claimed, actual = trials(people, probes, shift=2.5)
    scores[::97] = np.nan
    expected = literal_bootstrap(scores, claimed, actual, draws=300)
    assert metrics.eer_interval(scores, claimed, actual) == pytest.approx(expected, abs=0.012)


def test_repeating_trials_does_not_narrow_the_interval():
    once = trials(30, 2, shift=2)
    assert metrics.eer_interval(*(np.tile(a, 9) for a in once)) == pytest.approx(
        metrics.eer_interval(*once)
    )


def test_one_trial_a_person_gives_the_binomial_interval():
    people = np.arange(5 * intervals._MAX_GROUPS)
    interval = metrics.rate_interval(people < 500, people, people)
    assert interval == pytest.approx(beta.ppf([0.025, 0.975], 500, 4500), abs=0.002)


def test_no_errors_still_have_an_upper_bound():
    scores, claimed, actual = trials(20, 5, shift=50)
    bound, others = beta.ppf(0.95, 1, 20), claimed != actual
    assert metrics.eer_interval(scores, claimed, actual) == pytest.approx((0, bound))
    far = metrics.rate_interval(np.zeros(others.sum()), claimed[others], actual[others])
    assert far == pytest.approx((0, beta.ppf(0.95, 1, 190)))


def test_no_scores_at_all_reject_everyone():
    scores, claimed, actual = trials(5, 2)
    assert metrics.eer_interval(scores * np.nan, claimed, actual).high == 1


def test_paired_test_finds_a_better_system_and_no_other():
    scores, claimed, actual = trials(40, 5)
    noise = np.random.default_rng(5).normal(size=len(scores))
    better = metrics.paired_eer_test(scores, scores + 2 * noise, claimed, actual)
    assert better.p < 0.01
    assert better.interval.low < better.difference < better.interval.high < 0
    same = metrics.paired_eer_test(scores, 3 * scores + 1, claimed, actual)
    assert (same.difference, same.p) == (0, 1)


def test_the_det_band_is_that_of_a_plain_bootstrap_over_people():
    rng = np.random.default_rng(1)
    grid = rng.normal(size=(30, 30, 4)) + np.diag(rng.normal(2, 0.7, 30))[..., None]
    plain = []
    for drawn in rng.integers(30, size=(500, 30)):
        others = grid[np.ix_(drawn, drawn)][drawn[:, None] != drawn]
        plain.append([metrics.frr_at_far(grid[drawn, drawn], others, far) for far in (0.02, 0.2)])
    claimed, actual, _ = np.indices(grid.shape).reshape(3, -1)
    band = metrics.det_band(grid, claimed, actual, [0.02, 0.2])
    assert np.array(band) == pytest.approx(np.quantile(plain, [0.025, 0.975], axis=0), abs=0.025)


def test_systems_with_different_trials_are_paired_by_person():
    rng = np.random.default_rng(2)
    claimed, actual = np.indices((30, 30)).reshape(2, -1)
    scores = rng.normal(size=900) + 2 * (claimed == actual)
    once = (scores, claimed, actual)
    (test,) = metrics.paired_eer_tests([once, [np.tile(column, 2)[::-1] for column in once]])
    assert (test.difference, *test.interval, test.p) == pytest.approx((0, 0, 0, 1))


def test_a_gap_between_separate_groups_has_the_binomial_interval():
    people = np.arange(800)
    errors = np.r_[np.arange(400) < 120, np.arange(400) < 40]
    reach = 1.96 * np.sqrt((0.3 * 0.7 + 0.1 * 0.9) / 400)
    interval = metrics.gap_interval(errors, people < 400, people >= 400, people, people)
    assert interval == pytest.approx((0.2 - reach, 0.2 + reach), abs=0.008)
    flawless = metrics.gap_interval(0 * people, people < 300, people >= 700, people, people)
    assert flawless == pytest.approx((-0.03, 0.01), abs=0.001)


def test_differentials_worked_by_hand():
    # The pairs differ by 1, 3 and 2 points, and the mean is 7/3.
    assert metrics.differential([0.01, 0.02, 0.04]) == pytest.approx((0.03, 4, 2, 2 / (14 / 3)))
    assert metrics.differential([0.2, 0.2]) == pytest.approx((0, 1, 1, 0))
    assert metrics.differential([0, 0, 0.1]) == pytest.approx((0.1, np.nan, np.nan, 1), nan_ok=True)


@pytest.mark.parametrize("seed", range(4))
def test_the_frr_test_is_the_exact_permutation_test(seed):
    rng = np.random.default_rng(seed)
    people = np.repeat(np.arange(11), rng.integers(1, 9, 11))
    first, second = (rng.random(len(people)) < rate for rate in (0.35, 0.15))
    errors = [np.bincount(people, rejected) for rejected in (first, second)]
    exact = permutation_test(
        errors, lambda a, b, axis: (a - b).sum(axis), permutation_type="samples"
    )
    (test,) = metrics.paired_frr_tests([(first, people), (second, people)])
    assert test.difference == pytest.approx(exact.statistic / len(people))
    assert test.p == pytest.approx(exact.pvalue, abs=0.03)  # Three standard errors.
    assert (test.interval.low > 0) == (test.p < 0.05)
