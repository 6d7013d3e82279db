import numpy as np
import pytest
from scipy import signal
from statsmodels.regression.linear_model import burg as peer_burg
from statsmodels.tsa.api import VAR

from biochord.errors import InputError
from biochord.features.autoregression import burg, vieira_morf
from biochord.modalities.eeg.measures import BurgSpectrum

TRUE = np.array(
    [
        [[0.6, 0.0, 0.2], [0.4, 0.3, 0.0], [0.0, -0.3, 0.5]],
        [[-0.4, 0.1, 0.0], [0.0, -0.2, 0.0], [0.2, 0.0, -0.3]],
        [[0.1, 0.0, 0.0], [0.0, 0.0, 0.2], [-0.1, 0.0, 0.0]],
    ]
)
NOISE = np.array([[1.0, 0.5, 0.0], [0.5, 2.0, 0.0], [0.0, 0.0, 0.5]])


@pytest.fixture(scope="module")
def process():
    series = np.random.default_rng(0).multivariate_normal(np.zeros(3), NOISE, 10_000)
    for now in range(3, len(series)):
        series[now] += np.einsum("kij,kj->i", TRUE, series[now - 3 : now][::-1])
    return series.T


def test_vieira_morf_recovers_a_known_process(process):
    coefficients, noise = vieira_morf(process, 6)
    np.testing.assert_allclose(coefficients, np.concatenate([TRUE, 0 * TRUE]), atol=0.07)
    np.testing.assert_allclose(noise, NOISE, atol=0.06)


def test_vieira_morf_is_close_to_least_squares(process):
    peer = VAR(process.T).fit(6, trend="n").coefs
    np.testing.assert_allclose(vieira_morf(process, 6)[0], peer, atol=2e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_model_is_stable_even_for_a_short_random_walk(seed):
    walk = np.random.default_rng(seed).normal(size=(3, 40)).cumsum(axis=1)
    companion = np.vstack([np.hstack(vieira_morf(walk, 6)[0]), np.eye(15, 18)])
    assert np.abs(np.linalg.eigvals(companion)).max() < 1


def test_dependent_and_flat_channels_give_finite_models(process):
    data = np.vstack([process - process.mean(axis=0), np.zeros(process.shape[1])])
    assert np.abs(vieira_morf(data, 6)[0]).max() < 5
    assert np.isfinite(burg(data, 6)[0]).all()


def test_burg_agrees_with_statsmodels(process):
    coefficients, variance = burg(process[:, :500], 6)
    for row, channel in enumerate(process[:, :500]):
        expected, noise = peer_burg(channel, 6, demean=False)
        np.testing.assert_allclose(coefficients[row], expected, atol=1e-9)
        assert variance[row] == pytest.approx(noise, rel=0.03)


def test_the_burg_spectrum_is_that_of_the_true_filter():
    poles, hertz = [1, -0.9, 0.5], np.arange(1.0, 50)
    series = signal.lfilter([3], poles, np.random.default_rng(0).normal(size=50_000))
    expected = 2 / 100 * np.abs(signal.freqz([3], poles, hertz, fs=100)[1]) ** 2
    found = np.exp(BurgSpectrum(6, (1, 49)).measure(series, 100))
    np.testing.assert_allclose(found, expected, rtol=0.06)


def test_too_few_samples_are_refused():
    with pytest.raises(InputError, match="more than 390 samples"):
        vieira_morf(np.ones((64, 160)), 6)
    with pytest.raises(InputError, match="at least 1"):
        burg(np.ones(9), 0)
