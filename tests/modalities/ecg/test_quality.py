import numpy as np
import pytest
from scipy.signal import butter, sosfilt, square

import biochord as bc
from biochord.modalities.base import Features
from biochord.modalities.ecg import ECG

TIME = np.arange(5000) / 250


def reason(signal):
    seen = ECG().observe(signal)
    assert isinstance(seen, str), "junk gave features"
    return seen


@pytest.mark.parametrize("seconds", [5, 20])
def test_noise_of_any_colour_is_unusable(seconds):
    rng = np.random.default_rng(0)
    for low in np.geomspace(0.5, 30, 12):
        white = rng.normal(size=250 * seconds)
        narrow = sosfilt(butter(2, (low, 2 * low), "band", fs=250, output="sos"), white)
        for noise in (white, white.cumsum(), narrow):
            assert "electrodes" in reason(bc.Signal(noise, 250))


@pytest.mark.parametrize("hertz", [1.2, 10, 50, 60])
def test_hum_and_other_sines_are_unusable(hertz):
    assert "at least 4 s" in reason(bc.Signal(np.sin(2 * np.pi * hertz * TIME), 250))


def test_a_calibration_wave_is_unusable():
    noise = np.random.default_rng(0).normal(0, 0.02, len(TIME))
    assert "shape of an ECG" in reason(bc.Signal(square(2 * np.pi * TIME) + noise, 250))


def test_too_little_says_how_much_is_needed(heart, drawn):
    assert "lasts 3.0 s, but at least 4 s" in reason(heart(seconds=3))
    assert "with 4 whole beats" in reason(drawn([1, 2.5, 4], 5))
    mostly_lost = heart()
    mostly_lost.data[0, 750:] = np.nan
    assert "Only 3.0 s" in reason(mostly_lost)


def test_an_impossible_pulse_or_rate_is_pointed_out(heart, drawn):
    assert "sampling rate" in reason(drawn(np.arange(1, 20, 2.4), 20))
    assert "at least 60" in reason(heart().resample(25))


@pytest.mark.parametrize("pulse", [35, 180])
def test_slow_and_fast_hearts_pass(drawn, pulse):
    signal = drawn(np.arange(0.3, 12, 60 / pulse), 12, t_lag=0.26 * (60 / pulse) ** 0.5)
    assert isinstance(ECG().observe(signal), Features)


def test_an_irregular_rhythm_passes(drawn):
    peaks = np.random.default_rng(0).uniform(0.5, 1.3, 20).cumsum()
    assert isinstance(ECG().observe(drawn(peaks, peaks[-1])), Features)


def test_noise_lowers_the_quality(heart):
    signal = heart()
    noisy = signal.replace(data=signal.data + np.random.default_rng(0).normal(0, 0.1, 5000))
    assert 0.7 < ECG().observe(noisy).quality < ECG().observe(signal).quality - 0.02


def test_only_the_four_eegmat_recordings_without_a_heartbeat_are_unusable(data):
    unusable = {}
    for path in sorted((data / "eegmat").glob("Subject*.edf")):
        windows = bc.read(path, "ecg")["ecg"].windows(10)
        if count := sum(isinstance(ECG().observe(window), str) for window in windows):
            unusable[path.stem.removeprefix("Subject")] = count
    assert unusable == {"02_1": 6, "13_1": 6, "20_2": 6, "35_2": 6}


@pytest.mark.parametrize("name", ["apple-watch-ecg.csv", "opensignals-ecg.txt"])
def test_consumer_devices_pass(data, name):
    signal = bc.read(data / "device-exports" / name)["ecg"]
    assert ECG().observe(signal).quality > 0.9
