"""The forgery check, on a made-up sensor whose people crackle. Real ones are further down."""

from contextlib import nullcontext
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter
from sklearn.svm import SVC

import biochord as bc
from biochord import encrypted, keys
from biochord.benchmarks.forgeries import forged
from biochord.errors import PluginError, UnlockError
from biochord.keys.measuring import _trial_table
from biochord.modalities import ECG, Features, Forger
from biochord.modalities.forgers import MACHINE_MADE, random_phases
from biochord.pipeline.cohort.splits import Probe
from biochord.pipeline.cohort.splits import Tested as People
from biochord.pipeline.forgery_detector import Example, ForgeryDetector
from biochord.pipeline.front_end import FrontEnd
from tests import toy
from tests.encrypted.tries import verify

RNG = np.random.default_rng(0)


class Crackle(bc.Modality):
    """Spiky noise through a filter of the person's own."""

    name = "crackle"

    def extract(self, recording):
        seconds = recording.data[0, :400].reshape(4, 100)
        if np.allclose(seconds, seconds[0]):
            raise bc.UnusableError(MACHINE_MADE)
        return np.log((np.abs(np.fft.rfft(recording.data[0]))[1:201] ** 2).reshape(20, -1).mean(1))

    def troubles(self):
        return []

    def forgers(self):
        return [Forger("random phases", random_phases)]

    def simulate(self, person, session, seconds):
        drive = self.drive(session, round(100 * seconds))
        return bc.Signal(lfilter(person.normal(size=16), 1, drive)[:, None].T, 100, "mV")

    def drive(self, session, count):
        return session.normal(size=count) * np.exp(2 * np.sin(np.arange(count) / 9))


class Hiss(Crackle):
    def drive(self, session, count):
        return session.normal(size=count)


def as_if_real(*modalities):
    return bc.Cohort(bc.datasets.simulated(20, list(modalities), seconds=12).entries)


PEOPLE = as_if_real(Crackle(), toy.Tones())
BACKGROUND, VICTIMS = PEOPLE.subset(PEOPLE.people[:14]), PEOPLE.people[14:]
FIRST, LATER = PEOPLE.samples(VICTIMS[0])
LOOPED = LATER | {"crackle": bc.Signal(np.tile(LATER["crackle"].data[:, :100], 12), 100, "mV")}


def forgery(sample):
    return sample | {"crackle": random_phases(sample["crackle"], RNG)}


@cache
def fitted(**options):
    sensors = [Crackle(), toy.Tones()] if "fusion" in options else [Crackle()]
    return bc.Authenticator(sensors, far=0.02, window=4, troubles=False, **options).fit(BACKGROUND)


def fresh(**options):
    return bc.Authenticator.from_records(**fitted(**options).records())


def decisions(auth, change):
    for person in VICTIMS:
        first, later = PEOPLE.samples(person)
        auth.enroll(person, first)
        yield auth.verify(person, change(later))


def test_forgeries_get_in_without_the_check_and_not_with_it():
    assert all(decisions(fresh(forgeries=False), forgery))
    assert all(decisions(fresh(), dict))
    caught = list(decisions(fresh(), forgery))
    assert all(d.outcome == "reject" and d.forged and d.llr < 0 for d in caught)
    assert fresh().forgery_checks["crackle"].startswith("on: flags")
    assert "forgeries=False" in fresh(forgeries=False).forgery_checks["crackle"]


def test_a_fusion_with_members_of_its_own_has_one_detector_for_them():
    joint = bc.fusion.FeatureFusion([toy.Tones(), Crackle()])
    auth = bc.Authenticator({"both": joint}, far=0.02, window=4, troubles=False).fit(BACKGROUND)
    auth.enroll("ada", FIRST)
    assert auth.verify("ada", LATER) and auth.verify("ada", forgery(LATER)).forged


@pytest.mark.parametrize("fusion", ["or", "feature"])
def test_no_other_modality_outvotes_a_forgery(fusion):
    auth = fresh(fusion=fusion)
    auth.enroll("ada", FIRST)
    assert auth.verify("ada", LATER)
    assert [auth.verify("ada", one).outcome for one in (forgery(LATER), LOOPED)] == ["reject"] * 2
    assert auth.forgery_checks["tones"] == "off: it declares no forgers"


def test_the_answer_to_an_incomplete_sample_does_not_tell_whether_it_was_detected():
    auth = fresh(fusion="feature")
    auth.enroll("ada", FIRST)
    real, made = (auth.verify("ada", {"crackle": s["crackle"]}) for s in (LATER, forgery(LATER)))
    assert (real.outcome, real.reason) == (made.outcome, made.reason) and real.needs == ["tones"]


