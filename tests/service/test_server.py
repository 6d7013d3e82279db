"""The real server, on loopback."""

import json
import runpy
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jwt
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

import biochord as bc
from biochord.cli import main
from biochord.service import ApiKeys, Policy
from biochord.service.server import make_server
from biochord.service.server.grants import Grants
from tests.service.served import say
from tests.service.users import failures, junk, only_sqlite, sample, sql

Door = runpy.run_path(str(Path(__file__).parents[2] / "examples/device/door.py"))["Door"]


def test_enrol_verify_open_the_door_and_revoke(serve):
    with serve() as served:
        assert served.http.get("/health").json() == {"status": "ok"}
        assert "/people/{person}/verify" in served.http.get("/openapi.json").json()["paths"]
        assert served.post("bob/enroll", sample("bob"), "admin").status_code == 201
        assert served.post("bob/enroll", sample("bob"), "admin").status_code == 409
        assert served.post("bob/enroll", sample("bob"), "admin", add="true").status_code == 201
        assert served.post("carol/enroll", junk(), "admin").status_code == 422
        answer = served.verify("bob", sample("bob")).json()
        assert answer.keys() == {"outcome", "grant", "attempt", "tries_left"}
        assert answer["outcome"] == "accept"
        public = served.http.get("/public-key").text
        for status in (200, 404):
            assert (
                served.http.delete("/people/bob", headers=served.headers("admin")).status_code
                == status
            )
        assert served.verify("bob", sample("bob")).json()["outcome"] == "reject"
        assert list(served.store.audit("bob")["client"]) == [
            "admin",
            "admin",
            "gate",
            "admin",
            "gate",
        ]

    door, grant = Door("door", public), answer["grant"]
    claims = jwt.decode(grant, options={"verify_signature": False})
    assert claims["exp"] - claims["iat"] == 60
    assert door.admit(grant) == "bob"
    assert door.admit(grant) is None
    assert Door("safe", public).admit(grant) is None
    assert Door("door", public).admit(jwt.encode(claims, None, "none")) is None


@only_sqlite
def test_a_grant_expires_and_a_key_file_replaces_the_key_on_all_hosts(store, tmp_path):
    host, files = Grants(store.database), [tmp_path / "a.key", tmp_path / "b.key"]
    stolen = Door("door", host.public_key)
    door = Door("door", Grants(store.database, files[0]).public_key)
    assert door.admit(host.issue("bob", "door", 60)) == "bob"
    assert door.admit(host.issue("bob", "door", -10)) is None
    assert stolen.admit(Grants(store.database).issue("bob", "door", 60)) is None
    files[0].write_text(files[0].read_text(), "utf-16")
    assert Grants(store.database, files[0]).public_key == door.public_key
    published = Grants(store.database, files[1]).jwks
    assert Grants(store.database, files[0]).jwks == published and len(published["keys"]) == 1


def test_a_rotated_signing_key_overlaps_until_it_is_withdrawn(serve, monkeypatch, clock):
    def rotate(*options):
        words = ["biochord", "rotate-signing-key", *options, "--store", str(served.store.path)]
        monkeypatch.setattr("sys.argv", words)
        with pytest.raises(SystemExit, match="0"):
            main()
        grants.append(served.verify("alice", sample("alice")).json()["grant"])

    def holding():
        keys = jwt.PyJWKSet.from_dict(served.http.get("/.well-known/jwks.json").json()).keys
        found = {key.key_id: key for key in keys}
        own = [found.get(jwt.get_unverified_header(grant)["kid"]) for grant in grants]
        pairs = zip(grants, own, strict=True)
        return [
            bool(key and jwt.decode(one, key, audience="door", leeway=99)) for one, key in pairs
        ]

    monkeypatch.setattr("biochord.service.server.grants.time", clock)
    with serve() as served:
        grants = [served.verify("alice", sample("alice")).json()["grant"]]
        rotate("--overlap=30")
        rotate()
        assert holding() == [True, True, True]
        clock.now += 31
        assert holding() == [False, True, True]
        rotate("--withdraw")
        assert holding() == [False, False, False, True]


def test_keys_are_always_needed(serve, auth, tmp_path):
    with pytest.raises(bc.InputError, match="biochord api-key"):
        make_server(bc.Store.create(tmp_path / "other.db", auth))
    with serve() as served:
        assert served.http.post("/people/alice/verify").status_code == 401
        assert served.verify("alice", sample("alice"), client="guess").status_code == 401
        with pytest.raises(InvalidStatus, match="401"):
            served.stream("alice", "guess")
        assert served.post("alice/enroll", sample("eve"), overwrite="true").status_code == 403
        assert served.post("alice/unlock").status_code == 403
        assert served.http.delete("/people/alice", headers=served.headers()).status_code == 403
        with served.stream("alice") as connection:
            assert say(connection, "alice")["state"] == "trusted"
            ApiKeys(served.store).withdraw("gate")
            assert "withdrawn" in json.loads(connection.recv(30))["detail"]
        assert served.verify("alice", sample("alice")).status_code == 401


def test_a_grant_names_the_person_as_enrolled_and_any_host_signs_alike(serve):
    with serve() as served:
        door = Door("door", Grants(bc.Store.open(served.store.path).database).public_key)
        assert door.admit(served.verify("alice%20", sample("alice")).json()["grant"]) == "alice"
        with served.stream("%20alice") as connection:
            assert door.admit(say(connection, "alice")["grant"]) == "alice"


