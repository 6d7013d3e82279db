import contextlib

import numpy as np
import pytest

import biochord as bc
from biochord import encrypted
from biochord.encrypted.scoring import plan_sums, probe_terms, template_terms
from biochord.fusion import FeatureFusion, Sum, WeightedSum
from biochord.fusion.calibrated_rule import CalibratedRule, make_strategy
from biochord.matching import PLDA, BioHash, CohortNorm, Distance
from biochord.modalities import Voice
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.front_end import usable_values
from biochord.pipeline.model import Model
from biochord.pipeline.runner import Runner
from tests import toy
from tests.encrypted.tries import opened, score_of, verify


@pytest.mark.parametrize(
    "options",
    [
        {"fusion": FeatureFusion(matcher=PLDA())},
        {"fusion": "feature"},
        {"modalities": [toy.Tones(matcher=CohortNorm()), toy.Hums(matcher=PLDA())]},
        {"fusion": "and", "min_modalities": 1},
    ],
    ids=str,
)
def test_the_key_holder_decides_as_verify_does(options, set_up, background, people, monkeypatch):
    given = toy.authenticator(troubles=False, far=0.05).set_params(**options)
    auth = encrypted.prepare(given).fit(background)
    roles, (first, later) = set_up(auth), people.samples(people.people[0])
    auth.enroll("ada", first)
    roles.matcher.enroll(roles.sensor.enroll("ada", first))
    samples = [later, people.samples(people.people[1])[1]]
    samples += [{"hums": first["hums"]}] * ("min_modalities" in options)
    plain, heard = [auth.verify("ada", s) for s in samples], []
    decide = CalibratedRule.decide_assessed
    monkeypatch.setattr(
        CalibratedRule, "decide_assessed", lambda *a: heard.append(decide(*a)) or heard[-1]
    )
    assert [verify(roles, s).outcome for s in samples] == [one.outcome for one in plain]
    assert [one.outcome for one in plain[:2]] == ["accept", "reject"]
    np.testing.assert_allclose(
        [one.scores[0] for one in heard], [one.score for one in plain], atol=1e-3
    )


@pytest.mark.parametrize("sensor", ["eeg", "ecg", "voice", "gait"])
def test_each_default_becomes_one_dot_product(sensor):
    planned, _ = encrypted.prepare(bc.Authenticator([sensor], far=0.01)).plan()
    people = bc.datasets.simulated(4, [sensor], seconds=10)
    front_end, extracted = extract(planned, people, Runner(), [])
    (model := Model(front_end)).learn_matchers(extracted)
    matcher = model.matchers_[sensor]
    windows = [usable_values(sample.windows, sensor)[0] for sample in extracted]
    template = matcher.enroll(windows[:1])
    assert matcher.bilinear
    assert template_terms(matcher, template) @ probe_terms(matcher, windows) == pytest.approx(
        matcher.compare([template], windows).mean(), abs=1e-5
    )


@pytest.mark.parametrize(
    ("rule", "linear"),
    [
        (WeightedSum(), True),
        (WeightedSum([1, 2, 3], by_quality=True, normalise="llr"), True),
        (Sum(normalise="min-max"), True),
        (WeightedSum(normalise="tanh"), False),
        (make_strategy("min"), False),
    ],
    ids=str,
)
def test_the_planned_sums_decide_as_all_scores_would(rule, linear):
    rng = np.random.default_rng(0)
    calibration = CalibratedRule(rule, far=0.01, min_modalities=2)
    calibration.fit(toy.normal_trials(24, [3, 4, 5]), "abc")
    seen = set()
    for _ in range(150):
        present, quality = np.arange(3) != rng.integers(6), rng.uniform(size=3)
        scores = np.where(present, rng.normal(3, 3, 3), np.nan)
        findings = np.array(
            [0, 0, 0, 0.1, 0.2, 0.2, 2, bc.Cause.UNUSABLE, bc.Cause.FORGERY], object
        )
        found = np.zeros(3, object)
        found[present] = rng.choice(findings, present.sum())
        trial = toy.assessed(scores[None], quality[None], found)
        weights, columns = plan_sums(calibration, present, trial)
        told = np.where(columns < 0, np.nan, (weights @ np.nan_to_num(scores))[columns])
        got, wanted = (
            calibration.decide_assessed(toy.assessed(s[None], quality[None], found))
            for s in (told, scores)
        )
        assert got.accepted == wanted.accepted and got.scores == pytest.approx(wanted.scores)
        seen.add((len(weights) == 1, bool(got.accepted[0])))
    assert len(seen) == (4 if linear else 2)


