"""Matchers for named blocks of features, each of which has a matcher of its own."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Self, cast

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.component import Range, clone
from biochord.errors import InputError
from biochord.matching.base import Ids, Samples, Template, Values, VectorMatcher


@dataclass(eq=False, repr=False)
class Blocks(VectorMatcher):
    """Embeds each named block to unit length and joins them, so a long block drowns no short one.

    The cosine of two joined vectors is the weighted mean of the blocks' cosines.

    Args:
        matchers: A vector matcher for each block, by the block's name.
        weights: Each block's share in the score; equal if left out.

    Attributes:
        matchers_: The fitted matchers by name; `weights_` holds their shares.
    """

    matchers: Mapping[str, VectorMatcher]
    _: KW_ONLY
    weights: Mapping[str, float] | None = None

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.weights_ = dict(self.weights or dict.fromkeys(self.matchers, 1.0))
        shares = [self.weights_.get(name) for name in self.matchers]
        if not (all(share in Range(0) for share in shares) and any(shares)):
            raise InputError(
                f"weights must give each of {', '.join(self.matchers)} a share of 0 or more, and "
                f"one of them more; got {self.weights!r}."
            )
        self.matchers_: dict[str, VectorMatcher] = {
            name: clone(matcher).fit(block(samples, name), people, sessions)
            for name, matcher in self.matchers.items()
        }
        return self

    def embed(self, samples: Samples) -> Array:
        return self._joined(samples)

    def _joined(self, samples: Samples, without: Container[str] = ()) -> Array:
        parts = [
            matcher.embed(block(samples, name)) * float(self.weights_[name]) ** 0.5
            for name, matcher in self.matchers_.items()
            if name not in without
        ]
        return unit_length(np.hstack(parts))


def block(samples: Samples, name: str) -> list[Values]:
    """The block with this name from each sample."""
    return [cast("Mapping[str, Values]", sample)[name] for sample in samples]


@dataclass(eq=False, repr=False, kw_only=True)
class BlockScores(Blocks):
    """The weighted mean of the blocks' own scores, for matchers whose score is no cosine.

    A template is the blocks' templates joined in one vector. `embed` is that of `Blocks`.

    Args:
        matchers: As for `Blocks`, and so is `weights`.
        floors: The least score of blocks that can differ for an innocent reason, such as a
            sensor's gain. Those cannot veto a match, and stay out of `embed`.

    Attributes:
        ends_: Where each block's part of a template ends, (blocks,).

    Examples:
        >>> from biochord.matching import PLDA
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(20, 8)), 2, axis=0)
        >>> noisy = people + 0.1 * rng.normal(size=people.shape)
        >>> samples = [{"a": row[:5], "b": row[5:]} for row in noisy]
        >>> matcher = BlockScores({"a": PLDA(), "b": PLDA()}, weights={"a": 2, "b": 1})
        >>> matcher = matcher.fit(samples[4:], [str(i // 2) for i in range(36)])
        >>> int(matcher.compare([matcher.enroll(samples[:1])], samples[1:4]).argmax())
        0
    """

    floors: Mapping[str, float] | None = None

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        super().fit(samples, people, sessions)
        self.ends_ = np.cumsum([len(part) for part in self._templates(samples[:1])])
        return self

    def embed(self, samples: Samples) -> Array:
        return self._joined(samples, without=self.floors or ())

    def enroll(self, samples: Samples) -> Template:
        return np.concatenate(self._templates(samples))

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        total = sum(self.weights_[name] for name in self.matchers_)
        stacked: Template = np.asarray(templates)
        scores = np.zeros((len(probes), len(templates)), np.float32)
        spans = pairwise([0, *self.ends_.tolist()])
        for (name, matcher), (start, end) in zip(self.matchers_.items(), spans, strict=True):
            own = matcher.compare(stacked[:, start:end], block(probes, name))
            if self.floors and name in self.floors:
                own = np.maximum(own, self.floors[name])
            scores += own * (self.weights_[name] / total)
        return scores

    def _templates(self, samples: Samples) -> list[Array]:
        return [matcher.enroll(block(samples, name)) for name, matcher in self.matchers_.items()]
