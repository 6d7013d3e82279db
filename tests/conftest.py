import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")


def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.real_data)


@pytest.fixture(scope="session", autouse=True)
def keys_stay_out_of_the_users_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("BIOCHORD_KEY", "BIOCHORD_KEY_FILE", "BIOCHORD_NEW_KEY", "BIOCHORD_STORE"):
            patch.delenv(name, raising=False)
        patch.setenv("BIOCHORD_KEY_FOLDER", str(tmp_path_factory.mktemp("keys")))
        yield


@pytest.fixture(scope="session")
def models():
    """The folder that holds CAM++, which no test downloads."""
    if not os.environ.get("BIOCHORD_MODELS"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set BIOCHORD_MODELS for CAM++")
    return Path(os.environ["BIOCHORD_MODELS"])


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not os.environ.get("BIOCHORD_DATA"):
        pytest.skip("needs real recordings: set BIOCHORD_DATA to their folder")
    return Path(os.environ["BIOCHORD_DATA"]).expanduser()


@pytest.fixture
def known_miss(request):
    """Marks the rest of a test as a strict expected failure. Assert first that it is no worse."""
    return lambda reason: request.applymarker(pytest.mark.xfail(strict=True, reason=reason))
