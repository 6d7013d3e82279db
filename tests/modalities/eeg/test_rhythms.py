import numpy as np
import pytest
from statsmodels.multivariate.cancorr import CanCorr

from biochord.errors import InputError
from biochord.modalities.eeg.measures import AlphaFrequency, SteadyState, WaveletPackets

TIME = np.arange(1280) / 128
NOISE = np.random.default_rng(0).normal(size=(3, 1280))


def wave(hertz, phase=0.0):
    return np.sin(2 * np.pi * hertz * TIME + phase)


def packet_energies(data, *settings, **named):
    return np.exp(WaveletPackets(*settings, **named).measure(data, 128))


def canonical_correlation(data, rate, hertz):
    return SteadyState([hertz]).measure(data, rate)[0]


def test_the_alpha_frequency_weighs_peaks_by_power_and_ignores_other_bands():
    data = np.array([wave(9.3) + 9 * wave(3), 2 * wave(8) + wave(12)])
    np.testing.assert_allclose(AlphaFrequency().measure(data, 128), [9.3, 8.8], atol=0.02)


@pytest.mark.parametrize("wavelet", ["haar", "db4", "sym8"])
def test_packets_keep_the_power(wavelet):
    np.testing.assert_allclose(packet_energies(NOISE, wavelet).sum(1), NOISE.var(1))


def test_packets_are_in_order_of_frequency():
    tones = np.array([wave(4 + 8 * packet, 0.4) for packet in range(8)])
    assert packet_energies(tones, "db8", 3).argmax(axis=1).tolist() == list(range(8))


def test_canonical_correlation_agrees_with_statsmodels():
    data = NOISE + np.outer([0.3, -0.2, 0], wave(12, 1) + wave(24))
    waves = np.array([wave(hertz, phase) for hertz in (12, 24) for phase in (0, np.pi / 2)])
    found = canonical_correlation(data, 128, 12)
    assert found == pytest.approx(CanCorr(data.T, waves.T).cancorr[0])
    assert found > 3 * canonical_correlation(data, 128, 15)


def test_bad_settings_are_explained():
    with pytest.raises(InputError, match="between 0 and 64 Hz"):
        canonical_correlation(NOISE, 128, 80)
    with pytest.raises(InputError, match="'morl'"):
        packet_energies(NOISE, "morl")
    with pytest.raises(InputError, match="level"):
        packet_energies(NOISE, level=12)
