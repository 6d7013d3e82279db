"""A store of format 1 comes across whole, or stays as it was."""

import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from itertools import count

import pytest

import biochord as bc
from biochord.errors import StoreError
from biochord.modalities import Keystroke
from biochord.service import ApiKeys
from biochord.service.server.grants import Grants
from biochord.service.storage import sqlite
from tests.service.make_fixture import FIXTURES, KEY, probe

THEN = json.loads((FIXTURES / "format-1/history.json").read_text())


@pytest.fixture
def old(tmp_path, monkeypatch):
    """As release 0.1 left it, with its key beside it."""
    monkeypatch.setenv("BIOCHORD_KEY_FOLDER", str(tmp_path / "keys"))
    (tmp_path / "s.db.key").touch(0o600)
    (tmp_path / "s.db.key").write_text(f"{KEY}\n")
    return shutil.copy(FIXTURES / "format-1/history.db", tmp_path / "s.db")


def check_whole(store):
    assert store.status().reset_index().iloc[:, :4].to_numpy().tolist() == THEN["status"]
    log = [[*event, client.replace("\x1b", r"\x1b")] for *event, client in THEN["log"]]
    assert store.audit().loc[:, "person":"client"].to_numpy().tolist()[: len(log)] == log
    assert ApiKeys(store).find(THEN["api key"]) == ("desk ", True)
    assert store.policy.lock_at == 50


def test_people_counts_log_and_keys_come_across(old, tmp_path):
    (draft := tmp_path / ".biochord-x1").mkdir()
    shutil.copy(tmp_path / "s.db.key", draft)
    check_whole(store := bc.Store.open(old))
    assert not draft.exists()
    store.rotate_key()
    check_whole(bc.Store.open(old))
    ApiKeys(store).withdraw("desk ")


def test_it_moves_with_its_key_and_its_signing_key(old, place, auth, tmp_path):
    other = bc.Store.create(tmp_path / "other.db", auth).database
    public = Grants(other, old.with_name("s.db.grants.key")).public_key
    bc.Store.open(old).move(place)
    old.with_name("s.db.key").unlink()
    check_whole(moved := bc.Store.open(place))
    assert Grants(moved.database).public_key == public


def test_a_withdrawn_signing_key_does_not_come_back_from_its_file(old, tmp_path):
    store = bc.Store.open(old)
    (grants := Grants(store.database, old.with_name("s.db.grants.key"))).rotate(0)
    published = grants.jwks
    assert Grants(store.database).jwks == published
    assert Grants(store.move(tmp_path / "moved.db").database).jwks == published


@pytest.mark.parametrize("step", ["stay", "copy the key", "move"])
def test_the_key_beside_it_is_destroyed_too(old, tmp_path, step):
    store = bc.Store.open(old)
    if step == "copy the key":
        (tmp_path / "keys").mkdir()
        shutil.copy(tmp_path / "s.db.key", tmp_path / "keys" / f"{store.database.id}.key")
    store = store.move(tmp_path / "moved.db") if step == "move" else bc.Store.open(old)
    store.rotate_key()
    with pytest.raises(StoreError, match="adopt-keys"):
        store.rotate_key(destroy_old=True)
    store.adopt_keys()
    store.rotate_key(destroy_old=True)
    assert not [file for file in tmp_path.rglob("*.key") if KEY in file.read_text()]
    check_whole(bc.Store.open(store.path))


def test_everyone_stays_reachable_whatever_their_ids_spelling(old):
    store = bc.Store.open(old)
    assert not [person for person in [*store.people, "Jos\u00e9", " bob"] if person not in store]
    assert store.verify("alice", probe()).person == "alice"
    assert not store.verify("alice ", probe())
    assert len(store.audit("Jos\u00e9")) == 2 and len(store.audit("dave")) == 1
    store.revoke("alice ")
    for person in ("alice ", " ", "Jos\u00e9"):
        store.erase(person)
    assert store.people == ["alice", "bob"]


