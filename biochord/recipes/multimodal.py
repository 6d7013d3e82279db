"""The multimodal systems of "Review on EEG-Based Authentication Technology"."""

from typing import Annotated

import numpy as np
from scipy.fft import dct

from biochord.arrays import Array
from biochord.authenticator import Authenticator
from biochord.component import Component, Range
from biochord.features.spectra import log_power, periodograms
from biochord.fusion import FeatureFusion, SignalFusion
from biochord.matching import HMM, Classifier, Encoded
from biochord.modalities import EEG, EOG, Gait, Keystroke, Signature
from biochord.modalities.eeg.extractors import Segments
from biochord.modalities.eeg.measures import AR, BandPower
from biochord.modalities.eeg.steps import BandPass, Notch
from biochord.networks import LSTM
from biochord.recipes.estimators import forest
from biochord.signals import Signal

_VOTERS = 3


def eeg_gait(*, far: float, window: float = 10) -> Authenticator:
    """EEG and gait, which must both accept (Zhang et al., with our matchers for their networks).

    The source gives no error rate.
    """
    return Authenticator([EEG(), Gait()], fusion="and", far=far, window=window)


def eeg_eog(*, far: float, window: float = 20) -> Authenticator:
    """The features of EEG and of its blinks, joined (Wu et al.). Each window needs a blink.

    Published: accuracy 97.6% by a CNN; 10 people.
    """
    return Authenticator([FeatureFusion([EEG(), EOG(source="eeg")])], far=far, window=window)


def eeg_keystroke_forest(*, far: float, window: float = 10) -> Authenticator:
    """The features of EEG and of typing a password, joined, and a random forest (Rahman et al.).

    Published: accuracy 99.6%; 10 people, recorded together.
    """
    eeg = EEG(prepare=Notch(), features=[AR(), BandPower()])
    both = FeatureFusion([eeg, Keystroke(text="fixed")], matcher=Classifier(forest()))
    return Authenticator([both], far=far, window=window)


def eeg_voice_hmm(*, far: float, window: float | None = None, voice: float = 0.8) -> Authenticator:
    """Voice mixed with EEG, HMMs, and a majority vote (Moreno-Rodriguez et al.).

    Each of three voters mixes the voice, with this share, into its own third of the EEG channels.

    Published: accuracy 83.43%; 50 people.
    """
    voters = {
        f"mix{voter + 1}": SignalFusion(
            ["eeg", "voice"],
            weights=[1 - voice, voice],
            rate=8000,
            extractor=MixedCepstra(voter),
            matcher=HMM(8),
        )
        for voter in range(_VOTERS)
    }
    return Authenticator(voters, fusion="majority", far=far, window=window)


class MixedCepstra(Component):
    """Adds the voice to one voter's EEG channels, and gives 20 cepstral coefficients per 32 ms."""

    def __init__(self, voter: Annotated[int, Range(0, whole=True)]) -> None:
        self.voter = voter

    def __call__(self, joined: Signal) -> Array:
        is_eeg = np.char.startswith(joined.channels, "eeg:")
        eeg, voice = joined.data[is_eeg], joined.data[~is_eeg]
        mixed = eeg[self.voter % len(eeg) :: _VOTERS].mean(axis=0) + voice.mean(axis=0)
        spectra = periodograms(mixed, joined.rate, seconds=0.032)[1]
        cepstra: Array = dct(log_power(spectra), norm="ortho")[:, 1:21].astype(np.float32)
        return cepstra


def eeg_signature_lstm(*, far: float, window: float = 10, steps: int = 400) -> Authenticator:
    """An LSTM on the EEG's gamma band and one on the signature, fused by score (Kumar et al.).

    The paper's networks read both ways and classify the people that they trained on. These read
    one way, and are encoders that learn from half of the background.

    Published: accuracy 97.57% in the gamma band; 58 people.
    """
    brain, hand = (Encoded(LSTM("softmax", steps=steps)) for _ in range(2))
    eeg = EEG(prepare=BandPass(30, 45), features=Segments(1), matcher=brain)
    return Authenticator([eeg, Signature(matcher=hand)], far=far, window=window)
