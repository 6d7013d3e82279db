import numpy as np
import pytest

from biochord import InputError, Keystrokes, Signal


def test_a_transposed_array_is_refused():
    with pytest.raises(InputError, match="transpose"):
        Signal(np.zeros((500, 4)), 250)


@pytest.mark.parametrize("rate", [0, -1, np.nan, None, "fast"])
def test_a_rate_must_be_a_positive_number(rate):
    with pytest.raises(InputError, match="rate"):
        Signal([1, 2, 3], rate)


def test_windows_are_whole_and_keep_their_events():
    signal = Signal(np.arange(250), 10, events=[(12.5, "cue")])
    first, second = signal.windows(10)
    assert (first.events, second.events, second.start) == ([], [(2.5, "cue")], 10)
    assert second.data[0, [0, -1]].tolist() == [100, 199]


def test_units_and_channels_are_converted_by_name():
    signal = Signal([[1, 2, 3], [4, 5, 6]], 10, "µV", ["Fp1", "Cz"])
    assert signal.pick(["CZ"]).to_unit("mV").data[0] == pytest.approx([0.004, 0.005, 0.006])
    with pytest.raises(InputError, match="Missing channel O1"):
        signal.pick(["O1"])
    with pytest.raises(InputError, match="Cannot convert"):
        signal.to_unit("g")


def test_resampling_keeps_a_tone_on_a_large_offset():
    tone = lambda rate: 1e4 + np.sin(2 * np.pi * 5 * np.arange(4 * rate) / rate)  # noqa: E731
    resampled = Signal(tone(256), 256).resample(100).data[0]
    assert resampled[20:-20] == pytest.approx(tone(100)[20:-20], abs=0.01)


def test_tiny_gaps_are_bridged_and_longer_ones_split():
    data = np.arange(1000.0)
    data[[100, *range(400, 600)]] = np.nan
    before, after = Signal(data, 100).unbroken()
    assert (before.duration, before.data[0, 100], after.start) == (4, 100, 6)


def test_keystrokes_never_print_their_keys():
    assert "Key" not in repr(Keystrokes([0, 1], [0.1, 1.1], ["KeyA", "KeyB"])).replace("Keystr", "")


def test_a_change_of_unit_leaves_the_gyroscope_alone():
    walk = Signal(np.ones((2, 5)), 50, "g", ["acc_x", "gyro_x"]).to_unit("m/s^2")
    assert walk.data[:, 0].tolist() == [9.80665, 1]
