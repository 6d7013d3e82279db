"""Features of a whole cohort: each recording is read and extracted once, and then let go."""

import contextlib
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from biochord.arrays import Array
from biochord.datasets.cohort import Cohort, Entry
from biochord.decision import Cause, Refusal
from biochord.errors import BiochordError, InputError, UnusableError
from biochord.io import as_sample
from biochord.matching.rows import evenly
from biochord.modalities.base import Features, Modality
from biochord.modalities.hooks import make_matcher, sensors_of
from biochord.pipeline.cohort.leaks import Marks, feature_marks, find_copy, recording_marks
from biochord.pipeline.front_end import FrontEnd, Windows, cues_of, holds, pool, usable_values
from biochord.pipeline.replay import merge, used
from biochord.pipeline.runner import Runner
from biochord.registry import MODALITIES
from biochord.signals import Sample, Signal

# Samples from which a modality's layout is settled.
_EXAMPLES = 24
_EXAMPLE_VALUES = 40_000_000  # 320 MB of samples, however long the recordings are.
# A trouble does much the same to everyone, so more people would only cost time.
_MOST_TROUBLED = 32

Forged: TypeAlias = dict[str, list[tuple[str, Array]]]
"""By label, each forged window's kind and cues."""

# How many windows a forger gets, from a sample's start and from its end. With two, the forgery
# also imitates how a person varies between windows.
_STOLEN_WINDOWS = ((1, 2), (2,))


@dataclass(frozen=True)
class Extracted:
    """One entry of a cohort with its windows.

    Attributes:
        fingerprint: Stands for its content, if that is known.
        sensor: The device or site, if the cohort names it.
        troubled: What `FrontEnd.troubled` made of a person's first window, last window, or both.
        marks: By which a copy of its usable recordings is known.
        extra: The entry's further columns.
        forged: What `forge` made at the same ends.
        attacks: On a person's first entry, the cohort's forgeries of them, for a `fit_margin`.
    """

    person: str
    session: str
    name: str
    windows: Windows
    fingerprint: str | None
    sensor: str = ""
    troubled: list[dict[str, Windows]] = field(default_factory=list)
    marks: Marks = field(default_factory=dict)
    extra: Mapping[str, str] = field(default_factory=dict)
    forged: list[Forged] = field(default_factory=list)
    attacks: list[Windows] = field(default_factory=list)

    @property
    def copies(self) -> list[tuple[str, Windows]]:
        """The troubled copies of both ends, each after its trouble's name."""
        return [pair for end in self.troubled for pair in end.items()]


def extract(
    front_end: FrontEnd,
    cohort: Cohort,
    runner: Runner,
    backgrounds: Iterable[Iterable[str]] = (),
    *,
    lasting: bool = False,
    earlier: FrontEnd | None = None,
) -> tuple[FrontEnd, list[Extracted]]:
    """Configure the front end on a few of the cohort's samples, and `extract_with` it.

    Args:
        front_end: Unconfigured.
        cohort: The people.
        runner: How to run it.
        backgrounds: The people of each model that will be fitted, for their copies.
            Simulated people get none, since their model never meets a real recording.
        lasting: Whether the model may be stored, and so has to `watch` a user's code.
        earlier: A configured one to `follow`.
    """
    front_end.check_ranges()
    entries = list(cohort)
    prints = _fingerprints(entries, runner)
    (front_end,) = runner.map(
        partial(_configure, front_end, lasting),
        [entries],
        "Reading",
        key=lambda _: [front_end, lasting, prints] if all(prints) else None,
        threads=True,
    )
    if earlier is not None:
        front_end.follow(earlier)
    front_end.simulated_ = cohort.simulated
    troubled = {person for people in backgrounds for person in troubled_people(people)}
    extracted = extract_with(front_end, cohort, runner, () if cohort.simulated else troubled)
    return front_end, _with_attacks(extracted, front_end, cohort, runner)


