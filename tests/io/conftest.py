import numpy as np
import pytest

from biochord.errors import ReadError
from biochord.io import read


@pytest.fixture
def write(tmp_path):
    """Save text or bytes under a name, and give the path."""

    def save(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def refused():
    """Check that reading fails with a message that names the file and the cause."""

    def check(path, cause, **options):
        with pytest.raises(ReadError, match=cause) as caught:
            read(path, **options)
        assert str(path) in str(caught.value)
        return str(caught.value)

    return check


@pytest.fixture
def noise():
    return np.random.default_rng(0).normal(0, 20, (4, 2560))
