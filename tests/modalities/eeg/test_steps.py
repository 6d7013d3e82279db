import mne
import numpy as np
import pytest

from biochord.errors import InputError
from biochord.modalities.eeg.laplacian import Laplacian
from biochord.modalities.eeg.steps import ICA, PCA, AverageReference, BandPass, FIRBandPass, Notch
from biochord.signals import Signal

NAMES = ["Fp1", "Fp2", "C3", "Cz", "C4", "T7", "O1", "O2"]
TIME = np.arange(2000) / 200
EEG = Signal(np.random.default_rng(0).normal(size=(8, 2000)), 200, "uV", NAMES)
RHYTHMS = np.sin(2 * np.pi * np.outer([10, 6.3], TIME))
BLINKS = 20 * np.exp(-(((TIME % 4 - 2) / 0.05) ** 2))
MIXING = np.array([[1.0, 0.3, 0.4], [0.2, -2.0, 0.3], [0.4, 0.5, 1.0]])


def raw():
    recording = mne.io.RawArray(EEG.data.copy(), mne.create_info(NAMES, 200, "eeg"), verbose=False)
    return recording.set_montage("spherical_1005")


def test_the_average_reference_is_mnes():
    expected = raw().set_eeg_reference(verbose=False).get_data()
    np.testing.assert_allclose(AverageReference()(EEG).data, expected, atol=1e-12)


def test_the_laplacian_is_mnes_whatever_the_reference_and_the_names():
    expected = mne.preprocessing.compute_current_source_density(raw(), verbose="error").get_data()
    other = EEG.replace(data=EEG.data - EEG.data[0], channels=[*NAMES[:5], "T3", "o1", "O2."])
    np.testing.assert_allclose(Laplacian()(other).data, expected / 1e4, atol=1e-6)


def test_the_laplacian_names_channels_that_it_cannot_place():
    with pytest.raises(InputError, match="got AUX"):
        Laplacian()(EEG.replace(channels=[*NAMES[:7], "AUX"]))


@pytest.mark.parametrize("step", [Notch(), BandPass(3, 25), FIRBandPass(3, 25)])
def test_filters_remove_both_kinds_of_hum(step):
    hum = np.sin(2 * np.pi * np.outer([50, 60], TIME))
    cleaned = step(Signal(RHYTHMS + hum, 200)).data
    np.testing.assert_allclose(cleaned[:, 400:-400], RHYTHMS[:, 400:-400], atol=0.02)


def test_ica_removes_blinks_and_keeps_rhythms():
    cleaned = ICA()(Signal(MIXING @ [*RHYTHMS, BLINKS], 200)).data
    assert (cleaned - MIXING[:, :2] @ RHYTHMS).std() < 0.05 * BLINKS.std()


@pytest.mark.parametrize("shift", [0, 137, 900])
def test_ica_gives_sources_in_the_same_order_and_sign_for_any_window(shift):
    sources = np.roll([*RHYTHMS, BLINKS - BLINKS.mean()], shift, axis=1)
    found = ICA(None, unmix=True)(Signal(MIXING @ sources, 200)).data
    expected = np.diag(MIXING)[:, None] * sources
    assert ((found - expected).std(axis=1) < 0.1 * expected.std(axis=1)).all()


def test_ica_takes_dependent_channels():
    referenced = AverageReference()(Signal(MIXING[:, :2] @ RHYTHMS, 200))
    np.testing.assert_allclose(ICA()(referenced).data, referenced.data, atol=1e-6)


def test_pca_keeps_the_strong_sources_and_drops_most_noise():
    clean = 10 * np.random.default_rng(1).normal(size=(8, 2)) @ RHYTHMS
    for keep in (2, 0.95):
        rest = PCA(keep)(EEG.replace(data=clean + EEG.data)).data - clean
        assert rest.var() == pytest.approx(2 / 8, abs=0.03)
