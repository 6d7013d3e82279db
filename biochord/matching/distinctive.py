"""Vectors whose plain cosine needs no cohort statistics, for protected templates and keys."""

from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.component import Count, NonNegative, clone
from biochord.matching.base import Ids, Matcher, Samples, VectorMatcher
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.rows import evenly, group_by_person
from biochord.matching.whitening import WhitenedCosine, principal_axes

_MOST_PEOPLE, _MOST_SAMPLES_EACH = 200, 12  # What a fit reads, to bound its time.
_OWN_SHARE_KEPT = 0.9  # Of the variance that one person alone holds, which is not damped.


@dataclass(eq=False, repr=False)
class Distinctive(VectorMatcher):
    """Embeds by another matcher, then damps the directions that many people share.

    A direction that holds the share v of n background people's mean vectors is multiplied by
    (1 + damping u^2 max(v - 0.9/n, 0))^(-1/2). 1/n is what one person holds alone, which is spared
    since that person may enrol. Strangers who look alike mostly do so along a few directions.
    u is the share of a person's vector outside the span of other people's. Where it is small,
    as with few features, damping would leave little but noise.

    Args:
        matcher: Gives the vectors, as `embedder_of` finds them; the modality's own if None.
        damping: 0 leaves the vectors as they are.
        rank: Damp only this many directions, and only down to the next one.

    Attributes:
        matcher_: The fitted matcher that embeds.
        axes_: The principal axes of the people's mean vectors, (rank, dimensions).
        removed_: The share of a vector that is taken off along each axis, (rank,).

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(20, 40)), 2, axis=0)
        >>> samples = list(people + 0.2 * rng.normal(size=people.shape))
        >>> matcher = Distinctive().fit(samples[4:], [i // 2 for i in range(36)])
        >>> matcher.compare([matcher.enroll(samples[:1])], samples[1:3]).ravel() > 0.7
        array([ True, False])
    """

    only_embeds = True

    matcher: Matcher | None = None
    _: KW_ONLY
    damping: NonNegative = 150.0
    rank: Count | None = None

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.matcher_ = clone(embedder_of(self.matcher)).fit(samples, people, sessions)
        groups = evenly(group_by_person(samples, people), _MOST_PEOPLE)
        means = [self.matcher_.embed(evenly(own, _MOST_SAMPLES_EACH)).mean(0) for own in groups]
        centres = unit_length(np.array(means))
        shares, self.axes_ = principal_axes(centres)
        damping = self.damping * _own_share(centres) ** 2
        shared = np.maximum(shares - _OWN_SHARE_KEPT / len(centres), 0)
        self.removed_ = (1 - (1 + damping * shared) ** -0.5).astype(np.float32)
        if self.rank and self.rank < len(shares):
            left = (1 - self.removed_[: self.rank]) / (1 - self.removed_[self.rank])
            self.axes_, self.removed_ = self.axes_[: self.rank], 1 - left
        return self

    def embed(self, samples: Samples) -> Array:
        vectors = self.matcher_.embed(samples)
        return unit_length(vectors - (vectors @ self.axes_.T * self.removed_) @ self.axes_)


def embedder_of(matcher: Matcher | None) -> VectorMatcher:
    """What embeds under any cohort normalisation or protection; else `WhitenedCosine`."""
    while isinstance(matcher, CohortNorm) or (matcher is not None and matcher.protects):
        matcher = matcher.get_params(deep=False).get("matcher")
    return matcher if isinstance(matcher, VectorMatcher) else WhitenedCosine()


def _own_share(centres: Array) -> float:
    """The mean share of a person's unit vector that lies outside the span of other people's.

    A third is held out at a time, since any one centred vector is spanned by all the others.
    """
    third = np.arange(len(centres)) % 3
    spanned = [
        ((centres[third == held] @ principal_axes(centres[third != held])[1].T) ** 2).sum(axis=1)
        for held in range(3)
    ]
    return float(1 - np.concatenate(spanned).mean())
