"""Samples from what is already in memory: mappings, and MNE's `Raw` and `Epochs`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, ReadError
from biochord.io import limits
from biochord.io.formats import Source
from biochord.io.labels import classify
from biochord.io.selection import select
from biochord.io.streams import AUXILIARY, Channel, Stream, trigger_events
from biochord.signals import Event

_ELECTRODES = ("eeg", "ecg", "eog")


def as_sample(given: Any) -> list[dict[str, Any]]:
    """Plain samples from a mapping, or from MNE `Raw` or `Epochs`, alone or as a mapping's values.

    `Epochs` give one sample each; all else gives one. Channels marked as bad become NaN.

    Examples:
        >>> import mne
        >>> info = mne.create_info(["Cz", "ECG"], 250, ["eeg", "ecg"])
        >>> (sample,) = as_sample(mne.io.RawArray(np.zeros((2, 500)), info, verbose=False))
        >>> list(sample), sample["eeg"]
        (['eeg', 'ecg'], Signal(1 x 2 s at 250 Hz, unit uV: Cz))
    """
    if _is_mne(given):
        return _from_mne(given, None)
    if not isinstance(given, Mapping):
        raise InputError(
            f"A sample maps modality names to recordings, as in {{'ecg': signal}}; got "
            f"{type(given).__name__}. To read a file, use biochord.read(path)."
        )
    plain = {name: value for name, value in given.items() if not _is_mne(value)}
    converted = [_from_mne(value, name) for name, value in given.items() if _is_mne(value)]
    counts = {len(samples) for samples in converted} | ({1} if plain or not converted else set())
    if len(counts) > 1:
        raise InputError(f"Each modality of a sample needs as many epochs, got {sorted(counts)}.")
    return [
        plain | {name: signal for samples in converted for name, signal in samples[i].items()}
        for i in range(counts.pop())
    ]


def epochs_in(given: Any) -> Any:
    """The `Epochs` that a sample is or holds; None if there are none."""
    parts = given.values() if isinstance(given, Mapping) else [given]
    return next((part for part in parts if _is_mne(part) and not hasattr(part, "n_times")), None)


def raw_stream(raw: Any, channels: list[Channel] | None = None) -> Stream:
    """An MNE `Raw` as a stream, with voltages in microvolts."""
    rate, described = raw.info["sfreq"], channels or mne_channels(raw)
    triggers = [row for row, kind in enumerate(raw.get_channel_types()) if kind == "stim"][:1]

    def fetch(rows: list[int], first: int, last: int) -> tuple[Array, list[Event]]:
        # MNE decodes all channels in order to give some.
        limits.check_memory(8 * len(described) * (last - first) * (not raw.preload))
        marks = zip(raw.annotations.onset, raw.annotations.description, strict=True)
        events = [Event(onset - raw.first_time, label) for onset, label in marks]
        for row in triggers:
            codes = raw.get_data([row], first, last, verbose="error")[0]
            events += trigger_events(codes, np.arange(first, last) / rate)
        data = raw.get_data(rows, first, last, verbose="error")
        return data * _scales(raw, described)[rows], events

    return Stream(described, rate, int(raw.n_times), fetch)


def mne_channels(recording: Any) -> list[Channel]:
    """MNE calls every channel EEG unless told otherwise, so there the label has the last word."""
    kinds = recording.get_channel_types()
    stated = {"ecg": "ecg", "eog": "eog", "eeg": None, "misc": None, "bio": None}
    channels = [
        Channel(name, stated.get(kind, AUXILIARY), "uV" if kind in (*_ELECTRODES, "emg") else None)
        for name, kind in zip(recording.ch_names, kinds, strict=True)
    ]
    found = []
    for channel, kind in zip(classify(channels), kinds, strict=True):
        if kind == "eeg" and channel.modality is None:
            other = channel.name.lower().startswith(("emg", "exg", "gsr", "resp", "temp", "sti"))
            channel = channel._replace(modality=AUXILIARY if other else "eeg")
        elif kind in ("misc", "bio") and channel.modality in _ELECTRODES:
            channel = channel._replace(modality=AUXILIARY)
        found.append(channel)
    return found


def _is_mne(value: Any) -> bool:
    # By name, since importing MNE takes longer than a whole verification.
    return any(kind.__name__ in ("BaseRaw", "BaseEpochs") for kind in type(value).__mro__)


def _scales(recording: Any, channels: list[Channel]) -> Array:
    scales = np.array([[1e6 if channel.unit == "uV" else 1.0] for channel in channels])
    scales[np.isin(recording.ch_names, recording.info["bads"])] = np.nan
    return scales


def _from_mne(recording: Any, key: str | None) -> list[dict[str, Any]]:
    channels = mne_channels(recording)
    if key and all(channel.modality != key for channel in channels):
        # The key says what the channels are, as for blinks picked from a headset.
        channels = [c if c.modality == AUXILIARY else c._replace(modality=key) for c in channels]
    if hasattr(recording, "n_times"):
        streams = [raw_stream(recording, channels)]
    else:
        rate, labels = recording.info["sfreq"], {v: k for k, v in recording.event_id.items()}
        epochs = recording.get_data(verbose="error") * _scales(recording, channels)
        streams = [
            Stream.of(data, channels, rate, [Event(-recording.tmin, labels[code])])
            for data, code in zip(epochs, recording.events[:, 2], strict=True)
        ]
    if not streams:
        raise InputError("The MNE Epochs object holds no epochs.")
    try:
        return [select([stream], Source(Path(), key)) for stream in streams]
    except ReadError as error:
        raise InputError(f"Cannot use the MNE {type(recording).__name__}: {error}") from error
