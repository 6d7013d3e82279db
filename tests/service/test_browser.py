"""The page of `biochord try`, the example site and biochord.js, in one Chromium."""

import os
import re
import runpy
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

import biochord as bc
from biochord.decision import Outcome
from biochord.service.server.trial import page_server
from tests.service.browsing import ENROLMENT, PROBE, Visitor, typed
from tests.service.served import running, serving

# Typists of aalto-more, and chapters of librispeech.
OWNER, STRANGER = 2115, 2013
OWNERS_VOICE, STRANGERS_VOICE = "1188/133604", "121/121726"
EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples/web-login/website.py"))
PASSWORD = "correct horse"


@pytest.fixture(scope="module")
def chromium(data, tmp_path_factory):
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    microphone = tmp_path_factory.mktemp("microphone") / "now.wav"
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
        "--deny-permission-prompts",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags), data, microphone


@pytest.fixture
def visitor(chromium, monkeypatch):
    visitor = Visitor(*chromium)
    monkeypatch.setattr("biochord.service.server.prompts.fresh_prompt", visitor.prompt)
    visitor.page.route("**/api/prompt*", visitor.replace_text_to_type)
    yield visitor
    visitor.page.context.close()
    assert not visitor.faults


@pytest.fixture
def an_off_day(monkeypatch):
    """Once called, every try is rejected, though it still resembles its owner."""
    decide = bc.Authenticator.decide

    def rejecting(auth, *arguments, piece=None, **named):
        decision = decide(auth, *arguments, piece=piece, **named)
        return (
            replace(decision, outcome=Outcome.REJECT, cause=bc.Cause.MISMATCH)
            if piece
            else decision
        )

    return lambda: monkeypatch.setattr(bc.Authenticator, "decide", rejecting)


def fail(store, person, tries):
    for _ in range(tries):
        store.monitor(person).close()


# biochord try


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("try")
    with running(page_server(folder)) as http:
        yield SimpleNamespace(address=str(http.base_url), store=bc.Store.open(folder / "people.db"))


def start_enrolling(visitor, trial, name):
    visitor.will_type(OWNER, range(1, 16))
    visitor.page.goto(trial.address)
    visitor.page.get_by_label("Name").fill(name)
    visitor.page.keyboard.press("Enter")
    visitor.waits_for("Sentence 1 of 10")


def enrol_by_typing(visitor, trial, name):
    start_enrolling(visitor, trial, name)
    visitor.type(10)
    visitor.press("Enrol")
    visitor.waits_for("is enrolled, with Typing.")


def test_an_enrolment_is_all_or_nothing_and_then_tells_owner_from_friend(visitor, trial, data):
    page, name = visitor.page, "Ada <b>"
    page.context.grant_permissions(["microphone"])
    start_enrolling(visitor, trial, name)
    visitor.sees(f"Enrol {name}", "02-enrol")
    visitor.start_reading()
    visitor.type(10)
    visitor.press("Enrol")
    visitor.sees("The microphone heard nothing", "03-muted")
    visitor.press("Enrol")
    visitor.waits_for("Nobody is enrolled yet")

    visitor.start_reading(OWNERS_VOICE, slice(0, 3))
    visitor.waits_for("3 of 20 s")
    visitor.press("Enrol")
    visitor.sees("s more.", "04-too-little-speech")
    visitor.waits_for("Enough")
    junk = {"name": "a.csv", "mimeType": "", "buffer": b"no ECG"}
    for file in (junk, data / "device-exports/browser-keys.json"):
        page.set_input_files("#file", file)
        visitor.press("Enrol")
        visitor.sees("That file holds no ECG", "05-bad-file")
    assert name not in trial.store
    visitor.press("Leave ECG out")
    visitor.press("Enrol")
    visitor.sees("is enrolled, with Typing and Voice", "06-enrolled")

    visitor.press(f"Sign in as {name}")
    visitor.type()
    visitor.press("Sign in")
    visitor.sees("Read aloud for 5 s more", "07-every-sensor-is-needed")
    visitor.start_reading(OWNERS_VOICE, slice(4, 7))
    visitor.waits_for("Enough")
    visitor.press("Sign in")
    visitor.sees(f"Welcome, {name}", "08-accepted")
    expect(page.locator("#evidence strong")).to_have_text(["Typing", "Voice", "Combined"])

    visitor.will_type(STRANGER, PROBE)
    visitor.press("Let a friend try")
    visitor.start_reading(STRANGERS_VOICE, slice(0, 3))
    visitor.type()
    visitor.waits_for("Enough")
    page.get_by_label("Refuse other words").check()
    visitor.press("Sign in")
    visitor.sees("The speech does not follow the prompt", "09-other-words")
    page.get_by_label("Refuse other words").uncheck()
    visitor.start_reading(STRANGERS_VOICE, slice(0, 3))
    visitor.waits_for("Enough")
    visitor.press("Sign in")
    visitor.sees("step 2 of at most", "10-more")
    assert trial.store.status().loc[name, "failures"] == 1


