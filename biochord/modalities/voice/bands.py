"""The default voice matcher, which compares on the widest band that both sides have."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.matching.base import Template, Values, VectorMatcher, as_rows
from biochord.matching.blocks import block
from biochord.modalities.voice.rooms import RoomProjection


class WidestBand(VectorMatcher):
    """`RoomProjection` on the "wide" block, or else on the "narrow" one.

    A telephone-band sample has zeros for "wide". On that block it would match every other such
    sample, and never its own speaker's full-band enrolment. S-norm puts both bands on one scale.
    The wide band is used only if at least half of the background has it.
    """

    def fit(
        self,
        samples: Sequence[Values],
        people: Sequence[str],
        sessions: Sequence[str] | None = None,
    ) -> Self:
        self.matchers_: dict[str, RoomProjection] = {}
        self.sizes_: dict[str, int] = {}
        for band in ("narrow", "wide"):
            present = np.flatnonzero(_has(samples, band)).tolist()
            if 2 * len(present) >= len(samples):
                values = block([samples[i] for i in present], band)
                self.matchers_[band] = RoomProjection().fit(values, [people[i] for i in present])
                self.sizes_[band] = len(self.matchers_[band].enroll(values[:1]))
        return self

    def embed(self, samples: Sequence[Values]) -> Array:
        """Both bands joined. The wide one, where there is one, carries most of the length."""
        parts = [
            matcher.embed(block(samples, band)) * _has(samples, band)[:, None] * weight
            for (band, matcher), weight in zip(self.matchers_.items(), (1, 3), strict=False)
        ]
        return unit_length(np.hstack(parts))

    def enroll(self, samples: Sequence[Values]) -> Template:
        """The bands' templates end to end, with zeros for a band that no sample has."""
        parts = []
        for band, matcher in self.matchers_.items():
            present = [sample for sample in samples if _has([sample], band)[0]]
            parts.append(matcher.enroll(block(present or samples, band)) * bool(present))
        return np.concatenate(parts)

    def compare(self, templates: Sequence[Template], probes: Sequence[Values]) -> Array:
        stacked, start = np.asarray(templates), 0
        scores = np.full((len(probes), len(stacked)), np.nan, np.float32)
        for band, matcher in self.matchers_.items():
            values, end = block(probes, band), start + self.sizes_[band]
            own: Template = stacked[:, start:end]
            both = _has(probes, band)[:, None] & (own[:, 0] != 0)
            scores, start = np.where(both, matcher.compare(own, values), scores), end
        return scores


def _has(samples: Sequence[Values], band: str) -> Array:
    return np.array([as_rows(values).any() for values in block(samples, band)])
