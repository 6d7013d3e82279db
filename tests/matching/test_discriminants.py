import mne
import numpy as np
import pytest
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline

from biochord import state
from biochord.errors import InputError
from biochord.matching import CSP, HDCA, Classifier


def covariances(epochs):
    return (epochs @ epochs.mT / epochs.shape[-1]).reshape(len(epochs), -1)


def test_csp_gives_mnes_features():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    powers = np.array([[1, 1, 1, 1, 1], [4, 0.4, 1.5, 1, 1]])[labels, :, None]
    epochs = rng.normal(size=(5, 5)) @ (powers * rng.normal(size=(40, 5, 200)))
    with mne.use_log_level("error"):
        peer = mne.decoding.CSP(3).fit_transform(epochs, labels)
    ours = CSP(3).fit_transform(covariances(epochs), labels)
    np.testing.assert_allclose(ours, peer, atol=0.01)


def test_csp_recognises_a_person_by_average_referenced_channels_and_is_storable():
    rng = np.random.default_rng(0)
    epochs = [mixing @ rng.normal(size=(14, 4, 100)) for mixing in rng.normal(size=(9, 4, 4))]
    own, other, *background = [covariances(e - e.mean(axis=1, keepdims=True)) for e in epochs]
    matcher = Classifier(make_pipeline(CSP(), LinearDiscriminantAnalysis()), standardize=False)
    matcher = state.loads(state.dumps(matcher.fit(background, list("abcdefg"))))
    genuine, impostor = matcher.compare([matcher.enroll([own[:10]])], [own[10:], other]).ravel()
    assert genuine > 0 > impostor
    with pytest.raises(InputError, match="standardize=False"):
        matcher.set_params(standardize=True).fit(background, list("abcdefg")).enroll([own])


def test_hdca_reaches_the_bayes_rate_where_slices_are_independent():
    rng, labels = np.random.default_rng(0), np.arange(8000) % 2
    noise, response = np.array([[1, 0.8], [0.8, 1]]), np.array([[0.6, 0], [0, 0], [0.3, -0.3]])
    epochs = rng.multivariate_normal([0, 0], noise, (8000, 3)) + labels[:, None, None] * response
    rows = epochs.reshape(8000, 6)
    best = norm.cdf(np.sqrt(np.trace(response @ np.linalg.solve(noise, response.T))) / 2)
    model = HDCA(3).fit(rows[:2000], labels[:2000])
    assert model.score(rows[2000:], labels[2000:]) == pytest.approx(best, abs=0.015)
    with pytest.raises(InputError, match="4 slices"):
        HDCA(4).fit(rows, labels)
