"""A made-up cohort, for trying the toolkit without data. It supports no claim of accuracy."""

import zlib
from collections.abc import Sequence
from functools import partial

import numpy as np

from biochord.datasets.cohort import Cohort, Entry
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
