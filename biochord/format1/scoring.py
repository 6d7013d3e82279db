"""What only models of format 1 score with: their one check, and their voice method."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from biochord.arrays import Array, unit_length
from biochord.component import Component
from biochord.decision import Cause
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.trials import Assessment
from biochord.matching.base import Template, Values, VectorMatcher, as_rows
from biochord.matching.cohort_norm import CohortNorm
from biochord.modalities.voice.bands import cepstral_covariance
from biochord.modalities.voice.speech import FREQUENCIES, Speech, reaches
from biochord.pipeline.calibration.terms import LIKE_EVERYONE
from biochord.pipeline.front_end import Windows
from biochord.pipeline.gallery import Peers, Templates
from biochord.pipeline.model import Model

# Other enrolled people whose median score is taken, and the most who are compared at all.
_ANY_OTHERS, _MOST_OTHERS = 12, 48
# So many of them above the threshold raise it.
_RIVALS = 5
_DOUBLINGS = 8

_SHARED_ROOM_PENALTY = 0.3
# In standard deviations of impostor scores.
_LARGEST_PENALTY = 3.0


class Model1(Model):
    """Raises the threshold for a probe that matches other enrolled people too well.

    Attributes:
        calibration_: The rule, on whose fused scores it works.
        stranger_: The median fused score of impostors.
    """

    calibration_: CalibratedRule
    stranger_: float

    def compare(
        self,
        claims: Sequence[tuple[str, Templates]],
        probes: Sequence[Windows],
        peers: Peers | None = None,
        *,
        scored: bool = True,
    ) -> Assessment:
        """As for `Model`, but all of the claims are one person's."""
        compared = super().compare(claims, probes, scored=scored)
        means = compared.over_references().scores
        decided = self.calibration_.decide(means, compared.quality)
        if peers is None or not decided.accepted.any():
            return compared
        others = [("", one) for one in peers.fetch(peers.any_others(claims[0][0], _MOST_OTHERS))]
        rivals = super().compare(others, probes).scores if others else means[:, None][:, :0]
        for row in np.flatnonzero(decided.accepted):
            claim = np.where(decided.consulted[row], means[row], np.nan)[None]
            if rise := self._rise(claim, rivals[row], compared.quality[[row]]):
                penalty = self._penalty(claim, compared.quality[[row]], rise)
                compared.penalty[row] = penalty * compared.enrolled
                compared.cause[row] = Cause.CONDITIONS.code * compared.enrolled
                compared.advice[row] = LIKE_EVERYONE
        return compared

    def _rise(self, claim: Array, others: Array, quality: Array) -> float:
        """On the fused scale: by the middle one of a dozen people, or by the best few of many."""
        like_claim = np.where(np.isnan(claim), np.nan, others)
        copies = np.isclose(like_claim, claim, rtol=1e-3, equal_nan=True).all(axis=1)
        fused = np.where(copies, np.nan, self.calibration_.rank(like_claim, quality))
        few, many = (np.sort(s[np.isfinite(s)]) for s in (fused[:_ANY_OTHERS], fused))
        if len(few) < 2:
            return 0.0
        # The way from a typical stranger to the threshold is the one scale that all rules share.
        rule = self.calibration_
        deviation = float((rule.cut_ - self.stranger_) / ndtri(1 - min(rule.far, 0.1)))
        excess, chance = few[(len(few) - 1) // 2] - self.stranger_, deviation / math.sqrt(len(few))
        rise = excess + chance if excess > 1.1 * chance + deviation / 4 else 0.0
        # So many people above the threshold are no accident: they share a sensor or a trouble.
        if len(many) > _ANY_OTHERS and many[-_RIVALS] >= rule.cut_:
            rise = max(rise, many[-_RIVALS] - self.stranger_)
        return float(rise)

    def _penalty(self, claim: Array, quality: Array, rise: float) -> Array:
        """What to take off each modality's score for the fused one to fall by so much."""
        rule, steps = self.calibration_.rule_, self.calibration_.rule_.normaliser_.scale_
        (fused,) = rule.fuse(claim, quality)
        penalty: Array = steps * rise / ((fused - rule.fuse(claim - steps, quality)[0]) or rise)
        # That is exact for sums and votes. A curved rule may need more.
        for _ in range(_DOUBLINGS):
            if rule.fuse(claim - np.abs(penalty), quality)[0] > fused - 0.999 * rise:
                penalty = 2 * penalty
        return np.abs(penalty)


class RoomCovariances(Component):
    """For each band, a row as recorded and then a row for each worse room."""

    def __call__(self, speech: Speech) -> Values:
        versions = [speech, *_in_worse_rooms(speech)]
        wide = np.array([cepstral_covariance(each, highest=7700, count=24) for each in versions])
        narrow = np.array([cepstral_covariance(each, highest=3700, count=18) for each in versions])
        # Format 1 looked only as far as 7.2 kHz, and so let any two MP3 files match.
        return {"narrow": narrow, "wide": wide * reaches(speech, 7700)}


def _in_worse_rooms(speech: Speech) -> Iterator[Speech]:
    """The same speech with hiss, with rumble, with echo and with chatter, added to its spectra."""
    from scipy.signal import lfilter

    power, spoken = speech.power, speech.power[speech.spoken]
    # Under a Hann window, neighbouring bins of noise move together.
    flicker = np.random.default_rng(0).standard_exponential((len(power), 129), dtype=np.float32)
    flicker = flicker.repeat(2, axis=1)[:, : len(FREQUENCIES)]
    rumble = 1 / (1 + (FREQUENCIES / 300) ** 2)
    # Other voices: this one backwards, from four starts, each with another vocal tract length.
    others = [
        np.resize(np.roll(spoken[::-1], i * len(spoken) // 4, axis=0), power.shape).take(
            (np.arange(len(FREQUENCIES)) * stretch).astype(int), axis=1, mode="clip"
        )
        for i, stretch in enumerate((0.85, 0.95, 1.08, 1.2))
    ]
    hiss, chatter = 0.015 * flicker, 0.03 * np.mean(others, axis=0)
    for noise in (hiss, 0.03 * flicker * rumble / rumble.mean(), chatter):
        audible = speech.spoken & (power.mean(axis=1) > 0.6 * noise.mean())
        yield speech._replace(power=power + noise, spoken=audible)
    yield speech._replace(power=power + 0.1 * flicker * lfilter([0, 0, 1], [1, -0.72], power, 0))


class RoomProjection(VectorMatcher):
    """A whitened cosine with S-norm, without the directions in which rooms move the features.

    A sample's first row is as recorded, and its other rows are copies in worse rooms. The main
    axes of their differences are projected out (Solomonoff, Campbell and Boardman 2005). Two
    samples that lie far along the same axes share more than was removed, so that is taken off
    their score. Otherwise any two noisy recordings would match.
    """

    axes_: Array
    mean_: Array
    cosine_: CohortNorm

    def embed(self, samples: Sequence[Values]) -> Array:
        return self.cosine_.embed(self._split(samples)[0])

    def enroll(self, samples: Sequence[Values]) -> Template:
        """The template of the cosine, then the mean place along the room axes."""
        voices, rooms = self._split(samples)
        agreement = np.linalg.norm(unit_length(np.array(voices)).mean(axis=0))
        return np.concatenate([self.cosine_.enroll(voices), rooms.mean(axis=0) / agreement])

    def compare(self, templates: Sequence[Template], probes: Sequence[Values]) -> Array:
        stacked, (voices, rooms) = np.asarray(templates), self._split(probes)
        own: Template = stacked[:, : -len(self.axes_)]
        shared = np.maximum(rooms @ stacked[:, -len(self.axes_) :].T, 0)
        cosine_spread = self.cosine_.z_prior_[1] ** 0.5
        penalty = np.minimum(shared * (_SHARED_ROOM_PENALTY / cosine_spread), _LARGEST_PENALTY)
        scores: Array = self.cosine_.compare(own, voices) - penalty
        return scores

    def _split(self, samples: Sequence[Values]) -> tuple[list[Values], Array]:
        """What is left off the room axes, and the place along them relative to its length."""
        centred = np.array([as_rows(sample)[0] for sample in samples]) - self.mean_
        rooms = centred @ self.axes_.T
        voices = centred - rooms @ self.axes_
        return list(voices), rooms / (np.linalg.norm(voices, axis=1, keepdims=True) + 1e-9)
