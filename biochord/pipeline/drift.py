"""Notices when a user's code no longer gives the features that a stored model was fitted on.

The model keeps a made-up recording with its features, and extracts them again when it is loaded.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import fft

from biochord.arrays import Array
from biochord.component import Component, settings_within
from biochord.errors import BiochordError, StoreError
from biochord.matching.base import as_rows
from biochord.modalities.base import Modality
from biochord.modalities.hooks import sensors_of
from biochord.signals import Keystrokes, Sample, Signal

_LIBRARIES = ("biochord", "sklearn", "xgboost", "numpy", "builtins")
# Relative to the features' size: more than two machines' rounding, and less than any retraining.
_TOLERANCE = 0.005
_LONGEST_SECONDS = 30.0
_LEAST_MIXED = 4


def record_outputs(
    modalities: Mapping[str, Modality], examples: Sequence[Sample]
) -> dict[str, Any]:
    """By label, a stand-in sample and its features, for each modality with a user's code in it."""
    outputs = {}
    for label, modality in modalities.items():
        if not any(map(_is_users, settings_within(modality))):
            continue
        whole = [s for s in examples if all(s.get(key) is not None for key in modality.sources)]
        choices = {
            sensor.sources[0]: _stand_ins(sensor, [s[sensor.sources[0]] for s in whole])
            for sensor in sensors_of(modality)
        }
        for recordings in zip(*choices.values(), strict=True):
            packed = {key: _packed(one) for key, one in zip(choices, recordings, strict=True)}
            first = _output(modality, packed)
            # Features that are random by design cannot be held to anything.
            if first is not None and _agree(first, _output(modality, packed)):
                outputs[label] = (packed, first)
                break
    return outputs


def check_outputs(modalities: Mapping[str, Modality], outputs: Mapping[str, Any]) -> None:
    """Raise `StoreError` unless each modality still gives what `record_outputs` kept."""
    for label, (packed, expected) in outputs.items():
        if not _agree(expected, _output(modalities[label], packed)):
            raise StoreError(
                f"The code or the weights behind {label} have changed: it no longer gives the "
                "features that this model was fitted on. Restore them, or fit and enrol again."
            )


def _is_users(part: Any) -> bool:
    package = str(getattr(part, "__module__", "")).partition(".")[0]
    return (isinstance(part, Component) or callable(part)) and package not in _LIBRARIES


def _stand_ins(modality: Modality, recordings: Sequence[Any]) -> Iterator[Any]:
    """Three recordings that are nobody's, for the gate to choose from; None where there is none."""
    for make in (_simulated, _mixed, _scrambled):
        made = None
        with contextlib.suppress(BiochordError):
            made = make(modality, recordings)
        yield made.crop(stop=_LONGEST_SECONDS) if isinstance(made, Signal) else made


def _simulated(modality: Modality, recordings: Sequence[Any]) -> Any:
    seconds = getattr(recordings[0], "duration", _LONGEST_SECONDS)
    return modality.simulate(np.random.default_rng(0), np.random.default_rng(1), seconds)


def _mixed(modality: Modality, recordings: Sequence[Any]) -> Any:
    """Several people's recordings at once."""
    first = recordings[0]
    mixed: Any
    if isinstance(first, Signal):
        length = round(0.9 * first.data.shape[1])
        parts = [r.data[:, :length] for r in recordings if r.channels == first.channels]
        parts = [np.nan_to_num(part) for part in parts if part.shape[1] == length]
        mean = np.mean(parts, axis=0)
        level = mean.mean(axis=1, keepdims=True)
        mixed = first.replace(data=level + (mean - level) * len(parts) ** 0.5)
    elif isinstance(first, Keystrokes):
        parts = [np.array([r.press, r.release]) - r.press[:1] for r in recordings]
        parts = [part for part in parts if part.shape[1] == len(first)]
        press, release = np.mean(parts, axis=0)
        mixed = Keystrokes(press, release, first.keys and sorted(first.keys))
    else:
        parts = [np.asarray(r) for r in recordings if isinstance(r, np.ndarray | list | tuple)]
        parts = [p for p in parts if p.shape == parts[0].shape and p.dtype.kind in "biuf"]
        mixed = np.mean(parts, axis=0) if parts else None
    return mixed if len(parts) >= _LEAST_MIXED else None


def _scrambled(modality: Modality, recordings: Sequence[Any]) -> Any:
    """A spectrum with random phases, which keeps a rhythm and loses the waves' shapes."""
    if not isinstance(first := recordings[0], Signal):
        return None
    spectrum = fft.rfft(np.nan_to_num(first.data))
    spectrum[:, 1:] *= np.exp(2j * np.pi * np.random.default_rng(0).random(spectrum.shape[1] - 1))
    return first.replace(data=fft.irfft(spectrum, first.data.shape[1]))


def _packed(recording: Any) -> tuple[str, Any]:
    if isinstance(recording, Signal):
        return "signal", vars(recording) | {"data": recording.data.astype("f4"), "events": []}
    if isinstance(recording, Keystrokes):
        return "keystrokes", vars(recording)
    return "array", recording if isinstance(recording, np.ndarray) else None


def _output(modality: Modality, packed: Mapping[str, tuple[str, Any]]) -> Array | None:
    kinds: dict[str, Any] = {"signal": Signal, "keystrokes": Keystrokes}
    sample = {key: kinds[k](**one) if k in kinds else one for key, (k, one) in packed.items()}
    if all(one is not None for one in sample.values()):
        with contextlib.suppress(BiochordError):
            if not isinstance(found := modality.observe(modality.take(sample)), str):
                return as_rows(found.values)
    return None


def _agree(expected: Array, found: Array | None) -> bool:
    if found is None or found.shape != expected.shape:
        return False
    # Column by column, so that a small block of features counts beside a large one.
    sizes = np.abs(expected).max(axis=0) + 0.1 * np.median(np.abs(expected))
    return bool((np.abs(found - expected.astype(float)) <= _TOLERANCE * sizes).all())
