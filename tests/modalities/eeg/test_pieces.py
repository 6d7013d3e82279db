import mne
import numpy as np
import pytest

from biochord.errors import InputError, UnusableError
from biochord.modalities.eeg.measures import AR, BandPower, Waveform
from biochord.modalities.eeg.pieces import Epochs, Frames, PerChannel
from biochord.signals import Signal

EVENTS = [(0.05, "G"), (1, "G"), (1.5, "C"), (3, "G"), (4, "C"), (6, "X"), (9.8, "G")]
DATA = np.random.default_rng(0).normal(size=(2, 1000))
SIGNAL = Signal(DATA, 100, "uV", ["Cz", "Pz"], events=EVENTS)


def test_epochs_and_their_average_are_mnes():
    raw = mne.io.RawArray(DATA, mne.create_info(2, 100, "eeg"), verbose=False)
    events = np.array([[round(at * 100), 0, 1] for at, label in EVENTS if label == "G"])
    peer = mne.Epochs(raw, events, tmin=-0.2, tmax=0.49, baseline=(-0.2, -0.01), verbose=False)
    expected = peer.get_data(tmin=0, verbose=False).mT.reshape(2, -1)
    epochs = Epochs(Waveform(), ["G"], span=(0, 0.5), baseline=(-0.2, 0))
    np.testing.assert_allclose(epochs(SIGNAL), expected, atol=1e-6)
    erp = epochs.set_params(average=True)(SIGNAL)
    np.testing.assert_allclose(erp, expected.mean(axis=0, keepdims=True), atol=1e-6)


def test_an_epoch_can_run_from_one_marker_to_another():
    means = Epochs(Waveform(1), ["G"], until=["C"])(SIGNAL)
    expected = [DATA[:, first:last].mean(1) for first, last in [(5, 150), (100, 150), (300, 400)]]
    np.testing.assert_allclose(means, expected, atol=1e-6)
    with pytest.raises(InputError, match="unequal length"):
        Epochs(Waveform(), ["G"], until=["C"])(SIGNAL)


def test_missing_markers_and_short_windows_are_unusable():
    with pytest.raises(UnusableError, match="found: C, G, X"):
        Epochs(Waveform(), ["face"])(SIGNAL)
    with pytest.raises(UnusableError, match="need 12 s"):
        Frames(AR(), 12)(SIGNAL)


def test_frames_join_several_extractors():
    rows, last = Frames([AR(), BandPower()], 4, step=3)(SIGNAL), SIGNAL.crop(6, 10)
    assert len(rows) == 3
    np.testing.assert_allclose(rows[2:], np.hstack([AR()(last), BandPower()(last)]))


def test_per_channel_names_its_blocks():
    blocks = PerChannel(AR())(SIGNAL)
    assert list(blocks) == ["Cz", "Pz"]
    np.testing.assert_allclose(blocks["Pz"], AR()(SIGNAL)[:, 6:])