def _with_attacks(
    extracted: list[Extracted], front_end: FrontEnd, cohort: Cohort, runner: Runner
) -> list[Extracted]:
    """Each forgery goes with its victim, so it teaches only models whose background they are in."""
    matchers = map(make_matcher, front_end.modalities_.values())
    if not cohort.attacks or not any(hasattr(matcher, "fit_margin") for matcher in matchers):
        return extracted
    forgeries = Cohort(replace(entry, extra={}) for entry in cohort.attacks)
    by_victim: dict[str, list[Extracted]] = {}
    for one in extract_with(front_end, forgeries, runner, distinct=False):
        by_victim.setdefault(one.person, []).append(one)
    for row, sample in enumerate(extracted):
        if made := by_victim.pop(sample.person, None):
            # Cached scores depend on the forgeries too.
            prints = [one.fingerprint or "" for one in (sample, *made)]
            joint = " ".join(prints) if all(prints) else None
            extracted[row] = replace(sample, fingerprint=joint, attacks=[m.windows for m in made])
    return extracted


def extract_with(
    front_end: FrontEnd,
    cohort: Cohort,
    runner: Runner,
    troubled: Collection[str] = (),
    *,
    distinct: bool = True,
    marked: bool = False,
) -> list[Extracted]:
    """Every entry's windows, with troubled and forged copies for these people.

    With `distinct`, material that stands in two sessions is refused. With that or with `marked`,
    each sample has its `marks`.
    """
    entries, marked = list(cohort), marked or distinct
    prints = _fingerprints(entries, runner)
    firsts, lasts = ({e.person: e for e in order} for order in (entries[::-1], entries))
    places = {0: firsts, -1: lasts}
    ends = [
        [end for end, at in places.items() if e.person in troubled and at[e.person] is e]
        for e in entries
    ]
    results = runner.map(
        partial(_extract, front_end, marked),
        list(zip(entries, ends, prints, strict=True)),
        "Extracting features",
        key=lambda job: job[2] and [front_end, marked, job[2], job[1] and [job[0].person, *job[1]]],
    )
    extracted = []
    for entry, mark, (packed, copies, forged, marks) in zip(entries, prints, results, strict=True):
        windows, copies = _unpacked(packed), _each(_unpacked, copies)
        who = entry.person, entry.session, entry.name
        extracted.append(
            Extracted(*who, windows, mark, entry.sensor, copies, marks, entry.extra, forged)
        )
    if distinct:
        refuse_copies(extracted)
    return extracted


def troubled_people(people: Iterable[str]) -> list[str]:
    """Those of a background whose recordings are copied. One more person changes at most one."""
    return sorted(people, key=lambda person: zlib.crc32(person.encode()))[:_MOST_TROUBLED]


def sources_in(cohort: Cohort) -> list[str]:
    """The modality names that a cohort's samples hold, going by its first two people."""
    found = [s for entry in cohort.subset(cohort.people[:2]) for s in load(entry)[0]]
    return [name for name in MODALITIES.names() if name in found]


def load(entry: Entry) -> list[Sample]:
    """An entry's sample as plain mappings: one, or one for each of MNE's epochs."""
    return list(as_sample(entry.load()))


def _fingerprints(entries: Sequence[Entry], runner: Runner) -> list[str | None]:
    return [e.fingerprint() if runner.cache and e.fingerprint else None for e in entries]


def _configure(front_end: FrontEnd, lasting: bool, entries: Sequence[Entry]) -> FrontEnd:
    _announce(front_end)
    examples: list[Sample] = []
    for entry in evenly(entries, _EXAMPLES):
        signals = (one for s in examples for one in s.values() if isinstance(one, Signal))
        if sum(signal.data.size for signal in signals) < _EXAMPLE_VALUES:
            examples.append(load(entry)[0])
    # An even spread may step over all rows of one sensor.
    modalities = front_end.modalities.values()
    for entry in entries:
        lacking = [m for m in modalities if not any(holds(s, m) for s in examples)]
        if not lacking:
            break
        sample = load(entry)[0]
        examples += [sample] if any(holds(sample, modality) for modality in lacking) else []
    front_end.configure(examples)
    if lasting:
        front_end.watch(examples)
    return front_end


def _extract(
    front_end: FrontEnd, marked: bool, job: tuple[Entry, list[int], object]
) -> tuple[Any, Any, Any, Any]:
    """An entry's windows and copies as plain data that the cache can hold, and its marks."""
    _announce(front_end)
    entry, ends, _ = job
    samples = load(entry)
    try:
        windows = pool([front_end.observe(sample) for sample in samples])
    except BiochordError as error:
        error.args = (f"{entry.name}: {error}",)
        raise
    chosen = [(samples[end], end, entry.person) for end in ends]
    return (
        _packed(windows),
        _each(_packed, [front_end.troubled(*one) for one in chosen if front_end.troubles]),
        [forge(front_end, *one) for one in chosen if front_end.forgeries],
        _marks(front_end, samples, windows) if marked else {},
    )


