"""Cheap made-up sensors, and users who always match themselves and never each other."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pytest

import biochord as bc

RATE = 100
only_sqlite = pytest.mark.parametrize("place", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("place", ["postgres"], indirect=True)
_takes = itertools.count(1)


class Chord(bc.Modality):
    """Each person has their own loudness in ten tones."""

    name = "tones"

    def extract(self, recording):
        wave = recording.data[0]
        spectra = np.abs(np.fft.rfft(wave[: len(wave) // RATE * RATE].reshape(-1, RATE)))
        if not spectra[:, 1:11].mean() > 3 * spectra[:, 11:].mean():
            raise bc.UnusableError("Only noise; press harder.")
        return np.log(spectra[:, 1:11])

    def simulate(self, person, session, seconds):
        return _chord(
            0.4 * person.normal(size=10) + 0.15 * session.normal(size=10), session, seconds
        )


class Hum(Chord):
    name = "hums"


def fit(sensors=None, people=24, **options):
    sensors = sensors or [Chord(), Hum()]
    auth = bc.Authenticator(sensors, **{"far": 0.01, "window": 6} | options)
    return auth.fit(bc.datasets.simulated(people, sensors, seconds=12))


def _chord(shape, rng, seconds):
    time = np.arange(round(seconds * RATE)) / RATE
    wave = np.exp(shape) @ np.sin(2 * np.pi * np.arange(1, 11)[:, None] * time)
    return bc.Signal(wave + 0.5 * rng.normal(size=len(time)), RATE, "mV")


@dataclass
class Clock:
    now: float

    def time(self):
        return self.now

    monotonic = time


def _shape(person):
    """Three users at right angles, and strangers who are the opposite of all of them."""
    users = ["alice", "bob", "carol"]
    shapes = 0.5 * np.cos(2 * np.pi * np.outer([1, 2, 3], np.arange(10)) / 10 + 1)
    return shapes[users.index(person)] if person in users else -shapes.sum(axis=0) / 2


def sample(person, take=None, seconds=6):
    """A recording that was never made before, unless `take` repeats."""
    take = next(_takes) if take is None else take
    rng = np.random.default_rng([take, *person.encode()])
    return {source: _chord(_shape(person), rng, seconds) for source in ("tones", "hums")}


def towards_carol(share, take=0):
    shape = (1 - share) * _shape("alice") + share * _shape("carol")
    rng = np.random.default_rng([round(1000 * share), take])
    return {source: _chord(shape, rng, 6) for source in ("tones", "hums")}


def junk(seconds=6):
    noise = bc.Signal(np.random.default_rng(0).normal(size=seconds * RATE), RATE, "mV")
    return {"tones": noise, "hums": noise}


def crop(recorded, start=None, stop=None):
    return {source: signal.crop(start, stop) for source, signal in recorded.items()}


def failures(store, person="alice"):
    return store.status().loc[person, "failures"]


def sql(store, query, *values):
    """Run a statement as one who has the database and not the key."""
    with store.database.backend.connect(write=True) as tables:
        return tables.run(query, *values)


def keys_of(store):
    return re.findall("[0-9a-f]{64}", store.database.keys.file.read_text())


def row_name(store, kind, person):
    with store.database.transaction(write=False) as records:
        return records.name(kind, person)
