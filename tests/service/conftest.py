import copy
import time

import pytest

import biochord as bc
from tests.service.users import Clock, fit, sample


@pytest.fixture(autouse=True)
def no_key_from_outside(monkeypatch):
    for name in ("BIOCHORD_KEY", "BIOCHORD_KEY_FILE", "BIOCHORD_NEW_KEY", "BIOCHORD_STORE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """That only guards against a power cut, which no test causes."""
    monkeypatch.setattr("biochord.service.database._SYNCHRONOUS", "OFF")


@pytest.fixture(scope="session")
def fitted():
    return fit()


@pytest.fixture
def auth(fitted):
    return copy.deepcopy(fitted)


@pytest.fixture
def store(auth, tmp_path):
    made = bc.Store.create(tmp_path / "people.db", auth)
    for person in ("alice", "bob"):
        made.enroll(person, sample(person, 0, 18))
    return made


@pytest.fixture
def clock(monkeypatch):
    """Stops the clocks of the store and of streams. `clock.now += 5` moves them."""
    stopped = Clock(time.time())
    for module in ("store", "monitor"):
        monkeypatch.setattr(f"biochord.service.{module}.time", stopped)
    return stopped
