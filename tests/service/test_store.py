import json
import multiprocessing
import os
import signal
import sqlite3
import time
from functools import partial

import numpy as np
import pytest

import biochord as bc
from biochord.errors import AlreadyEnrolledError, NotFittedError, StoreError, UnknownPersonError
from biochord.registry import FUSIONS
from biochord.service import Policy
from biochord.service.people.peers import StoredPeers
from tests.service.users import Chord, crop, fit, junk, only_sqlite, sample, sql

fork = multiprocessing.get_context("fork")


def test_a_reopened_store_scores_like_the_authenticator(auth, place):
    auth.enroll("alice", sample("alice"))
    bc.Store.create(place, auth)
    probe = sample("alice")
    decision = bc.Store.open(place).verify("alice", probe)
    assert decision.accepted
    assert decision.score == auth.verify("alice", probe).score


@pytest.mark.parametrize("fusion", FUSIONS.names())
def test_every_fusion_scores_the_same_after_a_reload(fusion, tmp_path):
    auth = fit(people=7, fusion=fusion, far=0.1)
    first, probe = sample("alice"), sample("alice")
    bc.Store.create(tmp_path / "s.db", auth).enroll("alice", first)
    auth.enroll("alice", first)
    stored = bc.Store.open(tmp_path / "s.db").verify("alice", probe)
    assert stored.score == auth.verify("alice", probe).score


def test_replacing_needs_a_flag(store, auth):
    with pytest.raises(AlreadyEnrolledError, match="overwrite"):
        store.enroll("alice", sample("mallory"))
    with pytest.raises(StoreError, match="overwrite"):
        bc.Store.create(store.path, auth)
    assert store.verify("alice", sample("alice"))
    store.enroll("alice", sample("carol"), overwrite=True)
    assert store.verify("alice", sample("carol"))
    assert not store.verify("alice", sample("alice"))
    assert bc.Store.create(store.path, auth, overwrite=True).people == []
    with pytest.raises(StoreError, match="replaced"):
        store.verify("bob", sample("bob"))


def test_further_samples_are_averaged(store, auth):
    more, probe = sample("alice"), sample("alice")
    store.enroll("alice", more, add=True)
    both = [auth.make_templates(auth.observe(one)) for one in (sample("alice", 0, 18), more)]
    assert store.verify("alice", probe).score == auth.decide(both, auth.observe(probe)).score
    assert store.verify("alice", more).replay
    with pytest.raises(UnknownPersonError):
        store.enroll("carol", sample("carol"), add=True)


@only_sqlite
def test_an_addition_that_would_shut_the_owner_out_is_refused(store):
    before = store.export("alice")["templates"]
    for poor in (sample("mallory"), sample("bob")):
        with pytest.raises(bc.UnusableError, match=r"rejected more often.*tones, hums"):
            store.enroll("alice", poor, add=True)
    assert store.export("alice")["templates"] == before


@pytest.mark.parametrize("ending", ["erase", "revoke"])
def test_an_enrolment_does_not_bring_back_who_was_removed_meanwhile(store, monkeypatch, ending):
    def overtaken(*given):
        monkeypatch.setattr(bc.Authenticator, "observe", observe)
        getattr(store, ending)("alice")
        return observe(*given)

    observe = bc.Authenticator.observe
    monkeypatch.setattr(bc.Authenticator, "observe", overtaken)
    with pytest.raises(UnknownPersonError, match="during this enrolment"):
        store.enroll("alice", sample("alice"), overwrite=True)
    assert store.people == ["bob"]


def test_the_roster_changes_in_the_persons_own_transaction(store, monkeypatch):
    def listed():
        with store._about("", write=False) as own:
            roster = StoredPeers(partial(store._about, ""), own, 0).roster
        return len(roster.people["tones"])

    with monkeypatch.context() as patch:
        patch.setattr("biochord.service.people.peers.update_roster", lambda *_: 1 / 0)
        for change in (lambda: store.revoke("alice"), lambda: store.enroll("eve", sample("carol"))):
            with pytest.raises(ZeroDivisionError):
                change()
    assert (store.people, listed()) == (["alice", "bob"], 2)
    store.revoke("alice")
    assert listed() == 1


