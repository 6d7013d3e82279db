"""Where a store's key is kept, and its rotation."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import biochord as bc
from biochord.cli import main
from biochord.errors import StoreError
from biochord.service.server.grants import Grants
from biochord.service.storage import key_files
from biochord.service.storage.key_files import KeySource, new_key
from tests.service.make_keys_fixture import FOLDER, HOME, at_home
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


@pytest.mark.parametrize("written", [20, -20, None])
def test_an_interrupted_rotation_leaves_a_key_that_works(store, monkeypatch, written):
    def dying(file, content):
        with file.open("ab") as opened:
            opened.write(content[:written])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(key_files, "append_private", dying)
        store.rotate_key()
    assert bc.Store.open(store.path).verify("alice", sample("alice"))
    store.rotate_key(destroy_old=True)
    assert bc.Store.open(store.path).verify("alice", sample("alice"))
    assert len(keys_of(store)) == 1
    assert {file.suffix for file in store.database.keys.file.parent.iterdir()} == {".key"}


@only_sqlite
def test_macos_is_asked_to_reach_the_disk(store, monkeypatch, tmp_path):
    fcntl, asked = pytest.importorskip("fcntl"), []
    assert sql(store, "PRAGMA fullfsync") == [(1,)]
    keys = KeySource(None)
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
    keys.provide("another", "there")
    assert asked == [51, 51], "for the file and for its folder"


def opens(place):
    try:
        return bool(bc.Store.open(place))
    except StoreError as error:
        assert "Wrong key" in str(error)
        return False


def written(file, content):
    file.touch(0o600)
    file.write_bytes(content)
    return file


def test_destroying_old_keys_makes_every_backup_useless(store, tmp_path):
    first = store.move(tmp_path / "first.db", keep=True).path
    store.rotate_key()
    second = store.move(tmp_path / "second.db", keep=True).path
    store.erase("alice")
    store.rotate_key(destroy_old=True)
    assert [opens(place) for place in (first, second, store.path)] == [False, False, True]


def test_a_copy_destroys_nothing_until_it_is_declared_the_live_store(store, request, tmp_path):
    other = tmp_path / "copy.db"
    if not isinstance(store.path, Path):
        other = request.getfixturevalue("postgres").new_place()
    copy, before = store.move(other, keep=True), keys_of(store)
    with pytest.raises(StoreError, match=r"live store is at.*adopt-keys"):
        copy.rotate_key(destroy_old=True)
    assert keys_of(store) == before
    copy.rotate_key()
    with pytest.raises(StoreError, match="live store is at"):
        copy.rotate_key(destroy_old=True)
    store.rotate_key(destroy_old=True)
    assert opens(other) and opens(store.path)
    copy.adopt_keys()
    with pytest.raises(StoreError, match="live store is at"):
        store.rotate_key(destroy_old=True)
    copy.rotate_key(destroy_old=True)
    assert opens(other) and not opens(store.path) and len(keys_of(copy)) == 1


@only_sqlite
def test_a_moved_store_stays_the_live_one_and_a_moved_copy_a_copy(store, tmp_path):
    copy = store.move(tmp_path / "a.db", keep=True).move(tmp_path / "b.db")
    with pytest.raises(StoreError, match="live store is at"):
        copy.rotate_key(destroy_old=True)
    store.move(tmp_path / "ü with space.db").rotate_key(destroy_old=True)
    assert not opens(copy.path)


def test_stores_that_share_a_file_destroy_only_their_own_keys(auth, tmp_path, monkeypatch):
    monkeypatch.setenv("BIOCHORD_KEY_FILE", str(tmp_path / "shared.key"))
    a, b = (bc.Store.create(tmp_path / name, auth) for name in "ab")
    backups = [shutil.copy(one.path, f"{one.path}.old") for one in (a, b)]
    b.rotate_key()
    a.rotate_key(destroy_old=True)
    assert [opens(place) for place in (a.path, b.path, *backups)] == [True, True, False, True]


def test_a_key_made_by_hand_goes_once_all_its_stores_let_it_go(auth, tmp_path, monkeypatch):
    file = written(tmp_path / "shared.key", (key := new_key()).encode())
    monkeypatch.setenv("BIOCHORD_KEY_FILE", str(file))
    a, b = (bc.Store.create(tmp_path / name, auth) for name in "ab")
    assert keys_of(a) == [key]
    with pytest.raises(StoreError, match="adopt-keys"):
        a.rotate_key(destroy_old=True)
    a.adopt_keys()
    with pytest.raises(StoreError, match=f"backups still open.*{b.path}"):
        a.rotate_key(destroy_old=True)
    assert opens(a.path) and opens(b.path)
    b.adopt_keys()
    b.rotate_key(destroy_old=True)
    assert opens(a.path) and opens(b.path) and key not in keys_of(a)


@only_sqlite
def test_a_rotation_spares_the_key_of_one_that_overtakes_it(store, monkeypatch):
    destroy = key_files.KeyFile.destroy

    def overtaken(file, *arguments):
        bc.Store.open(store.path).rotate_key()
        return destroy(key_files.KeyFile(file.path), *arguments)

    monkeypatch.setattr(key_files.KeyFile, "destroy", overtaken)
    store.rotate_key(destroy_old=True)
    assert opens(store.path)


@only_sqlite
def test_the_command_line_names_the_step_and_takes_it(store, monkeypatch, capsys):
    file = written(store.database.keys.file, keys_of(store)[0].encode())  # As released.
    for words, status in [("rotate-key --destroy-old", 2), ("adopt-keys", 0)]:
        monkeypatch.setattr("sys.argv", ["biochord", *words.split(), "--store", str(store.path)])
        with pytest.raises(SystemExit, match=str(status)):
            main()
    said = capsys.readouterr()
    assert "`biochord adopt-keys`" in said.err and str(file) in said.out
    store.rotate_key(destroy_old=True)
    assert len(keys_of(store)) == 1


@only_sqlite
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_key_file_saved_by_windows_opens(store, encoding):
    file = store.database.keys.file
    written(file, before := f"{keys_of(store)[0]}\r\n".encode(encoding))
    opened = bc.Store.open(store.path)
    if encoding == "utf-8-sig":
        opened.adopt_keys()
        opened.rotate_key(destroy_old=True)
        assert len(keys_of(store)) == 1
    else:
        with pytest.raises(StoreError, match="UTF-16"):
            opened.rotate_key()
        assert file.read_bytes() == before
    assert opens(store.path)


def test_stored_notes_and_retired_signing_keys_still_hold(tmp_path, monkeypatch):
    file = written(tmp_path / "people.key", (FOLDER / "people.key").read_bytes())
    monkeypatch.setenv("BIOCHORD_KEY_FILE", str(file))
    store = bc.Store.open(shutil.copy(FOLDER / "people.db", tmp_path))
    published = json.loads((FOLDER / "jwks.json").read_text())
    assert Grants(store.database).jwks == published and len(published["keys"]) == 2
    with pytest.raises(StoreError, match=f"live store is at {HOME},"):
        store.rotate_key(destroy_old=True)
    with at_home():
        store.rotate_key(destroy_old=True)
    assert len(keys_of(store)) == 1 and store.people == ["alice", "bob"]
