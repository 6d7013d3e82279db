import numpy as np
import pytest
from mne_connectivity import spectral_connectivity_time
from scipy import signal, special

from biochord.errors import InputError
from biochord.features.connectivity import pairs, pli, plv

RATE = 160
PHASE = 2 * np.pi * np.arange(20 * RATE) / RATE


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    return rng.normal(size=(8, 4)) @ rng.normal(size=(4, len(PHASE)))


@pytest.mark.parametrize("depth", [0.5, 1, 2])
def test_plv_of_a_swinging_phase_is_a_bessel_function(depth):
    waves = np.sin([20 * PHASE, 20 * PHASE + depth * np.sin(PHASE)])
    assert plv(waves, RATE, (13, 30))[0, 1] == pytest.approx(special.j0(depth), abs=0.01)


def test_pli_sees_only_a_steady_lag():
    waves = np.sin([10 * PHASE, 10 * PHASE + 1, 10 * PHASE, 11 * PHASE])
    np.testing.assert_allclose(pli(waves, RATE, (8, 13))[0], [0, 1, 0, 0], atol=0.03)


def test_plv_agrees_with_a_filter_and_the_hilbert_transform(mixed):
    sections = signal.butter(10, (30, 45), "bandpass", fs=RATE, output="sos")
    phases = np.angle(signal.hilbert(signal.sosfiltfilt(sections, mixed)))
    expected = np.abs(np.exp(1j * (phases[:, None] - phases)).mean(axis=-1))
    np.testing.assert_allclose(plv(mixed, RATE, (30, 45)), expected, atol=0.04)


def test_plv_agrees_with_mne_connectivity(mixed):
    theirs = spectral_connectivity_time(
        mixed[None], [33, 37, 41], "plv", sfreq=RATE, faverage=True, verbose="error"
    ).get_data("dense")[0, ..., 0]
    np.testing.assert_allclose(pairs(plv(mixed, RATE, (30, 45))), pairs(theirs.T), atol=0.08)


def test_offsets_and_drift_couple_nothing():
    noise = np.random.default_rng(0).normal(size=(2, len(PHASE)))
    assert plv(noise + 1e6 + 100 * PHASE, RATE, (30, 45))[0, 1] < 0.15


def test_a_flat_channel_locks_to_nothing(mixed):
    mixed[0] = 5
    assert not plv(mixed, RATE, (8, 13))[0].any()


def test_a_batch_equals_its_windows(mixed):
    batch = np.stack(np.split(mixed, 4, axis=1))
    np.testing.assert_allclose(plv(batch, RATE, (8, 13))[2], plv(batch[2], RATE, (8, 13)), 1e-4)


def test_a_band_that_the_window_cannot_resolve_is_refused(mixed):
    with pytest.raises(InputError, match="too short"):
        plv(mixed[:, :16], RATE, (1, 4))
