import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from biochord import state
from biochord.errors import UnusableError
from biochord.matching import Classifier, SimilarityRemoval

BACKGROUND = [np.linspace(place, place + 1, 50)[:, None] for place in (0, 10, 20)]


def enrolment(confused):
    """Ten rows: some lie alone amid other people's, and the rest at 5."""
    strays = [0.31, 10.31, 20.31][:confused]
    return [np.array([*strays, *np.linspace(5, 5.1, 10 - confused)])[:, None]]


def test_confused_rows_no_longer_help_an_impostor():
    scores = {}
    for kind in (Classifier, SimilarityRemoval):
        matcher = kind(KNeighborsClassifier(3)).fit(BACKGROUND, list("abc"))
        matcher, template = state.loads(state.dumps((matcher, matcher.enroll(enrolment(2)))))
        scores[kind] = matcher.compare([template], [np.array([5.05]), np.array([0.31])]).ravel()
    np.testing.assert_allclose(scores[Classifier], [1, 1 / 3])
    np.testing.assert_allclose(scores[SimilarityRemoval], [1, 0])


def test_thirty_percent_confused_must_record_again():
    matcher = SimilarityRemoval(KNeighborsClassifier(3)).fit(BACKGROUND, list("abc"))
    with pytest.raises(UnusableError, match=r"30% .* record again"):
        matcher.enroll(enrolment(3))
