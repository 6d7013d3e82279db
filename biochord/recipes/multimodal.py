"""The multimodal systems of "Review on EEG-Based Authentication Technology"."""

from biochord.authenticator import Authenticator
from biochord.fusion import FeatureFusion
from biochord.matching import Classifier
from biochord.modalities import EEG, EOG, Gait, Keystroke
from biochord.modalities.eeg.measures import AR, BandPower
from biochord.modalities.eeg.steps import Notch
from biochord.recipes.estimators import forest


def eeg_gait(*, far: float, window: float = 10) -> Authenticator:
    """EEG and gait, which must both accept (Zhang et al., with our matchers for their networks)."""
    return Authenticator([EEG(), Gait()], fusion="and", far=far, window=window)


def eeg_eog(*, far: float, window: float = 20) -> Authenticator:
    """The features of EEG and of its blinks, joined (Wu et al.). Each window needs a blink."""
    return Authenticator([FeatureFusion([EEG(), EOG(source="eeg")])], far=far, window=window)


def eeg_keystroke_forest(*, far: float, window: float = 10) -> Authenticator:
    """The features of EEG and of typing a password, joined, and a random forest (Rahman et al.)."""
    eeg = EEG(prepare=Notch(), features=[AR(), BandPower()])
    both = FeatureFusion([eeg, Keystroke(text="fixed")], matcher=Classifier(forest()))
    return Authenticator([both], far=far, window=window)
