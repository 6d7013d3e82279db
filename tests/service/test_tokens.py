"""What a site and its visitors' browsers do with the server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import numpy as np
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import biochord as bc
from biochord.io.keys import key_code
from biochord.service import ApiKeys, Policy
from biochord.service.api_keys import Tokens
from biochord.service.server import create_app
from biochord.service.server.prompts import check_followed, fresh_prompt
from biochord.service.server.uploads import Upload
from tests.service.served import say, serving
from tests.service.users import failures, only_sqlite, sample

SITE = "https://shop.example"


def open_stream(served, token, **options):
    address = f"ws://127.0.0.1:{served.http.base_url.port}/stream"
    return connect(address, subprotocols=["biochord", token], proxy=None, **options)


def typed(text):
    keys = [key_code("Backspace" if one == "<" else one) for one in text.replace("\n", "")]
    return bc.Keystrokes(np.arange(len(keys)) / 5, np.arange(len(keys)) / 5 + 0.1, keys)


def follows(prompt, typing):
    try:
        check_followed(prompt, [{"keystroke": typing}])
    except bc.UnusableError:
        return False
    return True


def test_a_token_does_one_thing_once(serve):
    with serve() as served:
        assert served.token("bob", "enroll").status_code == 403
        token = served.token("bob", "enroll", "admin").json()["token"]
        assert served.post("alice/unlock", client=token).status_code == 401
        assert served.post("/sample", sample("bob"), "admin").status_code == 401
        assert served.post("/sample", sample("bob"), token).json() == {"enrolled": "bob"}
        token = served.token("alice", "enroll", "admin").json()["token"]
        assert served.post("/sample", sample("eve"), token).status_code == 409
        token = served.token("alice", "enroll", "admin").json()["token"]
        assert served.post("/sample", sample("eve"), token, overwrite="true").status_code == 400

        token = served.token("bob", nonce="n-1").json()["token"]
        grant = served.post("/sample", sample("bob"), token).json()["grant"]
        keys = jwt.PyJWKSet.from_dict(served.http.get("/.well-known/jwks.json").json())
        claims = jwt.decode(grant, keys[jwt.get_unverified_header(grant)["kid"]], audience="gate")
        assert (claims["sub"], claims["nonce"]) == ("bob", "n-1")
        assert served.post("/sample", sample("bob"), token).status_code == 401

        alices, bobs = (served.token(name).json()["token"].split(".") for name in ("alice", "bob"))
        assert served.post("/sample", sample("alice"), f"{alices[0]}.{bobs[1]}").status_code == 401
        assert served.post("/sample", sample("alice"), ".".join(bobs)).json()["outcome"] == "reject"

        token, hosts = ".".join(alices), [bc.Store.open(served.store.path) for _ in range(6)]
        with ThreadPoolExecutor(6) as pool:
            assert sum(map(bool, pool.map(lambda host: Tokens(host).redeem(token), hosts))) == 1


@only_sqlite
def test_a_token_ends_with_its_time_its_person_and_its_key(serve, monkeypatch, clock):
    monkeypatch.setattr("biochord.service.api_keys.time", clock)
    with serve() as served:
        tokens, first = Tokens(served.store), served.token("bob").json()["token"]
        clock.now = time.time() + 301
        assert tokens.redeem(first) is None
        served.store.unlock("alice")
        with served.store.database.transaction(write=False) as records:
            assert not list(records.names("tokens"))
        clock.now -= 301
        revoked, withdrawn = (served.token(name).json()["token"] for name in ("alice", "bob"))
        served.store.revoke("alice")
        assert tokens.redeem(revoked) is None
        ApiKeys(served.store).withdraw("gate")
        assert tokens.redeem(withdrawn) is None


@only_sqlite
def test_a_tokens_visitor_is_slowed_and_its_stream_carries_the_nonce(serve):
    with serve(Policy(client_ids=2)) as served:
        tokens = [served.token(person, visitor="10.0.0.1").json()["token"] for person in "abc"]
        answers = [served.post("/sample", sample("eve"), token) for token in tokens]
        assert [answer.status_code for answer in answers] == [200, 200, 429]
        issued = served.token("alice", visitor="10.0.0.2").json()
        with open_stream(served, issued["token"]) as connection:
            grant = say(connection, "alice")["grant"]
            assert (
                jwt.decode(grant, options={"verify_signature": False})["nonce"] == issued["nonce"]
            )
        with pytest.raises(InvalidStatus, match="401"):
            open_stream(served, issued["token"])
        with open_stream(served, served.token("alice", "enroll", "admin").json()["token"]) as one:
            assert json.loads(one.recv(30))["state"] == "locked"


@only_sqlite
def test_only_named_origins_and_only_with_a_token(serve):
    with serve(origins=["https://Shop.example:443/"]) as served:

        def allowed(path, origin):
            asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
            answer = served.http.options(path, headers=asking)
            return answer.headers.get("Access-Control-Allow-Origin")

        assert allowed("/sample", SITE) == SITE
        assert not allowed("/sample", "https://other.example")
        assert not allowed("/people/alice/verify", SITE)
        token = served.token("alice").json()["token"]
        with pytest.raises(InvalidStatus, match="403"):
            open_stream(served, token, origin="https://other.example")
        served.http.headers["Origin"] = SITE
        for status in (200, 401):
            answer = served.post("/sample", sample("alice"), token)
            assert answer.status_code == status
            assert answer.headers["Access-Control-Allow-Origin"] == SITE
        with pytest.raises(bc.InputError, match="origin"):
            create_app(served.store, origins=["*"])


def test_typing_that_does_not_follow_the_prompt_is_refused(tmp_path):
    people = bc.datasets.simulated(14, ["keystroke"])
    store = bc.Store.create(
        tmp_path / "a.db", bc.Authenticator(["keystroke"], far=0.01).fit(people)
    )
    store.enroll("alice", people.samples("p001"))
    stolen = typed("Something that alice typed the other day.")
    events = [{"type": "keydown", "code": key, "t": 200 * n} for n, key in enumerate(stolen.keys)]
    with serving(store) as served:
        assert served.token("alice", prompt=[[]] * 50_000).status_code == 413
        assert served.token("alice", prompt="short").status_code == 400
        first, second = (served.token("alice", prompt=True).json() for _ in range(2))
        assert first["prompt"] != second["prompt"]
        answer = served.post(
            "/sample", json.dumps(events).encode(), first["token"], "a.json", modality=""
        )
        assert answer.json()["outcome"] == "try-again" and "prompt" in answer.json()["reason"]
        assert failures(store) == 0
        with open_stream(served, second["token"]) as connection:
            times = {"press": stolen.press.tolist(), "release": stolen.release.tolist()}
            connection.send(json.dumps({"keystroke": times | {"keys": stolen.keys}}))
            assert "prompt" in json.loads(connection.recv(30))["detail"]


def test_the_server_scores_no_key_of_a_long_correction(tmp_path, monkeypatch):
    store = bc.Store.create(tmp_path / "people.db", bc.starter("keystroke", far=0.01))
    prompt, other = "A lazy man was quite amazed by my answer.", "Something that alice typed. " * 3
    typing, scored, verify = typed(other + "<" * len(other) + prompt), [], store.verify
    monkeypatch.setattr(store, "verify", lambda p, s, **k: scored.extend(s) or verify(p, s, **k))
    events = [
        {"type": kind, "code": key, "t": 1000 * at}
        for key, *times in zip(typing.keys, typing.press, typing.release, strict=True)
        for kind, at in zip(("keydown", "keyup"), times, strict=True)
    ]
    with serving(store) as served:
        headers = served.headers(served.token("alice", prompt=prompt).json()["token"])
        served.http.post(
            "/sample", files={"files": ("a.json", json.dumps(events))}, headers=headers
        )
    assert [sample["keystroke"].keys for sample in scored] == [typed(prompt).keys]


def test_a_prompt_allows_typos_and_other_layouts_but_no_other_text():
    prompt = "A lazy man was quite amazed by my answer."
    assert follows(prompt, typed("A lazt<y man wsa quite amazed by my anser"))
    assert follows(prompt, typed("Q lqwy ;qn zqs auite q;qwed by ;y qnszer"))  # AZERTY's places.
    assert not follows(prompt, typed(prompt[:20]))
    assert not follows(prompt, typed("Something that alice typed the other day. " + prompt))
    assert not follows(prompt * 3, typed(prompt * 3 + "Something that alice typed the other day."))
    assert not any(follows(fresh_prompt(3), typed(fresh_prompt(3))) for _ in range(30))


def test_a_long_correction_passes_and_is_not_scored():
    prompt, other = "A lazy man was quite amazed by my answer.", "Something that alice typed. " * 3
    typing = typed(prompt[:11] + other + "<" * len(other) + prompt[11:])
    (scored,) = check_followed(prompt, [{"keystroke": typing}])
    assert scored["keystroke"].keys == typed(prompt).keys
    assert scored["keystroke"].press[11] == typing.press[11 + 2 * len(other)]
    assert not follows(prompt, typed(prompt[:11] + other + "<" * 30 + prompt[11:]))
    assert not follows(prompt, typed(prompt + "<" * len(prompt) + other))
    slip = typed(prompt.replace("z", "t<z"))
    assert check_followed(prompt, [{"keystroke": slip}])[0]["keystroke"] is slip


def test_real_typists_follow_their_own_sentences_and_no_others(data):
    import pandas as pd

    own, other = [], []
    for file in sorted((data / "aalto-typing").rglob("*_keystrokes.txt"))[:30]:
        rows = pd.read_csv(file, sep="\t", quoting=3, encoding="latin-1").dropna(subset="KEYCODE")
        sections = [section for _, section in rows.groupby("TEST_SECTION_ID")]
        prompts = ["\n".join(s.SENTENCE.iloc[0] for s in sections[n : n + 3]) for n in (0, 3)]
        three = pd.concat(sections[:3])
        keys = [key_code(int(code)) for code in three.KEYCODE]
        typing = bc.Keystrokes(three.PRESS_TIME, three.RELEASE_TIME, keys)
        own.append(follows(prompts[0], typing))
        other.append(follows(prompts[1], typing))
    assert len(own) == 30 and np.mean(own) >= 0.9 and not any(other)


@only_sqlite
def test_administrators_see_people_and_the_log(serve):
    with serve() as served:
        served.verify("alice", sample("eve"))

        def get(path, client="admin"):
            return served.http.get(path, headers=served.headers(client))

        row = {"person": "alice", "enrolments": 1, "failures": 1, "state": "ok"}
        assert get("/people").json() == [row | {"model": 0, "far": 0.01, "lacks": ""}]
        assert [get(f"/people/{name}").status_code for name in ("alice", "bob")] == [200, 404]
        (entry,) = get("/audit?person=alice&last=1").json()
        assert (entry["action"], entry["outcome"], entry["client"]) == ("verify", "reject", "gate")
        for path in ("/people", "/people/alice", "/audit"):
            assert get(path, "gate").status_code == 403
        assert served.post("alice/erase").status_code == 403
        assert served.post("alice/erase", client="admin").status_code == 200
        assert "alice" not in get("/audit").text


@only_sqlite
def test_a_try_is_extended_token_by_token_and_only_an_administrator_confirms(serve):
    with serve() as served:
        issued = served.token("alice", extend=True).json()
        attempt = issued["attempt"]
        answer = served.post("/sample", sample("mallory"), issued["token"]).json()
        assert (answer["outcome"], answer["attempt"], issued["tries_left"]) == ("more", attempt, 10)
        assert "tries_left" not in answer
        assert served.post("/sample", sample("alice"), issued["token"]).status_code == 401
        bobs = served.token("bob", extend=True, attempt=attempt).json()["token"]
        assert served.post("/sample", sample("bob"), bobs).status_code == 400
        last = served.token("alice", attempt=attempt, tries_left=True).json()["token"]
        answer = served.post("/sample", sample("mallory"), last).json()
        assert (answer["outcome"], answer["tries_left"]) == ("reject", 9)

        def confirm(client):
            route, headers = "/people/alice/confirm", served.headers(client)
            return served.http.post(route, json={"attempt": attempt}, headers=headers).status_code

        token = served.token("alice").json()["token"]
        assert [confirm(one) for one in (token, "gate", "admin", "admin")] == [401, 403, 200, 400]
        assert failures(served.store) == 0
        first = served.verify("alice", sample("mallory"), extend="true").json()
        assert (first["outcome"], first["tries_left"]) == ("more", 9)
        last = served.verify("alice", sample("mallory"), attempt=first["attempt"]).json()
        assert (last["outcome"], last["tries_left"]) == ("reject", 9)


@pytest.mark.parametrize("route", ["key", "token"])
@pytest.mark.parametrize("meanwhile", ["erase", "withdraw"])
@only_sqlite
def test_an_enrolment_does_not_outlive_its_person_or_its_key(serve, monkeypatch, route, meanwhile):
    with serve() as served:
        parse = Upload.of.__func__

        async def slow_upload(cls, request):
            if meanwhile == "erase":
                served.store.erase("bob")
            else:
                ApiKeys(served.store).withdraw("admin")
            return await parse(cls, request)

        monkeypatch.setattr(Upload, "of", classmethod(slow_upload))
        if route == "key":
            answer = served.post("bob/enroll", sample("bob"), "admin")
        else:
            token = served.token("bob", "enroll", "admin").json()["token"]
            answer = served.post("/sample", sample("bob"), token)
        assert "during this enrolment" in answer.json()["detail"]
        assert served.store.people == ["alice"] and served.store.audit("bob").empty
