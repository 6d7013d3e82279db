"""A group of people with their samples, read only when needed."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from os import PathLike
from typing import TYPE_CHECKING, Any

from biochord.datasets.entries import ATTACK, ATTACK_HEADERS, Entry, attack_kind, joint_sensor
from biochord.datasets.manifest import read_manifest
from biochord.datasets.tables import column_key, is_missing, natural_order, tidy_id
from biochord.errors import InputError
from biochord.io.mne_files import as_sample, epochs_in
from biochord.signals import Sample

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Cohort", "Entry", "as_cohort"]


class Cohort:
    """People, their sessions and their samples.

    Args:
        entries: The samples, with each person's in time order.
        caveats: What every result from these people must say, such as "simulated".

    Attributes:
        entries: The real samples. Everything that fits, enrols or counts people sees only these.
        attacks: The forgeries: the entries whose further column `attack` names a kind. Their
            `person` is the victim, against whom an evaluation tries them.

    Examples:
        >>> from biochord import Signal
        >>> beat = {"ecg": Signal([0.0, 1.0, 0.0], rate=250, unit="mV")}
        >>> Cohort.from_samples([("ann", "1", beat), ("ann", "2", beat)])
        Cohort(1 people, 2 sessions, 2 samples)
    """

    def __init__(self, entries: Iterable[Entry], *, caveats: Sequence[str] = ()) -> None:
        ordered = sorted(entries, key=lambda entry: entry.person)
        self.entries = [entry for entry in ordered if not entry.attack]
        self.attacks = [entry for entry in ordered if entry.attack]
        self.caveats = tuple(caveats)
        # A manifest's search for copies, which waits until the recordings are about to be used.
        self._checks: list[Callable[[], None]] = []

    @classmethod
    def from_manifest(cls, path: str | PathLike[str]) -> "Cohort":
        """The people in a manifest: a table with `person`, `session` and `path` per recording."""
        entries, check = read_manifest(path)
        people = cls(entries)
        people._checks.append(check)
        return people

    @classmethod
    def from_samples(cls, samples: Iterable[Sequence[Any]]) -> "Cohort":
        """The people in (person, session, sample) triples. Sessions sort naturally.

        A fourth item may map further columns to values, such as `{"task": "rest"}`, or
        `{"attack": "replay"}` for a forgery. Each epoch of MNE's `Epochs` is a sample of its own,
        with its row of their `metadata` as such columns.
        """
        return cls(_entries((f"sample {n}", *given) for n, given in enumerate(samples, 1)))

    @classmethod
    def from_dataframe(
        cls,
        table: "pd.DataFrame",
        *,
        person: str = "person",
        session: str = "session",
        metadata: Sequence[str] = (),
        features: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
    ) -> "Cohort":
        """The people in a table with a row of features per sample, for the `Precomputed` modality.

        Args:
            table: Each person's rows in time order. A row with NaN is an unusable sample.
            person: The column of ids, and `session` that of sessions. Either may be in the index.
            metadata: Columns of numbers that are no features, such as age.
            features: The columns to use; by default all others that hold numbers. A mapping such
                as `{"face": [...], "voice": [...]}` gives several sources. The rest is metadata.
        """
        indexed = [name for name in table.index.names if name is not None and name not in table]
        table = table.reset_index(indexed) if indexed else table
        numeric = table.select_dtypes("number").columns
        described = [person, session, *([metadata] if isinstance(metadata, str) else metadata)]
        marks = [name for name in table if column_key(str(name)) in ATTACK_HEADERS]
        described += marks
        others = [name for name in numeric if name not in described]
        chosen = others if features is None else features
        sources = chosen if isinstance(chosen, Mapping) else {"features": chosen}
        used = [name for columns in sources.values() for name in columns]
        if missing := [name for name in [*described, *used] if name not in table]:
            known = ", ".join(map(str, table.columns))[:200]
            raise InputError(f"The table has no column {missing[0]!r}; it has {known}.")
        if not used or not set(used) <= set(numeric):
            raise InputError("The table's features must be one or more columns of numbers.")
        if len(blank := table[[person, session]].isna().to_numpy().nonzero()[0]):
            raise InputError(f"Row {blank[0] + 1} of the table has no {person} or no {session}.")
        real = table[~table[marks].map(lambda cell: bool(attack_kind(str(cell)))).any(axis=1)]
        if features is None and real[person].duplicated().any():
            fixed = real.groupby(person)[used].nunique().max().le(1) & real[used].nunique().gt(1)
            if fixed.any():
                raise InputError(
                    f"The column {fixed.idxmax()!r} never changes within a person, so as a "
                    "feature it would give away who is who. Name it in metadata=, or choose the "
                    "features=."
                )
        values = {source: table[list(own)].to_numpy(float) for source, own in sources.items()}
        samples = []
        for i, row in enumerate(table.drop(columns=used).to_dict("records")):
            sample = {source: rows[i] for source, rows in values.items()}
            samples.append((f"row {i + 1}", row.pop(person), row.pop(session), sample, row))
        return cls(_entries(samples))

    @classmethod
    def from_moabb(cls, data: Mapping[Any, Mapping[Any, Mapping[Any, Any]]]) -> "Cohort":
        """The people in `{subject: {session: {run: Raw}}}`, which MOABB's `get_data` gives.

        Each run is a sample, with its name in the further column `run`.
        """
        runs = (
            (f"{person}/{session}/{run}", person, session, raw, {"run": run})
            for person, sessions in _items(data)
            for session, own in _items(sessions)
            for run, raw in _items(own)
        )
        return cls(_entries(runs))

    @property
    def people(self) -> list[str]:
        """The ids, sorted as text."""
        return list(dict.fromkeys(entry.person for entry in self.entries))

    @property
    def simulated(self) -> bool:
        """Whether these people are made up."""
        return "simulated" in self.caveats

    def sessions(self, person: str) -> list[str]:
        """A person's sessions, earliest first."""
        return list(dict.fromkeys(entry.session for entry in self.subset([person])))

    def samples(self, person: str, session: str | None = None) -> list[Sample]:
        """Read a person's samples: all of them, or those of one session."""
        return [e.load() for e in self.subset([person]) if session in (None, e.session)]

    def subset(self, people: Iterable[str]) -> "Cohort":
        """Only these people, and the forgeries of them."""
        wanted = set(people)
        if unknown := wanted.difference(_with_real_samples(self).people):
            raise InputError(f"Not in this cohort: {', '.join(sorted(map(repr, unknown)))}.")
        kept = (e for e in (*self.entries, *self.attacks) if e.person in wanted)
        some = Cohort(kept, caveats=self.caveats)
        some._checks = self._checks
        return some

    def with_attacks(self, forgeries: "Cohort", kind: str = "forgery") -> "Cohort":
        """These people, with every sample of `forgeries` as an attack on its `person`.

        Args:
            forgeries: Such as a manifest of their own.
            kind: For those of them that name none.
        """
        named = [replace(e, extra={**e.extra, ATTACK: kind}) for e in forgeries]
        if not all(entry.attack for entry in named):
            raise InputError(f"kind={kind!r} stands for real samples; name a kind of forgery.")
        caveats = list(dict.fromkeys([*self.caveats, *forgeries.caveats]))
        both = Cohort([*self.entries, *self.attacks, *forgeries.attacks, *named], caveats=caveats)
        both._checks = self._checks
        return both

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __repr__(self) -> str:
        sessions = len({(entry.person, entry.session) for entry in self.entries})
        counts = f"{len(self.people)} people, {sessions} sessions, {len(self.entries)} samples"
        attacks = [f"{len(self.attacks)} attacks"] * bool(self.attacks)
        return f"Cohort({', '.join([counts, *attacks, *self.caveats])})"


