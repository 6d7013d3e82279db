"""Preparation steps and feature extractors by name. A new one needs one line here."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from biochord.errors import InputError
from biochord.matching.base import Values
from biochord.registry import Registry
from biochord.signals import Signal

Step: TypeAlias = Callable[[Signal], Signal]
Extractor: TypeAlias = Callable[[Signal], Values]

StepChoice: TypeAlias = str | Step | Sequence[str | Step]
FeatureChoice: TypeAlias = (
    str | Extractor | Sequence[str | Extractor] | Mapping[str, str | Extractor]
)

# A name stands for a function, or for a component class that needs no arguments.
STEPS = Registry(
    "EEG preparation step",
    "biochord.eeg.steps",
    {
        "average-reference": "biochord.modalities.eeg.steps:AverageReference",
        "laplacian": "biochord.modalities.eeg.laplacian:Laplacian",
        "notch": "biochord.modalities.eeg.steps:Notch",
        "ica": "biochord.modalities.eeg.steps:ICA",
        "pca": "biochord.modalities.eeg.steps:PCA",
        "first-difference": "biochord.modalities.eeg.steps:FirstDifference",
    },
)
EXTRACTORS = Registry(
    "EEG feature",
    "biochord.eeg.features",
    {
        "profile": "biochord.modalities.eeg.extractors:Profile",
        "spectrum": "biochord.modalities.eeg.extractors:Spectrum",
        "plv": "biochord.modalities.eeg.extractors:PLV",
        "pli": "biochord.modalities.eeg.measures:PLI",
        "node-degree": "biochord.modalities.eeg.measures:NodeDegree",
        "ar": "biochord.modalities.eeg.measures:AR",
        "mvar": "biochord.modalities.eeg.measures:MVAR",
        "burg": "biochord.modalities.eeg.measures:BurgSpectrum",
        "band-power": "biochord.modalities.eeg.measures:BandPower",
        "alpha-frequency": "biochord.modalities.eeg.measures:AlphaFrequency",
        "wavelet-packets": "biochord.modalities.eeg.measures:WaveletPackets",
        "entropy": "biochord.modalities.eeg.measures:Entropy",
        "covariance": "biochord.modalities.eeg.measures:Covariance",
    },
)


def chosen_steps(choice: StepChoice) -> list[Step]:
    """The steps that `EEG(prepare=choice)` runs, in order."""
    return [_part(item, STEPS) for item in _listed(choice)]


def chosen_extractors(choice: FeatureChoice) -> dict[str, Extractor]:
    """The extractors that `EEG(features=choice)` runs, by the name of their block."""
    if not isinstance(choice, Mapping):
        choice = {
            item if isinstance(item, str) else f"block{number}": item
            for number, item in enumerate(_listed(choice), 1)
        }
    if not choice:
        raise InputError(f"features is empty; choose from {', '.join(EXTRACTORS.names())}.")
    return {name: _part(item, EXTRACTORS) for name, item in choice.items()}


def _listed(choice: Any) -> Sequence[Any]:
    return choice if isinstance(choice, list | tuple) else [choice]


def _part(item: Any, registry: Registry) -> Any:
    part = registry.get(item) if isinstance(item, str) else item
    if not callable(part):
        raise InputError(f"An {registry.kind} is a name or a function of a Signal, got {item!r}.")
    return part() if isinstance(part, type) else part
