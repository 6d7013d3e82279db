import numpy as np
import pytest
from scipy import signal

from biochord.errors import InputError
from biochord.features.filters import bandpass, notch

NOISE = np.random.default_rng(0).normal(size=(2, 3, 1000)) + 50


@pytest.mark.parametrize(
    ("band", "edges", "kind"),
    [((1, 40), (1, 40), "bandpass"), ((0, 40), 40, "lowpass"), ((1, 100), 1, "highpass")],
)
def test_bandpass_equals_scipys(band, edges, kind):
    sections = signal.butter(4, edges, kind, fs=200, output="sos")
    np.testing.assert_allclose(
        bandpass(NOISE, 200, band), signal.sosfiltfilt(sections, NOISE), atol=1e-8
    )


@pytest.mark.parametrize("mains", [50, 60])
def test_notch_removes_hum_and_keeps_the_rest(mains):
    phase = 2 * np.pi * np.arange(2500) / 250
    left = notch(np.sin(10 * phase) + 5 * np.sin(mains * phase), 250, mains)
    np.testing.assert_allclose(left[500:-500], np.sin(10 * phase)[500:-500], atol=0.01)


def test_what_lies_beyond_half_the_rate_needs_no_filter():
    assert notch(NOISE, 100, 60) is NOISE
    assert bandpass(NOISE, 100, (0, 60)) is NOISE


@pytest.mark.parametrize("band", [(40, 1), (-1, 10), (100, 120)])
def test_an_impossible_band_is_refused(band):
    with pytest.raises(InputError, match="100 Hz"):
        bandpass(NOISE, 200, band)
