"""Chimeric people: strangers from separate data sets, paired up as if they were one person."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, zip_longest

import numpy as np

from biochord.datasets.cohort import Cohort, as_cohort
from biochord.datasets.entries import Entry, joint_entry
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
    modalities = list(cohorts) if isinstance(cohorts, Mapping) else [""] * len(cohorts)
    cohorts = list(cohorts.values()) if isinstance(cohorts, Mapping) else cohorts
    if len(cohorts) < 2:
        raise InputError("Chimeric people need two or more cohorts.")
    rng, pools = np.random.default_rng(seed), []
    for number, (cohort, only) in enumerate(zip(cohorts, modalities, strict=True), 1):
        taken = (_narrowed(entry, only) if only else entry for entry in as_cohort(cohort))
        everyone = [list(own) for _, own in groupby(taken, lambda entry: entry.person)]
        people = [own for own in everyone if len({entry.session for entry in own}) > 1]
        if not people:
            raise InputError(f"Nobody in cohort {number} has two sessions, as pairing needs.")
        pools.append([people[index] for index in rng.permutation(len(people))])
    entries = [one for partners in zip(*pools, strict=False) for one in _merged(partners)]
    caveats = ["chimeric", *(caveat for cohort in cohorts for caveat in cohort.caveats)]
    if attacks := sum(len(cohort.attacks) for cohort in cohorts):
        caveats.append(f"{attacks:,} forgeries were left out when these people were paired.")
    return Cohort(entries, caveats=list(dict.fromkeys(caveats)))


def _merged(partners: Sequence[list[Entry]]) -> Iterator[Entry]:
    person = "+".join(own[0].person for own in partners)
    first = [[entry for entry in own if entry.session == own[0].session] for own in partners]
    later = [[entry for entry in own if entry.session != own[0].session] for own in partners]
    enrolment = "+".join(own[0].session for own in partners)
    for samples in zip_longest(*first):
        yield _entry(person, enrolment, [one for one in samples if one])
    for samples in zip(*later, strict=False):
        yield _entry(person, "+".join(one.session for one in samples), samples)


def _entry(person: str, session: str, parts: Sequence[Entry]) -> Entry:
    name = f"chimeric {person}: {' + '.join(part.name for part in parts)}"
    advice = 'Say what to take from each cohort, as in chimeric({"eeg": first, "ecg": second}).'
    return joint_entry(person, session, name, parts, advice)


def _narrowed(entry: Entry, only: str) -> Entry:
    fingerprint = partial(_fingerprint, entry.fingerprint, only) if entry.fingerprint else None
    return replace(entry, load=partial(_load, entry, only), fingerprint=fingerprint)


def _load(entry: Entry, only: str) -> Sample:
    if only not in (sample := entry.load()):
        raise InputError(f"{entry.name} holds no {only}, only {', '.join(sample)}.")
    return {only: sample[only]}


def _fingerprint(whole: Callable[[], str], only: str) -> str:
    return only + whole()
