"""Trouble, unknown conditions and new sensors, on a made-up sensor. Real ones are further down."""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import norm

import biochord as bc
from biochord import keys
from biochord.fusion import CalibratedRule, WeightedSum
from biochord.modalities import Trouble
from biochord.modalities import troubles as change
from biochord.modalities.troubles import families
from biochord.pipeline.calibration import terms
from biochord.pipeline.calibration.known_conditions import KnownConditions, Placing, Window
from biochord.pipeline.calibration.novelty import Novelty
from biochord.pipeline.calibration.sensors import find_sensors
from biochord.pipeline.cohort.extraction import extract, extract_with
from biochord.pipeline.front_end import RANDOM, usable_values
from biochord.pipeline.gallery import Gallery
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
    # Without the check of `enroll`, as an earlier release stored them.
    references = [system.model_.reference(system.observe(sample))[0] for sample in first]
    system.templates.update(zip(NEW * (not alone), references, strict=False))
    strangers, owners = [], []
    for person, reference in zip(NEW, references, strict=True):
        if alone:
            system.templates.clear()
            system.templates[person] = reference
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
    assert all("Check the sensor" in owner.reason for owner in owners)
    # Without the calibration, most of them would get in.
    probe = auth.observe(samples(NEW[0], COMB)[1])
    raw = auth.model_.compare(list(auth.templates.items()), [probe]).scores
    assert raw.item() > auth.calibration_.cut_


def test_what_could_never_verify_cannot_enrol():
    auth = fresh()
    with pytest.raises(bc.UnusableError, match=r"Cannot enrol.*Check the sensor") as refusal:
        auth.enroll("ada", samples(NEW[0], change.together(COMB, COMB))[0])
    assert refusal.value.cause == "conditions" and not auth.templates


def test_a_trouble_whose_shift_could_not_be_measured_stays_unknown():
    front_end, people = fresh().front_end_, bc.Cohort(as_if_real(BACKGROUND[:12]))
    copied = extract_with(front_end, people, Runner(), people.people)
    windows, scores = Window.all_in(copied, [""] * len(copied), "tones"), RNG.normal(size=99)

    def troubles_known(pairs):
        impostor = {("", None): scores, ("", ""): scores, ("", "tones: ripple"): scores[:pairs]}
        known = KnownConditions().fit(Tones(), windows, scores + 5, impostor, np.ones((12, 2)))
        return [trouble for _, trouble in known.names_ if trouble]

    assert (troubles_known(19), troubles_known(20)) == ([], ["tones: ripple"])


def test_a_plug_in_learns_from_random_degradations():
    front_end = fresh().front_end_
    first, again, other = (front_end.troubled(samples(NEW[0])[0], 0, seed) for seed in "aab")
    drawn = [name for name in first if name.startswith(RANDOM)]
    values = [
        [usable_values(own[name], "tones") for name in drawn] for own in (first, again, other)
    ]
    assert len(drawn) == 3 and all(map(np.array_equal, *values[:2]))
    assert not all(map(np.array_equal, *values[1:]))
    # They teach the matcher, and are no known condition that could explain novelty away.
    assert [trouble for _, trouble in fresh().model_.conditions_["tones"].names_] == [
        "",
        "tones: ripple",
    ]


@pytest.mark.parametrize("channels", [1, 3])
def test_a_degradation_changes_the_waves_and_keeps_the_rest(channels):
    signal = bc.Signal(5 + RNG.normal(size=(channels, 500)), 100, "mV")
    signal.data[0, 100:110] = np.nan
    for seed, end in np.ndindex(5, 2):
        for family in families(signal, -end).values():
            copy = family(signal, np.random.default_rng(seed), 45)
            assert (copy.rate, copy.unit) == (100, "mV")
            assert np.array_equal(np.isnan(copy.data), np.isnan(signal.data))
            assert 0 < np.nanstd(copy.data - signal.data) < 10


def by_hand():
    """The model of the manual's example: one measure of each kind, and normal impostor scores."""
    known = KnownConditions()
    known.names_, known.raises_ = [("", ""), ("", "eeg: hum")], np.array([0, 2.0])
    known.novelty_, known.recorded_, known.trust_ = Novelty({"": 1}), 1, 1
    known.usual_, known.unit_ = np.full(2, 2.0), np.ones(2)
    known.strangers_ = norm.ppf(np.linspace(0, 1, 101).clip(0.001, 0.999))
    known.spread_, known.gap_ = 1.0, 6.0
    return known


@pytest.mark.parametrize(
    ("hum", "cohort", "expected", "advice"),
    [
        (0.5, [], 1.86, "Check the sensor"),
        (1.0, [], 2.8, "troubled (hum)"),
        (0.5, [0.9, 0.4, 0.7, 0.0, -0.7], 0.73, "Check the sensor"),
        (0.5, [9.0, 3.1, 2.7, 2.0, 1.3], 3.39, "matches other enrolled people"),
    ],
)
def test_the_manuals_example(hum, cohort, expected, advice):
    chances = np.array([[1 - hum, hum]])
    probe = Placing(chances, np.array([[2.0, 0, 4]]))
    reference = Placing(chances, np.array([[3.0, 0, 5]]))
    own, scores = np.array([[1.0, 0]]), np.reshape(cohort, (1, -1))
    shift = terms.threshold_shift(by_hand(), probe, reference, own, scores, alike=False)
    assert shift.amount.item() == pytest.approx(expected, abs=0.01)
    assert advice in shift.advice.item()


