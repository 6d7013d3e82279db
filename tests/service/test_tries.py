"""Tries that are continued, confirmed and explained."""

import json
import math
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

import biochord as bc
from biochord.decision import Cause, Outcome
from biochord.matching import BioHash
from biochord.pipeline.model import Model
from tests.service.users import Chord, failures, fit, junk, only_sqlite, sample, towards_carol

pytestmark = only_sqlite


@pytest.fixture(scope="module")
def drifted(fitted):
    """Makes samples that are just too unlike alice to pass, but far nearer than a stranger's."""
    enrolled, takes = [fitted.make_templates(fitted.observe(sample("alice", 0, 18)))], count()
    shares = (share / 100 for share in range(30, 100, 2))
    edge = next(s for s in shares if not fitted.decide(enrolled, fitted.observe(towards_carol(s))))
    return lambda: towards_carol(edge + 0.04, next(takes))


def whole_try(store, person, pieces):
    decisions, attempt = [], None
    for piece in pieces:
        decisions.append(store.verify(person, piece, extend=True, attempt=attempt))
        attempt = decisions[-1].attempt
    return decisions


def strangers(number):
    return [sample("mallory") for _ in range(number)]


def templates(store):
    return store.export("alice")["templates"]["templates"]


def probes(store, person="alice"):
    return [kind for kind in store.export(person) if kind.startswith("probe")]


def forge_once(monkeypatch):
    def forged(*given, **named):
        monkeypatch.undo()
        decision = bc.Authenticator.decide(*given, **named)
        return replace(decision, outcome=Outcome.REJECT, cause=Cause.FORGERY)

    monkeypatch.setattr(bc.Authenticator, "decide", forged)


def test_pieces_are_pooled_across_processes_until_they_match(store, drifted, auth):
    pieces = [drifted(), sample("alice", seconds=60)]
    first = store.verify("alice", pieces[0], extend=True)
    assert (first.outcome, first.tries_left, failures(store)) == ("more", 9, 1)
    last = bc.Store.open(store.path).verify("alice", pieces[1], extend=True, attempt=first.attempt)
    assert (last.outcome, last.attempt, last.tries_left) == ("accept", first.attempt, 10)
    enrolled = [auth.make_templates(auth.observe(sample("alice", 0, 18)))]
    assert last.score == pytest.approx(auth.decide(enrolled, auth.observe(pieces), piece=2).score)
    assert all(store.verify("alice", piece).replay for piece in pieces)


def test_every_kind_of_failure_is_asked_for_more_alike(store, auth):
    most, seen = auth.most_pieces, []
    fresh = [sample("alice") for _ in range(2 * most)]
    for person, pieces, forged in [
        ("alice", strangers(most), False),
        ("nobody", strangers(most), False),
        ("alice", [sample("alice", 0, 18), *fresh[1:most]], False),
        ("alice", fresh[most:], True),
    ]:
        store.unlock("alice")
        with pytest.MonkeyPatch.context() as patch:
            if forged:
                forge_once(patch)
            *early, last = whole_try(store, person, pieces)
        assert most > 1 and last.outcome == "reject" and len(last.attempt) == 32
        told = [str(vars(one) | {"attempt": ""}) for one in early]
        seen.append((told, last.advice, last.tries_left))
        assert not any(one.cause or one.evidence or math.isfinite(one.score) for one in early)
    assert seen == seen[:1] * 4
    assert list(store.drift("alice")["cause"]) == ["mismatch", "replay", "forgery"]


def test_each_piece_is_checked_against_the_ones_before(store, drifted, auth):
    piece = drifted()
    rest = [sample("alice") for _ in range(auth.most_pieces - 2)]
    assert whole_try(store, "alice", [piece, piece, *rest])[-1].replay


def test_an_earlier_replay_does_not_tell_whether_the_id_is_enrolled(store, auth):
    assert auth.most_pieces > 2
    for person in ("alice", "nobody"):
        first, *rest = strangers(auth.most_pieces - 1)
        assert whole_try(store, person, [first, first, *rest])[-1].replay


