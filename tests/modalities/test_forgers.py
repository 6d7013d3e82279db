"""Each forger keeps what a matcher reads, and makes a new recording."""

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz
from scipy.signal import csd, lfilter, stft

import biochord as bc
from biochord.modalities import ECG, EEG, Voice, forgers
from biochord.modalities.voice.forgers import predictors


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("forger", forgers.signal_forgers(), ids=lambda forger: forger.name)
def test_a_signal_keeps_its_spectra_and_the_coupling_of_its_channels(forger):
    mixed = [[1, 0.5], [0.5, 1]] @ lfilter([1], [1, -1.2, 0.6], rng().laplace(size=(2, 20000)))
    made = forger.apply(bc.Signal(mixed, 100), rng()).data
    before, after = (csd(x[:, None], x, nperseg=32)[1].real for x in (mixed, made))
    assert after == pytest.approx(before, rel=0.25)
    assert abs(np.corrcoef(mixed[0], made[0])[0, 1]) < 0.1


def test_forged_beats_keep_the_shape_and_the_pulse():
    ecg = ECG("cardiocycle")
    stolen = ecg.simulate(rng(), rng(1), 12)
    shape = ecg.extract(stolen).values["cardiocycle"].mean(axis=0)
    for forger in ecg.forgers():
        made = [forger.apply(stolen, rng(seed)) for seed in range(6)]
        counts = [len(ecg.landmarks(one)["beats"]) for one in (stolen, *made)]
        seen = [one for one in map(ecg.observe, made) if one != forgers.MACHINE_MADE]
        assert np.ptp(counts) <= 2 and len(seen) >= 3
        for one in seen:
            assert np.corrcoef(shape, one.values["cardiocycle"].mean(axis=0))[0, 1] > 0.95


@pytest.mark.parametrize("forger", Voice().forgers(), ids=lambda forger: forger.name)
def test_a_vocoder_keeps_the_spectrogram_and_not_the_wave(forger):
    stolen = Voice().simulate(rng(), rng(1), 3).resample(16000)
    made = forger.apply(stolen, rng()).data[0]
    real = stolen.data[0, : len(made)]
    levels = [np.log(np.abs(stft(x, nperseg=128)[2]) + 1e-4).ravel() for x in (real, made)]
    assert np.corrcoef(levels)[0, 1] > 0.75 and abs(np.corrcoef(real, made)[0, 1]) < 0.5


def test_predictors_agree_with_scipy():
    wave = lfilter([1], [1, -0.9, 0.3], rng().normal(size=400))
    lags = np.correlate(wave, wave, "full")[399:404]
    (inverse,), _ = predictors(np.abs(np.fft.rfft(wave, 1024))[None] ** 2, 4)
    assert -inverse[1:] == pytest.approx(solve_toeplitz(lags[:4], lags[1:]), abs=1e-3)


def test_lagged_products_are_those_of_the_plain_design_matrix():
    waves = rng().normal(size=(3, 50))
    lagged = np.vstack([waves[:, 4 - lag : 50 - lag] for lag in range(5)])
    assert forgers._lagged_products(waves, 4) == pytest.approx(lagged @ lagged.T)


@pytest.mark.parametrize("shape", [(1, 45), (64, 80), (4, 2560), (2, 8)])
def test_any_signal_has_finite_cues_that_ignore_its_unit(shape):
    data = rng().normal(size=shape)
    plain, scaled, flat = (forgers.signal_cues(bc.Signal(data * k, 100)) for k in (1, 1e-6, 0))
    assert plain.shape == flat.shape == (141,) and np.isfinite([plain, flat]).all()
    assert scaled == pytest.approx(plain, abs=0.02)


@pytest.mark.parametrize("filling", [np.nan, 0])
def test_a_gap_is_no_sign_of_life(filling):
    data = rng().normal(size=(4, 1000))
    broken = np.where(np.abs(np.arange(1000) - 100) < 15, filling, data)
    rest = forgers.signal_cues(bc.Signal(data[:, 116:], 100))
    assert np.abs(forgers.signal_cues(bc.Signal(broken, 100)) - rest)[:4].max() < 0.3


@pytest.mark.parametrize("modality", [ECG(), Voice()], ids=["ecg", "voice"])
def test_cues_ignore_gain_and_polarity(modality):
    signal = modality.simulate(rng(), rng(1), 10)
    plain, turned = (modality.extract(signal.replace(data=signal.data * k)) for k in (1, -0.5))
    assert turned.cues == pytest.approx(plain.cues, abs=0.05)


def test_a_gan_learns_how_the_channels_differ():
    pytest.importorskip("torch")
    from biochord.recipes.gan import gan_forger

    drive = rng().normal(size=(2, 1280))
    stolen = bc.Signal([lfilter([1], [1, -0.8], drive[0]), lfilter([1], [1, 0.5], drive[1])], 128)

    def error(steps):
        made = gan_forger(steps).apply(stolen, rng()).data
        real, own = (np.log(csd(x, x, nperseg=16)[1].real) for x in (stolen.data, made))
        return np.abs(real - own).mean()

    assert error(150) < error(0) / 2
    defended = bc.recipes.get("gan-defence", far=0.01)
    assert defended.forgeries and len(defended.modalities[0].forgers()) == len(EEG().forgers()) + 1