def test_an_ecg_file_enrols_and_counts_only_once(visitor, trial, data):
    start_enrolling(visitor, trial, "Hart")
    visitor.page.set_input_files("#file", data / "device-exports/apple-watch-ecg.csv")
    visitor.press("Enrol")
    visitor.press("Sign in as Hart")
    visitor.page.set_input_files("#file:visible", data / "device-exports/apple-watch-ecg.csv")
    visitor.press("Sign in")
    visitor.sees("That was used before", "11-replay")
    expect(visitor.page.locator("#mine")).to_be_hidden()


def test_cancel_enrols_nobody(visitor, trial):
    page = visitor.page
    start_enrolling(visitor, trial, "Cal")
    visitor.press("Record")
    visitor.sees("The microphone was refused", "12-no-microphone")
    page.context.grant_permissions(["microphone"])
    visitor.start_reading(OWNERS_VOICE, slice(0, 1))
    visitor.type(10)
    visitor.press("Cancel")
    visitor.sees("Can it tell you from a friend?", "01-home")
    assert not visitor.is_warned_before_leaving()

    start_enrolling(visitor, trial, "Cal")
    visitor.type(10)
    with page.expect_response("**/api/erase*"):
        page.evaluate("task.requestSubmit(); task.querySelector('.back').click()")
    assert "Cal" not in trial.store


def test_typing_alone_lets_the_owner_in_and_a_wait_is_shown_first(visitor, trial):
    page, name = visitor.page, "山田\u3000مژ\u200cگل 👩\u200d🔬"
    start_enrolling(visitor, trial, name)
    assert not visitor.is_warned_before_leaving()
    page.locator("textarea").dispatch_event("paste", {"cancelable": True})
    visitor.sees("Pasted text has no rhythm", "13-pasted")
    page.locator("textarea").fill("Dictated text has no rhythm either. " * 3)
    page.keyboard.press("Enter")
    visitor.waits_for("This keyboard hides your rhythm")
    visitor.type_as_a_keyboard()
    assert visitor.is_warned_before_leaving()
    visitor.press("Enrol")
    visitor.sees("There are 9 sentences left", "14-unfinished")
    visitor.type(9)
    visitor.press("Enrol")
    visitor.press(f"Sign in as {name}")
    assert visitor.whole_try("api/verify", "step {} of")["outcome"] == "accept"
    visitor.sees("Welcome", "15-typing-accepted")

    visitor.will_type(STRANGER, PROBE)
    visitor.press("Let a friend try")
    assert visitor.whole_try("api/verify", "step {} of")["outcome"] == "reject"
    visitor.sees("9 tries left", "16-rejected")
    fail(trial.store, name, 4)
    page.clock.install()
    visitor.press("Try again")
    visitor.sees("Too many failed tries", "17-waiting")
    expect(page.locator("#tries")).to_have_text(re.compile(r"Wait [23]\d s. 5 tries left"))
    page.clock.run_for(15_000)
    expect(page.locator("#tries")).to_have_text(re.compile(r"Wait 1?\d s"))
    visitor.press(f"Unlock {name}")
    visitor.waits_for("10 tries left")
    visitor.press("Cancel")

    for refused, why in [(f"\u200e{name} ", "enrolled already"), ("a" * 201, "Give a name")]:
        page.get_by_label("Name").fill(refused)
        visitor.press("Start")
        visitor.sees(why, "18-name")
    visitor.press(f"Delete {name}")
    visitor.sees("Their templates are wiped", "19-delete")
    visitor.press("Delete")
    visitor.waits_for("Deleted")
    assert name not in trial.store
    page.route("**/api/**", lambda route: route.abort())
    page.get_by_label("Name").fill("Bo")
    visitor.press("Start")
    visitor.sees("lost its server", "20-no-server")


def test_a_rejected_owner_can_say_so_and_undo_it(visitor, trial, an_off_day):
    def learned():
        return len(trial.store.export("Eve")["adaptation"]["recent"])

    enrol_by_typing(visitor, trial, "Eve")
    an_off_day()
    visitor.press("Sign in as Eve")
    assert visitor.whole_try("api/verify", "step {} of")["outcome"] == "reject"
    visitor.press("That was me")
    visitor.sees("it has learned from it", "21-confirmed")
    visitor.waits_for("10 tries left")
    assert learned() == 1
    visitor.press("Undo")
    visitor.sees("Undone", "22-undone")
    assert learned() == 0


