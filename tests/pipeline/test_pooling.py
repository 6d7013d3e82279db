"""Several samples as one probe, tries in pieces, and enough to enrol."""

import numpy as np
import pytest
from scipy.special import ndtri

import biochord as bc
from biochord import encrypted, keys
from biochord.authenticator import _FAR_SHARES
from biochord.matching import WhitenedCosine
from biochord.modalities import Features
from biochord.pipeline.front_end import pool
from biochord.pipeline.pooling import Pooling
from tests.encrypted.tries import verify

FAR = 0.02


class Noisy(bc.Modality):
    """A person is a point, and a second of a recording a noisy look at it."""

    name = "noisy"
    continuous = False
    pools = True
    least_enrolment = 3.0

    def extract(self, recording):
        return Features(recording, amount=len(recording))

    def default_matcher(self):
        # With a direction that everyone shares, less noise makes strangers more alike too.
        return Cosine()


class Cosine(bc.matching.VectorMatcher):
    def embed(self, samples):
        return bc.arrays.unit_length(np.array([one.mean(axis=0) for one in samples], np.float32))


def recordings(seed, people):
    rng = np.random.default_rng(seed)
    points = 0.5 + rng.normal(size=(people, 1, 1, 40))
    return [
        [{"noisy": one} for one in own] for own in points + 2 * rng.normal(size=(people, 20, 1, 40))
    ]


BACKGROUND = bc.Cohort.from_samples(
    (f"p{p}", 1 + (i >= 10), sample)
    for p, own in enumerate(recordings(0, 60))
    for i, sample in enumerate(own[:15])
)
USERS = recordings(1, 80)


@pytest.fixture(scope="module")
def fitted():
    return bc.Authenticator([Noisy()], far=FAR).fit(BACKGROUND)


@pytest.fixture
def auth(fitted):
    return bc.Authenticator.from_records(**fitted.records())


def scores(auth, count):
    """Probes x people, less the threshold."""
    windows = [[auth.observe(sample) for sample in own] for own in USERS]
    claims = [("", auth.make_templates(pool(own[:10]))) for own in windows]
    found = auth.model_.compare(claims, [pool(own[10 : 10 + count]) for own in windows])
    return found.scores[..., 0] - auth.calibration_.cut_


def rates(accepted):
    own = np.eye(len(accepted), dtype=bool)
    return accepted[~own].mean(), 1 - accepted[own].mean()


def test_the_far_holds_at_every_length_while_more_owners_get_in(auth, monkeypatch):
    found = {count: rates(scores(auth, count) >= 0) for count in (1, 3, 5, 10)}
    assert all(far < 1.25 * FAR for far, _ in found.values())
    assert found[5][1] < found[1][1] / 4
    # Without its calibration pooling lets strangers in, and a stored model averages.
    with monkeypatch.context() as patch:
        patch.setattr(auth.model_.pooling_["noisy"], "lines_", np.array([[1.0, 0.0]] * 4))
        assert rates(scores(auth, 5) >= 0)[0] > 1.25 * FAR
    monkeypatch.setattr(auth.model_, "pooling_", {})
    far, frr = rates(scores(auth, 3) >= 0)
    assert far < FAR and frr > found[3][1]


def test_a_line_by_hand():
    single = np.random.default_rng(0).normal(size=1000)
    pooling = Pooling().fit([1.0], [(np.array([4.0]), 3 + 2 * single, single)])
    assert pooling.lines_ == pytest.approx(np.array([[1, 0], [0.5, -1.5]]))
    windows = [Features(np.full((1, 3), 1.0 + n), amount=1.0) for n in range(8)]
    (half_way,) = pooling.pools(windows[:2])
    assert half_way.values.shape == (2, 3) and half_way[1:] == pytest.approx((0.75, -0.75))
    assert [len(one.values) for one in pooling.pools(windows)] == [4, 4]
    lacking = Features(np.zeros((1, 3)), amount=1.0)
    assert [one[1:] for one in pooling.pools([windows[0], lacking])] == [(0.5, 0), (0.5, 0)]


def test_all_pieces_of_a_try_together_keep_the_far(auth):
    looks = np.random.default_rng(0).normal(size=(400_000, 5)).cumsum(1) / np.sqrt(range(1, 6))
    assert (looks > -ndtri(FAR * np.array(_FAR_SHARES))).any(axis=1).mean() < 1.02 * FAR

    margin = auth.model_.fitted("noisy").margin
    looks = [scores(auth, count) for count in range(1, auth.most_pieces + 1)]
    tried = np.any([s >= margin(share) for s, share in zip(looks, _FAR_SHARES, strict=True)], 0)
    assert rates(tried)[0] < 1.25 * FAR < rates((np.array(looks) >= 0).any(axis=0))[0]
    own, probe = [auth.make_templates(auth.observe(USERS[0][:10]))], auth.observe(USERS[0][10])
    first, plain = (auth.decide(own, probe, piece=piece).score for piece in (1, None))
    assert plain - first == pytest.approx(margin(_FAR_SHARES[0])) and plain > first
    with pytest.raises(bc.InputError, match="from 1 to 5"):
        auth.decide(own, probe, piece=6)


def test_the_key_holder_pools_as_verify_does(auth, monkeypatch):
    pytest.importorskip("tenseal")
    roles, heard = encrypted.setup(auth), []
    decide = roles.key_holder.calibration.decide_assessed
    auth.enroll("ada", USERS[0][:10])
    plain = auth.verify("ada", USERS[0][10:13])
    roles.matcher.enroll(roles.sensor.enroll("ada", USERS[0][:10]))
    monkeypatch.setattr(
        auth.calibration_, "decide_assessed", lambda t: heard.append(t) or decide(t)
    )
    assert verify(roles, USERS[0][10:13]).outcome == plain.outcome
    assert heard[0].scores.item() == pytest.approx(plain.score, abs=1e-3)


def test_too_little_cannot_enrol_and_the_refusal_says_how_much_more(auth):
    with pytest.raises(bc.UnusableError, match="takes 3 s; record at least 2 s more") as refused:
        auth.enroll("ada", USERS[0][0])
    assert refused.value.cause == "too little" and not auth.templates
    auth.enroll("ada", USERS[0][:3])
    few = BACKGROUND.subset(BACKGROUND.people[:12])
    scheme = keys.KeyCombining([Noisy(matcher=WhitenedCosine())], far=0.05).fit(few)
    with pytest.raises(bc.UnusableError, match="2 s more"):
        scheme.lock(USERS[0][0], secret=bytes(range(32)))


def test_a_background_that_enrols_with_little_lowers_the_need():
    brief = bc.Cohort(BACKGROUND.entries[i] for p in range(12) for i in (15 * p, 15 * p + 14))
    bc.Authenticator([Noisy()], far=0.05).fit(brief).enroll("ada", USERS[0][0])


def test_a_sample_given_five_times_scores_as_it_does_once(fitted):
    reference, probe = fitted.make_templates(fitted.observe(USERS[0][:10])), USERS[1][10]
    once, often = (fitted.decide([reference], fitted.observe([probe] * n)).score for n in (1, 5))
    assert often == pytest.approx(once)
