"""Trouble, unknown conditions and new sensors, on a made-up sensor. Real ones are further down."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import biochord as bc
from biochord import keys
from biochord.fusion import CalibratedRule, WeightedSum
from biochord.modalities import Trouble
from biochord.modalities import troubles as change
from biochord.pipeline.calibration.sensors import find_sensors
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.runner import Runner
from biochord.service.people import peers
from tests import toy

RNG = np.random.default_rng(0)
COMB = change.filtered(lambda f: np.exp(2.5 * np.sin(2 * f)))
# Plain to see, and yet it leaves people apart.
OTHER_SENSOR = change.together(change.gain(2), change.hum(40, change.share(0.3)))
RIPPLE = change.filtered(lambda f: np.exp(2 * np.cos(0.9 * f)))


class Tones(toy.Tones):
    def troubles(self):
        return [Trouble("ripple", RIPPLE)]


PEOPLE = bc.datasets.simulated(54, [Tones()], seconds=6)
BACKGROUND, OLD, NEW = PEOPLE.people[:30], PEOPLE.people[30:42], PEOPLE.people[42:]


def samples(person, trouble=None):
    return [{"tones": trouble(s["tones"], RNG)} if trouble else s for s in PEOPLE.samples(person)]


def as_if_real(people, trouble=None, sensor=""):
    triples = [(p, i, s) for p in people for i, s in enumerate(samples(p, trouble))]
    return [replace(e, sensor=sensor) for e in bc.Cohort.from_samples(triples)]


@cache
def fitted(troubles=True):
    auth = bc.Authenticator([Tones()], far=0.01, window=2, troubles=troubles)
    return auth.fit(bc.Cohort(as_if_real(BACKGROUND)))


def fresh(troubles=True):
    return bc.Authenticator.from_records(**fitted(troubles).records())


def tries(system, trouble, *, alone=False):
    """The decisions on strangers and on owners, of twelve people under one trouble."""
    first, later = zip(*(samples(person, trouble) for person in NEW), strict=True)
    for person, sample in zip(NEW * (not alone), first, strict=False):
        system.enroll(person, sample)
    strangers, owners = [], []
    for person, sample in zip(NEW, first, strict=True):
        if alone:
            system.templates.clear()
            system.enroll(person, sample)
        for actual, probe in zip(NEW, later, strict=True):
            (owners if actual == person else strangers).append(system.verify(person, probe))
    return strangers, owners


def share(decisions):
    return np.mean([decision.accepted for decision in decisions])


def test_a_declared_trouble_is_learned_away():
    strangers, owners = tries(fresh(), RIPPLE, alone=True)
    assert share(strangers) < 0.04
    assert share(owners) > 0.4 + share(tries(fresh(troubles=False), RIPPLE, alone=True)[1])


def test_unknown_conditions_fail_closed_and_say_what_to_do():
    auth = fresh()
    strangers, owners = tries(auth, COMB, alone=True)
    assert share(strangers) < 0.02
    assert all(
        "Check the sensor" in owner.reason for owner in owners if owner.outcome == "unusable"
    )
    # Without the checks, most of them would get in.
    probe = auth.observe(samples(NEW[0], COMB)[1])
    raw = auth.model_.compare(list(auth.templates.items()), [probe]).scores
    assert raw.item() > auth.calibration_.cut_


def test_people_on_a_new_sensor_calibrate_it_beside_many_on_the_old():
    auth = fresh()
    for number in range(60):
        auth.enroll(f"old {number}", samples(PEOPLE.people[number % 42])[number // 42])
    strangers, owners = tries(auth, OTHER_SENSOR)
    assert share(strangers) < 0.04
    assert share(owners) > 0.3 + share(tries(auth, OTHER_SENSOR, alone=True)[1])


def test_a_store_finds_those_people_when_its_roster_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(peers, "MOST_LISTED", 30)
    auth, store = fresh(), bc.Store.create(tmp_path / "people.db", fresh())
    for person in [*NEW, *BACKGROUND, *OLD]:
        first, _ = samples(person, OTHER_SENSOR if person in NEW else None)
        auth.enroll(person, first)
        store.enroll(person, first)
    probes = {person: samples(person, OTHER_SENSOR)[1] for person in NEW}
    decisions = [store.verify(person, probe) for person, probe in probes.items()]
    assert share(decisions) == share([auth.verify(*claim) for claim in probes.items()]) > 0.3


def test_a_key_is_not_locked_under_unknown_conditions():
    scheme = keys.KeyCombining(Tones(), window=2).fit(bc.Cohort(as_if_real(BACKGROUND)))
    first, _ = samples(NEW[0])
    helper, key = scheme.lock(first, secret=bytes(range(32)))
    assert scheme.unlock(helper, first, secret=bytes(range(32))) == key
    with pytest.raises(bc.UnusableError, match="not fitted on"):
        scheme.lock(samples(NEW[0], COMB)[0], secret=bytes(range(32)))


@pytest.mark.parametrize("named", [True, False])
def test_a_mixed_background_sets_its_threshold_within_each_sensor(named):
    names = ("a", "b") if named else ("", "")
    halves = (
        as_if_real(BACKGROUND[:15], None, names[0]),
        as_if_real(BACKGROUND[15:], COMB, names[1]),
    )
    mixed = bc.Cohort(replace(e, name=f"{e.person} {e.session}") for half in halves for e in half)
    auth = bc.Authenticator([Tones()], far=0.01, window=2)
    sensors = find_sensors(extract(auth.plan()[0], mixed, Runner())[1], "tones")
    assert sensors == [sensors[0]] * 30 + [sensors[-1]] * 30
    assert sensors[0] != sensors[-1]
    assert share(tries(auth.fit(mixed), COMB, alone=True)[0]) < 0.04


def test_a_doubted_modality_cannot_outvote_a_healthy_one():
    rule = CalibratedRule(WeightedSum(), far=0.01).fit(toy.normal_trials(40, [5, 5]), "ab")
    scores, quality = np.array([[12.0, 0.0], [12.0, 4.0]]), np.ones((2, 2))
    assert rule.decide(scores, quality).accepted.all()
    doubted = toy.assessed(scores, quality, [[1.0, 0.0]] * 2)
    assert rule.decide_assessed(doubted).accepted.tolist() == [False, True]


@pytest.mark.parametrize("fusion", ["weighted-sum", "majority", "sequential", "stacking"])
def test_a_penalty_never_lets_anyone_in_and_leaves_the_score(fusion):
    trials, (_, rule) = toy.normal_trials(30, [3, 3]), toy.authenticator(fusion=fusion).plan()
    penalty = RNG.choice(np.array([0, 0.5, 3, bc.Cause.UNUSABLE], object), trials.scores.shape)
    plain = rule.fit(trials, "ab").decide(trials.scores, trials.quality)
    checked = rule.decide_assessed(toy.assessed(trials.scores, trials.quality, penalty))
    assert np.array_equal(checked.scores, plain.scores)
    assert 0 < checked.accepted.sum() < plain.accepted.sum()
    assert not (checked.accepted & ~plain.accepted).any()


def test_stress_reports_each_trouble(tmp_path):
    troubles = [Trouble("comb <b>", COMB, "fault"), Trouble("hiss", lambda *_: toy.noise(), "junk")]
    auth = bc.Authenticator([Tones()], far=0.01, window=2)
    found = bc.stress(auth, bc.Cohort(as_if_real(BACKGROUND)), troubles)
    clean, comb, hiss = found.table.to_dict("records")
    assert max(clean["far"], comb["far"], comb["far_alone"]) < 0.04
    assert clean["frr"] < comb["frr_alone"]
    assert (hiss["enrolled"], hiss["unusable"], hiss["far"]) == (0, 1, 0)
    page = found.save(tmp_path).read_text()
    assert "comb &lt;b&gt;" in page
    assert "data:image/svg+xml" in page


def test_check_troubles_names_junk_that_enrols():
    class Lax(Tones):
        def troubles(self):
            return [Trouble("a recording played back", lambda s, rng: s, "junk")]

    with pytest.raises(bc.errors.PluginError, match="enrols a recording played back"):
        bc.testing.check_troubles(Lax, PEOPLE.subset(BACKGROUND), window=2)


@pytest.mark.parametrize(
    ("modality", "manifest"),
    [("ecg", "heartprint"), ("voice", "librispeech"), ("gait", "motionsense")],
)
def test_a_model_of_simulated_people_accepts_no_real_recording(data, modality, manifest):
    auth = bc.Authenticator([modality], far=0.01).fit(bc.datasets.simulated(12, [modality]))
    people = bc.Cohort.from_manifest(data / manifest / "manifest.csv")
    for person in people.people[:3]:
        first, *_, last = people.subset([person]).entries
        auth.enroll(person, first.load())
        for probe in (first, last):
            decision = auth.verify(person, probe.load())
            assert not decision
        assert "simulated" in auth.verify(person, first.load()).reason


def test_real_eeg_keeps_its_far_under_its_worst_troubles(data):
    people = bc.Cohort.from_manifest(data / "eegmat/manifest.csv")
    worst = [t for t in bc.modalities.EEG().troubles() if "average" in t.name or "1/f" in t.name]
    worst.append(Trouble("unseen", change.gain([3] + [1] * 18), "fault"))
    tested, background = people.subset(people.people[:12]), people.subset(people.people[12:])
    auth = bc.Authenticator(["eeg"], far=0.01, window=10)
    table = bc.stress(auth, tested, worst, background=background).table
    clean = table.iloc[0]
    assert (table["far"] <= clean["far"] + 0.03).all()
    assert (table.query("kind == 'ordinary'")["frr"] <= clean["frr"] + 0.2).all()
    assert not table.query("kind == 'junk'")["enrolled"].any()


def test_real_ecg_on_another_sensor(data):
    old, new = (
        bc.Cohort.from_manifest(data / f"{n}/manifest.csv") for n in ("ecg-id", "heartprint")
    )
    auth = bc.Authenticator(["ecg"], far=0.01)
    tested, background = new.subset(new.people[:12]), old.subset(old.people[:30])
    rates = bc.stress(auth, tested, [], background=background).table.iloc[0]
    assert max(rates["far"], rates["far_alone"]) <= 0.03
    assert rates["frr"] <= 0.35
