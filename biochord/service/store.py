"""The store: a fitted authenticator and its people, encrypted and behind guards."""

import math
import time
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from biochord.authenticator import Authenticator, plain_id
from biochord.component import clone
from biochord.datasets.cohort import Cohort
from biochord.errors import InputError, StoreError, UnknownPersonError
from biochord.pipeline.adaptation import keeps_features
from biochord.pipeline.gallery import Gallery, conditions_of
from biochord.service import guards, maintenance
from biochord.service.guards import Account, Caller, Policy, as_policy
from biochord.service.people import adapting, audit, changes, enrolling
from biochord.service.people.answers import GuardedDecision
from biochord.service.people.attempt import Attempt
from biochord.service.people.peers import list_person, update_roster
from biochord.service.people.records import ACCOUNT, ENROLMENT, Enrolment, PersonRecords, as_json
from biochord.service.storage import store_records
from biochord.service.storage.database import Database
from biochord.service.storage.records import SealedRecords
from biochord.service.storage.store_records import Setup
from biochord.service.streams.monitor import GuardedMonitor, TrustPolicy

if TYPE_CHECKING:
    import pandas as pd

_HOMES: "weakref.WeakKeyDictionary[Authenticator, tuple[Database, int]]" = (
    weakref.WeakKeyDictionary()
)
"""The store that each `Store.authenticator` came from, and its generation there."""