def _each(change: Callable[[Any], Any], ends: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{name: change(windows) for name, windows in end.items()} for end in ends]


def _packed(windows: Windows) -> dict[str, list[Any]]:
    """Features as a tuple of their fields, and a refusal as a list of its text and its cause."""

    def pack(seen: Features | str) -> Any:
        if isinstance(seen, str):
            return [str(seen), Refusal(seen).cause.value]
        return tuple(vars(seen).values())

    return {label: [*map(pack, found)] for label, found in windows.items()}


def _unpacked(packed: dict[str, list[Any]]) -> Windows:
    def unpack(seen: Any) -> Features | str:
        return Refusal(seen[0], Cause(seen[1])) if isinstance(seen, list) else Features(*seen)

    return {label: [*map(unpack, found)] for label, found in packed.items()}


def _announce(front_end: FrontEnd) -> None:
    """Tell a worker process of plug-ins that were registered in a notebook, for the readers."""
    for modality in front_end.modalities.values():
        for sensor in sensors_of(modality):
            if sensor.name not in MODALITIES.names():
                MODALITIES.register(sensor.name, type(sensor))


def _marks(front_end: FrontEnd, samples: Sequence[Sample], windows: Windows) -> Marks:
    # Two flat lines are no copies of each other.
    found = [(source, recording_marks(one)) for source, one in used(front_end, samples, windows)]
    unmarked = {source for source, marks in found if not marks}
    features = [
        feature_marks(values)
        for label in windows
        if unmarked.issuperset(front_end.sources([label]))
        for values in usable_values(windows, label)
    ]
    return merge([*(marks for _, marks in found), *features])


def refuse_copies(extracted: Sequence[Extracted]) -> None:
    """Raise `InputError` if a recording, or a stretch or copy of it, stands in two sessions."""
    numbers: dict[tuple[str, str], int] = {}
    sessions = [numbers.setdefault((s.person, s.session), len(numbers)) for s in extracted]
    if pair := find_copy([sample.marks for sample in extracted], np.array(sessions)):
        first, second = (extracted[index] for index in pair)
        raise InputError(
            f"{first.name} (person {first.person}) and {second.name} (person {second.person}) "
            "hold the same recording, in whole or in part, which would falsify the error rates. "
            "Remove one, or cut them so that they do not overlap."
        )


def guarded(front_end: FrontEnd) -> dict[str, list[Modality]]:
    """For each label that needs a detector, its sensors that declare forgers.

    A fusion of the other modalities is guarded by their detectors.
    """
    found = {
        label: [sensor for sensor in sensors_of(modality) if sensor.forgers()]
        for label, modality in front_end.modalities_.items()
        if label not in front_end.joints or front_end.joints[label].members
    }
    return {label: sensors for label, sensors in found.items() if sensors}


def forge(front_end: FrontEnd, sample: Sample, end: int, seed: str) -> Forged:
    """Forge a sample's first (0) or last (-1) windows in every declared way, a sensor at a time."""
    forged: Forged = {}
    for (label, sensors), count in product(guarded(front_end).items(), _STOLEN_WINDOWS[end]):
        stolen = front_end.at_end(sample, end, count)
        if not holds(stolen, front_end.modalities_[label]):
            continue
        for sensor, forger in ((one, forger) for one in sensors for forger in one.forgers()):
            draw = zlib.crc32(f"{seed} {end} {count} {forger.name}".encode())
            # What cannot be forged teaches nothing.
            with contextlib.suppress(InputError, UnusableError):
                made = forger.apply(sensor.take(stolen), np.random.default_rng(draw))
                own = (made if one is sensor else one.take(stolen) for one in sensors)
                cues = map(partial(_cues, front_end), sensors, own)
                rows = [(forger.name, np.hstack(row)) for row in zip(*cues, strict=False)]
                forged.setdefault(label, []).extend(rows)
    return forged


def _cues(front_end: FrontEnd, sensor: Modality, recording: Any) -> list[Array]:
    found = (cues_of(sensor, piece) for piece in front_end.pieces(sensor, recording))
    return [cues for cues in found if cues.size]