def _open_and_die(path, statements):
    run, counter = sqlite._Tables.run, count(1)

    def dying(tables, *arguments):
        # A small cache makes SQLite write to the file before it commits.
        run(tables, "PRAGMA cache_size = 2")
        if next(counter) == statements:
            os.kill(os.getpid(), signal.SIGKILL)
        return run(tables, *arguments)

    sqlite._Tables.run = dying
    bc.Store.open(path)


def test_a_kill_at_any_point_loses_nothing(old):
    before, half_written = old.read_bytes(), 0
    for statements in count(10, 23):
        old.write_bytes(before)
        fork = multiprocessing.get_context("fork")
        (process := fork.Process(target=_open_and_die, args=(old, statements))).start()
        process.join()
        half_written += old.with_name("s.db-journal").exists() and old.read_bytes() != before
        check_whole(bc.Store.open(old))
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
    assert half_written > 3


def test_a_store_that_cannot_be_used_is_left_for_the_earlier_release(old, monkeypatch):
    before = old.read_bytes()
    monkeypatch.setattr(Keystroke, "version", 99)
    with pytest.raises(StoreError, match="version"):
        bc.Store.open(old)
    assert old.read_bytes() == before


def test_damage_is_neither_hidden_nor_spread(old):
    with closing(sqlite3.connect(old)) as connection, connection:
        connection.execute("DELETE FROM sealed WHERE name = 'audit/000000000002'")
        connection.execute("UPDATE sealed SET body = x'00' WHERE name LIKE 'marks/%'")
    store = bc.Store.open(old)
    assert "missing or damaged" in store.audit()["outcome"][2]
    with pytest.raises(StoreError, match="tampered"):
        store.verify("bob", probe())
    assert store.verify("alice", probe())


def test_a_store_that_learned_from_accepts_moves_to_confirmed_tries_once(tmp_path, place):
    store = bc.Store.open(shutil.copy(FIXTURES / "format-2/keystroke.db", tmp_path), key=KEY)
    assert store.policy.adapt == "confirmed" and store.needs_confirm
    store = store.move(place)
    store.configure(adapt=True)
    reopened = bc.Store.open(place, key=KEY)
    assert reopened.policy.adapt is True and not reopened.needs_confirm
    for before, after in [(True, "confirmed"), (False, False)]:
        store.configure(adapt=before)
        with store.database.backend.connect(write=True) as tables:
            tables.set_format(2)
        assert bc.Store.open(place, key=KEY).policy.adapt == after


def test_tries_that_format_3_kept_are_continued_and_confirmed(tmp_path):
    store = bc.Store.open(shutil.copy(FIXTURES / "store-3/tries.db", tmp_path), key=KEY)
    attempts = json.loads((FIXTURES / "store-3/tries.json").read_text())
    assert store.audit("bob")[["outcome", "cause"]].iloc[-1].tolist() == ["more", "mismatch"]
    assert store.verify("bob", probe(), attempt=attempts["bob"]).replay
    assert store.confirm("alice", attempts["alice"])


@pytest.mark.parametrize("sensor", ["eeg", "voice"])
def test_a_refit_of_format_1_gives_todays_features(tmp_path, monkeypatch, sensor):
    store = bc.Store.open(shutil.copy(FIXTURES / f"format-1/{sensor}.db", tmp_path), key=KEY)

    def configured(model, *_):
        (modality,) = model.front_end.modalities_.values()
        raise StopIteration(modality.revision_)

    # Fitting would take long, and the features are settled before it.
    monkeypatch.setattr("biochord.pipeline.model.Model.learn", configured)
    background = bc.datasets.simulated(6, [sensor], seconds=10)
    with pytest.raises(StopIteration) as stopped:
        store.refit(background, troubles=False, forgeries=False)
    assert stopped.value.value > store.authenticator.front_end_.modalities_[sensor].revision_
