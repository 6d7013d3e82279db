"""Cohorts of people who do not exist: simulated ones, and chimeric ones.

Simulated people are for trying the toolkit without data, and support no claim of accuracy. Chimeric
people are strangers from separate data sets, paired up as if they were one person.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, zip_longest

import numpy as np

from biochord.datasets.cohort import Cohort, Entry, as_cohort
from biochord.datasets.entries import joint_entry
from biochord.errors import InputError
from biochord.modalities.base import Modality
from biochord.modalities.plugins import by_label
from biochord.signals import Sample

SENSORS = ("eeg", "ecg", "keystroke", "voice", "gait", "eog")


def simulated(
    people: int = 36,
    modalities: Sequence[str | Modality] = SENSORS,
    *,
    sessions: int = 2,
    seconds: float = 20.0,
    dropouts: float = 0.0,
    seed: int = 0,
) -> Cohort:
    """People whose traits last, and whose recordings change from session to session.

    Each sample is made when it is needed, and is the same every time.

    Args:
        people: How many. Their ids are "p001", "p002" and so on.
        modalities: Any that have a `simulate` method, plug-ins too.
        sessions: Per person, named "1", "2" and so on, with one sample each.
        seconds: The length of a recording.
        dropouts: The share of continuous recordings in whose last third the sensor came loose.
        seed: Another seed gives other people.

    Examples:
        >>> simulated(12, ["eeg", "ecg"])
        Cohort(12 people, 24 sessions, 24 samples, simulated)
    """
    sensors = list(by_label(modalities).values())

    def sample(person: int, session: int) -> Sample:
        made = {}
        for sensor in sensors:
            traits = [seed, zlib.crc32(sensor.name.encode()), person]
            lasting, passing = map(np.random.default_rng, (traits, [*traits, session]))
            recording = sensor.simulate(lasting, passing, seconds)
            if sensor.continuous and passing.random() < dropouts:
                recording.data[:, 2 * recording.data.shape[1] // 3 :] = 0
            made[sensor.sources[0]] = recording
        return made

    width = max(len(str(people)), 3)
    ids = {person: f"p{person:0{width}}" for person in range(1, people + 1)}
    entries = [
        Entry(name, str(session), f"{name}/{session}", partial(sample, person, session))
        for person, name in ids.items()
        for session in range(1, sessions + 1)
    ]
    return Cohort(entries, caveats=["simulated"])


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
