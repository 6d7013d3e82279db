"""Secrecy and integrity of the rows."""

from pathlib import Path

import pytest

import biochord as bc
from biochord.errors import StoreError, UnknownPersonError
from biochord.pipeline.calibration.terms import COHORT_SIZE
from biochord.service.storage import Row
from biochord.service.storage.records import shard_of
from tests.service.users import only_postgres, only_sqlite, row_name, sample, sql

KINDS = ("account", "templates", "marks")


def body(store, name):
    return sql(store, "SELECT body FROM {sealed} WHERE name = ?", name)[0][0]


def put(store, name, content):
    with store.database.backend.connect(write=True) as tables:
        tables.write(Row(name, content))


def rows(store):
    return dict(sql(store, "SELECT name, body FROM {sealed}"))


def in_another_shard(store, person):
    taken = shard_of(row_name(store, "account", person))
    return next(n for n in map(str, range(99)) if shard_of(row_name(store, "account", n)) != taken)


@only_sqlite
def test_nothing_is_in_the_clear(store, auth):
    store.verify("alice", sample("alice"))
    content = store.path.read_bytes()
    template = auth.make_templates(auth.observe(sample("alice", 0, 18)))["tones"]
    key = store.database.keys.file
    for secret in (b"alice", b"NUMPY", b"Chord", template.tobytes()[:8], key.read_bytes()[:16]):
        assert secret not in content
    assert {file.stat().st_mode & 0o777 for file in (store.path, key)} == {0o600}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("attack", ["edit", "swap", "delete", "restore", "null"])
def test_a_changed_row_is_noticed(store, kind, attack):
    for person in ("alice", "bob"):
        store.verify(person, sample(person))
    name = row_name(store, kind, "alice")
    older = body(store, name)
    store.enroll("alice", sample("alice"), add=True)
    store.verify("alice", sample("mallory"))
    now = body(store, name)
    if attack == "delete":
        sql(store, "DELETE FROM {sealed} WHERE name = ?", name)
    else:
        edited = now[:40] + bytes([now[40] ^ 1]) + now[41:]
        swapped = body(store, row_name(store, kind, "bob"))
        put(store, name, {"edit": edited, "swap": swapped, "restore": older, "null": b""}[attack])
    with pytest.raises(StoreError, match="tampered"):
        store.verify("alice", sample("alice"))
    assert store.verify("bob", sample("bob"))
    store.revoke("alice")
    store.enroll("alice", sample("alice"))
    assert store.verify("alice", sample("alice"))


@pytest.mark.parametrize("kept", [("head", "shard", "leaf"), ("head", "shard"), ("head",)])
def test_an_old_count_cannot_be_put_back_with_its_index(store, kept):
    before = rows(store)
    store.verify("alice", sample("mallory"))
    for name, content in before.items():
        if not name.startswith(kept):
            put(store, name, content)
    with pytest.raises(StoreError, match="tampered"):
        store.verify("alice", sample("mallory"))


def test_a_whole_shard_cannot_be_put_back_while_the_others_go_on(store):
    before = rows(store)
    store.verify("alice", sample("mallory"))
    changed = [name for name, content in rows(store).items() if before.get(name) != content]
    store.verify(in_another_shard(store, "alice"), sample("mallory"))
    for name in changed:
        if name in before:
            put(store, name, before[name])
    with pytest.raises(StoreError, match="tampered"):
        store.verify("alice", sample("mallory"))


def test_a_deleted_head_is_noticed(store):
    sql(store, "DELETE FROM {sealed} WHERE name = 'head/07'")
    with pytest.raises(StoreError, match="tampered"):
        store.verify("alice", sample("alice"))


@only_postgres
def test_tries_for_different_people_do_not_queue(store):
    store.enroll(other := in_another_shard(store, "alice"), sample("carol"))
    with store._about("alice") as own:
        own.log("unlock", "done", "")
        own.records.flush()
        assert store.verify(other, sample("carol"))
    assert store.verify("alice", sample("alice"))


def test_a_revoked_person_cannot_be_put_back(store):
    kept = {name: body(store, name) for name in (row_name(store, k, "alice") for k in KINDS[:2])}
    store.revoke("alice")
    for name, content in kept.items():
        put(store, name, content)
    with pytest.raises(StoreError, match="tampered"):
        store.verify("alice", sample("alice"))


def test_a_trigger_or_a_gap_in_the_log_is_noticed(store):
    sql(
        store,
        "DELETE FROM {sealed} WHERE name = ?",
        min(rows(store), key=lambda name: not name.startswith("audit/")),
    )
    with pytest.raises(StoreError, match="tampered"):
        store.audit()
    if isinstance(store.path, Path):
        sql(store, "CREATE TRIGGER t BEFORE INSERT ON sealed BEGIN SELECT RAISE(IGNORE); END")
    else:
        action = "FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
        sql(store, "CREATE TRIGGER t BEFORE UPDATE ON {sealed} " + action)
    with pytest.raises(StoreError, match="tampered"):
        store.verify("alice", sample("mallory"))


@only_sqlite
def test_revoking_leaves_no_trace_of_any_version_of_a_row(store):
    versions = set()
    for number in range(12):
        store.enroll(f"other {number}", sample("carol"))
        store.enroll("alice", sample("alice"), overwrite=True)
        store.verify("alice", sample("alice"))
        versions |= {body(store, row_name(store, kind, "alice")) for kind in KINDS}
    pieces = [
        version[at : at + 12] for version in versions for at in range(0, len(version) - 12, 64)
    ]
    assert any(piece in store.path.read_bytes() for piece in pieces)
    store.revoke("alice")
    left = b"".join(file.read_bytes() for file in store.path.parent.iterdir())
    assert not any(piece in left for piece in pieces)
    assert "alice" not in store
    with pytest.raises(UnknownPersonError):
        store.revoke("alice")


def test_a_try_reads_as_many_rows_in_a_large_store(auth, tmp_path, monkeypatch):
    from biochord.service.storage.records import SealedRecords

    read, counts = SealedRecords.read, []
    for size in (15, 1000):
        template = auth.make_templates(auth.observe(sample("bob")))
        auth.templates.update({f"p{n}": template for n in range(size)})
        store = bc.Store.create(tmp_path / f"{size}.db", auth)
        store.enroll("alice", sample("alice"))
        seen = []
        with monkeypatch.context() as patch:
            patch.setattr(SealedRecords, "read", lambda *a, seen=seen: seen.append(1) or read(*a))
            assert store.verify("alice", sample("alice"))
        counts.append(len(seen))
    # At most an index and a leaf more, for this person and for each other who is compared.
    assert counts[1] <= counts[0] + 2 * (1 + COHORT_SIZE)
