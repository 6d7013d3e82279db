"""Chimeric people: strangers from separate data sets, paired up as if they were one person."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

from biochord.datasets.cohort import Cohort, as_cohort
from biochord.datasets.entries import Entry, joint_extra, joint_sensor
from biochord.errors import InputError
from biochord.signals import Sample

# Entries to merge, each with the one modality to take from it, or "" for all.
Parts = list[tuple[Entry, str]]


def chimeric(cohorts: Sequence[Cohort] | Mapping[str, Cohort], *, seed: int = 0) -> Cohort:
    """Pair people at random across cohorts, each at most once, and merge their samples.

    The modalities of such people are independent, as a real person's need not be, so fusion may
    look better than it is. Every result from them carries the caveat "chimeric".

    Only people with two or more sessions are paired. Their first sessions become the first
    session. Later samples are paired in order until one person has no more, so none counts twice.
    Forgeries are left out, since nothing says what their maker would give the other sensors.

    Args:
        cohorts: Two or more cohorts with different modalities. A mapping such as
            `{"eeg": first, "ecg": second}` takes only that modality from each.
        seed: Decides who is paired with whom.

    Examples:
        >>> def cohort(sensor, people):
        ...     return Cohort.from_samples((p, s, {sensor: None}) for p in people for s in "12")
        >>> chimeric([cohort("ecg", "abc"), cohort("voice", "xy")], seed=1)
        Cohort(2 people, 4 sessions, 4 samples, chimeric)
    """
    modalities = list(cohorts) if isinstance(cohorts, Mapping) else [""] * len(cohorts)
    cohorts = list(cohorts.values()) if isinstance(cohorts, Mapping) else cohorts
    if len(cohorts) < 2:
        raise InputError("Chimeric people need two or more cohorts.")
    rng, pools = np.random.default_rng(seed), []
    for number, cohort in enumerate(cohorts, 1):
        everyone = [list(own) for _, own in groupby(as_cohort(cohort), lambda entry: entry.person)]
        people = [own for own in everyone if len({entry.session for entry in own}) > 1]
        if not people:
            raise InputError(f"Nobody in cohort {number} has two sessions, as pairing needs.")
        pools.append([people[index] for index in rng.permutation(len(people))])
    entries = [
        one for partners in zip(*pools, strict=False) for one in _merged(partners, modalities)
    ]
    caveats = ["chimeric", *(caveat for cohort in cohorts for caveat in cohort.caveats)]
    if attacks := sum(len(cohort.attacks) for cohort in cohorts):
        caveats.append(f"{attacks:,} forgeries were left out when these people were paired.")
    return Cohort(entries, caveats=list(dict.fromkeys(caveats)))


def _merged(partners: Sequence[list[Entry]], modalities: list[str]) -> Iterator[Entry]:
    person = "+".join(own[0].person for own in partners)
    first = [[entry for entry in own if entry.session == own[0].session] for own in partners]
    later = [[entry for entry in own if entry.session != own[0].session] for own in partners]
    enrolment = "+".join(own[0].session for own in partners)
    for samples in zip_longest(*first):
        parts = [(one, only) for one, only in zip(samples, modalities, strict=True) if one]
        yield _entry(person, enrolment, parts)
    for samples in zip(*later, strict=False):
        session = "+".join(one.session for one in samples)
        yield _entry(person, session, list(zip(samples, modalities, strict=True)))


def _entry(person: str, session: str, parts: Parts) -> Entry:
    entries = [entry for entry, _ in parts]
    name = f"chimeric {person}: {' + '.join(entry.name for entry in entries)}"
    fingerprint = partial(_fingerprint, parts) if all(e.fingerprint for e in entries) else None
    sensor = joint_sensor(entry.sensor for entry in entries)
    extra = joint_extra([entry.extra for entry in entries])
    return Entry(person, session, name, partial(_load, parts), fingerprint, sensor, extra)


def _load(parts: Parts) -> Sample:
    merged: dict[str, Any] = {}
    for entry, only in parts:
        sample = entry.load()
        if only and only not in sample:
            raise InputError(f"{entry.name} holds no {only}, only {', '.join(sample)}.")
        sample = {only: sample[only]} if only else sample
        if twice := merged.keys() & sample.keys():
            raise InputError(
                f"Two of the paired cohorts hold {min(twice)}. Say what to take from each, as in "
                'chimeric({"eeg": first, "ecg": second}).'
            )
        merged.update(sample)
    return merged


def _fingerprint(parts: Parts) -> str:
    return "+".join(only + entry.fingerprint() for entry, only in parts if entry.fingerprint)
