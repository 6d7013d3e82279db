"""Feature level: the members' features become one vector, for one matcher.

Each `*_axes` function shortens that vector. It takes the blocks (samples x dimensions), each
sample's person as a number, and the most dimensions to keep. It gives the axes to project on, as
kept x all dimensions.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from biochord.arrays import Array, unit_length
from biochord.component import clone
from biochord.errors import InputError
from biochord.fusion.joint import JointModality
from biochord.matching.base import Ids, Matcher, Samples, Template, Values, VectorMatcher, as_rows
from biochord.matching.blocks import block
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.distinctive import embedder_of
from biochord.matching.rows import evenly
from biochord.matching.whitening import WhitenedCosine, principal_axes
from biochord.modalities.base import Features
from biochord.modalities.hooks import make_matcher, vectors_of
from biochord.modalities.plugins import ModalitySpec
from biochord.signals import Sample

# LDA and CCA invert a covariance, so they work within this many principal axes.
_INNER_RANK = 60


def pca_axes(blocks: list[Array], owner: Array, size: int) -> Array:
    """The directions of most variance."""
    joined = np.hstack(blocks)
    return principal_axes(joined - joined.mean(axis=0))[1][:size]


def lda_axes(blocks: list[Array], owner: Array, size: int) -> Array:
    """The directions that best separate the background people: at most one fewer than they."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    inner = pca_axes(blocks, owner, _INNER_RANK)
    model = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.5)
    model.fit(np.hstack(blocks) @ inner.T, owner)
    axes: Array = model.scalings_.T[: min(size, len(model.classes_) - 1)] @ inner
    return axes


def cca_axes(blocks: list[Array], owner: Array, size: int) -> Array:
    """The directions of two blocks that correlate most, side by side (Sun et al. 2005)."""
    if len(blocks) != 2:
        raise InputError(f"CCA joins two modalities, got {len(blocks)}.")
    centred = [block - block.mean(axis=0) for block in blocks]
    first, second = (
        axes[:_INNER_RANK] / np.sqrt(variances[:_INNER_RANK, None])
        for variances, axes in map(principal_axes, centred)
    )
    left, _, right = np.linalg.svd((centred[0] @ first.T).T @ (centred[1] @ second.T))
    kept = min(max(size // 2, 1), len(first), len(second))
    return np.asarray(block_diag(left.T[:kept] @ first, right[:kept] @ second))


def selected_axes(blocks: list[Array], owner: Array, size: int) -> Array:
    """The single features that differ most between people, for how much they vary within one."""
    from sklearn.feature_selection import f_classif

    joined = np.hstack(blocks)
    varying = np.flatnonzero(np.ptp(joined, axis=0) > 0)
    best = varying[np.argsort(-f_classif(joined[:, varying], owner)[0], kind="stable")[:size]]
    return np.asarray(best[:, None] == np.arange(joined.shape[1]), dtype=np.float32)


_REDUCTIONS = {"pca": pca_axes, "lda": lda_axes, "cca": cca_axes, "select": selected_axes}
_SPREAD_SAMPLES = 300


@dataclass(eq=False, repr=False)
class FeatureFusion(JointModality):
    """Scales each member's features, concatenates them, and optionally reduces the result.

    Args:
        members: Modalities, by name or as objects. Leave them out to pass this as `fusion=`.
        reduce: "pca", "lda", "cca" (two members) or "select" (by Fisher ratio).
        size: The most dimensions to keep when reducing.
        matcher: Gets the joined vectors. The default is their cosine, with S-norm.

    Examples:
        >>> from biochord.modalities import EEG, EOG
        >>> FeatureFusion([EEG(), EOG(source="eeg")]).sources
        ('eeg',)
    """

    name = "feature"

    members: ModalitySpec | None = None
    _: KW_ONLY
    reduce: str | None = None
    size: int = 100
    matcher: Matcher | None = None

    def merge(self, found: Mapping[str, Features], window: Sample) -> Features:
        return Features({label: features.values for label, features in found.items()})

    def vectors(self, values: Values) -> dict[str, Array]:
        return {
            f"{label}/{name}": vector
            for label, member in self.parts.items()
            for name, vector in vectors_of(member, block([values], label)[0]).items()
        }

    def default_matcher(self) -> Matcher:
        return CohortNorm(self._concatenation())

    def on_joined_vectors(self, matcher: Matcher) -> Matcher:
        """A matcher of plain rows, behind the step that joins the members' features."""
        return OnVectors(self._concatenation(), matcher)

    def _concatenation(self) -> "Concatenation":
        embedders = {label: embedder_of(make_matcher(part)) for label, part in self.parts.items()}
        return Concatenation(embedders, reduce=self.reduce, size=self.size)


@dataclass(eq=False, repr=False)
class Concatenation(VectorMatcher):
    """Embeds each block, and weighs it so that its cosine between people has the same spread.

    So the length of a block has no say in the score. The options are those of `FeatureFusion`.
    """

    needs = "native"
    ranges = {"reduce": (None, *_REDUCTIONS)}

    embedders: Mapping[str, VectorMatcher]
    _: KW_ONLY
    reduce: str | None
    size: int

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.embedders_: dict[str, VectorMatcher] = {}
        for label, embedder in self.embedders.items():
            values = block(samples, label)
            lengths = (as_rows(value).shape[1] for value in values)
            if isinstance(embedder, WhitenedCosine) and len(set(lengths)) > 1:
                raise InputError(f"{label} has no features of fixed length; fuse it by score.")
            self.embedders_[label] = clone(embedder).fit(values, people, sessions)

        most = len(samples) if self.reduce else _SPREAD_SAMPLES
        used = evenly(range(len(samples)), most)
        owner = np.unique(people, return_inverse=True)[1][used]
        self.gains_ = np.ones(len(self.embedders), np.float32)
        blocks = self._blocks([samples[i] for i in used])
        strangers = owner[:, None] != owner
        self.gains_ /= [max(np.std((b @ b.T)[strangers]), 1e-3) ** 0.5 for b in blocks]
        if self.reduce:
            scaled = [gain * b for gain, b in zip(self.gains_, blocks, strict=True)]
            self.axes_ = _REDUCTIONS[self.reduce](scaled, owner, self.size).astype(np.float32)
        return self

    def embed(self, samples: Samples) -> Array:
        joined = np.hstack(self._blocks(samples))
        return unit_length(joined @ self.axes_.T if self.reduce else joined)

    def _blocks(self, samples: Samples) -> list[Array]:
        return [
            gain * embedder.embed(block(samples, label))
            for gain, (label, embedder) in zip(self.gains_, self.embedders_.items(), strict=True)
        ]


@dataclass(eq=False, repr=False)
class OnVectors(VectorMatcher):
    """Runs any matcher on the vectors that a vector matcher embeds."""

    embedder: VectorMatcher
    matcher: Matcher

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.embedder_: VectorMatcher = clone(self.embedder).fit(samples, people, sessions)
        self.matcher_: Matcher = clone(self.matcher).fit(self._vectors(samples), people, sessions)
        return self

    def embed(self, samples: Samples) -> Array:
        if isinstance(self.matcher_, VectorMatcher):
            return self.matcher_.embed(self._vectors(samples))
        return self.embedder_.embed(samples)

    def enroll(self, samples: Samples) -> Template:
        return self.matcher_.enroll(self._vectors(samples))

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        return self.matcher_.compare(templates, self._vectors(probes))

    def _vectors(self, samples: Samples) -> list[Values]:
        return list(self.embedder_.embed(samples)[:, None])