class Store:
    """Enrols and verifies like an `Authenticator`, with lock-out, replay checks and a log.

    Get one from `create` or `open`. Any number of threads and processes may share it, and
    in PostgreSQL any number of hosts. Each follows what another one configures or refits.

    An id is 1 to 200 printable characters. Space around it and its Unicode form do not matter; case
    does. People whom release 0.1 enrolled under two such spellings stay apart, each under their
    exact one. A `client` names whoever asks, for the audit log.

    Attributes:
        database: Its place and its key.

    Examples:
        >>> import tempfile
        >>> people = bc.datasets.simulated(13, ["ecg"])
        >>> *background, newcomer = people.people
        >>> auth = bc.Authenticator(["ecg"], far=0.01).fit(people.subset(background))
        >>> first, _ = people.samples(newcomer)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Store.create(f"{folder}/people.db", auth).enroll("alice", first)
        ...     Store.open(f"{folder}/people.db").verify("alice", first)
        reject: This is a replay: the recording was used before. Record anew.
    """

    def __init__(self, database: Database) -> None:
        database.open(maintenance.upgrade)
        self.database = database
        with database.transaction(write=False) as records:
            self._known = Setup.read(records)

    @classmethod
    def create(
        cls,
        path: str | PathLike[str],
        auth: Authenticator,
        *,
        overwrite: bool = False,
        policy: Policy | None = None,
        key: str | None = None,
        model_only: bool = False,
    ) -> Self:
        """Make a store from a fitted authenticator, with the people enrolled in it, and open it.

        Args:
            path: The file to make, or a URL that starts with postgresql://.
            auth: A fitted authenticator.
            overwrite: Whether to replace an existing store, with everyone in it.
            policy: Other limits than the default ones.
            key: 64 hexadecimal digits. By default it is `BIOCHORD_KEY`, or else is kept in the
                file `BIOCHORD_KEY_FILE` or in the user's configuration folder.
            model_only: Whether to start with nobody. Another store's `authenticator` needs this,
                since that store's people are not in it.
        """
        if not isinstance(auth, Authenticator) or not auth.sources:
            raise InputError(f"A store needs a fitted Authenticator, got {type(auth).__name__}.")
        policy = as_policy(policy)
        people = Gallery() if model_only else auth.templates
        auth = _from_its_store(auth, model_only)
        with (database := Database(path, key)).creating(overwrite) as records:
            store_records.add_model(records, auth)
            store_records.save_policy(records, policy)
            nobody = PersonRecords(records, "", Setup(0, policy, {0: auth}, {}), time.time())
            listed = {}
            for person, reference in people.items():
                own = nobody.other(guards.checked_id(person))
                new = Enrolment([reference], people.marks.get(person, {}))
                enrolling.start(own, own.account(), new, people.features.get(person, {}))
                listed[own.person] = conditions_of(reference)
            update_roster(records, auth.model_, 0, listed)
            nobody.log("create", f"{len(people)} people", "")
        return cls(database)

    @classmethod
    def open(cls, path: str | PathLike[str], *, key: str | None = None) -> Self:
        """Open a store, and upgrade it if its format is older. Its key is found as in `create`."""
        return cls(Database(path, key))

    @property
    def path(self) -> Path | str:
        """The file, or the URL without its password."""
        return self.database.path

    @property
    def authenticator(self) -> Authenticator:
        """The newest model, without anyone's templates."""
        setup = self.setup()
        _HOMES[auth := setup.models[setup.newest]] = self.database, setup.newest
        return auth

    @property
    def generation(self) -> int:
        """The newest model's number, which starts at 0 and goes up with each refit."""
        return self.setup().newest

    @property
    def sources(self) -> list[str]:
        """The sensors that any of its models reads."""
        return self.setup().sources

    @property
    def policy(self) -> Policy:
        """The guards' settings."""
        return self.setup().policy

    @property
    def needs_confirm(self) -> bool:
        """Whether an upgrade stopped it learning from accepts, and `adapt` was not set since."""
        with self.database.transaction(write=False) as records:
            return bool(records.get(changes.NEEDS_CONFIRM))

    @property
    def people(self) -> list[str]:
        """The enrolled ids, sorted."""
        return list(self.status().index)

    def setup(self) -> Setup:
        """The `policy`, the `sources` and the `models` by generation, as they are at one moment."""
        with self._about("", write=False) as own:
            return own.setup

    def enroll(
        self,
        person: str,
        *samples: Any,
        overwrite: bool = False,
        add: bool = False,
        client: str = "",
        generation: int | None = None,
        allowed: Callable[[SealedRecords], None] | None = None,
    ) -> None:
        """Make and keep a person's templates. It is on disk when this returns.

        Args:
            person: Their id.
            samples: One or more samples.
            overwrite: Whether to replace the templates of someone enrolled, which moves them
                to the newest model. A lock stays.
            add: Whether these are further samples of someone enrolled, up to 20 times. A probe
                then scores the mean over their enrolments.
            generation: The number of the model to enrol on, if not the newest.
            allowed: Called in the transaction that writes. If it raises, nothing is changed.

        Raises:
            UnusableError: A required modality has no usable recording, or an addition would make
                the templates much worse. Nothing is changed.
        """
        about, caller = partial(self._about, self._filed(person)), Caller.checked(client)
        while not enrolling.enroll(about, samples, overwrite, add, generation, caller, allowed):
            continue

    def verify(
        self,
        person: str,
        *samples: Any,
        extend: bool = False,
        attempt: str | None = None,
        prompted: bool = False,
        client: str = "",
        visitor: str = "",
    ) -> GuardedDecision:
        """Decide a claim, under the guards. An unknown id is rejected like a wrong person.

        Args:
            person: The id claimed.
            samples: One or more samples.
            extend: Whether to answer "more" instead of rejecting, up to the authenticator's
                `most_pieces`. The try counts as one failure until it is accepted.
            attempt: That of an open try, of which these samples are the next piece. Without
                `extend` they are the last.
            prompted: Whether you have checked that the typing follows a text that you showed.
                Other free text may be private, so no template learns from it.
            client: Who asks. A named client that fails against many ids is rate-limited.
            visitor: For a client that serves many, such as a site: a label for this one, such
                as their address. It is then the visitor who is limited.

        Returns:
            The decision. A wait, a lock and a replay are a "reject", with `wait` or `replay` set.
            An "unusable" piece does not count, and leaves its try open.

        Raises:
            InputError: The attempt has ended or expired, or is not this person's.
        """
        caller = Caller.checked(client, visitor)
        tried = Attempt(self._about, self._filed(person), "verify", caller, attempt)
        given = guards.checked_samples(tried.sources, samples, tried.policy.longest)
        return tried.refusal if tried.begin().wait else tried.verify(given, extend, prompted)

    def confirm(self, person: str, attempt: str, *, client: str = "") -> bool:
        """Say that another factor has shown this very try to be the owner's, accepted or not.

        That clears the failures up to it, with their lock. The templates learn from it if it still
        resembles the first enrolment, and is no replay, forgery or junk. `revert` undoes that.

        Returns:
            Whether the templates learned from it.

        Raises:
            InputError: The attempt has expired, was confirmed before, or is not this enrolment's.
        """
        with self._enrolled(person) as own:
            tried, probe = adapting.confirm(own, attempt)
            own.log("confirm", "done", Caller.checked(client))
            account = own.account()
        auth = own.setup.models[account.model]
        return adapting.learn(partial(self._about, own.person), auth, account, tried, probe)

    def standing(self, person: str) -> tuple[float, int]:
        """An id's `wait` and `tries_left`, as a decision gives them. Asking counts as no try."""
        with self._about(self._filed(person), write=False) as own:
            account = own.account()
            return account.wait(own.policy, own.now), account.tries_left(own.policy)

    def monitor(
        self, person: str, trust: TrustPolicy | None = None, *, client: str = "", visitor: str = ""
    ) -> GuardedMonitor:
        """Start continuous authentication. It counts as a try, so it may begin locked."""
        caller = Caller.checked(client, visitor)
        attempt = Attempt(self._about, self._filed(person), "stream", caller)
        return GuardedMonitor(attempt.begin(), trust)

    def configure(self, *, far: float | None = None, client: str = "", **policy: Any) -> None:
        """Change the FAR or the policy, all or nothing. Everything else stays.

        Args:
            far: The new FAR, for everyone.
            policy: New values for fields of `service.Policy`, such as `lock_at=20`.

        Raises:
            InputError: A model in use cannot be calibrated for that FAR; `refit` can.
        """
        names = [field.name for field in fields(Policy)]
        if unknown := policy.keys() - names:
            raise InputError(
                f"Cannot configure {min(unknown)!r}; choose from far, {', '.join(names)}. "
                "The model's own settings take a refit."
            )
        with self._about("", whole=True) as own:
            if far is not None:
                changes.set_far(own.records, own.setup, far)
            changes.set_policy(own, policy)
            changed = [f"far={far}"] * (far is not None) + [f"{k}={v}" for k, v in policy.items()]
            own.log("configure", " ".join(changed), Caller.checked(client))

    def refit(
        self,
        background: Cohort | Authenticator,
        *,
        n_jobs: int | None = None,
        cache: str | PathLike[str] | None = None,
        client: str = "",
        **settings: Any,
    ) -> None:
        """Put in a new model, all or nothing, and keep everyone.

        People move to it by their kept features. Those whose features cannot serve stay on the
        model that they have, until they enrol again; `status` shows who.

        Args:
            background: People to fit on, or an authenticator that is fitted already.
            n_jobs: Workers, as in `Authenticator.fit`.
            cache: A folder in which to keep features between runs.
            settings: Those of `Authenticator` that differ from the store's, such as `fusion=`.
        """
        setup, caller = self.setup(), Caller.checked(client)
        if not isinstance(background, Authenticator):
            auth = clone(earlier := setup.models[setup.newest]).set_params(**settings)
            # The old layout is worth keeping only for the sake of people's kept features.
            followed = earlier if keeps_features(earlier.model_) else None
            auth.fit(background, n_jobs=n_jobs, cache=cache, earlier=followed)
        elif settings or background.templates:
            raise InputError("Give a fitted Authenticator with no settings and nobody enrolled.")
        else:
            auth = _from_its_store(background, model_only=True)
        refit = changes.Refit(setup, auth)
        with self.database.transaction(write=False) as records:
            people = list(changes.enrolled(records)[0])
        for person in people:
            refit.prepare(partial(self._about, person))
        with self._about("", whole=True) as own:
            own.log("refit", refit.commit(own), caller)

    def drift(self, person: str) -> "pd.DataFrame":
        """A person's tries since they enrolled, oldest first.

        Older accepts are thinned out. Of each other outcome there are the newest 32.

        Returns:
            `time`, `model`, `score`, `threshold`, an accept's score under the `unadapted`
            templates, whether they `learned` from it, and `outcome`, `cause` and `modality`.
        """
        with self._enrolled(person, write=False) as own:
            return adapting.drift(own)

    def revert(self, person: str, *, attempt: str | None = None, client: str = "") -> None:
        """Undo all adaptation of a person's templates, or what they learned from one `attempt`."""
        with self._enrolled(person) as own:
            adapting.revert(own, attempt)
            own.log("revert", "done", Caller.checked(client))

    def revoke(self, person: str, *, client: str = "") -> None:
        """Wipe a person's templates and tries. Their log entries and replay fingerprints stay."""
        with self._about(self._filed(person)) as own:
            memory = own.retire_marks()
            if ENROLMENT not in own.wipe():
                raise UnknownPersonError.about(person)
            own.save(memory)
            own.save(Account(own.person))
            own.log("revoke", "done", Caller.checked(client))
            list_person(own)

    def erase(self, person: str, *, client: str = "") -> None:
        """Wipe all that is kept about an id, enrolled or not, and take it out of the log.

        Its log entries keep their time and outcome, with `(erased)` for the id and no client. A
        client or visitor of the same name is blanked in other entries. Erasing reads the whole log
        and compacts the database, and other calls wait for it.
        """
        with self._about(person := self._filed(person), whole=True) as own:
            if not any([own.wipe(), audit.anonymise(own.records, own.digest, person)]):
                raise _nothing_kept(person)
            list_person(own)
            own.other("").log("erase", "done", "" if client == person else Caller.checked(client))
        try:
            self.database.backend.compact()
        except StoreError as error:
            # Compacting needs room for a second copy of the store, which a full disk lacks.
            message = f"{person!r} is erased, but the store could not be compacted. {error}"
            warnings.warn(message, stacklevel=2)

    def export(self, person: str, *, client: str = "") -> dict[str, Any]:
        """All that is kept about an id, as data for `json.dumps`. It holds their templates.

        Returns:
            `person`, `log`, and each record by its kind: `account`, `templates`, `features`,
            `adaptation`, `marks` and `tries`. A recent try's `probe` is given encrypted.
        """
        with self._about(self._filed(person)) as own:
            kept, log = own.everything(), audit.entries(own.records, own.digest, None)
            if not kept and not log:
                raise _nothing_kept(person)
            own.log("export", "done", Caller.checked(client))
        return dict(as_json({"person": own.person, **kept, "log": log}))

    def unlock(self, person: str, *, client: str = "") -> None:
        """End a person's wait or lock, and forget their failures."""
        with self._enrolled(person) as own:
            (account := own.account()).unlock()
            own.save(account)
            own.log("unlock", "done", Caller.checked(client))

    def status(self) -> "pd.DataFrame":
        """A row per person.

        Returns:
            `enrolments`, `failures` in a row, `state` (ok, waiting, locked), the number of their
            `model` with its `far`, and what each `lacks` for the newest one.
        """
        import pandas as pd

        with self._about("", write=False) as own:
            every = (Account(**own.records.get(name)) for name in own.records.names(ACCOUNT))
            enrolled = [account for account in every if account.enrolments]
        rows, models = [], own.setup.models
        for a in enrolled:
            wait = a.wait(own.policy, own.now)
            tries = len(a.failures), "locked" if math.isinf(wait) else "waiting" if wait else "ok"
            rows.append((a.person, a.enrolments, *tries, a.model, models[a.model].far, a.lacks))
        columns = ["person", "enrolments", "failures", "state", "model", "far", "lacks"]
        return pd.DataFrame(sorted(rows), columns=columns).set_index("person")

    def audit(self, person: str | None = None, *, last: int | None = None) -> "pd.DataFrame":
        """The log, oldest first: `time`, `person`, `action`, `outcome` and `client`.

        A try that was not accepted has a `cause`, and the `modality` to which that applies.
        """
        import pandas as pd

        with self._about("" if person is None else self._filed(person), write=False) as own:
            entries = audit.entries(own.records, own.digest if own.person else None, last)
        return pd.DataFrame(entries, columns=audit.COLUMNS)

    def rotate_key(self, new_key: str | None = None, *, destroy_old: bool = False) -> None:
        """Encrypt everything anew, and add the new key to the key file.

        Args:
            new_key: 64 hexadecimal digits; random by default.
            destroy_old: Whether to take all of this store's older keys out of its key files, which
                makes its backups useless. It is refused on a copy; see `adopt_keys`.
        """
        maintenance.rotate_key(self.database, new_key, destroy_old)

    def adopt_keys(self) -> list[Path]:
        """Note in its key files that this is the live store, and give those files.

        It becomes the owner of its copies' keys, and of those that have no owner. So every live
        store that shares a file must adopt before any of them destroys old keys.
        """
        return self.database.adopt_keys()

    def move(self, path: str | PathLike[str], *, keep: bool = False) -> Self:
        """Move everything to a vacant file or PostgreSQL database, and open the store there.

        The source is emptied only once the copy is committed. If the process is killed in between,
        both are whole. Processes that still use the source then get an error.

        Args:
            path: Where to. The key stays the same.
            keep: Whether this store stays too. The two then count tries apart.
        """
        return type(self)(maintenance.move(self.database, path, keep))

    def __contains__(self, person: object) -> bool:
        with self._about(self._filed(person), write=False) as own:
            return own.account().enrolments > 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.backend.close()

    def __repr__(self) -> str:
        auth = self._known.models[self._known.newest]
        name = self.path.name if isinstance(self.path, Path) else self.path
        return f"Store({name}: {', '.join(auth.sources)} at a FAR of {auth.far:g})"

    def _filed(self, person: object) -> str:
        """The id's plain spelling, unless format 1 enrolled someone else under this very one."""
        if isinstance(person, str) and guards.showable(person) and person != plain_id(person):
            with self._about(person, write=False) as own:
                if own.kinds():
                    return person
        return guards.checked_id(person)

    @contextmanager
    def _about(
        self, filed: str, write: bool = True, whole: bool = False
    ) -> Iterator[PersonRecords]:
        """A transaction on one id's records. One on the `whole` store makes all others wait."""
        with self.database.transaction(write=write, about=None if whole else filed) as records:
            setup = self._known = Setup.read(records, self._known)
            yield PersonRecords(records, filed, setup, time.time())

    @contextmanager
    def _enrolled(self, person: str, write: bool = True) -> Iterator[PersonRecords]:
        with self._about(self._filed(person), write) as own:
            if not own.account().enrolments:
                raise UnknownPersonError.about(person)
            yield own


def _from_its_store(auth: Authenticator, model_only: bool) -> Authenticator:
    """A store's `authenticator` gets its trials back, and must not silently leave its people."""
    if auth not in _HOMES:
        return auth
    home, generation = _HOMES[auth]
    # The model is worth having even if its store is gone.
    with suppress(*[StoreError] * model_only), home.transaction(write=False) as records:
        if not model_only and next(records.names(ENROLMENT), None):
            raise InputError(
                f"This authenticator is only the model of {home.path}, whose people would be left "
                "behind. Take them along with store.move(path, keep=True), or pass "
                "model_only=True to start with nobody."
            )
        return store_records.with_trials(records, generation, auth)
    return auth


def _nothing_kept(person: str) -> UnknownPersonError:
    return UnknownPersonError(f"The store keeps nothing about {person!r}.")