def test_a_forged_piece_cannot_hide_among_real_ones(place, data):
    people = bc.datasets.ecg_id(data / "ecg-id")
    first, later, *_ = people.samples(people.people[0])
    store = bc.Store.create(place, bc.starter("ecg", far=0.01))
    store.enroll("alice", first)
    ecg = store.authenticator.front_end_.modalities_["ecg"]
    forged = ecg.forgers()[0].apply(later["ecg"], np.random.default_rng(0))
    pieces = [people.samples(people.people[1]), {"ecg": forged}]
    assert whole_try(store, "alice", pieces)[-1].outcome == "more"
    assert store.drift("alice")[["cause", "modality"]].iloc[-1].tolist() == ["forgery", "ecg"]


def test_junk_leaves_a_try_open_and_takes_nothing_back(store, drifted):
    pieces = [junk(), drifted(), junk()]
    decisions = whole_try(store, "alice", pieces)
    assert [one.outcome for one in decisions] == ["unusable", "more", "unusable"]
    assert [one.tries_left for one in decisions] == [10, 9, 9]
    assert store.verify("alice", sample("alice"), attempt=decisions[0].attempt)
    store.configure(unusable_per_minute=3)
    assert whole_try(store, "alice", [sample("mallory"), junk(), junk()])[-1].locked
    assert failures(store) == 1


def test_only_an_open_try_of_that_id_continues(store, clock):
    def opened(person="alice"):
        return store.verify(person, sample("mallory"), extend=True).attempt

    expired = opened()
    clock.now += 901
    ended = opened()
    assert store.verify("alice", sample("mallory"), attempt=ended).outcome == "reject"
    plain = store.verify("alice", sample("mallory")).attempt
    for attempt in (expired, ended, plain, opened("bob"), "", "0" * 32, "\ud800", 7):
        with pytest.raises(bc.InputError, match="not open"):
            store.verify("alice", sample("alice"), extend=True, attempt=attempt)
    assert failures(store) == 3


def test_two_pieces_cannot_continue_from_one_point(store, drifted, monkeypatch):
    attempt = store.verify("alice", drifted(), extend=True).attempt

    def overtaken(*given):
        monkeypatch.undo()
        with pytest.raises(bc.InputError, match="not open"):
            store.verify("alice", sample("alice"), extend=True, attempt=attempt)
        return bc.Authenticator.observe(*given)

    monkeypatch.setattr(bc.Authenticator, "observe", overtaken)
    assert store.verify("alice", sample("mallory"), extend=True, attempt=attempt).outcome == "more"


def test_the_last_try_before_the_lock_may_finish_and_unfinished_it_locks(store, drifted):
    store.configure(lock_at=1, client_ids=1)
    for person, finished in [("alice", True), ("bob", False)]:
        first = store.verify(person, drifted(), extend=True, client=person)
        assert store.standing(person) == (math.inf, 0)
        if finished:
            assert store.verify(person, sample(person), attempt=first.attempt, client=person)
        assert store.verify(person, sample(person)).locked != finished


def test_confirming_clears_the_failures_up_to_that_try_and_the_lock(store):
    store.configure(lock_at=3)
    attempts = [store.verify("alice", one).attempt for one in strangers(4)]
    assert store.standing("alice") == (math.inf, 0)
    store.confirm("alice", attempts[1])
    assert store.standing("alice") == (0, 2)
    store.confirm("alice", attempts[3])
    assert failures(store) == 0


def test_a_stranger_cannot_have_later_failures_cleared_through_an_open_try(store):
    opened = store.verify("alice", sample("mallory"), extend=True).attempt
    owners = store.verify("alice", sample("alice")).attempt
    store.verify("alice", sample("mallory"))
    store.verify("alice", sample("mallory"), attempt=opened)
    store.confirm("alice", owners)
    assert failures(store) == 2


def test_a_drifted_owner_gets_back_in_and_revert_undoes_it(store, drifted):
    first, taught = templates(store), []
    for _ in range(9):
        decision = store.verify("alice", drifted())
        assert store.confirm("alice", decision.attempt)
        taught.append((decision, templates(store)))
        if decision:
            break
    assert decision and not taught[0][0] and store.drift("alice")["learned"].all()
    for later, _ in taught[1:]:
        store.revert("alice", attempt=later.attempt)
    assert templates(store) == taught[0][1] != first
    store.revert("alice")
    assert templates(store) == first


@pytest.mark.parametrize("extra", [0, 1])
def test_a_confirmed_try_teaches_unless_it_brings_a_trouble_of_its_own(store, monkeypatch, extra):
    def shifted(model, claims, *given):
        # Every claim has a shift, and the one with the probe's own conditions perhaps more.
        compared = compare(model, claims, *given)
        compared.penalty[:] = 0.2
        compared.penalty[:, 1:] += extra
        return compared

    compare = Model.compare
    monkeypatch.setattr(Model, "compare", shifted)
    assert store.confirm("alice", store.verify("alice", sample("alice")).attempt) != extra


