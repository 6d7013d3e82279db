"""The matcher contract: learn from the background, make a template, compare many with many."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from biochord.arrays import Array, mean_of, unit_length
from biochord.component import Component, clone

NO_FEATURES = "The recording gave no valid features; record again."

Values: TypeAlias = "Array | Mapping[str, Values]"
"""One window's features: rows x dimensions, or named blocks of such arrays.

Rows are repeated looks at the person, such as beats or frames. One row is enough.
"""

Samples: TypeAlias = Sequence[Values]
Ids: TypeAlias = Sequence[str]

Template: TypeAlias = Any
"""What is kept of a person: an array, or anything else that `biochord.state` can store."""

Needs: TypeAlias = Literal["rows", "frames", "native", "embedding"]
"""The kind of input that a matcher asks of its modality.

- "rows": plain features, equally long in every sample.
- "frames": the same, as many short frames in time order.
- "native": all that the modality's default matcher reads, such as masks or the keys typed.
- "embedding": as much of that as its `embed` reads.
"""


class Learner(Component, ABC):
    """What matchers and encoders share: `fit` learns into attributes that end in `_`."""

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        """Learn from background people.

        Args:
            samples: Each window's features, in time order.
            people: Whose each is.
            sessions: From which of that person's sessions each is.

        Returns:
            Itself.
        """
        return self


class Matcher(Learner):
    """Turns features into templates and scores. Higher scores mean more alike."""

    protects: ClassVar[bool] = False
    """Whether its templates are cancellable, so that no plain one may be kept beside them."""
    cosine: ClassVar[bool] = False
    """Whether a template is a vector, and a score its product with the probe's `embed`."""
    only_embeds: ClassVar[bool] = False
    """Whether it is a wrapper that uses nothing of its `matcher` but `embed`."""
    advantage_ = 0.0
    """How much higher a real stranger scores than the background's people do among themselves."""

    @property
    def needs(self) -> Needs:
        """The input to give it. A wrapper needs what its `matcher` does; None is the default."""
        inner = getattr(self, "matcher", False)
        needs: Needs = "native" if inner is None else getattr(inner, "needs", "rows")
        return "embedding" if self.only_embeds and needs == "native" else needs

    @abstractmethod
    def enroll(self, samples: Samples) -> Template:
        """Make one person's template, or raise `UnusableError`. Changes nothing in `self`."""

    @abstractmethod
    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        """Scores as probes x templates. Each depends on its own probe and template alone.

        Templates that are arrays of one shape may arrive stacked in one array, so that
        `np.asarray(templates)` copies nothing. NaN means that a pair cannot be compared.
        """


class VectorMatcher(Matcher):
    """A matcher that also maps features to unit vectors of one length, with `embed`.

    Feature fusion, BioHash and the key schemes build on those vectors. The score is their cosine
    to the enrolled mean, unless a subclass has a better one.
    """

    cosine: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A subclass with its own `compare` is taken to score by something else, unless it says so.
        if "compare" in vars(cls) and "cosine" not in vars(cls):
            cls.cosine = False

    @property
    def bilinear(self) -> bool:
        """Whether a score is the dot product of `template_terms` and `probe_terms`."""
        return self.cosine

    @abstractmethod
    def embed(self, samples: Samples) -> Array:
        """The float32 unit vectors, as samples x dimensions."""

    def mask(self, samples: Samples) -> Array | None:
        """Where `embed` knows a value and has not put 0, as samples x columns; None is everywhere.

        Vectors longer than the mask repeat its columns, as the bands of a spectrum do channels.
        """
        return None

    def enroll(self, samples: Samples) -> Template:
        return unit_length(self.embed(samples).mean(axis=0))

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        scores: Array = (np.asarray(templates) @ self.embed(probes).T).T
        return scores

    def template_terms(self, template: Template) -> Array:
        """If `bilinear`: the template's side of the dot product, (terms,)."""
        return np.asarray(template)

    def probe_terms(self, probes: Samples) -> Array:
        """If `bilinear`: the other side, as probes x terms."""
        return self.embed(probes)


class Encoder(Learner):
    """Maps a window's features to one vector. It may be slow to train.

    A system trains it once, on half of the background people. Their scores would flatter it, so
    only the other half set the threshold.
    """

    learns: ClassVar[bool] = True
    """False for one that was trained elsewhere, for which no people need be set aside."""
    needs: ClassVar[Needs] = "rows"
    """The kind of features that it asks of its modality."""

    @abstractmethod
    def encode(self, samples: Samples) -> Array:
        """The vectors, as samples x dimensions."""


def as_rows(values: Values) -> Array:
    """Features as one rows x dimensions array. Blocks with unequal row counts are averaged."""
    if isinstance(values, np.ndarray) and values.ndim == 2:
        return values
    if not isinstance(values, Mapping):
        return np.atleast_2d(values)
    blocks = [as_rows(block) for block in values.values()]
    if len({len(block) for block in blocks}) > 1:
        blocks = [block.mean(axis=0, keepdims=True) for block in blocks]
    return np.hstack(blocks)


def arrays_in(values: Values) -> list[Array]:
    """The blocks of one window's features in their order, however deeply they are named."""
    if isinstance(values, Mapping):
        return [array for block in values.values() for array in arrays_in(block)]
    return [values]


def mean_vectors(samples: Samples) -> Array:
    """Each sample's mean row, as samples x dimensions."""
    return np.array([mean_of(rows, 0) for rows in map(as_rows, samples)])


def seeded(estimator: Any) -> Any:
    """An unfitted copy of a scikit-learn estimator, with 0 for every seed that was left open."""
    settings = estimator.get_params().items()
    seeds = {name: 0 for name, seed in settings if name.endswith("random_state") and seed is None}
    return clone(estimator).set_params(**seeds)
