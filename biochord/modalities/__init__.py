"""Modalities: one module or folder per sensor, all behind the contract in `base`."""

from typing import TYPE_CHECKING

from biochord.lazy import lazy_attributes
from biochord.modalities.base import Features, Modality
from biochord.modalities.plugins import register_modality
from biochord.modalities.scoring import ScoringModality

__all__ = [
    "ECG",
    "EEG",
    "EOG",
    "Features",
    "Gait",
    "Keystroke",
    "Modality",
    "ScoringModality",
    "Voice",
    "register_modality",
]

if TYPE_CHECKING:
    from biochord.modalities.ecg import ECG
    from biochord.modalities.eeg import EEG
    from biochord.modalities.eog import EOG
    from biochord.modalities.gait import Gait
    from biochord.modalities.keystroke import Keystroke
    from biochord.modalities.voice import Voice
else:
    __getattr__ = lazy_attributes(
        __name__,
        {name.lower(): [name] for name in ("ECG", "EEG", "EOG", "Gait", "Keystroke", "Voice")},
    )
