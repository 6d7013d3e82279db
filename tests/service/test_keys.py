"""Where a store's key is kept, and its rotation."""

import os
import shutil
import sys
from pathlib import Path

import pytest

import biochord as bc
from biochord.errors import StoreError
from biochord.service.storage import database
from biochord.service.storage.key_files import KeySource, new_key
from tests.service.users import failures, keys_of, only_sqlite, sample, sql


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the folder is another")
def test_a_new_key_lies_in_the_users_folder_and_a_moved_store_finds_it(auth, tmp_path, monkeypatch):
    monkeypatch.delenv("BIOCHORD_KEY_FOLDER")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delattr(os, "link")
    (tmp_path / "data").mkdir()
    store = bc.Store.create(tmp_path / "data/s.db", auth)
    assert list((tmp_path / "data").iterdir()) == [store.path]
    (file,) = (tmp_path / "config/biochord/keys").iterdir()
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert bc.Store.open(store.path.rename(tmp_path / "renamed.db")).people == []


def test_a_bad_key_gets_a_clear_error(store, monkeypatch):
    with pytest.raises(StoreError, match="Wrong key"):
        bc.Store.open(store.path, key=new_key())
    with pytest.raises(StoreError, match="64 hexadecimal"):
        bc.Store.open(store.path, key="hunter2")
    file = store.database.keys.file
    file.chmod(0o644)
    with pytest.raises(StoreError, match="chmod 600"):
        bc.Store.open(store.path)
    key = file.read_text()
    file.unlink()
    with pytest.raises(StoreError, match=f"key is missing.*BIOCHORD_KEY.*{file}"):
        bc.Store.open(store.path)
    monkeypatch.setenv("BIOCHORD_KEY", key)
    assert bc.Store.open(store.path).people == ["alice", "bob"]


def test_no_store_is_made_where_its_key_cannot_be_kept(auth, tmp_path, monkeypatch):
    monkeypatch.setenv("BIOCHORD_KEY_FOLDER", f"{os.devnull}/keys")
    with pytest.raises(StoreError, match="BIOCHORD_KEY_FILE"):
        bc.Store.create(tmp_path / "s.db", auth)
    assert not list(tmp_path.iterdir())


def test_a_key_in_the_environment_is_never_written(auth, tmp_path, monkeypatch):
    monkeypatch.setenv("BIOCHORD_KEY", new_key())
    monkeypatch.setenv("BIOCHORD_KEY_FOLDER", str(tmp_path))
    store = bc.Store.create(tmp_path / "s.db", auth)
    with pytest.raises(StoreError, match="BIOCHORD_NEW_KEY"):
        store.rotate_key()
    store.rotate_key(key := new_key())
    assert list(tmp_path.iterdir()) == [store.path]
    with pytest.raises(StoreError, match="Wrong key"):
        bc.Store.open(store.path)
    assert bc.Store.open(store.path, key=key).people == []


def test_rotation_encrypts_everything_anew_and_keeps_the_guards(store):
    store.verify("alice", probe := sample("alice"))
    store.verify("alice", sample("mallory"))
    (old,) = keys_of(store)
    before = [row[0][12:40] for row in sql(store, "SELECT body FROM {sealed}")]
    bc.Store.open(store.path).rotate_key(destroy_old=True)
    after = b"".join(row[0] for row in sql(store, "SELECT body FROM {sealed}"))
    after += store.path.read_bytes() if isinstance(store.path, Path) else b""
    assert not any(piece in after for piece in before)
    assert len(keys_of(store)) == 1 and old not in keys_of(store)
    with pytest.raises(StoreError, match="Wrong key"):
        bc.Store.open(store.path, key=old)
    assert failures(store) == 1
    assert store.verify("alice", probe).replay
    assert store.verify("alice", sample("alice"))


@pytest.mark.parametrize("named", [False, True])
def test_rotation_spares_every_store_that_shares_the_key_file(auth, tmp_path, monkeypatch, named):
    if named:
        monkeypatch.setenv("BIOCHORD_KEY_FILE", str(tmp_path / "shared.key"))
    paths = [bc.Store.create(tmp_path / name, auth).path for name in "ab"]
    paths.append(shutil.copy(paths[0], tmp_path / "copy"))
    for path in paths:
        bc.Store.open(path).rotate_key()
        assert [bc.Store.open(other).people for other in paths] == [[]] * 3


@pytest.mark.parametrize("written", [0, 20, 65])
def test_an_interrupted_rotation_leaves_a_key_that_works(store, monkeypatch, written):
    def dying(file, key):
        with file.open("a") as opened:
            opened.write(f"{key.hex()}\n"[:written])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(database, "add_key", dying)
        store.rotate_key()
    assert bc.Store.open(store.path).verify("alice", sample("alice"))
    store.rotate_key()
    assert bc.Store.open(store.path).verify("alice", sample("alice"))
    assert {file.suffix for file in store.database.keys.file.parent.iterdir()} == {".key"}


@only_sqlite
def test_macos_is_asked_to_reach_the_disk(store, monkeypatch, tmp_path):
    fcntl, asked = pytest.importorskip("fcntl"), []
    assert sql(store, "PRAGMA fullfsync") == [(1,)]
    keys = KeySource(None)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    keys.provide("another")
    assert asked == [51, 51], "for the file and for its folder"
