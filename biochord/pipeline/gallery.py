"""The enrolled people's references, kept ready for one comparison with all of them."""

import zlib
from collections import UserDict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.matching.base import Template
from biochord.pipeline.replay import ReplayMarks

if TYPE_CHECKING:
    import pandas as pd

Templates = Mapping[str, Template]
"""One enrolment's templates by modality label. A `Reference` is one."""


class Reference(Component, Templates):
    """What is kept of one enrolment. It reads as the mapping of its templates.

    Args:
        templates: By modality label.
        conditions: By label, the measures of how the samples were recorded.
        self_match: By label, how much better than usual they match each other.
        forgery_scores: By label, how like forgeries the detector found them.
    """

    def __init__(
        self,
        templates: dict[str, Template],
        conditions: dict[str, Array],
        self_match: dict[str, Array],
        forgery_scores: dict[str, float] | None = None,
    ) -> None:
        self.templates = templates
        self.conditions = conditions
        self.self_match = self_match
        self.forgery_scores = forgery_scores or {}

    def __getitem__(self, label: str) -> Template:
        return self.templates[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.templates)

    def __len__(self) -> int:
        return len(self.templates)


def conditions_of(templates: Templates) -> Mapping[str, Array]:
    """A reference's conditions by label. Bare templates have none."""
    return templates.conditions if isinstance(templates, Reference) else {}


def as_reference(templates: Templates) -> Reference:
    """A reference as it is, and bare templates as one that knows nothing else."""
    return templates if isinstance(templates, Reference) else Reference(dict(templates), {}, {})


class Roster(NamedTuple):
    """Whose references have which conditions, to find a person's peers without reading them all.

    Attributes:
        people: By label, who has conditions for it.
        measures: By label, those people x measures.
    """

    people: Mapping[str, list[str]] = {}
    measures: Mapping[str, Array] = {}

    @classmethod
    def of(cls, conditions: Mapping[str, Mapping[str, Array]]) -> "Roster":
        """From each person's conditions by label."""
        # An order that does not depend on who enrolled first settles ties.
        order = sorted(conditions, key=lambda person: zlib.crc32(person.encode()))
        labels = dict.fromkeys(label for own in conditions.values() for label in own)
        people = {k: [person for person in order if k in conditions[person]] for k in labels}
        return cls(people, {k: np.array([conditions[p][k] for p in people[k]]) for k in labels})

    def conditions(self) -> dict[str, dict[str, Array]]:
        """What `of` was given."""
        found: dict[str, dict[str, Array]] = {}
        for label, people in self.people.items():
            for person, measures in zip(people, self.measures[label], strict=True):
                found.setdefault(person, {})[label] = measures
        return found


class Peers(Protocol):
    """The other enrolled people, as the checks read them."""

    @property
    def roster(self) -> Roster:
        """Their conditions."""

    def fetch(self, people: Sequence[str], /) -> list[Templates]:
        """The references of those of these people who can be read."""

    def any_others(self, person: str, most: int, /) -> list[str]:
        """Some people besides this one, for a model that knows no conditions."""


class Gallery(UserDict[str, Templates]):
    """References by person.

    Attributes:
        marks: By person, what a store needs to know their enrolled recordings as replays.
        features: By person, what it needs to adapt their templates and to refit.
    """

    def __init__(self, people: Mapping[str, Templates] = {}) -> None:
        self.marks: dict[str, ReplayMarks] = {}
        self.features: dict[str, dict[str, Any]] = {}
        self._stacks: dict[str, tuple[Array | slice, Sequence[Template]]] = {}
        super().__init__(people)

    @cached_property
    def roster(self) -> Roster:
        """Everyone's conditions."""
        return Roster.of({person: conditions_of(own) for person, own in self.data.items()})

    def fetch(self, people: Sequence[str]) -> list[Templates]:
        return [self.data[person] for person in people]

    def any_others(self, person: str, most: int) -> list[str]:
        return list(islice((other for other in self.data if other != person), most))

    def ids(self, positions: Array) -> "pd.Index":
        """The people at these positions of `stack`. As categories, no text has to be copied."""
        import pandas as pd

        people = pd.Categorical.from_codes(positions, dtype=self._categories, validate=False)
        return pd.CategoricalIndex(people, name="person")

    def stack(self, label: str) -> tuple[Array | slice, Sequence[Template]]:
        """Who has a template for a modality, and those templates: one array, if they fit in one."""
        if label not in self._stacks:
            has = np.array([label in own for own in self.data.values()])
            templates: Any = [own[label] for own in self.data.values() if label in own]
            shapes = {t.shape if isinstance(t, np.ndarray) else None for t in templates}
            if len(shapes) == 1 and None not in shapes:
                # Column by column, so that a matcher's part of the columns is one piece.
                templates = np.asfortranarray(templates)
            self._stacks[label] = (slice(None) if has.all() else has, templates)
        return self._stacks[label]

    def __setitem__(self, person: str, templates: Templates) -> None:
        self.data[person] = templates
        self._forget(person)

    def __delitem__(self, person: str) -> None:
        del self.data[person]
        self._forget(person)

    def __repr__(self) -> str:
        return f"Gallery({len(self)} people)"

    @cached_property
    def _categories(self) -> "pd.CategoricalDtype":
        import pandas as pd

        return pd.CategoricalDtype(list(self.data))

    def _forget(self, person: str) -> None:
        self.marks.pop(person, None)
        self.features.pop(person, None)
        self._stacks.clear()
        vars(self).pop("_categories", None)
        vars(self).pop("roster", None)
