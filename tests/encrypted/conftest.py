import pytest

from biochord import encrypted
from biochord.encrypted import ckks
from tests import toy


@pytest.fixture(scope="package")
def keys():
    return ckks.new_keys()


@pytest.fixture(scope="package")
def people():
    return toy.cohort(20)


@pytest.fixture(scope="package")
def background(people):
    return people.subset(people.people[4:])


@pytest.fixture(scope="package")
def auth(background):
    return encrypted.prepare(toy.authenticator(troubles=False)).fit(background)


@pytest.fixture(scope="package")
def set_up(keys):
    """`setup` with CKKS keys that are made and read once, since that is most of its time."""
    read = {part: ckks.Keys(part) for part in keys}

    def quickly(auth, policy=None):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(encrypted, "new_keys", lambda: keys)
            for role in (encrypted.sensor, encrypted.matcher, encrypted.key_holder):
                patch.setattr(role, "Keys", read.get)
            return encrypted.setup(auth, policy)

    return quickly


@pytest.fixture
def roles(set_up, auth, people):
    """With "ada" enrolled, who is the first of the people."""
    made = set_up(auth)
    made.matcher.enroll(made.sensor.enroll("ada", people.samples(people.people[0])[0]))
    return made


@pytest.fixture(scope="package")
def owner(people):
    return people.samples(people.people[0])[1]


@pytest.fixture(scope="package")
def stranger(people):
    return people.samples(people.people[1])[1]