# The example site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    store = bc.Store.create(folder / "people.db", bc.starter("keystroke", far=0.01))
    # The site and the server each need the other's address.
    host = FastAPI(openapi_url=None)
    with (
        running(uvicorn.Server(uvicorn.Config(host, log_config=None))) as http,
        serving(store, origins=[str(http.base_url)]) as served,
    ):
        server = str(served.http.base_url).rstrip("/")
        host.mount("", EXAMPLE["create_site"](server, served.keys["admin"], folder / "users.db"))
        yield SimpleNamespace(http=http, server=server, served=served, store=store)


def give_password(visitor, name, button):
    visitor.page.get_by_label("Name").fill(name)
    visitor.page.get_by_label("Password").fill(PASSWORD)
    visitor.press(button)


def register(visitor, site, name):
    """The new account's id in the store, and its recovery codes. It is signed in."""
    before = set(site.store.people)
    visitor.page.goto(str(site.http.base_url))
    visitor.will_type(OWNER, range(1, 16))
    give_password(visitor, name, "Register")
    visitor.sees("Teach us how you type", "30-site-enrol")
    visitor.type(10)
    visitor.sees("Save these recovery codes", "31-site-codes")
    (person,) = set(site.store.people) - before
    return person, visitor.page.locator("#codes li").all_inner_texts()


def use_code(visitor, code):
    visitor.page.get_by_label("One of the codes").fill(code)
    visitor.page.keyboard.press("Enter")


def status_of_account(visitor):
    return visitor.page.evaluate("fetch('/account').then((answer) => answer.status)")


def test_the_site_needs_both_factors_and_sessions_end(visitor, site, data):
    page, account = visitor.page, {"name": "ada", "password": PASSWORD}
    # Neither an abandoned registration nor an enrolment of that name stands in the way.
    assert site.http.post("/register", json=account).status_code == 200
    site.store.enroll("ada", typed(data, STRANGER, ENROLMENT))
    person, codes = register(visitor, site, "Ada")
    assert site.http.post("/register", json=account).status_code == 409

    page.route("**/logout", lambda route: route.fulfill(status=502, body="<html>"), times=1)
    visitor.press("Sign out")
    visitor.sees("You are not signed out", "32-site-not-signed-out")
    page.goto(f"{site.http.base_url}?again")
    visitor.press("Sign out")
    visitor.waits_for("You are signed out")
    assert page.go_back().headers["cache-control"] == "no-store"
    expect(page.locator("#password")).to_be_visible()
    assert "Hello" not in page.locator("main").text_content()

    give_password(visitor, "ADA", "Sign in")
    visitor.sees("Tries left: 10", "33-site-challenge")
    assert status_of_account(visitor) == 401
    with page.expect_request("**/finish") as finish:
        visitor.whole_try("sample", "this is sentence {}")
    visitor.sees("Hello, Ada", "34-site-account")
    site.http.post("/login", json=account)
    site.http.post("/challenge", json={})
    assert "another login" in site.http.post("/finish", json=finish.value.post_data_json).text
    assert site.http.post("/enrolled").status_code == 400
    assert site.http.post("/codes").status_code == 401

    site.store.revoke(person)
    page.evaluate("dispatchEvent(new Event('focus'))")
    visitor.waits_for("Your session has ended")
    give_password(visitor, "ada", "Sign in")
    visitor.sees("Give a recovery code first", "35-site-revoked")
    use_code(visitor, codes[0])
    visitor.waits_for("Teach us how you type")
    assert status_of_account(visitor) == 401


def test_recovery_confirms_only_the_try_of_the_same_visit(visitor, site, an_off_day):
    def confirmed():
        return list(site.store.audit(person)["action"]).count("confirm")

    person, codes = register(visitor, site, "bob")
    owner_later = visitor.coming
    visitor.press("Sign out")
    visitor.will_type(STRANGER, PROBE)
    give_password(visitor, "bob", "Sign in")
    assert visitor.whole_try("sample", "this is sentence {}")["outcome"] == "reject"
    visitor.sees("That did not match", "36-site-stranger")
    visitor.press("Cancel")
    fail(site.store, person, 4)
    give_password(visitor, "bob", "Sign in")
    visitor.sees("You can type again in", "37-site-wait")
    use_code(visitor, "AAAA-AAAA-AAAA-AAAA")
    visitor.waits_for("That code is wrong")
    use_code(visitor, codes[0].lower().replace("-", " "))
    visitor.waits_for("Recovery codes left: 7")
    assert confirmed() == 0 and site.store.standing(person) == (0, 10)

    visitor.press("Sign out")
    an_off_day()
    visitor.coming = owner_later
    give_password(visitor, "bob", "Sign in")
    visitor.whole_try("sample", "this is sentence {}")
    visitor.waits_for("That did not match")
    visitor.press("Use a recovery code")
    use_code(visitor, codes[0])
    visitor.sees("was used before", "38-site-spent-code")
    use_code(visitor, codes[1])
    visitor.waits_for("Hello, bob")
    assert confirmed() == 1 and len(site.store.export(person)["adaptation"]["recent"]) == 1