def test_a_spoiled_modality_does_not_outvote_another(roles, auth, people, stranger, monkeypatch):
    first, later = people.samples(people.people[0])
    mixed = {"tones": first["tones"], "hums": stranger["hums"]}
    assert len(opened(roles, "score", score_of(roles, mixed)).ciphertexts) == 1
    assert verify(roles, mixed)

    tones = auth.model_.conditions_["tones"]
    toy.calibrate_as(monkeypatch, lambda known: 0.11 * tones.gap_ * (known is tones))
    assert len(opened(roles, "score", score_of(roles, mixed)).ciphertexts) == 2
    assert not verify(roles, mixed) and verify(roles, later)


@pytest.mark.parametrize(
    ("modality", "advice"),
    [
        (toy.Tones(matcher=CohortNorm(Distance())), "Distance.*matcher=WhitenedCosine"),
        (Voice(features="mfcc"), "GMMUBM.*no vector"),
        (toy.Tones(matcher=BioHash()), "BioHash, so leave that out"),
    ],
)
def test_a_modality_without_vectors_is_refused_before_the_fit(modality, advice):
    with pytest.raises(bc.InputError, match=advice):
        encrypted.prepare(bc.Authenticator([modality], far=0.01))


def test_a_model_that_was_not_prepared_is_refused(set_up, background):
    auth = bc.Authenticator([toy.Tones(matcher=PLDA())], far=0.05, troubles=False)
    with pytest.raises(bc.errors.NotFittedError):
        set_up(auth)
    with pytest.raises(bc.InputError, match=r"encrypted\.prepare"):
        set_up(auth.fit(background))


def test_strangers_who_share_a_trouble_stay_out(data, set_up):
    people = bc.Cohort.from_manifest(data / "eegmat/manifest.csv")
    users = people.people[::6]
    auth = encrypted.prepare(bc.Authenticator(["eeg"], far=0.01, window=10))
    auth.fit(people.subset([person for person in people.people if person not in users]))
    roles, rng = set_up(auth, bc.service.Policy(free_failures=99)), np.random.default_rng(0)
    troubles = [one for one in bc.modalities.EEG().troubles() if "reference" in one.name]
    assert len(troubles) == 3
    for trouble in troubles:
        seen = {
            person: [
                auth.observe({"eeg": trouble.apply(s["eeg"], rng)}) for s in people.samples(person)
            ]
            for person in users
        }
        for person, (first, _) in seen.items():
            roles.matcher.enroll(roles.sensor.encrypt_enrolment(person, first), replace=True)
        accepted = np.zeros((len(users), len(users)), bool)
        for i, j in np.ndindex(accepted.shape):
            claimed, windows = users[i], auth.front_end_.probes(seen[users[j]][1])[0]
            with contextlib.suppress(bc.UnusableError):
                probe = roles.sensor.encrypt_probe(claimed, roles.matcher.claim(claimed), windows)
                answer = roles.key_holder.answer(roles.matcher.compare(probe))
                accepted[i, j] = roles.sensor.decision(claimed, answer).accepted
        assert accepted.sum() - accepted.trace() <= 1, trouble.name
        assert accepted.trace() >= 4 or trouble.kind == "fault", trouble.name
