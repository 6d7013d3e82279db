"""Chimeric people: strangers from separate data sets, paired up as if they were one person."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

from biochord.datasets.cohort import Cohort, as_cohort
from biochord.datasets.entries import Entry, joint_extra, joint_sensor
from biochord.errors import InputError
from biochord.signals import Sample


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
    if isinstance(cohorts, Mapping):
        cohorts = [_only(sensor, as_cohort(cohort)) for sensor, cohort in cohorts.items()]
    if len(cohorts) < 2:
        raise InputError("Chimeric people need two or more cohorts.")
    rng, pools = np.random.default_rng(seed), []
    for number, cohort in enumerate(cohorts, 1):
        everyone = [list(own) for _, own in groupby(as_cohort(cohort), lambda entry: entry.person)]
        people = [own for own in everyone if len({entry.session for entry in own}) > 1]
        if not people:
            raise InputError(f"Nobody in cohort {number} has two sessions, as pairing needs.")
        pools.append([people[index] for index in rng.permutation(len(people))])
    entries = [entry for partners in zip(*pools, strict=False) for entry in _merged(partners)]
    caveats = ["chimeric", *(caveat for cohort in cohorts for caveat in cohort.caveats)]
    if attacks := sum(len(cohort.attacks) for cohort in cohorts):
        caveats.append(f"{attacks:,} forgeries were left out when these people were paired.")
    return Cohort(entries, caveats=list(dict.fromkeys(caveats)))


def _merged(partners: Sequence[list[Entry]]) -> Iterator[Entry]:
    person = "+".join(own[0].person for own in partners)
    first = [[entry for entry in own if entry.session == own[0].session] for own in partners]
    later = [[entry for entry in own if entry.session != own[0].session] for own in partners]
    enrolment = "+".join(own[0].session for own in partners)
    for parts in zip_longest(*first):
        yield _entry(person, enrolment, [part for part in parts if part])
    for parts in zip(*later, strict=False):
        yield _entry(person, "+".join(part.session for part in parts), parts)


def _entry(person: str, session: str, parts: Sequence[Entry]) -> Entry:
    name = f"chimeric {person}: {' + '.join(part.name for part in parts)}"
    known = all(part.fingerprint for part in parts)
    fingerprint = partial(_fingerprint, parts, "") if known else None
    sensor = joint_sensor(part.sensor for part in parts)
    extra = joint_extra([part.extra for part in parts])
    return Entry(person, session, name, partial(_load, parts), fingerprint, sensor, extra)


def _only(sensor: str, cohort: Cohort) -> Cohort:
    entries = (
        replace(
            entry,
            load=partial(_load, [entry], sensor),
            fingerprint=partial(_fingerprint, [entry], sensor) if entry.fingerprint else None,
        )
        for entry in (*cohort, *cohort.attacks)
    )
    return Cohort(entries, caveats=cohort.caveats)


def _load(parts: Sequence[Entry], sensor: str = "") -> Sample:
    """These entries as one sample; or only this sensor of it."""
    merged: dict[str, Any] = {}
    for part in parts:
        sample = part.load()
        if twice := merged.keys() & sample.keys():
            raise InputError(
                f"Two of the paired cohorts hold {min(twice)}. Say what to take from each, as in "
                'chimeric({"eeg": first, "ecg": second}).'
            )
        merged.update(sample)
    if sensor and sensor not in merged:
        raise InputError(f"{parts[0].name} holds no {sensor}, only {', '.join(merged)}.")
    return {sensor: merged[sensor]} if sensor else merged


def _fingerprint(parts: Sequence[Entry], sensor: str) -> str:
    return sensor + "+".join(part.fingerprint() for part in parts if part.fingerprint)