def test_a_store_counts_a_forgery_and_tells_only_its_log(tmp_path):
    store = bc.Store.create(tmp_path / "s.db", fresh())
    store.enroll("ada", FIRST)
    store = bc.Store.open(tmp_path / "s.db")
    tries = [PEOPLE.samples(VICTIMS[1])[1], forgery(LATER), LOOPED]
    answers = [store.verify("ada", sample) for sample in tries]
    assert {(d.outcome, d.reason) for d in answers} == {("reject", "The sample does not match.")}
    assert not any("forg" in repr(answer).lower() for answer in answers)
    assert store.status().loc["ada", "failures"] == 3
    assert store.audit("ada")["outcome"].tolist()[-3:] == ["reject", "forgery", "forgery"]
    with pytest.raises(bc.UnusableError, match="machine"):
        store.enroll("bob", LOOPED)


@pytest.mark.parametrize("shift", [0.0, 0.2])
def test_a_strangers_real_signal_does_not_carry_forged_windows_in(shift, monkeypatch):
    stranger, made = PEOPLE.samples(VICTIMS[1])[1]["crackle"], forgery(LATER)["crackle"]
    mixed = {"crackle": made.replace(data=np.hstack([made.data[:, :400], stranger.data[:, :400]]))}
    auth = fresh()
    auth.enroll("ada", FIRST)
    toy.calibrate_as(monkeypatch, lambda known: shift)
    # So lenient that the mean of the two windows passes, though the forged one alone does not.
    detector = auth.model_.detectors_["crackle"]
    each = [detector.score([one]) for one in auth.observe(mixed)["crackle"]]
    assert np.mean(each) < detector.threshold_ + 0.2 < each[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(detector, "threshold_", detector.threshold_ + 0.2)
        decision = auth.verify("ada", mixed)
    assert (decision.outcome, decision.reason) == ("reject", "The sample does not match.")
    alone = auth.verify("ada", {"crackle": stranger.crop(0, 4)})
    assert decision.score - decision.threshold == pytest.approx(
        alone.score - alone.threshold, abs=0.05
    )


def test_a_looped_signal_counts_against_someone_who_did_not_enrol_that_sensor(tmp_path):
    store = bc.Store.create(tmp_path / "s.db", fresh(fusion="or", min_modalities=1))
    looped = {"crackle": LOOPED["crackle"]}
    assert store.verify("nobody", looped).outcome == "reject"
    store.enroll("ada", {"tones": FIRST["tones"]})
    assert store.verify("ada", looped).reason == "The sample does not match."
    assert store.status().loc["ada", "failures"] == 1


def test_people_move_from_a_model_without_a_detector_to_one_with_it(tmp_path):
    store = bc.Store.create(tmp_path / "s.db", fresh(forgeries=False))
    store.enroll("ada", FIRST)
    store.refit(fresh())
    assert store.verify("ada", forgery(LATER)).forged and store.verify("ada", LATER)


def test_a_subclass_that_changes_extract_or_cues_is_taken_at_its_word():
    class Longer(ECG):
        def cues(self, recording):
            return np.append(super().cues(recording), 1)

    class Ungated(Crackle):
        def cues(self, recording):
            raise bc.UnusableError("Too short.")

    people = bc.datasets.simulated(2, ["ecg"], seconds=6)
    sample = people.entries[0].load()
    both = FrontEnd({"plain": ECG(), "longer": Longer()}, {}, None).configure([sample])
    (plain,), (longer,) = both.observe(sample).values()
    assert longer.cues == pytest.approx([*plain.cues, 1])
    auth = bc.Authenticator([Ungated()], far=0.02, window=4, troubles=False).fit(BACKGROUND)
    assert "refuses windows" in auth.forgery_checks["crackle"]


def test_a_forgery_opens_no_key():
    scheme = keys.KeyCombining([Crackle()], far=0.02, window=4).fit(BACKGROUND)
    helper, key = scheme.lock(FIRST, secret=bytes(range(32)))
    assert scheme.unlock(helper, LATER, secret=bytes(range(32))) == key
    for sample in (forgery(LATER), LOOPED):
        with pytest.raises(UnlockError, match="does not match"):
            scheme.unlock(helper, sample, secret=bytes(range(32)))


def test_measuring_keys_agrees_with_unlock_on_a_flagged_window(monkeypatch):
    scheme = keys.KeyCombining([Crackle()], far=0.02, window=4).fit(BACKGROUND)
    helper, key = scheme.lock(FIRST, secret=bytes(range(32)))
    stranger, made = PEOPLE.samples(VICTIMS[1])[1]["crackle"], forgery(LATER)["crackle"]
    mixed = {"crackle": made.replace(data=np.hstack([made.data[:, :400], stranger.data[:, :400]]))}
    observe, detector = scheme.model_.front_end.observe, scheme.model_.detectors_["crackle"]
    probes = [Probe("bob", "", observe(sample), None) for sample in (mixed, LATER, LOOPED)]
    each = [detector.score([one]) for one in probes[0].windows["crackle"]]
    # The forged window opens the key if it is not flagged, and its mean with the other is not.
    for threshold, opened in ((each[0] + 1, True), (np.mean(each) + 0.01, False)):
        monkeypatch.setattr(detector, "threshold_", threshold)
        measured = _trial_table(scheme, People({"ada": observe(FIRST)}, probes))["accepted"]
        assert measured.tolist() == [opened, True, False]
        with nullcontext() if opened else pytest.raises(UnlockError):
            assert scheme.unlock(helper, mixed, secret=bytes(range(32))) == key


def test_each_refusal_has_its_cause():
    auth, own = fresh(), LATER["crackle"]
    auth.enroll("ada", FIRST)
    tries = {
        None: LATER,
        "mismatch": PEOPLE.samples(VICTIMS[1])[1],
        "forgery": LOOPED,
        "too little": {"crackle": own.crop(0, 1)},
        "unusable": {"crackle": own.replace(data=0 * own.data)},
    }
    for cause, sample in tries.items():
        decision = auth.verify("ada", sample)
        assert decision.cause == decision.evidence["crackle"].cause == cause
        assert decision.failed == (["crackle"] if cause else [])
    with pytest.raises(bc.UnusableError) as refused:
        auth.enroll("bob", tries["too little"])
    assert refused.value.cause == "too little"


def test_the_key_holder_rejects_a_forgery():
    roles = encrypted.setup(fresh())
    roles.matcher.enroll(roles.sensor.enroll("ada", FIRST))
    told = [verify(roles, sample).outcome for sample in (LATER, forgery(LATER), LOOPED)]
    assert told == ["accept", "reject", "reject"]


def test_evaluate_reports_what_the_detector_did():
    people = PEOPLE.with_attacks(forged(PEOPLE, "crackle", Crackle().forgers()))
    auth = bc.Authenticator([Crackle()], far=0.05, window=4, troubles=False)
    found = bc.evaluate(auth, people).table.loc["crackle"]
    assert found["attacks"] == 60 and max(found["apcer"], found["iapar"], found["bpcer"]) < 0.1


@pytest.mark.parametrize(
    ("people", "why"),
    [(as_if_real(Hiss()), "cannot be told"), (bc.datasets.simulated(14, [Hiss()]), "simulated")],
)
def test_a_background_that_is_like_its_forgeries_gets_no_check(people, why):
    auth = bc.Authenticator([Hiss()], far=0.02, window=4).fit(people)
    assert (
        auth.forgery_checks["crackle"].startswith("off") and why in auth.forgery_checks["crackle"]
    )
    auth.enroll("ada", FIRST)
    assert not auth.verify("ada", forgery(LATER)).forged


def test_cues_of_changing_length_are_a_plug_ins_fault():
    class Ragged(Crackle):
        def cues(self, recording):
            return np.ones(RNG.integers(1, 3))

    with pytest.raises(PluginError, match="equally many cues"):
        bc.Authenticator([Ragged()], far=0.02, window=4).fit(BACKGROUND)


@pytest.fixture(scope="module")
def blobs():
    cues = np.random.default_rng(1).normal(size=(400, 4)) + np.repeat([0, 2], 200)[:, None]
    examples = [Example(c, f"p{i % 20}", "x: made" * (i >= 200)) for i, c in enumerate(cues)]
    return cues, ForgeryDetector().fit(examples)


def test_the_stored_arrays_score_as_scikit_learn_does(blobs):
    cues, detector = blobs
    rows = ((cues - cues.mean(axis=0)) / cues.std(axis=0)).clip(-4, 4)
    peer = SVC(C=3, gamma=0.7 / 4).fit(rows, np.arange(400) >= 200, np.repeat([0.9, 1], 200))
    ours = [detector.score([Features({}, cues=one)]) for one in cues]
    assert ours == pytest.approx(peer.decision_function(rows), abs=0.02)


def test_an_enrolment_that_looks_forged_excuses_its_own_probes_but_no_missing_cues(blobs):
    detector, made = blobs[1], Features({}, cues=np.full(4, 2.0))
    probes = [
        [made],
        [replace(made, cues=np.zeros(4))],
        [Features({})],
        [replace(made, cues=made.cues * np.nan)],
    ]
    found = detector.detect(probes, [np.nan, detector.enrolled([made])])
    assert found.tolist() == [[True, False], [False, False], [True, True], [True, True]]


@pytest.mark.parametrize(("name", "dataset"), [("ecg", "heartprint"), ("voice", "librispeech")])
def test_a_starter_stops_forgeries_of_people_and_sensors_that_it_never_saw(data, name, dataset):
    auth, people = (
        bc.starter(name, far=0.01),
        bc.Cohort.from_manifest(data / dataset / "manifest.csv"),
    )
    modality, owners, made = auth.front_end_.modalities_[name], [], []
    for person in [p for p in people.people if len(people.sessions(p)) > 1][:12]:
        auth.enroll(person, people.samples(person, people.sessions(person)[0]))
        stolen = people.subset([person]).entries[-1].load()[name]
        owners.append(auth.verify(person, {name: stolen}))
        made += [auth.verify(person, {name: f.apply(stolen, RNG)}) for f in modality.forgers()]
    assert not any(d.forged for d in owners)
    assert sum(d.forged for d in made) >= 0.9 * len(made)