@only_sqlite
def test_erasing_succeeds_though_there_is_no_room_to_compact(store, monkeypatch):
    def full():
        raise StoreError("The disk is full.")

    monkeypatch.setattr(store.database.backend, "compact", full)
    with pytest.warns(UserWarning, match="is erased, but"):
        store.erase("alice")
    assert store.people == ["bob"]


def test_an_unusable_enrolment_changes_nothing(store):
    with pytest.raises(bc.UnusableError):
        store.enroll("alice", junk(), overwrite=True)
    assert store.verify("alice", sample("alice"))


def test_settings_are_kept_and_versions_checked(auth, tmp_path, monkeypatch):
    bc.Store.create(tmp_path / "s.db", auth, policy=Policy(lock_at=7))
    assert bc.Store.open(tmp_path / "s.db").policy.lock_at == 7
    monkeypatch.setattr(Chord, "version", 2)
    with pytest.raises(StoreError, match="version 1 of the"):
        bc.Store.open(tmp_path / "s.db")


@only_sqlite
def test_other_files_are_named_and_left_alone(store, auth, tmp_path):
    with pytest.raises(StoreError, match="no store at"):
        bc.Store.open(tmp_path / "missing.db")
    with pytest.raises(NotFittedError):
        bc.Store.create(tmp_path / "missing.db", bc.Authenticator([Chord()], far=0.01))
    assert not list(tmp_path.glob("missing*"))
    (tmp_path / "notes.txt").write_text("Nothing but text. " * 20)
    other = sqlite3.connect(tmp_path / "other.db")
    other.execute("CREATE TABLE sealed (x)")
    other.close()
    for path in (tmp_path / "notes.txt", tmp_path / "other.db"):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=path.name):
            bc.Store.open(path)
        with pytest.raises(StoreError, match=path.name):
            bc.Store.create(path, auth, overwrite=True)
        assert path.read_bytes() == before
    sql(store, "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="format 99"):
        bc.Store.open(store.path)


@pytest.mark.parametrize("name", ["", " ", "a\nb", "\x1b[2J", "x" * 201, "\ud800", None])
def test_ids_that_could_forge_a_log_are_refused(store, name):
    with pytest.raises(bc.InputError):
        store.verify(name, sample("alice"))


def test_too_much_is_refused_before_any_work(store, monkeypatch):
    monkeypatch.setattr(store.authenticator, "observe", None)
    slow = {"tones": bc.Signal(np.arange(100.0), rate=0.001)}
    wide = {"tones": bc.Signal(np.zeros((1000, 1000)), rate=2)}
    for given in ([slow], [wide], [sample("alice")] * 101, [crop(sample("alice"), 0, 0.1)] * 1001):
        for call in (store.verify, store.enroll):
            with pytest.raises(bc.InputError, match="limit"):
                call("carol", *given)


def test_the_log_says_who_when_and_what(store, clock):
    store.verify("alice", probe := sample("alice"), client="door")
    for person, given in [("alice", probe), ("alice", junk()), ("bob", probe), ("eve", probe)]:
        store.verify(person, given)
    store.revoke("bob")
    log = store.audit(last=6)
    assert list(log.columns) == [
        "time",
        "person",
        "action",
        "outcome",
        "client",
        "cause",
        "modality",
    ]
    assert list(log["outcome"]) == ["accept", "replay", "unusable", "reject", "unknown", "done"]
    assert log["client"][0] == "door"
    assert log["time"][0].timestamp() == pytest.approx(clock.now, abs=1e-3)
    assert list(store.audit("bob")["action"]) == ["enroll", "verify", "revoke"]
    clock.now += 366 * 86_400
    store.unlock("alice")
    assert set(store.audit()["action"]) == {"unlock"}


def test_ids_that_look_the_same_are_one_person(store):
    store.enroll("Jose\u0301 ", sample("carol"))
    with pytest.raises(AlreadyEnrolledError):
        store.enroll("Jos\u00e9", sample("carol"))
    assert store.people == ["Jos\u00e9", "alice", "bob"]
    for spelling in ("alice", " alice", "alice\u00a0"):
        store.verify(spelling, sample("mallory"))
    assert store.status().loc["alice", "failures"] == 3


def test_a_client_cannot_write_escapes_into_the_log(store):
    before = store.audit()
    for call in (store.unlock, store.revoke, store.erase, store.export, store.monitor):
        with pytest.raises(bc.InputError, match="printable"):
            call("alice", client="\x1b[2J")
    for call in (store.verify, store.enroll):
        with pytest.raises(bc.InputError, match="printable"):
            call("carol", sample("carol"), client="door\nforged")
    assert store.audit().equals(before)


def test_a_stores_model_does_not_silently_leave_its_people(store, tmp_path):
    with pytest.raises(bc.InputError, match="left behind"):
        bc.Store.create(tmp_path / "new.db", store.authenticator)
    assert bc.Store.create(tmp_path / "new.db", store.authenticator, model_only=True).people == []


def test_export_gives_one_persons_records_as_json(store, auth):
    store.verify("alice", sample("mallory"), client="door")
    exported = json.loads(text := json.dumps(store.export("alice"), allow_nan=False))
    template = auth.make_templates(auth.observe(sample("alice", 0, 18)))["tones"]
    assert exported["templates"]["templates"][0]["tones"] == template.tolist()
    assert [entry["outcome"] for entry in exported["log"]] == ["new", "reject"]
    assert len(exported["account"]["failures"]) == 1 and exported["marks"]
    assert "bob" not in text
    with pytest.raises(UnknownPersonError):
        store.export("carol")


@pytest.mark.parametrize("revoked", [False, True])
def test_erasing_leaves_the_id_in_no_row(store, revoked):
    stream = store.monitor("alice")
    store.verify("alice", sample("alice"), client="site", visitor="alice@example.org")
    store.verify("bob", sample("bob"), client="site", visitor="alice")
    if revoked:
        store.revoke("alice")
    before = store.audit()
    store.erase("alice")
    stream.close()
    with store.database.transaction(write=False) as records:
        names = records.tables.run("SELECT name FROM {sealed}")
        assert not any(b"alice" in records.read(name) for (name,) in names)
        assert records.kinds("alice") == []
    after = store.audit()
    assert list(after["action"]) == [*before["action"], "erase"]
    assert list(after["person"])[:-1] == list(before["person"].replace("alice", "(erased)"))
    assert store.audit("alice").empty and store.verify("bob", sample("bob"))
    with pytest.raises(UnknownPersonError):
        store.erase("alice")


def _enrol_until_killed(path, confirm, worker):
    opened = bc.Store.open(path)
    for number in range(10_000):
        opened.enroll(f"{worker}-{number}", sample("carol", number))
        os.write(confirm, f"{worker}-{number} ".encode())


def test_killed_writers_lose_nothing_that_was_confirmed(store):
    confirmed, confirm = os.pipe()
    for round_ in range(3):
        workers = [
            fork.Process(target=_enrol_until_killed, args=(store.path, confirm, f"{round_}{n}"))
            for n in "ab"
        ]
        for worker in workers:
            worker.start()
        names = os.read(confirmed, 1 << 16)
        deadline = time.monotonic() + (2 if isinstance(store.path, os.PathLike) else 0.05)
        # The journal exists only in the middle of a write.
        while not os.path.exists(f"{store.path}-journal") and time.monotonic() < deadline:  # noqa: PTH110
            time.sleep(0.0005)
        for worker in workers:
            os.kill(worker.pid, signal.SIGKILL)
            worker.join()
        os.write(confirm, b" ")
        names += os.read(confirmed, 1 << 16)
        assert set(names.decode().split()) <= set(store.people)
    assert len(store.audit()) == 1 + len(store.people)
    assert store.verify(store.people[0], sample("carol", 10_001)).evidence["tones"].score > 0.9
