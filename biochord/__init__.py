"""Multimodal biometric authentication: EEG, ECG, keystroke, voice, gait and EOG, fused."""

from typing import TYPE_CHECKING

from biochord.errors import BiochordError, InputError, UnusableError
from biochord.lazy import lazy_attributes

__version__ = "0.1.0"

__all__ = [
    "Authenticator",
    "BiochordError",
    "Cohort",
    "Decision",
    "FeatureCache",
    "Features",
    "InputError",
    "Keystrokes",
    "Modality",
    "Monitor",
    "Sample",
    "Signal",
    "Store",
    "UnusableError",
    "compare",
    "datasets",
    "evaluate",
    "fusion",
    "keys",
    "matching",
    "metrics",
    "modalities",
    "play",
    "read",
    "recipes",
    "register_modality",
    "service",
    "storable",
    "testing",
]

if TYPE_CHECKING:
    from biochord import (
        datasets,
        fusion,
        keys,
        matching,
        metrics,
        modalities,
        recipes,
        service,
        testing,
    )
    from biochord.authenticator import Authenticator
    from biochord.datasets import Cohort
    from biochord.decision import Decision
    from biochord.evaluation import compare, evaluate
    from biochord.io import read
    from biochord.modalities import Features, Modality, register_modality
    from biochord.pipeline.cache import FeatureCache
    from biochord.service import Monitor, Store, play
    from biochord.signals import Keystrokes, Sample, Signal
    from biochord.state import storable
else:
    __getattr__ = lazy_attributes(
        __name__,
        {
            "authenticator": ["Authenticator"],
            "datasets": ["Cohort"],
            "decision": ["Decision"],
            "evaluation": ["compare", "evaluate"],
            "io": ["read"],
            "modalities": ["Features", "Modality", "register_modality"],
            "pipeline.cache": ["FeatureCache"],
            "service": ["Monitor", "Store", "play"],
            "signals": ["Keystrokes", "Sample", "Signal"],
            "state": ["storable"],
        },
    )


def __dir__() -> list[str]:
    return __all__