def test_nothing_is_learned_when_a_stranger_fails_and_the_owner_recovers_elsewhere(store, drifted):
    first = templates(store)
    assert not store.verify("alice", drifted())
    assert store.verify("alice", towards_carol(0.2))
    assert not store.verify("alice", drifted())
    store.unlock("alice")
    assert not store.confirm("alice", store.verify("alice", junk()).attempt)
    assert templates(store) == first


@pytest.mark.parametrize("why", ["a replay", "a forgery", "a stranger", "switched off"])
def test_what_a_confirmation_does_not_teach(store, why):
    first, probe = templates(store), sample("mallory" if why == "a stranger" else "alice")
    store.configure(adapt=False if why == "switched off" else "confirmed")
    with pytest.MonkeyPatch.context() as patch:
        if why == "a replay":
            store.verify("alice", probe)
        elif why == "a forgery":
            forge_once(patch)
        attempt = store.verify("alice", probe).attempt
    assert not store.confirm("alice", attempt)
    assert templates(store) == first and failures(store) == 0


@pytest.mark.parametrize("end", ["confirm", "expire", "overwrite", "revoke", "erase"])
def test_an_attempt_ends(store, drifted, clock, end):
    attempt = store.verify("alice", drifted()).attempt
    assert probes(store) and attempt not in json.dumps(store.export("alice"))
    with pytest.raises(bc.InputError, match="no such attempt"):
        store.confirm("bob", attempt)
    if end == "confirm":
        store.confirm("alice", attempt)
    elif end == "expire":
        clock.now += 901
        store.unlock("bob")
    else:
        if end != "overwrite":
            getattr(store, end)("alice")
        store.enroll("alice", sample("alice"), overwrite=True)
    assert not probes(store)
    with pytest.raises(bc.InputError, match="no such attempt"):
        store.confirm("alice", attempt)


def test_a_flood_of_refused_tries_pushes_out_no_rejection(store, drifted, monkeypatch):
    monkeypatch.setattr("biochord.service.people.tries.MOST_KEPT", 2)
    store.configure(lock_at=1)
    attempt = store.verify("alice", drifted()).attempt
    assert all(store.verify("alice", junk()).locked for _ in range(4))
    assert len(store.drift("alice")) == 3 and store.confirm("alice", attempt)


def test_private_text_is_kept_and_learned_only_after_a_prompt(store, drifted, monkeypatch):
    monkeypatch.setattr(Chord, "adapts", False, raising=False)
    for prompts, learned in [((0, 0), False), ((0, 1), False), ((1, 1), True)]:
        given = [drifted(), sample("alice")]
        attempt = store.verify("alice", given[0], extend=True, prompted=prompts[0]).attempt
        store.verify("alice", given[1], attempt=attempt, prompted=prompts[1])
        assert bool(probes(store)) == learned == store.confirm("alice", attempt)


def test_protected_templates_keep_no_probe(place):
    auth = fit([Chord(matcher=BioHash())], people=12, troubles=False)
    (store := bc.Store.create(place, auth)).enroll("alice", sample("alice"))
    attempt = store.verify("alice", sample("alice")).attempt
    assert not probes(store) and not store.confirm("alice", attempt)


def test_the_operator_sees_each_cause_with_its_modality(store):
    store.configure(free_failures=2)
    own, enrolled = sample("alice"), sample("alice", 0, 18)
    for given in (
        sample("alice", seconds=2),
        sample("mallory") | {"tones": sample("carol")["tones"]},
        own | {"hums": enrolled["hums"]},
        own,
    ):
        store.verify("alice", given)
    both = "tones, hums"
    expected = [["too little", both], ["mismatch", both], ["replay", "hums"], ["wait", ""]]
    for table in (store.audit("alice", last=4), store.drift("alice")):
        assert table[["cause", "modality"]].to_numpy().tolist() == expected


def test_adapt_takes_three_values(store):
    assert store.policy.adapt == "confirmed"
    for bad in ("yes", 1, None):
        with pytest.raises(bc.InputError, match="'confirmed', True or False"):
            store.configure(adapt=bad)
