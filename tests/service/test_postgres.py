"""What only PostgreSQL has: a URL with a password, several servers, and restarts."""

import io
import multiprocessing
import os
import socket
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path

import httpx
import numpy as np
import psycopg
import pytest

import biochord as bc
from biochord.cli import main
from biochord.errors import StoreError
from biochord.service import ApiKeys
from biochord.service.server import Limits, make_server
from biochord.service.storage import postgres as backend
from tests.service.postgres import PASSWORD, PGBOUNCER, Link
from tests.service.users import Chord, failures, fit, only_postgres, only_sqlite, sample, sql


def test_the_password_is_never_shown(postgres, auth):
    url = postgres.new_place()
    store = bc.Store.create(url, auth)
    assert PASSWORD not in f"{store!r} {store.path}"
    without = str(store.path)
    for wrong in (
        url,
        f"{without}&password={PASSWORD}",
        f"{without}&password=x&{PASSWORD}",
        Path(url),
        url.replace("postgresql", "postgresql+psycopg"),
        url.replace("/postgres?", "/missing?"),
        f"host=127.0.0.1 password={PASSWORD}",
        *(url.replace(PASSWORD, f"{PASSWORD}{mark}{PASSWORD}") for mark in "x@/?%# \ud800"),
    ):
        with pytest.raises(StoreError) as refusal:
            bc.Store.create(wrong, auth)
        assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


@only_sqlite
def test_a_store_moves_there_and_back_with_all_that_is_in_it(store, postgres, tmp_path):
    assert store.verify("alice", probe := sample("alice"))
    store.verify("bob", sample("mallory"))
    key, status, log = ApiKeys(store).issue("door"), store.status(), store.audit()
    there = store.move(url := postgres.new_place())
    assert not store.path.exists()
    with pytest.raises(StoreError, match="exists"):
        there.move(url)
    back = bc.Store.open(url).move(tmp_path / "back.db")
    for left in (store, there):
        with pytest.raises(StoreError, match="no store at"):
            left.verify("alice", sample("alice"))
    assert back.status().equals(status) and back.audit()[:-2].equals(log)
    assert ApiKeys(back).find(key) and back.verify("alice", probe).replay
    assert back.verify("alice", sample("alice"))


def test_the_command_line_takes_a_url(postgres, auth, tmp_path, monkeypatch, capsys):
    url, file = postgres.new_place(), str(tmp_path / "s.db")
    bc.Store.create(file, auth).enroll("alice", sample("alice"))
    for words, status in [
        (["move", url, "--store", file], 0),
        (["list", "--store", url], 0),
        (["serve", "--store", url], 2),
        (["move", file, "--store", url], 0),
        (["list", "--store", url], 2),
    ]:
        monkeypatch.setattr("sys.argv", ["biochord", *words])
        with pytest.raises(SystemExit) as stop:
            main()
        assert stop.value.code == status
    printed = "".join(capsys.readouterr())
    assert "alice" in printed and "tester@127.0.0.1" in printed and PASSWORD not in printed


def _serve(url, listener):
    server = make_server(bc.Store.open(url), limits=Limits(answer=0.001), log_level="critical")
    server.run([listener])


def test_sixteen_impostors_at_two_servers_get_five_tries(postgres):
    store = bc.Store.create(url := postgres.new_place(), fit([Chord(source="ecg")], people=12))
    store.enroll("alice", {"ecg": sample("alice")["tones"]})
    headers = {"Authorization": f"Bearer {ApiKeys(store).issue('gate')}"}
    together, ports = threading.Barrier(16, timeout=60), []

    def send(number):
        np.save(file := io.BytesIO(), sample("mallory", number)["tones"].data[0])
        together.wait()
        return http.post(
            f"http://127.0.0.1:{ports[number % 2]}/people/alice/verify",
            files={"files": ("probe.npy", file.getvalue())},
            data={"device": "door", "modality": "ecg", "rate": 100, "unit": "mV"},
        ).status_code

    with ExitStack() as stack:
        for _ in range(2):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            ports.append(listener.getsockname()[1])
            fork = multiprocessing.get_context("fork")
            (server := fork.Process(target=_serve, args=(url, listener))).start()
            stack.callback(server.join)
            stack.callback(server.kill)
        http = stack.enter_context(httpx.Client(headers=headers, trust_env=False, timeout=60))
        with ThreadPoolExecutor(16) as pool:
            assert Counter(pool.map(send, range(16))) == {200: 5, 429: 11}
    assert failures(store) == 5


@only_postgres
def test_a_crash_of_the_database_loses_nothing_confirmed_and_accepts_nobody(
    store, postgres, monkeypatch
):
    assert store.verify("alice", used := sample("alice"))
    store.verify("bob", sample("mallory"))
    confirmed, busy, decide = [], threading.Event(), store.authenticator.decide

    def enrol():
        with suppress(StoreError):
            for number in count():
                store.enroll(f"user {number}", sample("carol", number))
                confirmed.append(f"user {number}")
                busy.set()

    def decide_and_crash(*arguments):
        decision = decide(*arguments)
        assert decision and busy.wait(60)
        postgres.crash()
        return decision

    (writer := threading.Thread(target=enrol)).start()
    try:
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="Cannot use"):
            patch.setattr(store.authenticator, "decide", decide_and_crash)
            store.verify("alice", sample("alice"))
        with pytest.raises(StoreError, match="Cannot use"):
            store.verify("alice", sample("alice"))
        writer.join()
    finally:
        postgres.start()
    assert set(confirmed) <= set(store.people)
    assert failures(store, "alice") == failures(store, "bob") == 1
    assert store.verify("alice", used).replay


