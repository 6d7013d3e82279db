"""Matchers that first learn from the background which part of the features to keep."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Self, cast

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.component import Count, clone
from biochord.errors import InputError
from biochord.matching.base import Ids, Matcher, Samples, Template, Values, as_rows, mean_vectors
from biochord.matching.blocks import block
from biochord.matching.rows import evenly, feature_scale, group_by_person, stack_rows
from biochord.matching.whitening import principal_axes

_MOST_ROWS, _MOST_PEOPLE, _MOST_SAMPLES_EACH = 1500, 60, 4  # What a fit reads, to bound its time.


class Reducing(Matcher):
    """Runs `matcher` on what `_reduce` leaves of each sample."""

    matcher: Matcher

    @abstractmethod
    def _learn(self, samples: Samples, people: Ids) -> None:
        """Settle what to keep."""

    @abstractmethod
    def _reduce(self, sample: Values) -> Values:
        """The part of a sample that is kept."""

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self._learn(samples, people)
        reduced = [self._reduce(sample) for sample in samples]
        self.matcher_: Matcher = clone(self.matcher).fit(reduced, people, sessions)
        return self

    def enroll(self, samples: Samples) -> Template:
        return self.matcher_.enroll([self._reduce(sample) for sample in samples])

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        return self.matcher_.compare(templates, [self._reduce(probe) for probe in probes])


class Reduced(Reducing):
    """Any matcher on the first principal components of the background's standardised rows.

    Args:
        matcher: Sees the components.
        components: How many to keep, at most.

    Attributes:
        mean_: The background's mean row, (features,).
        projection_: From centred features to components, (features, components).
    """

    def __init__(self, matcher: Matcher, components: Count = 20) -> None:
        self.matcher = matcher
        self.components = components

    def _learn(self, samples: Samples, people: Ids) -> None:
        rows = stack_rows(samples, _MOST_ROWS)
        self.mean_, scale = rows.mean(axis=0), feature_scale(rows)
        axes = principal_axes((rows - self.mean_) / scale)[1][: self.components]
        self.projection_ = (axes / scale).T.astype(np.float32)

    def _reduce(self, sample: Values) -> Values:
        components: Array = (as_rows(sample) - self.mean_) @ self.projection_
        return components


class BestBlocks(Reducing):
    """Any matcher on the few named blocks, such as channels, that tell the background apart best.

    Each block scores pairs of samples by the cosine of its standardised features. Blocks are added
    one at a time, each the one that most raises d' (the gap between the genuine and the impostor
    mean, over the impostor spread) of the summed scores. So a copy of a chosen block adds nothing.

    Args:
        matcher: Sees the chosen blocks, joined.
        keep: How many blocks, at most.

    Attributes:
        chosen_: The blocks' names, best first.
    """

    def __init__(self, matcher: Matcher, keep: Count = 8) -> None:
        self.matcher = matcher
        self.keep = keep

    def _learn(self, samples: Samples, people: Ids) -> None:
        if not isinstance(samples[0], Mapping):
            raise InputError("BestBlocks needs features in named blocks, as PerChannel gives.")
        groups = evenly(group_by_person(samples, people), _MOST_PEOPLE)
        groups = [evenly(own, _MOST_SAMPLES_EACH) for own in groups]
        owner = np.repeat(np.arange(len(groups)), [len(own) for own in groups])
        left, right = np.triu_indices(len(owner), 1)
        genuine = owner[left] == owner[right]
        if genuine.all() or not genuine.any():
            raise InputError("Choosing blocks needs several people, with two samples of some.")
        names, picked = list(samples[0]), [sample for own in groups for sample in own]
        scores = np.array([_cosines(block(picked, name))[left, right] for name in names])
        gaps = scores[:, genuine].mean(axis=1) - scores[:, ~genuine].mean(axis=1)
        spread = np.atleast_2d(np.cov(scores[:, ~genuine]))

        def separation(blocks: list[int]) -> float:
            return float(gaps[blocks].sum() / np.sqrt(spread[np.ix_(blocks, blocks)].sum() + 1e-12))

        chosen: list[int] = []
        for _ in range(min(self.keep, len(names))):
            rest = [index for index in range(len(names)) if index not in chosen]
            chosen.append(max(rest, key=lambda index: separation([*chosen, index])))
        self.chosen_ = [names[index] for index in chosen]

    def _reduce(self, sample: Values) -> Values:
        return as_rows({name: cast("Mapping[str, Values]", sample)[name] for name in self.chosen_})


def _cosines(samples: Samples) -> Array:
    vectors = mean_vectors(samples)
    scaled = unit_length((vectors - vectors.mean(axis=0)) / feature_scale(vectors))
    return scaled @ scaled.T
