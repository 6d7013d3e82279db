"""Cepstral features of speech, and the matcher that compares them on the widest shared band."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.fft import dct

from biochord.arrays import Array, unit_length
from biochord.component import Count, NonNegative
from biochord.matching.base import Ids, Samples, Template, Values, VectorMatcher, as_rows
from biochord.matching.blocks import BlockScores, block
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.distinctive import Distinctive
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.voice.speech import FREQUENCIES, RATE, Speech, reaches, triangles

# Each band's top in Hz, its cepstra, and its weight in `embed`: a telephone's, what MP3 and calling
# software keep, and nearly all that 16 kHz holds.
_BANDS = {"narrow": (3700, 18, 1), "wide": (6900, 24, 3), "full": (7700, 24, 3)}
_FILTER_SPACING_HZ = 118
# Added to each filter's share of the mean energy, so that digital silence has a logarithm.
_ENERGY_FLOOR = 3e-7
# Added to the covariance's eigenvalues, since a short utterance estimates the small ones badly.
_RIDGE = 0.2
_SHRINKAGE = 0.6


def mfcc_frames(speech: Speech) -> Array:
    """20 MFCCs and their slopes for each frame of speech, less their mean (frames x 40)."""
    import librosa

    mel = librosa.feature.melspectrogram(S=speech.power.T, sr=RATE, n_mels=40, fmin=60, fmax=7600)
    cepstra = librosa.feature.mfcc(S=librosa.power_to_db(mel), n_mfcc=20).T
    frames = _with_slopes(cepstra)[speech.spoken]
    centred: Array = (frames - frames.mean(axis=0)).astype(np.float32)
    return centred


def cepstral_covariance(speech: Speech, highest: float, count: int) -> Array:
    """How the spectrum moves in speech, as log(C + 0.2 I) in a vector of count (2 count + 1).

    C is the covariance of `count` cepstra and their slopes, from evenly spaced bands up to
    `highest` Hz. A microphone or a gain adds a constant to cepstra, so C does not see it. The
    matrix logarithm makes plain distances suit covariances (Arsigny et al. 2006).
    """
    spacing = _FILTER_SPACING_HZ
    filters = triangles(FREQUENCIES, np.arange(40 + spacing, highest - spacing, spacing), spacing)
    energy = speech.power @ filters.astype(np.float32)
    logs = np.log(energy / energy[speech.spoken].mean() + _ENERGY_FLOOR)
    # Higher cepstra vary less; this lifter gives all a variance near 1.
    cepstra = dct(logs, norm="ortho")[:, :count] * (np.arange(1, count + 1) / 30) ** 0.7
    variances, axes = np.linalg.eigh(np.cov(_with_slopes(cepstra)[speech.spoken].T))
    logarithm = axes * np.log(variances + _RIDGE) @ axes.T
    # Each term off the diagonal stands for two.
    weighted = logarithm * np.sqrt(2 - np.eye(2 * count))
    vector: Array = weighted[np.triu_indices(2 * count)].astype(np.float32)
    return vector


def _with_slopes(cepstra: Array) -> Array:
    padded = np.pad(cepstra, ((2, 2), (0, 0)), mode="edge")
    return np.hstack([cepstra, padded[4:] - padded[:-4]])


def band_covariances(speech: Speech) -> dict[str, Array]:
    """The `cepstral_covariance` of each band, with zeros for one that the sound does not fill."""
    return {
        band: cepstral_covariance(speech, top, count) * (band == "narrow" or reaches(speech, top))
        for band, (top, count, _) in _BANDS.items()
    }


@dataclass(eq=False, repr=False, kw_only=True)
class WidestBand(VectorMatcher):
    """A whitened cosine with S-norm, on the widest of the `band_covariances` that both sides fill.

    On a band that they lack, any two samples would match, and neither would match its own
    speaker's fuller enrolment. S-norm puts the bands on one scale. A band is used only if at least
    a third of the background has it.

    Args:
        rank: As for `WhitenedCosine`.
        shared: How many directions that many speakers share to damp, as `Distinctive` does.
        top: As for `CohortNorm`: compare with only this many of the most similar voices.
        slopes: The weight of the covariances that involve slopes, which a room's echo smears.
            0 leaves them out.
    """

    rank: Count | None = None
    shared: Count | None = None
    top: Count | None = None
    slopes: NonNegative = 1.0

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.matchers_: dict[str, VectorMatcher] = {}
        self.sizes_: dict[str, int] = {}
        for band in _BANDS:
            present = np.flatnonzero(_has(samples, band)).tolist()
            if 3 * len(present) >= len(samples):
                values = self._band([samples[i] for i in present], band)
                white = WhitenedCosine(shrinkage=_SHRINKAGE, standardize=False, rank=self.rank)
                damped = Distinctive(white, rank=self.shared) if self.shared else white
                cosine = CohortNorm(damped, top=self.top)
                self.matchers_[band] = cosine.fit(values, [people[i] for i in present])
                self.sizes_[band] = len(self.matchers_[band].enroll(values[:1]))
        return self

    def embed(self, samples: Samples) -> Array:
        """The bands joined. The wider ones, where there are any, carry most of the length."""
        parts = []
        for band, matcher in self.matchers_.items():
            weights = _has(samples, band)[:, None] * _BANDS[band][2]
            parts.append(matcher.embed(self._band(samples, band)) * weights)
        return unit_length(np.hstack(parts))

    def enroll(self, samples: Samples) -> Template:
        """The bands' templates end to end, with zeros for a band that no sample has."""
        parts = []
        for band, matcher in self.matchers_.items():
            present = [sample for sample in samples if _has([sample], band)[0]]
            parts.append(matcher.enroll(self._band(present or samples, band)) * bool(present))
        return np.concatenate(parts)

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        stacked, start = np.asarray(templates), 0
        scores = np.full((len(probes), len(stacked)), np.nan, np.float32)
        for band, matcher in self.matchers_.items():
            values, end = self._band(probes, band), start + self.sizes_[band]
            own: Template = stacked[:, start:end]
            both = _has(probes, band)[:, None] & (own[:, 0] != 0)
            scores, start = np.where(both, matcher.compare(own, values), scores), end
        return scores

    def _band(self, samples: Samples, band: str) -> list[Values]:
        count = _BANDS[band][1]
        # The matrix has the cepstra first, and then their slopes.
        weights = np.where(np.triu_indices(2 * count)[1] < count, 1, self.slopes).astype(np.float32)
        return [(as_rows(values) * weights)[:, weights > 0] for values in block(samples, band)]


class BandsAndPitch(BlockScores):
    """`BlockScores` that asks `Voice` for the blocks of its default: "cepstra" and "pitch"."""

    needs = "native"


def _has(samples: Samples, band: str) -> Array:
    return np.array([as_rows(values).any() for values in block(samples, band)])
