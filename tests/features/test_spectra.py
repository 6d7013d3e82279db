import numpy as np
import pytest
from scipy import signal

from biochord.errors import InputError
from biochord.features.spectra import band_power, log_spectrum, welch


@pytest.mark.parametrize(("rate", "seconds"), [(125, 1), (256, 1), (160, 0.5)])
def test_welch_equals_scipys(rate, seconds):
    data = np.random.default_rng(0).normal(size=(3, 5 * rate)) + 10
    expected = signal.welch(data, rate, nperseg=round(rate * seconds))
    for ours, theirs in zip(welch(data, rate, seconds=seconds), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize(("rate", "length"), [(100, 4), (500, 4), (256, 0.5)])
def test_a_sines_power_is_half_its_squared_amplitude(rate, length):
    wave = 3 * np.sin(2 * np.pi * 20 * np.arange(round(rate * length)) / rate)
    np.testing.assert_allclose(band_power(wave, rate, [(1, 13), (13, 30)]), [0, 4.5], atol=0.01)


def test_silence_has_a_finite_log_spectrum():
    assert np.isfinite(log_spectrum(np.zeros(256), 128, (1, 45))).all()


def test_one_sample_has_no_spectrum():
    with pytest.raises(InputError, match="at least 2 samples"):
        welch(np.zeros(1), 128)
