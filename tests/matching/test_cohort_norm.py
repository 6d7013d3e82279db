import tracemalloc

import numpy as np
import pytest

from biochord import state
from biochord.arrays import unit_length
from biochord.errors import InputError
from biochord.matching import CohortNorm, Distance, VectorMatcher, WhitenedCosine


def crowd(count, seed, dimensions=40):
    """Four samples each of `count` people, and their ids."""
    rng = np.random.default_rng(seed)
    centres = np.repeat(rng.normal(size=(count, dimensions)), 4, axis=0)
    samples = list(centres + 0.4 * rng.normal(size=centres.shape))
    return samples, [str(i // 4) for i in range(4 * count)]


def trials(matcher, samples):
    """Probes x templates, with the genuine scores on the diagonal."""
    templates = [matcher.enroll(samples[i : i + 3]) for i in range(0, len(samples), 4)]
    return matcher.compare(templates, samples[3::4])


def impostors(scores):
    return scores[~np.eye(len(scores), dtype=bool)]


@pytest.mark.parametrize("top", [None, 100, 0.5])
def test_a_large_cohort_gives_the_textbook_scores(top):
    background, (new, _) = crowd(200, 0), crowd(6, 1)
    inner = WhitenedCosine().fit(*background)
    cohort = np.array([inner.enroll(background[0][i : i + 4]) for i in range(0, 800, 4)])
    raw, best = trials(inner, new), slice(None if top is None else -101, -1)
    z = np.sort([cohort @ inner.enroll(new[i : i + 3]) for i in range(0, 24, 4)])[:, best]
    t = np.sort(inner.embed(new[3::4]) @ cohort.T)[:, best]
    expected = {"z": (raw - z.mean(1)) / z.std(1), "t": ((raw.T - t.mean(1)) / t.std(1)).T}
    expected["s"] = (expected["z"] + expected["t"]) / 2
    for method, scores in expected.items():
        matcher = CohortNorm(WhitenedCosine(), method, top=top).fit(*background)
        # The mean and spread of the standard normal distribution, or of its upper half.
        centre, spread = (0, 1) if top is None else ((2 / np.pi) ** 0.5, (1 - 2 / np.pi) ** 0.5)
        # The upper half of a real cohort is only roughly that of a normal distribution.
        rtol, atol = (0.03, 0.03) if top is None else (0.08, 0.06)
        np.testing.assert_allclose(trials(matcher, new), centre + spread * scores, rtol, atol)


@pytest.mark.parametrize("inner", [WhitenedCosine(), Distance()])
@pytest.mark.parametrize("seed", range(3))
def test_seven_people_give_a_stable_scale(inner, seed):
    scores = trials(CohortNorm(inner).fit(*crowd(7, seed)), crowd(20, 9)[0])
    assert 0.6 < impostors(scores).std() < 2.2
    assert np.diag(scores).min() > np.quantile(impostors(scores), 0.99)


@pytest.mark.parametrize("top", [None, 10, 0.3])
def test_a_threshold_from_two_thirds_of_the_people_holds_for_all(top):
    def strangers(count):
        fits = [CohortNorm(top=top).fit(*crowd(count, seed)) for seed in range(3)]
        return np.concatenate([impostors(trials(fit, crowd(40, 9)[0])) for fit in fits])

    assert 0.003 < np.mean(strangers(30) >= np.quantile(strangers(20), 0.99)) < 0.012


def test_a_member_of_the_cohort_scores_as_well_as_a_newcomer():
    background = crowd(11, 0)
    matcher = CohortNorm(WhitenedCosine()).fit(*background)
    newcomers = np.diag(trials(matcher, crowd(11, 1)[0]))
    assert np.diag(trials(matcher, background[0])).mean() > 0.85 * newcomers.mean()


@pytest.mark.parametrize("inner", [WhitenedCosine(), Distance("manhattan", scaled=True)])
def test_scores_survive_storage_and_do_not_depend_on_the_batch(inner):
    matcher, (new, _) = CohortNorm(inner, top=6).fit(*crowd(12, 0)), crowd(3, 1)
    loaded, template = state.loads(state.dumps((matcher, matcher.enroll(new[:3]))))
    alone = loaded.compare([template], [new[7]]).item()
    assert alone == pytest.approx(trials(matcher, new)[1, 0], abs=1e-4)


def test_stacked_templates_are_not_copied():
    matcher, (new, _) = CohortNorm(WhitenedCosine()).fit(*crowd(9, 0, 200)), crowd(1, 1, 200)
    stacked = np.tile(matcher.enroll(new), (20_000, 1))
    tracemalloc.start()
    matcher.compare(stacked, new[:1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert stacked.dtype == np.float32
    assert peak < stacked.nbytes / 10


def test_the_cohort_is_capped_and_junk_gets_no_score():
    matcher = CohortNorm(WhitenedCosine(), size=10).fit(*crowd(30, 0))
    assert len(matcher.templates_) == 10
    assert np.isnan(matcher.compare([matcher.enroll(crowd(1, 1)[0])], [np.full(40, np.nan)]))


def test_bad_use_is_explained():
    with pytest.raises(InputError, match="Distance gives no vector"):
        CohortNorm(Distance()).fit(*crowd(5, 0)).embed(crowd(1, 1)[0])
    with pytest.raises(InputError, match="z, t, s"):
        CohortNorm(Distance(), "q").fit(*crowd(5, 0))
    with pytest.raises(InputError, match="needs 3 background people"):
        CohortNorm(Distance()).fit(*crowd(2, 0))


def test_a_vector_matcher_with_its_own_score_is_not_taken_for_a_cosine():
    class Opposite(WhitenedCosine):
        def compare(self, templates, probes):
            return -super().compare(templates, probes)

    samples, people = crowd(20, 0)
    matcher = CohortNorm(Opposite()).fit(samples, people)
    assert WhitenedCosine.cosine and not Opposite.cosine
    assert matcher.compare([matcher.enroll(samples[:1])], samples[:1]).item() < -2


def test_a_mask_keeps_strangers_with_the_same_gaps_at_the_usual_spread():
    class Gappy(VectorMatcher):
        def embed(self, samples):
            return unit_length(np.array(samples, dtype=np.float32))

        def mask(self, samples):
            return np.array(samples) != 0

    background, strangers = np.random.default_rng(0).normal(size=(2, 100, 400))
    strangers[:, 100:] = 0
    matcher = CohortNorm(Gappy()).fit(list(background), list(map(str, range(100))))
    scores = matcher.compare(
        [matcher.enroll([row]) for row in strangers[:50]], list(strangers[50:])
    )
    # Without the mask, a quarter of the columns would give twice the spread.
    assert scores.std() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", ["z", "t", "s"])
def test_around_a_cosine_the_score_is_one_dot_product(method):
    matcher, (new, _) = CohortNorm(method=method, top=10).fit(*crowd(30, 0)), crowd(5, 1)
    terms = [matcher.template_terms(matcher.enroll(new[i : i + 3])) for i in range(0, 20, 4)]
    assert matcher.bilinear
    products = matcher.probe_terms(new[3::4]) @ np.transpose(terms)
    np.testing.assert_allclose(products, trials(matcher, new), atol=1e-4)


def test_around_a_mask_or_another_score_it_is_none():
    class Masked(WhitenedCosine):
        def mask(self, samples):
            return np.ones((len(samples), 1), bool)

    assert not CohortNorm(Masked()).bilinear
    assert not CohortNorm(Distance()).bilinear
    assert not CohortNorm(CohortNorm()).bilinear
