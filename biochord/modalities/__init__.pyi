from . import base as base
from . import ecg as ecg
from . import eeg as eeg
from . import eog as eog
from . import forgers as forgers
from . import gait as gait
from . import keystroke as keystroke
from . import layout as layout
from . import plugins as plugins
from . import signature as signature
from . import troubles as troubles
from . import voice as voice
from .base import Features, Modality
from .ecg import ECG
from .eeg import EEG
from .eog import EOG
from .forgers import Forger
from .gait import Gait
from .keystroke import Keystroke
from .optional import OptionalParts
from .plugins import Precomputed, ScoringModality, register_modality
from .signature import Signature
from .troubles import Trouble
from .voice import Voice

__all__ = [
    "ECG",
    "EEG",
    "EOG",
    "Features",
    "Forger",
    "Gait",
    "Keystroke",
    "Modality",
    "OptionalParts",
    "Precomputed",
    "ScoringModality",
    "Signature",
    "Trouble",
    "Voice",
    "register_modality",
]
