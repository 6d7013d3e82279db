"""Templates that learn from confident accepts, under `Policy(adapt=True)`."""

import numpy as np
import pytest

import biochord as bc
from biochord.pipeline import adaptation
from biochord.service.people import adapting
from tests import toy
from tests.service.users import only_sqlite, sample, towards_carol

pytestmark = only_sqlite


@pytest.fixture
def store(store):
    store.configure(adapt=True)
    return store


def templates(store):
    return store.export("alice")["templates"]["templates"]


def test_templates_follow_a_slow_change_until_they_are_reverted(store, fitted):
    first = templates(store)
    for share in np.linspace(0.1, 0.55, 14):
        assert store.verify("alice", towards_carol(share))
    drift = store.drift("alice")
    assert len(drift) == 14 and drift["learned"][0]
    assert drift["unadapted"].iloc[-1] < drift["score"].iloc[-1] - 0.1
    assert templates(store)[0]["conditions"] == first[0]["conditions"]
    adapted = templates(store)
    store.refit(fitted)
    assert templates(store) == adapted != first
    store.revert("alice")
    assert templates(store) == first
    assert store.verify("alice", towards_carol(0.55, 1)).score < drift["score"].iloc[-1] - 0.1


def test_a_template_cannot_be_walked_over_to_someone_else(store):
    store.configure(free_failures=100)
    for share in np.linspace(0, 1, 40):
        store.verify("alice", towards_carol(share))
    drift, kept = store.drift("alice"), store.export("alice")
    assert not drift["learned"].iloc[-1]
    assert store.verify("alice", sample("alice"))
    assert len(kept["adaptation"]["recent"]) == len(kept["adaptation"]["marks"]) <= 2 * 4 * 3


@pytest.mark.parametrize("why", ["switched off", "a penalty", "a stranger", "a replay"])
def test_what_teaches_nothing(store, monkeypatch, why):
    first, probe = templates(store), sample("alice")
    if why == "switched off":
        store.configure(adapt=False)
    elif why == "a penalty":
        toy.calibrate_as(monkeypatch, lambda known: known.spread_ / 10)
    else:
        probe = sample("mallory") if why == "a stranger" else sample("alice", 0, 18)
    assert store.verify("alice", probe).accepted == (why in ("switched off", "a penalty"))
    assert templates(store) == first


def test_a_recording_that_was_learned_stays_a_replay(store, clock):
    assert store.verify("alice", probe := sample("alice"))
    clock.now += 100 * 86_400
    assert store.verify("alice", probe).replay


def test_an_enrolment_that_overtakes_adaptation_wins(store, monkeypatch):
    def overtaken(*given):
        store.enroll("alice", sample("carol"), overwrite=True)
        return adaptation.adapted(*given)

    monkeypatch.setattr(adapting, "adapted", overtaken)
    assert store.verify("alice", sample("alice"))
    assert store.drift("alice").empty and not store.verify("alice", sample("alice"))


def test_added_enrolments_adapt_and_revert_too(store, monkeypatch):
    monkeypatch.setattr(adapting, "MOST_NOTED", 4)
    store.verify("alice", sample("alice"))
    store.enroll("alice", sample("alice"), add=True)
    added = templates(store)[1]
    for _ in range(5):
        store.verify("alice", sample("alice"))
    assert templates(store)[1] != added and len(store.drift("alice")) == 4
    store.revert("alice")
    assert templates(store)[1] == added
    with pytest.raises(bc.errors.UnknownPersonError):
        store.revert("carol")
