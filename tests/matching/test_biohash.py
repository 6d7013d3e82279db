import numpy as np
import pytest

import biochord as bc
from biochord import state
from biochord.matching import BioHash, CohortNorm, Distance, Distinctive, WhitenedCosine
from biochord.matching.biohash import SALT_BYTES
from biochord.matching.tokens import Projection, random_bytes, repeatable_tokens

RNG = np.random.default_rng(0)
SAMPLES = list(np.repeat(RNG.normal(size=(60, 120)), 2, axis=0) + 0.4 * RNG.normal(size=(120, 120)))
FIRST, LATER = SAMPLES[:40:2], SAMPLES[1:40:2]


def fit(matcher):
    return matcher.fit(SAMPLES[40:], [str(i // 2) for i in range(80)])


def scores(matcher):
    return matcher.compare([matcher.enroll([sample]) for sample in FIRST], LATER)


def test_the_projection_is_a_scaled_rotation_and_combine_its_transpose():
    projection = Projection(b"token", 50, 200)
    matrix = projection.apply(np.eye(50))
    weights = RNG.normal(size=100)
    np.testing.assert_allclose(matrix @ matrix.T, 256 * np.eye(50), atol=1e-3)
    np.testing.assert_allclose(projection.combine(weights), matrix[:, :100] @ weights, atol=1e-3)


def test_tokens_repeat_only_inside_an_experiment():
    with repeatable_tokens():
        first = random_bytes(16), random_bytes(16)
    with repeatable_tokens():
        assert first == (random_bytes(16), random_bytes(16))
    assert len({*first, random_bytes(16), random_bytes(16)}) == 4


def test_scores_under_a_stolen_token_are_nearly_the_unprotected_ones():
    plain = CohortNorm(WhitenedCosine(shrinkage=0.5))
    difference = scores(fit(BioHash(plain))) - scores(fit(plain))
    assert 0 < np.sqrt(np.mean(difference**2)) < 0.25


def test_templates_of_one_sample_agree_in_half_their_bits():
    matcher = fit(BioHash())
    bits = np.array([np.unpackbits(matcher.enroll(FIRST[:1])) for _ in range(12)]) * 2.0 - 1
    agreement = (bits @ bits.T / bits.shape[1])[np.triu_indices(12, 1)]
    assert bits.shape[1] == 8 * SALT_BYTES + 4096
    assert np.abs(agreement).max() < 0.1


@repeatable_tokens()
def test_a_revoked_template_matches_under_no_other_token_or_model():
    matcher = fit(BioHash())
    old, new = matcher.enroll(FIRST[:1]), matcher.enroll(FIRST[:1])
    under_new_token = np.append(new[:SALT_BYTES], old[SALT_BYTES:])
    renewed, revoked = matcher.compare([new, under_new_token], LATER[:1])[0]
    assert renewed > 0.7
    assert revoked < 0.1
    assert fit(BioHash()).compare([old], LATER[:1]) < 0.1


def test_a_stored_model_scores_alike_and_still_draws_fresh_tokens():
    with repeatable_tokens():
        matcher = fit(BioHash())
    template, again = matcher.enroll(FIRST[:1]), state.loads(state.dumps(matcher))
    assert again.compare([template], LATER[:1]) == matcher.compare([template], LATER[:1])
    assert not np.array_equal(again.enroll(FIRST[:1]), template)


def test_a_matcher_without_vectors_is_replaced():
    assert (scores(fit(BioHash(Distance()))).argmax(axis=1) == np.arange(20)).all()


def test_bad_settings_templates_and_features_are_refused():
    for bits in (0, 100, 1 << 20, 512.0):
        with pytest.raises(bc.InputError, match="bits must be"):
            fit(BioHash(bits=bits))
    matcher = fit(BioHash())
    template = matcher.enroll(FIRST[:1])
    for bad in (template[:-1], template.astype(float), None):
        with pytest.raises(bc.InputError, match="no BioHash template"):
            matcher.compare([bad], LATER)
    with pytest.raises(bc.InputError, match="fixed length"):
        BioHash().fit([np.ones(n) for n in range(3, 9)], list("aabbcc"))


def test_damping_parts_strangers_who_share_a_few_traits(known_miss):
    traits = np.repeat(RNG.normal(size=(60, 2)), 2, axis=0) @ RNG.normal(size=(2, 120))
    samples, people = list(SAMPLES + traits), [str(i // 2) for i in range(80)]

    def strangers(damping):
        vectors = Distinctive(damping=damping).fit(samples[40:], people).embed(samples[:40:2])
        return (vectors @ vectors.T)[np.triu_indices(20, 1)].std()

    gain = strangers(0) / strangers(150)
    assert gain > 1.9
    known_miss("their spread falls by a factor of 1.95")
    assert gain > 2


def test_few_features_are_not_damped():
    samples = [sample[:10] for sample in SAMPLES]
    people = [str(i // 2) for i in range(120)]
    damped, plain = (
        m.fit(samples, people).embed(samples) for m in (Distinctive(), WhitenedCosine())
    )
    np.testing.assert_allclose(damped, plain, atol=1e-4)
