"""What a store takes in: ids and samples, within limits that are checked before any work."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from biochord.authenticator import Authenticator, person_id
from biochord.errors import InputError
from biochord.fusion.joint import JointModality
from biochord.io import as_sample
from biochord.modalities.base import Modality
from biochord.pipeline.observer import Windows, usable
from biochord.service.replay import Marks, mark, merge
from biochord.signals import Keystrokes, Sample, Signal

LONGEST_NAME = 200
MOST_SAMPLES = 1000
MOST_VALUES = 40_000_000
MOST_KEYS = 20_000

# A slow signal costs as much as one at this rate, since it is resampled.
_LEAST_COSTED_RATE = 250


def checked_name(name: object, of: str = "A person's id") -> str:
    """An id that is safe to keep and to print in a log."""
    text = person_id(name) if name != "" else ""
    if not 0 < len(text) <= LONGEST_NAME or not text.isprintable():
        raise InputError(
            f"{of} must be 1 to {LONGEST_NAME} printable characters, got {text!r:.40}."
        )
    return text


def checked_samples(auth: Authenticator, given: Sequence[Any], longest: float) -> list[Sample]:
    """Plain samples that hold only what the authenticator reads, and not too much of it."""
    flat = [s for one in given for s in (one if isinstance(one, list | tuple) else [one])]
    samples: list[Sample] = [
        {source: sample[source] for source in auth.sources if sample.get(source) is not None}
        for one in flat
        for sample in as_sample(one)
    ]
    if len(samples) > MOST_SAMPLES:
        raise InputError(f"Got {len(samples):,} samples, and the limit is {MOST_SAMPLES:,}.")
    totals: Counter[tuple[str, str]] = Counter()
    for source, recording in (pair for sample in samples for pair in sample.items()):
        if isinstance(recording, Keystrokes):
            totals[source, "key presses"] += len(recording)
        elif isinstance(recording, Signal):
            channels, rate = len(recording.data), max(recording.rate, _LEAST_COSTED_RATE)
            totals[source, "seconds"] += recording.duration  # type: ignore[assignment]
            totals[source, "values"] += channels * recording.duration * rate  # type: ignore[assignment]
    limits = {"seconds": longest + 0.5, "values": MOST_VALUES, "key presses": MOST_KEYS}
    for (source, unit), total in totals.items():
        if total > limits[unit]:
            raise InputError(
                f"The {source} recording is over the limit of {int(limits[unit]):,} {unit}. "
                "Check its rate, or give a part of it with start and stop."
            )
    return samples


def used(auth: Authenticator, samples: Sequence[Sample], windows: Windows) -> list[tuple[str, Any]]:
    """The recordings, with their sensors, of the modalities that passed their gates."""
    modalities = auth.observer_.modalities_
    sources = {s for label in windows if usable(windows, label) for s in modalities[label].sources}
    return [pair for sample in samples for pair in sample.items() if pair[0] in sources]


def marks_of(
    auth: Authenticator, recordings: Iterable[tuple[str, Any]], since: Mapping[str, float] = {}
) -> Marks:
    """Marks that any stretch of these recordings which is long enough to be scored will hit."""
    observer = auth.observer_
    shortest = {s: observer.window or observer.shortest_.get(s) for s in continuous_sources(auth)}
    return merge(mark(s, one, shortest.get(s), since.get(s, 0.0)) for s, one in recordings)


def continuous_sources(auth: Authenticator) -> list[str]:
    """The sensors that are cut into windows."""
    cut = [m for m in sensors(auth) if m.continuous and not isinstance(m, JointModality)]
    return list(dict.fromkeys(source for modality in cut for source in modality.sources))


def sensors(auth: Authenticator) -> list[Modality]:
    """Every modality of an authenticator, with the members of its fusions at any depth."""
    found = list(auth.observer_.modalities_.values())
    for modality in found:
        if isinstance(modality, JointModality):
            found += modality.parts.values()
    return found