def test_no_cohort_lowers_a_threshold_or_counts_its_two_best_scores():
    scores = RNG.normal(RNG.normal(0, 3, (200, 1)), RNG.exponential(1, (200, 1)), (200, 9))
    shift = terms.cohort_shift(by_hand(), scores, alike=True)
    assert shift.min() == 0 < shift.max()
    raised = np.sort(scores) + np.repeat([0, 50], [7, 2])
    assert np.allclose(terms.cohort_shift(by_hand(), raised, alike=True), shift)


def test_people_on_a_new_sensor_calibrate_it_beside_many_on_the_old():
    auth = fresh()
    for number in range(60):
        auth.enroll(f"old {number}", samples(PEOPLE.people[number % 42])[number // 42])
    for person in NEW:
        auth.enroll(person, samples(person, OTHER_SENSOR)[0])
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
    assert max(clean["far"], comb["far"], comb["far_alone"], comb["far_among_clean"]) < 0.04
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
    auth.enroll("made up", bc.datasets.simulated(13, [modality]).samples("p013")[0])
    for person in people.people[:3]:
        first, *_, last = people.subset([person]).entries
        with pytest.raises(bc.UnusableError, match="simulated"):
            auth.enroll(person, first.load())
        # As an earlier release enrolled them.
        auth.templates[person] = auth.model_.reference(auth.observe(first.load()))[0]
        for claimed, probe in ((person, first), (person, last), ("made up", last)):
            decision = auth.verify(claimed, probe.load())
            assert not decision and "simulated" in decision.reason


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


@pytest.fixture(scope="module")
def hearts(data):
    """An ECG model of 30 people, and the records of twelve others who have at least five."""
    people = bc.Cohort.from_manifest(data / "ecg-id/manifest.csv")
    tested = [person for person in people.people if len(people.subset([person]).entries) > 4][:12]
    background = people.subset([person for person in people.people if person not in tested][:30])
    auth = bc.Authenticator(["ecg"], far=0.01, forgeries=False).fit(background)
    return auth, {person: [s["ecg"] for s in people.samples(person)[:5]] for person in tested}


def observed(auth, records, trouble=lambda signal, rng: signal):
    """By person, a reference from the first record and the next two as probes."""
    seen = {
        p: [auth.observe({"ecg": trouble(r, RNG)}) for r in own[:3]] for p, own in records.items()
    }
    return {person: (auth.model_.reference(own[0])[0], own[1:]) for person, own in seen.items()}


def rates(auth, people, gallery):
    """The FAR and the FRR."""
    probes = [(person, probe) for person, (_, own) in people.items() for probe in own]
    claims = [(person, reference) for person, (reference, _) in people.items()]
    assessed = auth.model_.compare(claims, [probe for _, probe in probes], Gallery(gallery))
    accepted = assessed.net[..., 0] >= auth.calibration_.modality_thresholds_[0]
    genuine = np.equal.outer([person for person, _ in probes], list(people))
    return accepted[~genuine].mean(), 1 - accepted[genuine].mean()


def references_of(people):
    return {person: reference for person, (reference, _) in people.items()}


def test_the_known_shift_holds_the_far_of_real_ecg_under_a_declared_filter(hearts, monkeypatch):
    auth, people = hearts[0], observed(*hearts, change.low_pass(25))
    far, frr = rates(auth, people, {})
    assert far <= 0.1 and frr <= 0.2
    monkeypatch.setattr(terms.limits, "ENROLMENT_GAIN", 0)
    assert rates(auth, people, {})[0] > 0.1


def test_the_novelty_shift_holds_it_under_a_resonance_that_fit_never_saw(hearts, monkeypatch):
    resonance = change.filtered(lambda f: 1 + 2 * np.exp(-(((f - 12) / 3) ** 2)))
    auth, people = hearts[0], observed(*hearts, resonance)
    assert rates(auth, people, {})[0] <= 0.03
    monkeypatch.setattr(terms.limits, "LONE_ONSET", 1e3)
    assert rates(auth, people, {})[0] > 0.1


def test_the_cohort_shift_holds_it_when_everyone_shares_a_filter(hearts, monkeypatch):
    narrow = change.together(change.high_pass(3), change.low_pass(20, 2))
    auth, people = hearts[0], observed(*hearts, narrow)
    far, frr = rates(auth, people, references_of(people))
    assert far <= 0.03 and frr <= 0.3
    monkeypatch.setattr(terms, "cohort_shift", lambda _, scores, alike: np.zeros(len(scores)))
    assert rates(auth, people, references_of(people))[0] > 0.1


def test_other_enrolments_neither_shut_a_real_owner_out_nor_let_strangers_in(hearts):
    (auth, records), people = hearts, observed(*hearts)
    far, frr = rates(auth, people, references_of(people))
    for person, own in list(records.items())[:4]:
        again = {n: auth.make_templates(auth.observe({"ecg": own[n]})) for n in (3, 4)}
        copies = {f"copy {n}": deepcopy(people[person][0]) for n in range(30)}
        gallery = references_of(people) | copies | {str(n): one for n, one in again.items()}
        assert rates(auth, people, gallery)[1] <= frr + 0.05
        assert rates(auth, people, copies)[0] <= max(far, rates(auth, people, {})[0])


def test_real_ecg_on_another_sensor(hearts, data):
    auth, thumbs = hearts[0], bc.Cohort.from_manifest(data / "heartprint/manifest.csv")
    people = {}
    for person in thumbs.people[:12]:
        first, later = (thumbs.samples(person, session) for session in thumbs.sessions(person)[:2])
        people[person] = auth.make_templates(auth.observe(first)), [*map(auth.observe, later)]
    far, frr = rates(auth, people, references_of(people))
    assert max(far, rates(auth, people, {})[0]) <= 0.03
    assert frr <= 0.35
