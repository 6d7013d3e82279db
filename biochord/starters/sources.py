"""The public recordings that a starter may learn from, as one cohort with a sensor for each set."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from biochord.datasets.cohort import Cohort, Entry
from biochord.matching.rows import evenly
from biochord.modalities import troubles as change
from biochord.modalities.voice.simulation import echo
from biochord.signals import Keystrokes, Sample

# These are kept for a benchmark.
_RESERVED_CINC_RECORDS = 500

TESTED_ONLY = " elsewhere"
"""Ends the id of a copy of a person that stands for an unseen source, and teaches no matcher."""

# Many of the typists are slow, so they also count at these shares of their gaps between keys.
_PACES = (1.0, 0.6, 0.4)
# Holds differ much less between slow and fast typists than gaps do.
_HOLD_POWER = 0.3
# The pace, and the clock's tick in seconds, of each made-up source of typing.
_ELSEWHERE = ((1.0, 0.001), (0.65, 0.001), (0.8, 0.008))
_SENTENCE_KEYS = (35, 65)
_SAMPLES_A_SESSION = 5
_LEFT_HAND = [f"Key{letter}" for letter in "QWERTASDFGZXCVB"]

# An ordinary room: its echo, and a noise 30 dB below the speech.
_ECHO, _ROOM_NOISE = echo(0.3, 0.5), change.noise(change.share(0.03), slope=1)
# A microphone's gain at these frequencies varies with this standard deviation, in dB.
_RESPONSE_HZ, _RESPONSE_DB = np.geomspace(100, 8000, 8), 3
# Of a speaker's utterances, in order. More would add time, and no new pair of people.
_MOST_IN_A_ROOM = 7


class Source(NamedTuple):
    """A manifest within the data folder, of whose people the first are skipped and some taken."""

    manifest: str
    most: int | None = None
    skipped: int = 0


SOURCES = {
    "ecg": [
        Source("ptbxl/manifest-repeat.csv"),
        Source("ptbxl/manifest.csv", 500),
        Source("cinc2017/manifest.csv", 500, _RESERVED_CINC_RECORDS),
        Source("ecg-id/manifest.csv"),
    ],
    "voice": [
        Source("speechocean/manifest.csv"),
        Source("librispeech-train/manifest.csv"),
        Source("librispeech-train/manifest-test-other.csv"),
        Source("speech-commands/manifest.csv"),
    ],
    "keystroke": [Source("neuroqwerty/manifest.csv")],
}
"""By modality. Only sets whose licences allow a model to be passed on."""


def background(name: str, data: Path, most: int | None = None) -> Cohort:
    """Up to `most` people of each source. A set's name is their sensor, and begins their ids."""
    entries = []
    for source in SOURCES[name]:
        cohort, sensor = Cohort.from_manifest(data / source.manifest), source.manifest.split("/")[0]
        people = cohort.people[source.skipped :]
        entries += [
            replace(e, person=f"{sensor} {e.person}", name=f"{sensor} {e.name}", sensor=sensor)
            for e in cohort.subset(evenly(people, most or source.most or len(people)))
        ]
    if name == "voice":
        entries += _in_one_room(Cohort(entries))
    return _typists(Cohort(entries)) if name == "keystroke" else Cohort(entries)


def _in_one_room(cohort: Cohort) -> list[Entry]:
    """Copies in which all speakers of a source share one simulated room and microphone.

    As recorded, each has their own, which makes strangers too easy to tell apart.
    """
    return [
        Entry(e.person + TESTED_ONLY, e.session, e.name, partial(_rerecorded, e), sensor=e.sensor)
        for person in cohort.people
        for e in cohort.subset([person]).entries[:_MOST_IN_A_ROOM]
    ]


def _rerecorded(entry: Entry) -> Sample:
    room, take = (np.random.default_rng(zlib.crc32(s.encode())) for s in (entry.sensor, entry.name))
    gains = 10 ** (room.normal(0, _RESPONSE_DB, len(_RESPONSE_HZ)) / 20)
    microphone = change.filtered(lambda hertz: np.interp(hertz, _RESPONSE_HZ, gains))
    return {"voice": microphone(_ROOM_NOISE(_ECHO(entry.load()["voice"], room), take), room)}


def _typists(cohort: Cohort) -> Cohort:
    """One source as three, in sentences. Each is tested with the left hand's letters shuffled.

    That stands for another language: all strangers then share habits that the model never saw.
    Both hands would overstate it, since a key keeps its place in any language.
    """
    rng, entries = np.random.default_rng(0), []
    languages = [
        dict(zip(_LEFT_HAND, rng.permutation(_LEFT_HAND), strict=True)) for _ in _ELSEWHERE
    ]
    for number, person in enumerate(cohort.people):
        source, own = number % len(_ELSEWHERE), cohort.subset([person])
        copies: dict[str, tuple[float, float, dict[str, str]]]
        copies = {f" at {pace}": (pace, 0.001 if pace < 1 else 1e-6, {}) for pace in _PACES}
        copies[TESTED_ONLY] = (*_ELSEWHERE[source], languages[source])
        for session in own.sessions(person):
            for entry in [e for e in own if e.session == session][:_SAMPLES_A_SESSION]:
                typing, cut = entry.load()["keystroke"], rng.integers(*_SENTENCE_KEYS)
                entries += [
                    Entry(
                        person + copy,
                        session,
                        f"{entry.name}{copy} from {part.start}",
                        partial(dict, keystroke=_retyped(typing, part, *style)),
                        sensor=f"third {source + 1}",
                    )
                    for copy, style in copies.items()
                    for part in (slice(0, cut), slice(cut, None))
                ]
    return Cohort(entries)


def _retyped(
    typing: Keystrokes, part: slice, pace: float, tick: float, letters: dict[str, str]
) -> Keystrokes:
    press = typing.press[part] * pace
    release = press + (typing.release - typing.press)[part] * pace**_HOLD_POWER
    keys = [letters.get(key, key) for key in (typing.keys or [])[part]]
    return Keystrokes((press / tick).round() * tick, (release / tick).round() * tick, keys)
