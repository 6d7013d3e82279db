import math
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import biochord as bc
from biochord.service import Policy
from biochord.service.guards import Account
from tests.service.users import failures, fit, junk, sample, sql

fork = multiprocessing.get_context("fork")


def fail(store, times, person="alice"):
    return [store.verify(person, sample("mallory")) for _ in range(times)]


@pytest.mark.parametrize("person", ["alice", "nobody"])
def test_five_failures_bring_a_wait_and_ten_a_lock(store, clock, person):
    assert not any(decision.locked for decision in fail(store, 5, person))
    for _ in range(5):
        clock.now += 29
        refused = store.verify(person, sample("alice"))
        assert not refused and refused.wait == pytest.approx(1) and math.isnan(refused.score)
        clock.now += 1.001
        assert not fail(store, 1, person)[0].locked
    clock.now += 1e8
    assert bc.Store.open(store.path).verify(person, sample("alice")).wait == math.inf
    assert store.verify(person, junk()).wait == store.monitor(person).wait == math.inf
    assert store.verify("bob", sample("bob"))


def test_an_accept_or_unlock_ends_the_run_but_enrolling_again_does_not(store, clock):
    fail(store, 4)
    assert store.verify("alice", sample("alice")) and failures(store) == 0
    fail(store, 5)
    store.enroll("alice", sample("alice"), overwrite=True)
    assert store.status().loc["alice", "state"] == "waiting"
    store.unlock("alice")
    assert store.verify("alice", sample("alice"))


def test_an_id_cannot_be_locked_before_its_owner_comes(store):
    fail(store, 5, "carol")
    store.enroll("carol", sample("carol"))
    assert store.verify("carol", sample("carol"))


def test_a_clock_set_back_neither_lifts_nor_stretches_the_wait(store, clock):
    fail(store, 5)
    clock.now -= 1e6
    assert store.verify("alice", sample("alice")).wait == 30
    clock.now += 31
    assert store.verify("alice", sample("alice"))


@pytest.mark.parametrize("person", ["alice", "nobody"])
def test_unusable_is_no_failure_but_is_limited(store, clock, person):
    fail(store, 2, person)
    assert {store.verify(person, junk()).outcome for _ in range(20)} == {"unusable"}
    assert store.verify(person, junk()).wait == 60
    clock.now += 61
    assert [decision.locked for decision in fail(store, 4, person)] == [False] * 3 + [True]


def test_an_unknown_id_is_scored_but_never_accepted(store, monkeypatch):
    decide, scored = store.authenticator.decide, []
    monkeypatch.setattr(
        store.authenticator, "decide", lambda *a: scored.append(decide(*a)) or scored[-1]
    )
    wrong = store.verify("alice", sample("bob"))
    unknown = [store.verify("nobody", sample(person)) for person in ("alice", "bob")]
    assert len(scored) == 3 and any(scored), "one of the two is the decoy"
    assert {(d.outcome, d.reason) for d in unknown} == {(wrong.outcome, wrong.reason)}


def test_an_empty_store_gates_and_rejects(auth, tmp_path):
    empty = bc.Store.create(tmp_path / "s.db", auth)
    assert [empty.verify("a", one).outcome for one in (sample("a"), junk())] == [
        "reject",
        "unusable",
    ]


def _try(path, take):
    return bc.Store.open(path).verify("alice", sample("mallory", take)).locked


def test_parallel_tries_gain_nothing(store):
    with fork.Pool(8) as pool:
        assert pool.starmap(_try, [(store.path, take) for take in range(16)], 1).count(False) == 5
    assert failures(store) == 5


def test_one_recording_sent_in_parallel_is_accepted_once(store, monkeypatch):
    import threading

    from biochord.pipeline import replay

    # All have searched the marks before any has written its own.
    together, search, met = threading.Barrier(4, timeout=30), replay.is_replay, set()

    def search_together(*arguments):
        if threading.get_ident() not in met:
            met.add(threading.get_ident())
            together.wait()
        return search(*arguments)

    monkeypatch.setattr(replay, "is_replay", search_together)
    probe = sample("alice")
    with ThreadPoolExecutor(4) as pool:
        assert sum(map(bool, pool.map(lambda _: store.verify("alice", probe), range(4)))) == 1


def _die_while_scoring(store):
    store.authenticator.decide = lambda *_: os._exit(0)
    store.verify("alice", sample("mallory"))


