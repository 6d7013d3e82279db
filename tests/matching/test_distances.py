import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from sklearn.neighbors import NearestNeighbors

from biochord import state
from biochord.errors import InputError, UnusableError
from biochord.matching import Distance, NearestNeighbours

ENROLMENT = [np.array([0.0, 2.0]), np.array([2.0, -2.0])]  # Mean (1, 0), deviation (1, 2).


@pytest.mark.parametrize(
    ("matcher", "expected"),
    [
        (Distance(), -(20**0.5)),
        (Distance("manhattan"), -6),
        (Distance("manhattan", scaled=True), -4),
        (Distance("manhattan", reciprocal=True), 1 / 7),
        (Distance("cosine"), -0.4),
        (NearestNeighbours(1, metric="manhattan"), -5),
        (NearestNeighbours(5, metric="manhattan"), -6),
    ],
)
def test_cases_worked_by_hand(matcher, expected):
    matcher, template = state.loads(state.dumps((matcher, matcher.enroll(ENROLMENT))))
    assert matcher.compare([template], [np.array([3.0, 4.0])]).item() == pytest.approx(expected)


def test_mahalanobis_is_proportional_to_scipys():
    rng = np.random.default_rng(0)
    within = np.array([[1, 0.6, 0], [0.6, 1, 0], [0, 0, 0.5]])
    samples = [rng.multivariate_normal(c, within, 400) for c in rng.normal(size=(20, 3))]
    matcher = Distance("mahalanobis").fit(samples, list(map(str, range(20))))
    probes = list(rng.normal(size=(10, 3)))
    ours = -matcher.compare([matcher.enroll([np.zeros(3)])], probes).ravel()
    ratio = ours / [mahalanobis(p, np.zeros(3), np.linalg.inv(within)) for p in probes]
    assert ratio.std() / ratio.mean() < 0.03


def test_neighbours_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    own, probes = rng.normal(size=(30, 4)), [rng.normal(size=(n, 4)) for n in (1, 5, 2)]
    peer, matcher = NearestNeighbors(n_neighbors=3).fit(own), NearestNeighbours(3)
    expected = [-peer.kneighbors(probe)[0].mean() for probe in probes]
    np.testing.assert_allclose(matcher.compare([matcher.enroll([own])], probes)[:, 0], expected)


def test_a_scaled_distance_needs_variation_but_not_in_every_feature():
    matcher = Distance("manhattan", scaled=True)
    with pytest.raises(UnusableError, match="two or more"):
        matcher.enroll(ENROLMENT[:1] * 3)
    template = matcher.enroll([np.array([[1.0, 5.0], [2.0, 5.0]])])
    assert np.isfinite(matcher.compare([template], [np.array([1.0, 5.1])]))


def test_an_unknown_metric_lists_the_choices():
    with pytest.raises(InputError, match="euclidean, manhattan"):
        Distance("taxi").fit(ENROLMENT, ["a", "b"])
