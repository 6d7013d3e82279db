import numpy as np
import pytest

from biochord import Signal
from biochord.modalities.ecg import ECG, FIDUCIAL_NAMES

LAGS = {"P": -0.16, "Q": -0.032, "S": 0.032, "T": 0.26}


@pytest.mark.parametrize("first", [0.06, 0.5])
@pytest.mark.parametrize("sign", [1, -1])
def test_each_wave_goes_to_its_own_beat_wherever_the_recording_is_cut(drawn, first, sign):
    peaks = first + 0.9 * np.arange(-1, 13)
    signal = drawn(peaks, first + 9.85)
    signal = signal.replace(data=sign * signal.data)
    found = ECG().landmarks(signal)
    assert found["beats"][-10:] == pytest.approx(peaks[2:12], abs=0.006)
    for wave, lag in LAGS.items():
        assert len(found[wave]) >= 10
        assert np.abs(found[wave][:, None] - peaks - lag).min(axis=1).max() < 0.013
    rows = ECG("fiducial").extract(signal).values["fiducial"]
    assert np.abs(rows[:, 4:] - list(LAGS.values())).max() < 0.013


def test_fiducial_amplitudes_are_relative_to_r(drawn):
    rows = ECG("fiducial").extract(drawn(0.5 + 0.9 * np.arange(11), 10)).values["fiducial"]
    mean = dict(zip(FIDUCIAL_NAMES, rows.mean(axis=0), strict=True))
    drawn_heights = {"P": 0.12, "Q": -0.15, "S": -0.3, "T": 0.3}
    for wave, height in drawn_heights.items():
        share = mean[f"{wave} amplitude"] / mean["S amplitude"]
        assert share == pytest.approx((1 - height) / 1.3, abs=0.08)


@pytest.mark.parametrize("data", [np.zeros(2500), np.full(2500, np.nan), np.arange(3.0)])
def test_junk_has_no_landmarks(data):
    assert not any(map(len, ECG().landmarks(Signal(data, 250)).values()))
