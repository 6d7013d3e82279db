import numpy as np
import pytest

from biochord import state
from biochord.errors import InputError
from biochord.modalities.eeg import measures
from biochord.signals import Signal

PHASE = 2 * np.pi * np.arange(1280) / 128
NOISE = Signal(np.random.default_rng(0).normal(size=(3, 1280)), 128)
# A source, the same without a lag, the same with one, and another frequency.
WAVES = Signal(np.sin([35 * PHASE, 35 * PHASE, 35 * PHASE + 1, 38 * PHASE]), 128)


@pytest.mark.parametrize(
    ("extractor", "size"),
    [
        (measures.AR(), 18),
        (measures.MVAR(), 54),
        (measures.BurgSpectrum(), 135),
        (measures.BandPower(), 15),
        (measures.AlphaFrequency(), 3),
        (measures.WaveletPackets(), 48),
        (measures.Entropy(), 3),
        (measures.PLI(), 6),
        (measures.NodeDegree(), 12),
        (measures.Covariance(), 9),
        (measures.SteadyState([12, 15]), 2),
    ],
    ids=str,
)
def test_extractors_are_storable_and_ignore_an_offset(extractor, size):
    row = extractor(NOISE)
    assert (row.shape, row.dtype) == ((1, size), np.float32)
    shifted = NOISE.replace(data=NOISE.data + np.array([[4000], [0], [-9]]))
    np.testing.assert_allclose(state.loads(state.dumps(extractor))(shifted), row, atol=1e-3)


def test_pli_sees_only_coupling_with_a_lag():
    found = measures.PLI([measures.GAMMA])(WAVES)
    np.testing.assert_allclose(found, [[0, 1, 0, 1, 0, 0]], atol=0.03)


def test_textbook_coupling_of_known_phases():
    locking, lag = (measures.PhaseCoupling(method)(WAVES) for method in ("plv", "pli"))
    np.testing.assert_allclose(locking, [[1, 1, 0, 1, 0, 0]], atol=0.02)
    np.testing.assert_allclose(lag, [[0, 1, 0, 1, 0, 0]], atol=0.02)


def test_node_degree_counts_the_locked_channels():
    found = measures.NodeDegree([measures.GAMMA])(WAVES)
    np.testing.assert_allclose(found, [[2, 2, 2, 0]], atol=0.03)


def test_entropies_of_white_noise_are_as_theory_says():
    # Two normal samples lie within 0.2 SD with probability erf(0.1) = 0.1125.
    for kind, expected in {"spectral": 1, "permutation": 1, "sample": -np.log(0.1125)}.items():
        np.testing.assert_allclose(measures.Entropy(kind)(NOISE), expected, rtol=0.05)


def test_the_spectral_entropy_of_a_tone_is_that_of_the_hann_window():
    shares = np.array([1, 4, 1]) / 6
    expected = -(shares * np.log(shares)).sum() / np.log(65)
    np.testing.assert_allclose(measures.Entropy()(WAVES), expected, rtol=1e-4)


def test_a_waveform_lists_all_channels_slice_by_slice():
    signal = Signal([[1, 3, 5, 7], [0, 0, 2, 2]], 1)
    assert measures.Waveform(2)(signal).tolist() == [[2, 0, 6, 2]]
    with pytest.raises(InputError, match="from 1 to 4"):
        measures.Waveform(5)(signal)
