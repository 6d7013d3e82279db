import json

import numpy as np
import pytest
from sklearn.svm import SVC

from biochord import state
from biochord.errors import StoreError


def test_plain_data_and_unfitted_estimators_come_back():
    value = {"a": (1, 2.5, None, b"\0"), 3: [np.eye(2, dtype="f4"), np.arange(3)]}
    np.testing.assert_equal(state.loads(state.dumps(value)), value)
    assert state.loads(state.dumps(SVC(C=3))).C == 3


@pytest.mark.parametrize("value", [lambda: 0, SVC().fit([[0], [1]], [0, 1]), np.array([{}])])
def test_what_would_need_pickle_is_refused(value):
    with pytest.raises(StoreError, match="Cannot store"):
        state.dumps(value)


@pytest.mark.parametrize("path", ["pathlib:Path", "sklearn.utils:Bunch", "biochord.cli:main"])
def test_loading_builds_nothing_but_components_and_estimators(path):
    node = {"class": path, "settings": {"dict": []}, "learned": {"dict": []}}
    with pytest.raises(StoreError):
        state.loads(json.dumps(node).encode())


def test_truncated_state_is_refused():
    with pytest.raises(StoreError, match="damaged"):
        state.loads(state.dumps(np.arange(100))[:-8])
