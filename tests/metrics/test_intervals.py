import numpy as np
import pytest
from scipy.stats import beta

from biochord import metrics
from biochord.metrics import resampling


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
    people = np.arange(5 * resampling._MAX_GROUPS)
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
