import numpy as np
import pytest

from biochord.datasets.simulation import SENSORS
from biochord.errors import PluginError
from biochord.matching import WhitenedCosine
from biochord.testing import check_modality
from tests import toy


@pytest.mark.parametrize("modality", [*SENSORS, toy.Tones])
def test_sound_modalities_pass(modality):
    assert check_modality(modality) is None


class Reversed(WhitenedCosine):
    def compare(self, templates, probes):
        return -super().compare(templates, probes)


class Relative(WhitenedCosine):
    def compare(self, templates, probes):
        scores = super().compare(templates, probes)
        return scores - scores.mean()


class Gateless(toy.Tones):
    def extract(self, recording):
        return np.abs(np.fft.rfft(recording.data[0], 2000))[20:220:20]


class Random(toy.Tones):
    def extract(self, recording):
        return super().extract(recording) + np.random.default_rng().normal()


class Scribbler(toy.Tones):
    def extract(self, recording):
        recording.data *= 2
        return super().extract(recording)


@pytest.mark.parametrize(
    ("modality", "fault"),
    [
        (toy.Tones(matcher=Reversed()), "higher must mean more alike"),
        (toy.Tones(matcher=Relative()), "another score on its own"),
        (Gateless(), "takes features from white noise"),
        (Random(), "the second time"),
        (Scribbler(), "changes the recording"),
    ],
    ids=range(5),
)
def test_each_broken_promise_is_named(modality, fault):
    with pytest.raises(PluginError, match=fault):
        check_modality(modality)