def as_cohort(people: object) -> Cohort:
    """The argument, if it is a `Cohort` that can be used: with real samples, and no copies."""
    if not isinstance(people, Cohort):
        raise InputError(
            f"Expected a Cohort, got {type(people).__name__}. "
            "Make one with Cohort.from_manifest or Cohort.from_samples."
        )
    while people._checks:
        people._checks[-1]()
        people._checks.pop()
    return _with_real_samples(people)


def _with_real_samples(people: Cohort) -> Cohort:
    if people.attacks and not people.entries:
        raise InputError(
            f"Every sample is marked as a forgery, such as {people.attacks[0].attack!r}. Leave "
            "`attack` empty for real ones."
        )
    return people


def _entries(samples: Iterable[Sequence[Any]]) -> list[Entry]:
    """From (name, person, session, sample), with or without further columns as a fifth item."""
    import pandas as pd

    entries = []
    for name, person, session, sample, *rest in samples:
        columns, session = dict(*rest), tidy_id(str(session))
        if is_missing(session) and re.search("(?i)[/#]|^nan$", session):
            raise InputError(f"The session of {name} is {session!r}, which marks a missing value.")
        parts = [(name, sample, columns)]
        if (epochs := epochs_in(sample)) is not None:
            # Reading drops the bad epochs, and their rows of metadata with them.
            each = as_sample(sample)
            rows = [] if epochs.metadata is None else epochs.metadata.to_dict("records")
            parts = [
                (f"{name}, epoch {i + 1}", one, columns | (rows[i] if rows else {}))
                for i, one in enumerate(each)
            ]
        for own_name, own, cells in parts:
            extra = {column_key(str(k)): "" if pd.isna(v) else str(v) for k, v in cells.items()}
            if marks := [extra.pop(header) for header in ATTACK_HEADERS if header in extra]:
                extra[ATTACK] = max(map(attack_kind, marks))
            sensor = joint_sensor([extra.pop("sensor", "")])
            load = partial(itemgetter(0), [own])
            entries.append(Entry(str(person), session, own_name, load, None, sensor, extra))
    return sorted(entries, key=lambda entry: natural_order(entry.session))


def _items(level: Any) -> Iterable[tuple[Any, Any]]:
    if not isinstance(level, Mapping):
        raise InputError(
            f"Expected {{subject: {{session: {{run: Raw}}}}}}, but met a {type(level).__name__} "
            "where a dictionary belongs."
        )
    return level.items()
