"""The people of `biochord try`: one store, with a model for each set of sensors that is in use.

A person is on the model of the sensors that they enrolled, and every try needs all of those. So
each is judged at the full FAR, has one count of failures, and offers an impostor no weaker choice.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from biochord import state
from biochord.authenticator import Authenticator
from biochord.decision import Refusal
from biochord.errors import UnusableError
from biochord.pipeline.gallery import conditions_of
from biochord.service.people import audit
from biochord.service.people.peers import update_roster
from biochord.service.people.records import PersonRecords
from biochord.service.storage import store_records
from biochord.service.storage.records import SealedRecords
from biochord.service.store import Store
from biochord.signals import Sample
from biochord.starters import starter

SENSORS, FAR = ("keystroke", "voice", "ecg"), 0.01


class TrialStore:
    """The store `people.db` in a folder, which is made from the starters as it is needed.

    Args:
        folder: People in the stores of an earlier release, such as `voice.db`, are moved over.
        encoder: For the voices that are enrolled from now on, as in `starter`.
    """

    def __init__(self, folder: Path, encoder: str | None = None) -> None:
        self.folder, self.encoder = folder, encoder
        if encoder:
            self._starter(["voice"])  # Its download, or its error, belongs in the terminal.
        folder.mkdir(0o700, parents=True, exist_ok=True)
        path = folder / "people.db"
        self.store = (
            Store.open(path) if path.exists() else Store.create(path, self._starter(SENSORS[:1]))
        )
        sets = (some for count in (3, 2, 1) for some in combinations(SENSORS, count))
        if files := [file for s in sets if (file := folder / f"{'+'.join(s)}.db").exists()]:
            self._take_over(files)

    def standing(self, person: str) -> dict[str, Any]:
        """A person's `sensors`, their `tries_left`, and their `wait` or whether `locked`."""
        wait, tries_left = self.store.standing(person)
        with self.store._enrolled(person, write=False) as own:
            sensors = own.setup.models[own.account().model].sources
        held = {"wait": 0 if math.isinf(wait) else math.ceil(wait), "locked": math.isinf(wait)}
        return {"person": person, "sensors": sensors, "tries_left": tries_left} | held

    def enroll(
        self, person: str, sensors: Sequence[str], samples: Sequence[Sample]
    ) -> dict[str, Refusal]:
        """Enrol with all these sensors in one transaction, or give each unusable one's reason."""
        auth = self._starter(sensors)
        try:
            self.store.enroll(person, samples, generation=self._generation(auth))
        except UnusableError:
            if faults := auth.model_.reference(auth.observe(samples))[1]:
                return faults
            raise
        return {}

    def _starter(self, sensors: Sequence[str]) -> Authenticator:
        return starter(sensors, far=FAR, encoder=self.encoder if "voice" in sensors else None)

    def _generation(self, auth: Authenticator) -> int:
        """The number of this model in the store, which gets it if it lacks it."""
        wanted = state.dumps(auth.model_)
        for number, known in self.store.setup().models.items():
            if known.sources == auth.sources and state.dumps(known.model_) == wanted:
                return number
        with self.store.database.transaction() as records:
            store_records.add_model(records, auth)
            return store_records.generations(records)[-1]

    def _take_over(self, files: Sequence[Path]) -> None:
        """Move everyone from these stores, fullest first, all or nothing. Then delete the files."""
        moved = set(self.store.people)  # By a run that was killed before it deleted the files.
        with self.store.database.transaction() as records:
            for file in files:
                with Store.open(file) as old:
                    _copy(old, [person for person in old.people if person not in moved], records)
        for file in files:
            for ending in ("", "-journal", ".key"):
                Path(f"{file}{ending}").unlink(missing_ok=True)


def _copy(old: Store, people: Sequence[str], records: SealedRecords) -> None:
    """Add a store's failures, fingerprints and log; and the templates of whoever has none yet."""
    auth, setup, now = old.authenticator, old.setup(), time.time()
    number, listed = store_records.generations(records)[-1] + 1, {}
    with old.database.transaction(write=False) as theirs:
        for person in people:
            was, own = (PersonRecords(each, person, setup, now) for each in (theirs, records))
            account, before, memory = own.account(), was.account(), own.memory()
            failures = sorted((account.failures | before.failures).items(), key=lambda f: f[1])
            account.failures, account.locked = dict(failures), account.locked or before.locked
            for accepted, marks in enumerate(was.memory().marks):
                memory.add(marks, bool(accepted), now + setup.policy.replay_seconds)
            own.save(memory)
            if not account.enrolments:
                account.enrolment = before.enrolment
                enrolment = replace(was.enrolment(), generation=number)
                own.enrol(account, enrolment, auth)
                own.replace(was.features(), was.adaptation())
                listed[person] = conditions_of(enrolment.templates[0])
            own.save(account)
            for entry in audit.entries(theirs, was.digest, None):
                own.now = entry["time"].timestamp()
                own.log(entry["action"], entry["outcome"], entry["client"])
        if listed:
            store_records.add_model(records, store_records.with_trials(theirs, setup.newest, auth))
            update_roster(records, auth.model_, number, listed)