@only_postgres
def test_parallel_writers_and_their_upkeep_never_see_a_torn_store(store, clock):
    def work(worker):
        for number in range(8):
            clock.now += 20 * 86_400
            store.verify(f"{worker} {number}", sample("mallory", number), client=f"c{worker % 2}")
            if worker == 0 and number % 4 == 1:
                store.rotate_key()
            store.audit(last=3)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert store.verify("alice", sample("alice"))


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr(backend, "_SILENT_SECONDS", 1.5)
    monkeypatch.setattr(backend, "_HEARTBEAT_SECONDS", 0.2)


def through(port, url, postgres):
    return str(url).replace(f":{postgres.port}/", f":{port}/")


@only_postgres
@pytest.mark.parametrize("about", [None, "alice"])
def test_a_host_that_is_cut_off_frees_its_locks(store, postgres, short_timeouts, about):
    with closing(Link(postgres.port)) as link:
        host = bc.Store.open(through(link.port, store.path, postgres))
        with pytest.raises(StoreError), host.database.transaction(about=about) as records:
            link.cut = True
            decision = None
            with suppress(StoreError):
                decision = store.verify("alice", sample("alice"))
            link.close()
            records.get("policy")
    assert decision


@only_postgres
def test_a_host_that_is_cut_off_while_it_waits_never_gets_the_lock(store, postgres, monkeypatch):
    monkeypatch.setattr(backend, "_HEARTBEAT_SECONDS", 0.2)
    with ThreadPoolExecutor(1) as pool, closing(Link(postgres.port)) as link:
        host = bc.Store.open(through(link.port, store.path, postgres))
        with store.database.transaction():
            pool.submit(host.unlock, "alice")
            while not sql(store, "SELECT FROM pg_locks WHERE NOT granted"):
                time.sleep(0.01)
            link.cut = True
            time.sleep(1)
        assert not sql(store, "SELECT FROM pg_locks WHERE mode = 'RowShareLock'")


@only_postgres
def test_long_work_keeps_its_lock_and_others_wait_for_it(store, short_timeouts):
    with ThreadPoolExecutor(1) as pool:
        with store.database.transaction() as records:
            waiting = pool.submit(store.verify, "alice", sample("alice"))
            time.sleep(2)
            records.put("large", large := os.urandom(2_500_000))
            assert not waiting.done()
        assert waiting.result()
    with store.database.transaction(write=False) as records:
        assert records.get("large") == large


@only_postgres
def test_a_call_gives_up_when_no_connection_comes_free(store, monkeypatch):
    monkeypatch.setattr(backend, "MOST_CONNECTIONS", 1)
    opened = bc.Store.open(store.path)
    opened.database.backend._pool().timeout = 0.1
    with opened.database.transaction(write=False), pytest.raises(StoreError, match="connection"):
        opened.status()


def test_two_stores_work_behind_pgbouncer(postgres, auth, monkeypatch):
    if not PGBOUNCER:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs pgbouncer")
    direct = [postgres.new_place() for _ in "ab"]
    with postgres.pgbouncer() as port, ThreadPoolExecutor(2) as pool:
        first = bc.Store.create(through(port, direct[0], postgres), auth)
        url, _, schema = through(port, direct[1], postgres).partition("?options=-csearch_path%3D")
        monkeypatch.setenv("PGOPTIONS", f"-c work_mem=4\\ MB --search-path={schema}")
        second = bc.Store.create(url, auth)

        def work(store, person):
            for one in (person, "carol"):
                store.enroll(one, sample(one, 0, 18))
            store.erase("carol")
            store.rotate_key(destroy_old=True)
            return store.verify(person, sample(person))

        assert all(pool.map(work, [first, second], ["alice", "bob"]))
    assert [bc.Store.open(url).people for url in direct] == [["alice"], ["bob"]]


@only_postgres
def test_a_released_store_gets_the_primary_key_that_replication_needs(store):
    sql(store, "ALTER TABLE {salt} DROP CONSTRAINT biochord_salt_pkey")
    sql(store, f"CREATE PUBLICATION p{store.database.id} FOR TABLE {{salt}}, {{sealed}}")
    with pytest.raises(StoreError, match="replica identity"):
        store.rotate_key()
    bc.Store.open(store.path).rotate_key()
    assert store.verify("alice", sample("alice"))


def test_an_ordinary_role_can_do_everything(postgres, auth):
    url = postgres.new_place()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'")
        connection.execute(f"GRANT ALL ON SCHEMA {url.rpartition('%3D')[2]} TO plain")
        connection.execute("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
    store = bc.Store.create(url.replace("tester", "plain"), auth)
    store.rotate_key(destroy_old=True)
    assert store.people == []