def test_the_site_says_so_when_the_server_is_down(visitor, site, tmp_path):
    with running(uvicorn.Server(uvicorn.Config(FastAPI(), log_config=None))) as gone:
        server = str(gone.base_url).rstrip("/")
    alone = EXAMPLE["create_site"](server, "key", tmp_path / "users.db")
    with running(uvicorn.Server(uvicorn.Config(alone, log_config=None))) as http:
        visitor.page.goto(str(http.base_url))
        give_password(visitor, "ada", "Register")
        visitor.sees("checks your typing cannot be reached", "39-site-no-server")
        http.post("/register", json={"name": "ada", "password": PASSWORD})
        assert http.post("/challenge", json={}).status_code == 503
    visitor.press("Sign in")
    visitor.waits_for("This site cannot be reached")


def test_the_example_can_be_started_again(site, tmp_path, monkeypatch):
    servers, run = [], uvicorn.Server.run
    monkeypatch.setattr(uvicorn.Server, "run", lambda s, on: (servers.append(s), run(s, on)))
    try:
        runs = [EXAMPLE["start_biochord"](tmp_path / "people.db", 8001) for _ in range(2)]
        for (address, key), status in zip(runs, (401, 200), strict=True):
            headers = {"Authorization": f"Bearer {key}"}
            answer = httpx.get(f"{address}/people", headers=headers, trust_env=False, timeout=60)
            assert answer.status_code == status
    finally:
        for server in servers:
            server.should_exit = True


# biochord.js


@pytest.fixture
def recorder(visitor, site):
    """A page whose `typing` records a focused field."""
    visitor.page.goto(str(site.http.base_url))
    expect(visitor.page.locator("#password")).to_be_visible()
    visitor.page.evaluate(
        """async (server) => {
            window.biochord = await import(`${server}/biochord.js`);
            window.field = document.body.appendChild(document.createElement("textarea"));
            window.typing = biochord.recordTyping(field);
            field.focus();
        }""",
        site.server,
    )
    return visitor.page


def chunk(page):
    return page.evaluate("typing.chunk().keystroke")


def test_a_dead_key_costs_only_itself_and_a_phone_is_still_named(recorder):
    hidden = "field.dispatchEvent(new KeyboardEvent('keydown', { keyCode: 229, code: 'Quote' }))"
    recorder.keyboard.type("ab")
    recorder.evaluate(hidden)
    recorder.keyboard.type("c")
    assert chunk(recorder)["keys"] == ["KeyA", "KeyB", "KeyC"]
    recorder.evaluate(f"for (let i = 0; i < 20; i++) {hidden}")
    assert chunk(recorder)["keys"] == ["Process"] * 20


def test_a_key_that_is_held_across_a_chunk_goes_whole_into_the_next(recorder):
    recorder.keyboard.type("a")
    recorder.keyboard.down("b")
    recorder.keyboard.type("c")
    assert chunk(recorder)["keys"] == ["KeyA"]
    recorder.keyboard.up("b")
    rest = chunk(recorder)
    assert rest["keys"] == ["KeyB", "KeyC"] and rest["release"][0] >= rest["release"][1]


@pytest.mark.parametrize("clearing", ["select all", "a word", "held"])
def test_text_that_is_cleared_at_one_go_is_not_recorded(recorder, clearing):
    keyboard = recorder.keyboard
    keyboard.type("ab wrong")
    if clearing == "held":
        for _ in "wrong":
            keyboard.down("Backspace")
        keyboard.up("Backspace")
    else:
        keyboard.press("Control+a" if clearing == "select all" else "Control+Backspace")
    keyboard.type("cd")
    letters = "".join(key[3:] for key in chunk(recorder)["keys"] if key.startswith("Key"))
    assert letters == ("CD" if clearing == "select all" else "ABCD")


def test_chunks_feed_a_stream(visitor, recorder, site, data):
    site.store.enroll("cy", typed(data, OWNER, ENROLMENT))
    opening = (
        "async (t) => void (window.opened = await biochord.stream(t, (s) => (window.told ??= s)))"
    )
    recorder.evaluate(opening, site.served.token("cy").json()["token"])
    visitor.will_type(OWNER, PROBE)
    visitor.type(enter=False)
    recorder.evaluate("opened.send(typing.chunk())")
    assert recorder.wait_for_function("window.told").json_value()["state"] != "locked"
