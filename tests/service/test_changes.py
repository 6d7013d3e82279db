"""Configuring and refitting a store that is in use."""

import multiprocessing
import os
import shutil
import signal

import pytest

import biochord as bc
from biochord.matching import BioHash
from biochord.modalities import EOG
from biochord.pipeline.adaptation import same_features
from biochord.pipeline.front_end import FrontEnd
from biochord.service import ApiKeys
from biochord.service.people import changes
from biochord.service.storage.records import SealedRecords
from tests.service.make_fixture import FIXTURES, KEY, probe
from tests.service.users import Chord, Hum, failures, fit, only_sqlite, row_name, sample, sql


def background(sensors=None, seed=1):
    return bc.datasets.simulated(24, sensors or [Chord(), Hum()], seconds=12, seed=seed)


def models(store):
    return store.status()["model"].to_dict()


@pytest.fixture
def one_sensor(tmp_path):
    auth = fit([Chord()])
    auth.enroll("alice", sample("alice", 0, 18))
    return bc.Store.create(tmp_path / "one.db", auth)


@pytest.mark.parametrize("change", ["configure", "refit"])
def test_a_change_keeps_everything_and_an_open_store_follows(store, change):
    key, before = ApiKeys(store).issue("door"), store.verify("alice", used := sample("alice"))
    store.verify("bob", sample("mallory"))
    log = store.audit()
    with bc.Store.open(store.path) as other:
        other.configure(far=0.005) if change == "configure" else other.refit(
            background(), far=0.005
        )
    assert store.audit()[:-1].equals(log) and ApiKeys(store).find(key)
    assert (store.authenticator.far, store.policy.lock_at, failures(store, "bob")) == (0.005, 21, 1)
    assert set(models(store).values()) == {int(change == "refit")}
    assert store.verify("alice", used).replay and store.verify("bob", sample("bob", 0, 18)).replay
    after = store.verify("alice", sample("alice"))
    assert after and after.threshold != before.threshold
    assert not store.verify("alice", sample("mallory"))


def test_a_refused_change_changes_nothing(store):
    for bad, why in [
        ({"far": 1e-4}, "refit"),
        ({"lock_at": 0}, "positive"),
        ({"window": 3}, "refit"),
    ]:
        with pytest.raises(bc.InputError, match=why):
            store.configure(**{"wait": 1, "far": 0.02} | bad)
    assert (store.authenticator.far, store.policy.wait) == (0.01, 30)


def test_the_policy_takes_hold_at_once(store, clock):
    clock.now += 3 * 86_400
    store.configure(lock_at=1, audit_days=2)
    assert list(store.audit()["outcome"]) == ["lock_at=1 audit_days=2"]
    store.verify("alice", sample("mallory"))
    assert store.status().loc["alice", "state"] == "locked"
    store.configure(lock_at=None)
    assert (store.policy.lock_at, store.policy.audit_days) == (10, 2)


@only_sqlite
@pytest.mark.parametrize("change", ["configure", "refit"])
def test_a_kill_just_before_the_commit_leaves_the_store_as_it_was(store, fitted, change):
    def killed():
        flush = SealedRecords.flush
        SealedRecords.flush = lambda self: (flush(self), os.kill(os.getpid(), signal.SIGKILL))
        own = bc.Store.open(store.path)
        own.configure(far=0.05) if change == "configure" else own.refit(fitted.with_far(0.05))

    before, child = store.status(), multiprocessing.get_context("fork").Process(target=killed)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    assert store.status().equals(before) and store.verify("alice", sample("alice"))


@only_sqlite
def test_feature_fusion_needs_no_new_enrolment(store):
    store.refit(background(), fusion="feature")
    assert models(store) == {"alice": 1, "bob": 1}
    assert store.verify("alice", sample("alice")) and not store.verify("bob", sample("alice"))


def test_who_lacks_a_required_sensor_stays_until_they_enrol_again(one_sensor):
    store = one_sensor
    store.refit(background(), modalities=[Chord(), Hum()], far=0.02)
    store.enroll("bob", sample("bob"))
    store.enroll("alice", sample("alice"), add=True)
    assert store.status()[["model", "far", "lacks"]].to_numpy().tolist() == [
        [0, 0.02, "hums"],
        [1, 0.02, ""],
    ]

    def tones(person):
        return {"tones": sample(person)["tones"]}

    assert store.verify("alice", tones("alice"))
    assert store.verify("bob", tones("bob")).needs == ["hums"]
    store.enroll("alice", sample("alice"), overwrite=True)
    assert {store.verify(f"x{i}", tones("eve")).outcome for i in range(4)} == {"unusable"}
    store.configure(far=0.01)
    assert list(store.setup().models) == [1]


