"""A cheap made-up sensor, so that tests of the core need no real modality."""

import numpy as np

import biochord as bc
from biochord.fusion.trials import Assessment, Trials
from biochord.pipeline.calibration import terms

RATE = 100


class Tones(bc.Modality):
    """Each person has their own loudness in thirty tones."""

    name = "tones"

    def extract(self, recording):
        wave = recording.data[0]
        if len(wave) < RATE or not np.isfinite(wave).all():
            raise bc.UnusableError("Record a whole second.")
        seconds = wave[: len(wave) // RATE * RATE].reshape(-1, RATE)
        spectra = np.abs(np.fft.rfft(seconds))
        if spectra[:, 1:31].mean() < 3 * spectra[:, 31:].mean():
            raise bc.UnusableError("Only noise; press harder.")
        return np.log(spectra[:, 1:31])

    def simulate(self, person, session, seconds):
        loudness = np.exp(0.4 * person.normal(size=30) + 0.3 * session.normal(size=30))
        time = np.arange(round(seconds * RATE)) / RATE
        wave = loudness @ np.sin(2 * np.pi * np.arange(1, 31)[:, None] * time)
        return bc.Signal(wave + session.normal(size=len(time)), RATE, "mV")


class Hums(Tones):
    name = "hums"


def cohort(people=24, **options):
    return bc.datasets.simulated(people, [Tones(), Hums()], **{"seconds": 6} | options)


def authenticator(**options):
    return bc.Authenticator([Tones(), Hums()], **{"far": 0.01, "window": 2} | options)


def noise(seconds=6):
    return bc.Signal(np.random.default_rng(0).normal(size=seconds * RATE), RATE, "mV")


def normal_trials(people, separations, seed=0, probes=2):
    """Independent unit-normal scores, with each modality's genuine mean at its separation."""
    actual, claimed = np.divmod(np.tile(np.arange(people**2), probes), people)
    scores = np.random.default_rng(seed).normal(size=(len(actual), len(separations)))
    scores += np.outer(actual == claimed, separations)
    everywhere = np.ones_like(scores)
    return Trials(claimed, actual, actual, scores, everywhere, everywhere.astype(bool))


def assessed(scores, quality, findings):
    """An assessment from a penalty or a `Cause` for each score."""
    findings = np.array(findings, object).reshape(np.shape(scores))
    cause = np.vectorize(lambda one: getattr(one, "code", 0), [np.uint8])(findings)
    return Assessment(scores, quality, np.where(cause, 0, findings).astype(np.float32), cause)


def calibrate_as(monkeypatch, finding):
    """Replaces the calibration by `finding(known)`: an amount, or None for an unusable pair."""

    def shift(known, probes, *_, **__):
        amount, count = finding(known), len(probes.chances)
        parts = amount or 0.0, amount is None, np.array("Spoiled.", object)
        return terms.Shift(*(np.full(count, part) for part in parts))

    monkeypatch.setattr(terms, "threshold_shift", shift)
