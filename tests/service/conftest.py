import copy
import os
import time

import pytest

import biochord as bc
from tests.service.postgres import PASSWORD, Server, find_programs
from tests.service.served import SENSOR, serving
from tests.service.users import Chord, Clock, fit, sample


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """That only guards against a power cut, which no test causes."""
    monkeypatch.setattr("biochord.service.storage.sqlite._SYNCHRONOUS", "OFF")


@pytest.fixture(scope="session")
def fitted():
    return fit()


@pytest.fixture
def auth(fitted):
    return copy.deepcopy(fitted)


@pytest.fixture(scope="session")
def postgres():
    if not (programs := find_programs()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL's initdb")
    server = Server(programs)
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path, monkeypatch):
    """Where a store can be made."""
    if request.param == "sqlite":
        return tmp_path / "people.db"
    # So that `store.path`, which has no password, opens the store.
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    return request.getfixturevalue("postgres").new_place()


@pytest.fixture
def store(auth, place):
    with bc.Store.create(place, auth) as made:
        for person in ("alice", "bob"):
            made.enroll(person, sample(person, 0, 18))
        yield made


@pytest.fixture
def clock(monkeypatch):
    """Stops the clocks of the store and of streams. `clock.now += 5` moves them."""
    stopped = Clock(time.time())
    for module in ("store", "streams.monitor"):
        monkeypatch.setattr(f"biochord.service.{module}.time", stopped)
    return stopped


@pytest.fixture(scope="session")
def one_sensor():
    return fit([Chord(source=SENSOR)])


@pytest.fixture
def serve(one_sensor, place):
    """Starts a server whose store has alice."""

    def start(policy=None, **settings):
        store = bc.Store.create(place, one_sensor, policy=policy)
        store.enroll("alice", {SENSOR: sample("alice")["tones"]})
        return serving(store, **settings)

    return start
