"""Who is tested, what enrols them, and against how many others."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Annotated, Any

import numpy as np

from biochord.component import Component, Count, Positive, Range
from biochord.datasets.cohort import Cohort, as_cohort
from biochord.errors import InputError
from biochord.fusion.threshold import check_support
from biochord.matching.rows import group_by_person
from biochord.pipeline.cohort.extraction import Extracted
from biochord.pipeline.cohort.splits import FOLDS, Split, deal_folds, returning_people
from biochord.pipeline.front_end import FrontEnd


@dataclass(repr=False, eq=False)
class Protocol(Component):
    """How an evaluation uses its people. Nobody is ever in a background and in its test.

    Args:
        folds: Into how many folds the people are dealt. Or a scikit-learn splitter, which gets a
            row for each person with two or more sessions, and their ids as `groups`. Or a list
            of (background ids, test ids).
        test: The ids to test in one fixed split, with everyone else as background.
        enrol_session: The session that enrols, by position (-1 is the last) or by name. All of a
            person's other sessions are probes. People who lack it are not tested.
        enrol_samples: Enrol on no more than the first so many samples of that session.
        enrol_seconds: Enrol a continuous sensor on the whole windows within so many seconds.
        gallery: Cut each fold into galleries of exactly so many people, whose probes meet only
            each other. Those left over are not tested.

    Examples:
        >>> people = bc.datasets.simulated(20, ["ecg"])
        >>> [len(split.test) for split in Protocol(folds=5).splits(people, far=0.01)]
        [4, 4, 4, 4, 4]
    """

    folds: Any = FOLDS
    _: KW_ONLY
    test: Iterable[str] | None = None
    enrol_session: int | str = 0
    enrol_samples: Count | None = None
    enrol_seconds: Positive | None = None
    gallery: Annotated[int, Range(2, whole=True)] | None = None

    def splits(
        self, people: Cohort, far: float | None, background: Cohort | None = None
    ) -> list[Split]:
        """Whom to fit on and whom to test. People with one session only serve as background.

        `far` is None for a model that is fitted already. By default all are then one fold.
        """
        returning, everyone = returning_people(people), people.people
        given = [self.folds != FOLDS, self.test is not None, background is not None]
        if sum(given) > 1:
            raise InputError(
                "Give only one of folds, test and background: each says who is tested."
            )
        if background is not None:
            splits = [Split(as_cohort(background).people, returning)]
        elif far is None and not any(given):
            splits = [Split([], returning)]
        elif self.test is not None:
            test = people.subset(map(str, self.test)).people
            splits = [_split(people, set(everyone).difference(test), test)]
        elif isinstance(self.folds, Integral) and int(self.folds) > 1:
            return deal_folds(people, far, int(self.folds))
        elif hasattr(self.folds, "get_n_splits"):
            ids, once = np.array(returning, dtype=object), set(everyone).difference(returning)
            try:
                rows = list(self.folds.split(np.zeros((len(ids), 1)), np.zeros(len(ids)), ids))
            except ValueError as error:
                raise InputError(f"Cannot split {len(ids)} people: {error}") from error
            splits = [_split(people, [*ids[train], *once], ids[test]) for train, test in rows]
        elif isinstance(self.folds, list | tuple) and self.folds:
            splits = [_split(people, train, test) for train, test, *_ in self.folds]
        else:
            raise InputError(
                "folds must be a number from 2, a scikit-learn splitter, or a list of (background "
                f"ids, test ids); got {self.folds!r}."
            )
        for split in splits:
            if far is not None:
                check_support(far, len(split.train))
            if len(split.test) < 2:
                raise InputError(
                    "An evaluation needs at least 2 people with two or more sessions in each test, "
                    f"to be each other's impostors; got {len(split.test)}."
                )
        return splits

    def galleries(self, split: Split, people: Cohort, window: float | None) -> list[Split]:
        """A split's test people in the sets that are enrolled together."""
        self.check_ranges()
        if self.enrol_seconds is not None and not (window and window <= self.enrol_seconds):
            raise InputError(
                f"enrol_seconds={self.enrol_seconds:g} needs a window no longer than that, "
                f"got window={window}."
            )
        entries = people.subset(split.test).entries
        everyone = group_by_person(entries, [entry.person for entry in entries])
        tested = [own[0].person for own in everyone if self._session(own) is not None]
        size = self.gallery or max(len(tested), 2)
        if len(tested) < size:
            raise InputError(
                f"A gallery needs {size} people, but a fold has {len(tested)} with two or more "
                f"sessions and the session {self.enrol_session!r} among them."
            )
        starts = range(0, len(tested) - size + 1, size)
        return [split._replace(test=tested[start : start + size]) for start in starts]

    def arrange(self, extracted: Sequence[Extracted], front_end: FrontEnd) -> list[Extracted]:
        """Each person's samples with what enrols first, and without the rest of that session."""
        arranged = []
        for own in group_by_person(extracted, [sample.person for sample in extracted]):
            session = self._session(own)
            enrolling = [sample for sample in own if sample.session == session]
            arranged += self._shortened(enrolling[: self.enrol_samples], front_end)
            arranged += [sample for sample in own if sample.session != session]
        return arranged

    def _session(self, own: Sequence[Any]) -> str | None:
        sessions: list[str] = list(dict.fromkeys(sample.session for sample in own))
        if isinstance(wanted := self.enrol_session, str):
            return wanted if wanted in sessions else None
        return sessions[wanted] if -len(sessions) <= wanted < len(sessions) else None

    def _shortened(self, samples: list[Extracted], front_end: FrontEnd) -> list[Extracted]:
        if self.enrol_seconds is None or front_end.window is None:
            return samples
        count = int(self.enrol_seconds / front_end.window + 1e-9)
        left = {label: count for label, one in front_end.modalities_.items() if one.continuous}
        shortened = []
        for sample in samples:
            windows = {label: seen[: left.get(label)] for label, seen in sample.windows.items()}
            left = {label: n - len(windows.get(label, ())) for label, n in left.items()}
            shortened.append(replace(sample, windows=windows))
        return shortened


def _split(people: Cohort, train: Iterable[object], test: Iterable[object]) -> Split:
    taught, tested = (people.subset(map(str, ids)) for ids in (train, test))
    if both := set(taught.people).intersection(tested.people):
        raise InputError(f"{min(both)} is in a background and in its test; nobody may be.")
    return Split(taught.people, returning_people(tested))
