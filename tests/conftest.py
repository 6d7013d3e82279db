import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")


def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.real_data)


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    if not os.environ.get("BIOCHORD_DATA"):
        pytest.skip("needs real recordings: set BIOCHORD_DATA to their folder")
    return Path(os.environ["BIOCHORD_DATA"]).expanduser()
