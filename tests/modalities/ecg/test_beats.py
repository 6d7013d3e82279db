import numpy as np
import pytest

from biochord.modalities.ecg import ECG
from biochord.modalities.ecg.beats import find_beats
from biochord.modalities.ecg.traces import filter_stretches

PEAKS = 0.5 + 0.8137 * np.arange(24)


def beats_of(signal):
    return find_beats(filter_stretches(signal))


@pytest.mark.parametrize("rate", [128, 250, 512.414, 2000])
def test_beats_are_aligned_to_a_fraction_of_a_sample(drawn, rate):
    errors = beats_of(drawn(PEAKS, 20, rate)).times - PEAKS
    assert np.abs(errors).max() < 0.008
    assert np.abs(np.diff(errors)).max() < 0.0007


def test_reversed_electrodes_do_not_move_the_peaks(heart):
    signal = heart()
    up, down = beats_of(signal), beats_of(signal.replace(data=-signal.data))
    assert (up.sign, down.sign) == (1, -1)
    assert down.times == pytest.approx(up.times, abs=1e-6)


def test_a_long_gap_makes_no_interval_and_keeps_the_clock(drawn):
    signal = drawn(PEAKS, 20)
    signal.data[0, 3300:5800] = np.nan
    beats = beats_of(signal)
    assert beats.intervals == pytest.approx(0.8137, abs=0.002)
    assert beats.times == pytest.approx(PEAKS[(PEAKS < 6.6) | (PEAKS > 11.6)], abs=0.008)


def test_tiny_gaps_are_bridged(drawn):
    signal = drawn(PEAKS, 20)
    signal.data[0, 100::333] = np.nan
    assert len(beats_of(signal).intervals) == len(PEAKS) - 1


def test_odd_beats_are_dropped(heart):
    signal = heart()
    clean = ECG("cardiocycle").extract(signal).values["cardiocycle"]
    for at in (ECG().landmarks(signal)["beats"][[4, 9, 15]] * signal.rate).astype(int):
        signal.data[0, at + 20 : at + 60] += 2 * np.hanning(40)
    kept = ECG("cardiocycle").extract(signal).values["cardiocycle"]
    assert len(kept) < len(clean)
    assert (kept @ clean.mean(axis=0)).min() > 0.95
