"""A cohort's entries: whose a sample is, and how to load it."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from biochord.datasets.tables import tidy_id
from biochord.errors import ReadError
from biochord.signals import Sample

# The column that names the kind of forgery that a row is.
ATTACK = "attack"
ATTACK_HEADERS = ("probe_attack_type", "attack_type", "attack_kind", ATTACK)
# With the kind after it, this stands for whoever made an attack, as it does in Bob's files.
FORGER = "attack/"

# Cells are compared in lower case, and without these.
_PUNCTUATION = re.compile(r"[\s\u200b\u2010-\u2015\u2212_.,/#'<>()-]")
_REAL = re.compile(
    r"|0+|nan?|none|null|no?|false|noattack|bonafide|genuine|real|live|licit|authentic|original"
)


@dataclass(frozen=True)
class Entry:
    """One sample of one person.

    Attributes:
        person: The person's id, as text.
        session: The sitting in which it was recorded.
        name: Names the sample in messages and in `scores.csv`; unique in its cohort.
        load: Reads the sample. It must be picklable by joblib, to run in a worker.
        fingerprint: Gives text that changes whenever the sample would, without parsing it.
            None if there is no such shortcut; the feature cache then skips this entry.
        sensor: The device or site that recorded it; empty if that is not known.
        extra: The manifest's further columns as text, by their headers in lower case with
            underscores, such as `{"attack": "replay", "age": "31"}`.
    """

    person: str
    session: str
    name: str
    load: Callable[[], Sample]
    fingerprint: Callable[[], str] | None = None
    sensor: str = ""
    extra: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def attack(self) -> str:
        """The kind of forgery of `person` that this is, from `extra`; empty for a real sample."""
        return attack_kind(self.extra.get(ATTACK, ""))


def attack_kind(cell: str) -> str:
    """The kind of forgery that a cell names; empty for any spelling of "real".

    Examples:
        >>> [attack_kind(cell) for cell in ("Bona fide", "-", "0.0", " replay")]
        ['', '', '', 'replay']
    """
    return "" if _REAL.fullmatch(_PUNCTUATION.sub("", cell.casefold())) else tidy_id(cell)


def one_spelling(kinds: Iterable[str]) -> list[str]:
    """Kinds that differ only in letter case, all spelt as the first of them is."""
    first: dict[str, str] = {}
    return [first.setdefault(kind.casefold(), kind) for kind in kinds]


def joint_sensor(sensors: Iterable[str]) -> str:
    """One name for the sensors of a sample, whatever their order, letter case and spaces.

    Examples:
        >>> joint_sensor(["Polar H10", "", "Lab", "polar h10"])
        'lab+polarh10'
    """
    return "+".join(sorted({"".join(sensor.casefold().split()) for sensor in sensors} - {""}))


def joint_entry(person: str, session: str, name: str, parts: Sequence[Entry], advice: str) -> Entry:
    """One sample of several sensors' parts. Further columns that differ are joined by "+".

    `advice` says what to do if two of the parts turn out to give the same modality.
    """
    load = partial(_load, parts, name, advice)
    fingerprint = partial(fingerprint_of, parts) if all(p.fingerprint for p in parts) else None
    sensor = joint_sensor(part.sensor for part in parts)
    extra = {
        column: "+".join(dict.fromkeys(p.extra[column] for p in parts if p.extra.get(column)))
        for column in dict.fromkeys(column for part in parts for column in part.extra)
    }
    return Entry(person, session, name, load, fingerprint, sensor, extra)


def _load(parts: Sequence[Entry], name: str, advice: str) -> Sample:
    sample: dict[str, Any] = {}
    for found in (part.load() for part in parts):
        if twice := ", ".join(sorted(sample.keys() & found.keys())):
            raise ReadError(f"{name} is one sample, but gives {twice} twice. {advice}")
        sample.update(found)
    return sample


def fingerprint_of(parts: Sequence[Entry]) -> str:
    """What stands for the content of several entries together."""
    return "+".join(part.fingerprint() for part in parts if part.fingerprint)