def test_a_killed_or_crashed_try_still_counts(store, monkeypatch):
    (process := fork.Process(target=_die_while_scoring, args=(store,))).start()
    process.join()
    monkeypatch.setattr(store.authenticator, "decide", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        store.verify("alice", sample("alice"))
    assert failures(store) == 2


def test_a_bad_call_is_no_failure(store):
    with pytest.raises(bc.InputError):
        store.verify("alice", {"tones": np.zeros(600)})
    assert failures(store) == 0


def test_a_person_revoked_during_a_try_is_not_accepted(store, monkeypatch):
    decide = store.authenticator.decide
    monkeypatch.setattr(
        store.authenticator, "decide", lambda *a: store.revoke("alice") or decide(*a)
    )
    assert not store.verify("alice", sample("alice"))
    assert store.people == ["bob"]


def test_an_accept_keeps_the_failures_that_came_after_it():
    account = Account("alice", failures={"before": 1.0, "mine": 2.0, "after": 3.0})
    account.succeed("mine")
    assert list(account.failures) == ["after"]


def test_asking_for_more_is_a_failure_when_it_tells_of_the_score(tmp_path):
    auth = fit(fusion="sequential")
    store = bc.Store.create(tmp_path / "s.db", auth)
    store.enroll("alice", first := sample("alice"))
    auth.enroll("alice", first)
    mixes = (
        {source: own.replace(data=share * own.data + (1 - share) * sample("mallory")[source].data)}
        for share in np.linspace(0, 1, 40)
        for source, own in sample("alice").items()
    )
    halfway = next(
        mix
        for mix in mixes
        if (d := auth.verify("alice", mix)).outcome == "unusable"
        and any(np.isfinite(part.score) for part in d.evidence.values())
    )
    assert store.verify("alice", halfway).outcome == "unusable"
    assert failures(store) == 1
    assert not store.verify("alice", sample("alice") | halfway).replay


@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, "5"])
def test_a_guard_cannot_be_switched_off_by_accident(value):
    with pytest.raises(bc.InputError):
        Policy(lock_at=value)


@pytest.mark.parametrize(("far", "tries"), [(0.2, 1), (0.05, 2), (0.01, 10), (0.001, 50)])
def test_the_default_lock_follows_the_far(far, tries):
    # 1 - 0.99 ** 10 is 9.6%, and 1 - 0.99 ** 11 is 10.5%.
    assert Policy().at(far).lock_at == tries
    assert Policy(lock_at=70).at(far).lock_at == 70


def test_a_client_that_fails_against_many_ids_is_slowed_but_never_locked(store, clock):
    def spray(number, **caller):
        return store.verify(f"user {number}", sample("mallory"), **caller).wait

    assert [spray(number, client="kiosk") for number in range(11)] == [0] * 10 + [30]
    assert store.verify("alice", sample("alice"), client="kiosk").wait == 30
    assert store.monitor("alice", client="kiosk").wait == 30
    assert failures(store) == 0
    assert not spray(11) and not spray(11, client="door")
    assert not spray(11, client="kiosk", visitor="someone")
    for number in range(20, 32):
        clock.now += 30.001
        assert [spray(number, client="kiosk") > 0 for _ in range(2)] == [False, True]
    clock.now += 601
    store.unlock("bob")
    assert not sql(store, "SELECT name FROM {sealed} WHERE name LIKE 'client/%'")
    assert not any(spray(number) for number in range(40, 52))


def test_an_accept_takes_back_a_clients_failure_against_that_id_alone(auth, place, clock):
    store = bc.Store.create(place, auth, policy=Policy(client_ids=2))
    for person in ("alice", "bob"):
        store.enroll(person, sample(person))
        assert not store.verify(person, sample("mallory"), client="door").locked
        assert store.verify(person, sample(person), client="door")
    for victim in ("x", "y"):
        assert store.verify("alice", sample("alice"), client="door")
        store.verify(victim, sample("mallory"), client="door")
    assert store.verify("z", sample("mallory"), client="door").locked


def test_a_client_gains_nothing_by_trying_many_ids_at_once(store):
    def spray(number):
        return store.verify(f"user {number}", sample("mallory", number), client="kiosk").locked

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(spray, range(16))).count(False) == 10


@pytest.mark.parametrize("fusion", ["weighted-sum", "sequential"])
def test_a_missing_template_does_not_tell_who_exists(tmp_path, fusion):
    policy = Policy(free_failures=50)
    auth = fit(min_modalities=1, fusion=fusion)
    store = bc.Store.create(tmp_path / "s.db", auth, policy=policy)
    store.enroll("alice", {"tones": sample("alice")["tones"]})
    store.enroll("bob", sample("bob"))

    def story(person):
        hums = [{"hums": sample("mallory")["hums"]} for _ in range(2)]
        for given in (hums[0], junk() | hums[1], junk(), {"hums": junk()["hums"]}):
            decision = store.verify(person, given)
            yield decision.outcome, decision.reason, decision.needs

    assert list(story("alice")) == list(story("bob")) == list(story("nobody"))
    assert failures(store, "alice") == failures(store, "bob")
    assert fusion == "sequential" or store.verify("alice", sample("alice"))