def test_an_unknown_id_is_answered_by_a_model_that_people_are_on(one_sensor):
    one_sensor.refit(background(), modalities=[Chord(), Hum()])
    known, unknown = (
        one_sensor.verify(p, {"tones": sample("eve")["tones"]}) for p in ("alice", "x")
    )
    assert (known.outcome, known.reason) == (unknown.outcome, unknown.reason)
    assert known.outcome == "reject"


def test_an_optional_sensor_moves_everyone_and_another_window_nobody(one_sensor):
    one_sensor.refit(background(), modalities=[Chord(), Hum()], min_modalities=1)
    assert one_sensor.status().loc["alice", ["model", "lacks"]].tolist() == [1, "hums"]
    one_sensor.refit(background(), window=3)
    assert one_sensor.status().loc["alice", "lacks"] == "tones in the new layout"
    assert models(one_sensor) == {"alice": 1} and one_sensor.verify("alice", sample("alice"))


def test_protected_templates_keep_no_features(one_sensor):
    assert "features" in one_sensor.export("alice")
    one_sensor.refit(background(), modalities=[Chord(matcher=BioHash())])
    one_sensor.enroll("bob", sample("bob"))
    assert one_sensor.verify("bob", sample("bob"))
    kept = one_sensor.export("bob")
    assert "features" not in kept and not kept["adaptation"]["recent"]
    one_sensor.refit(background())
    assert one_sensor.status().loc["bob", ["model", "lacks"]].tolist() == [1, "kept features"]


@only_sqlite
def test_a_refit_gets_past_a_damaged_row_and_a_late_enrolment(store, fitted, monkeypatch):
    sql(store, "DELETE FROM {sealed} WHERE name = ?", row_name(store, "features", "bob"))
    prepare = changes.Refit.prepare

    def overtaken(self, about):
        prepare(self, about)
        if about.args == ("alice",):
            store.enroll("alice", sample("carol"), overwrite=True)

    monkeypatch.setattr(changes.Refit, "prepare", overtaken)
    store.refit(fitted)
    assert models(store) == {"alice": 1, "bob": 0}
    assert store.verify("alice", sample("carol")) and store.verify("bob", sample("bob"))


def test_format_1_refuses_a_far_and_keeps_its_people_through_a_refit(tmp_path):
    store = bc.Store.open(shutil.copy(FIXTURES / "format-1/keystroke.db", tmp_path), key=KEY)
    with pytest.raises(bc.InputError, match="biochord refit"):
        store.configure(far=0.1)
    before = store.move(tmp_path / "copy.db", keep=True).verify("alice", probe())
    store.refit(bc.datasets.simulated(12, ["keystroke"]), far=0.02)
    assert store.status().loc["alice", ["model", "far"]].tolist() == [0, 0.05]
    assert store.verify("alice", probe()).score == before.score and not store.policy.adapt
    with pytest.raises(bc.InputError, match="still on model 0"):
        store.configure(far=0.01)


@pytest.mark.parametrize("sensor", ["ecg", "eeg", "eog", "gait", "voice", "keystroke"])
def test_other_people_on_the_same_sensor_give_the_same_features(sensor):
    def configured(seed):
        people = bc.datasets.simulated(2, [sensor], seconds=10, seed=seed)
        front_end = bc.Authenticator([sensor], far=0.01).plan()[0]
        return front_end.configure([entry.load() for entry in people])

    old, new = configured(0), configured(1)
    new.follow(old)
    assert same_features(old, new) == {sensor: sensor}
    if sensor == "ecg":
        new.modalities_["ecg"].size_ += 7  # From mV to uV.
        assert not same_features(old, new)


def test_eog_keeps_its_choice_of_channels_on_the_same_sensor():
    samples = [entry.load() for entry in bc.datasets.simulated(2, ["eog"], seconds=10)]
    old, new = (FrontEnd({"eog": EOG()}, {}, None).configure(samples) for _ in range(2))
    old.modalities_["eog"].montage_.vertical_ *= -1
    assert not same_features(old, new)
    new.follow(old)
    assert same_features(old, new)