def test_a_sites_visitor_is_slowed_and_not_the_site(serve):
    with serve(Policy(client_ids=2)) as served:
        answers = [served.verify(person, sample("eve"), visitor="10.0.0.1") for person in "abc"]
        assert [answer.status_code for answer in answers] == [200, 200, 429]
        with served.stream("d", query="?device=door&visitor=10.0.0.1") as connection:
            assert json.loads(connection.recv(30))["retry_after"]
        assert served.verify("alice", sample("alice"), visitor="10.0.0.2").json()["grant"]
        assert served.verify("alice", sample("alice"), visitor="\x1b[2J").status_code == 400


def test_an_unknown_id_looks_like_a_wrong_person(serve, clock):
    with serve(Policy(lock_at=6)) as served:

        def story(person):
            again = sample("eve")
            tries = [junk(), again, again, *(sample("eve") for _ in range(6))]
            for number, one in enumerate(tries):
                clock.now += 31 * (number == 7)
                answer = served.verify(person, one)
                told = answer.json() | {"attempt": len(answer.json()["attempt"])}
                yield answer.status_code, told, answer.headers.get("Retry-After")

        known = list(story("alice"))
        assert known == list(story("nobody"))
        assert [status for status, *_ in known] == [200] * 6 + [429, 200, 423]
        assert known[0][1]["outcome"] == "try-again" and known[6][2] == "30"
        assert known[1][1] | {"tries_left": 4} == known[2][1] and known[2][1]["outcome"] == "reject"
        assert served.post("alice/unlock", client="admin").status_code == 200
        assert served.verify("alice", sample("alice")).json()["outcome"] == "accept"


def test_answers_wait_for_the_beat(serve):
    with serve(answer=0.4) as served:
        began = time.monotonic()
        served.verify("nobody", sample("eve"))
        assert time.monotonic() - began >= 0.4


def test_limits_and_bad_requests_get_clear_refusals(serve, tmp_path):
    with serve(body=400_000, message=20_000, at_once=2) as served:
        assert served.verify("alice", bytes(400_001)).status_code == 413
        head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\n'
        unsized = served.http.post(
            "/people/alice/verify",
            content=iter([head, *[bytes(100_000)] * 5]),
            headers=served.headers() | {"Content-Type": "multipart/form-data; boundary=b"},
        )
        assert unsized.status_code == 413
        for answer, words in [
            (served.verify("alice", sample("alice", seconds=700)), "limit of 600 seconds"),
            (served.verify("alice", b"RIFF?", name="../../up.wav"), "Cannot read up.wav"),
            (served.verify("alice", b"\0", name="..", start="nan"), "start"),
            (served.post("alice/verify", sample("alice")), "device"),
            (served.verify("alice", sample("alice"), strat="3"), "strat"),
        ]:
            assert answer.status_code == 400 and words in answer.json()["detail"]
        assert failures(served.store) == 0
        with served.stream("alice") as connection, served.stream("alice"):
            assert served.verify("alice", sample("alice")).status_code == 429
            with pytest.raises(ConnectionClosed, match="1009"):
                say(connection, "alice", seconds=60)


def test_each_key_has_its_rate(serve):
    with serve(per_minute=3) as served:
        answers = [served.post("alice/unlock") for _ in range(4)]
        assert [answer.status_code for answer in answers] == [403, 403, 403, 429]
        assert 0 < int(answers[-1].headers["Retry-After"]) <= 20
        assert served.post("alice/unlock", client="admin").status_code == 200


def test_eight_clients_lose_no_failure(serve):
    with serve(Policy(free_failures=50)) as served, ThreadPoolExecutor(8) as pool:
        answers = pool.map(
            lambda one: served.verify("alice", one), [sample("eve") for _ in range(24)]
        )
        assert {answer.json()["outcome"] for answer in answers} == {"reject"}
        assert failures(served.store) == 24


def test_a_stream_gets_grants_only_while_trusted(serve, clock):
    with serve() as served:
        door = Door("door", served.http.get("/public-key").text)
        with served.stream("alice") as connection:
            assert say(connection, "alice", 2) == {"state": "challenge"}
            assert door.admit(say(connection, "alice")["grant"]) == "alice"
            clock.now += 30
            assert json.loads(connection.recv(30)) == {"state": "challenge"}
            assert say(connection, "eve", 20) == {"state": "locked"}
            with pytest.raises(ConnectionClosed):
                connection.recv(30)
        assert failures(served.store) == 1
        for bad in ("{", '{"ecg": {"data": [[1], [1, 2]], "rate": 100}}', '{"x": 1}', b"\xff"):
            with served.stream("alice") as connection:
                connection.send(bad)
                assert json.loads(connection.recv(30))["detail"]
        with served.stream("alice") as connection:
            assert json.loads(connection.recv(30))["retry_after"] == 30
        with served.stream("alice", query="") as connection:
            assert "device" in json.loads(connection.recv(30))["detail"]


def test_a_damaged_store_grants_nothing_and_tells_nothing(serve):
    with serve() as served:
        sql(served.store, "DELETE FROM {sealed} WHERE name LIKE 'account/%'")
        answer = served.verify("alice", sample("alice"))
        assert answer.status_code == 500 and "account" not in answer.text
        with served.stream("alice") as connection:
            assert json.loads(connection.recv(30))["state"] == "locked"


@only_sqlite
def test_a_page_can_read_a_crash(serve):
    with serve(origins=["https://example.org"]) as served:
        token = served.token("alice").json()["token"]
        sql(served.store, "DELETE FROM {sealed} WHERE name LIKE 'tokens/%'")
        headers = served.headers(token) | {"Origin": "https://example.org"}
        answer = served.http.post("/sample", headers=headers)
        assert answer.status_code == 500 and answer.json()["detail"]
        assert answer.headers["Access-Control-Allow-Origin"] == "https://example.org"
