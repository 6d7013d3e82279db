"""The commands that make, use and look after a store."""

import json
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import biochord as bc
from biochord.cli import options
from biochord.errors import BiochordError, InputError, UnknownPersonError, UnusableError

REJECTED, UNUSABLE, LOCKED, CRASHED, MORE = 1, 3, 4, 5, 6

BEHIND = "People on an older model keep it until `biochord enroll --overwrite`."
FORMAT_1 = (
    "Model 0 is from biochord 0.1. It does not adapt, has learned no troubles, and cannot tell\n"
    "unknown conditions or sensors, under which strangers may get in. For that, run\n"
    "`biochord refit`, and then enrol each person again."
)
NEEDS_CONFIRM = (
    "This store used to learn from accepts, and now learns only from tries that you `confirm`.\n"
    "`biochord configure --adapt-confirmed` ends this note, and `--adapt` goes back."
)

StorePath = Annotated[
    str,
    Option(
        "--store",
        metavar="PATH",
        envvar="BIOCHORD_STORE",
        help="The store's file, or its postgresql:// URL.",
    ),
]
Person = Annotated[str, Argument(metavar="PERSON", help="Their id.")]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="Recordings of that person.")]
NewFar = Annotated[float | None, Option("--far", metavar="F", help="Another FAR: 0.01 is 1%.")]


def fit(
    far: options.Far,
    store: StorePath,
    system: options.System,
    manifest: Annotated[
        Path | None, Argument(metavar="[MANIFEST]", help="The table of background people.")
    ] = None,
    starter: Annotated[
        str | None,
        Option(metavar="NAMES", help="Instead of a manifest: any of ecg, keystroke and voice."),
    ] = None,
    encoder: options.Encoder = None,
    overwrite: Annotated[
        bool, Option("--overwrite", "--force", help="Replace a store, and everyone in it.")
    ] = False,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Fit on background people or take a starter, and make a store and its key.

    Example: biochord fit people/manifest.csv --far 0.01 --window 10 --store people.db
    """
    from biochord.service.storage.database import Database

    Database(store).check_vacant(overwrite)
    if manifest and not (starter or encoder):
        people = bc.Cohort.from_manifest(manifest)
        auth = system.build(people, far).fit(people, n_jobs=n_jobs, cache=cache)
        origin = f"{len(people.people)} background people"
    elif starter and not manifest:
        auth, origin = system.starter(starter, far, encoder), "a starter"
    else:
        raise InputError(
            "Give a MANIFEST of background people, or else --starter, which takes no manifest. "
            "--encoder is for the voice starter."
        )
    made = bc.Store.create(store, auth, overwrite=overwrite)
    print(
        f"Made {made.path} for {', '.join(auth.sources)} at a FAR of {far:g}, from {origin}. "
        "Nobody is enrolled yet.\n"
        f"Its key is {made.database.keys}. Back it up apart from the store."
    )
    _show_forgery_checks(auth)


def _show_forgery_checks(auth: "bc.Authenticator") -> None:
    for label, state in auth.forgery_checks.items():
        print(f"Forgery detection for {label} is {state}.")


def _limit(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


def configure(
    store: StorePath,
    far: NewFar = None,
    adapt: Annotated[
        bool | None, Option("--adapt/--no-adapt", help="Learn from accepts too, or from nothing.")
    ] = None,
    adapt_confirmed: Annotated[
        bool | None, Option("--adapt-confirmed", help="Learn only from confirmed tries (default).")
    ] = None,
    attempt_seconds: Annotated[float | None, _limit("SECONDS", "To confirm a try.")] = None,
    free_failures: Annotated[int | None, _limit("N", "Failures in a row before a wait.")] = None,
    wait: Annotated[float | None, _limit("SECONDS", "From a failure to the next try.")] = None,
    lock_at: Annotated[str | None, _limit("N", "Failures that lock; auto follows the FAR.")] = None,
    unusable_per_minute: Annotated[int | None, _limit("N", "Unusable samples per id.")] = None,
    replay_days: Annotated[float | None, _limit("DAYS", "How long a replay is known.")] = None,
    audit_days: Annotated[float | None, _limit("DAYS", "How long the log keeps entries.")] = None,
    longest: Annotated[float | None, _limit("SECONDS", "Of one sensor in one call.")] = None,
    client_ids: Annotated[int | None, _limit("N", "Failed ids that limit a client.")] = None,
    client_seconds: Annotated[float | None, _limit("SECONDS", "How long those count.")] = None,
) -> None:
    """Change the FAR or the policy, and keep everyone. Without options, show them.

    Example: biochord configure --far 0.001 --lock-at 20 --store people.db
    """
    given = {name: v for name, v in locals().items() if v is not None and name != "store"}
    if given.pop("adapt_confirmed", None):
        given["adapt"] = "confirmed"
    if lock_at is not None:
        if lock_at != "auto" and not lock_at.isdecimal():
            raise InputError(f"--lock-at must be a whole number or auto, got {lock_at!r}.")
        given["lock_at"] = None if lock_at == "auto" else int(lock_at)
    opened = bc.Store.open(store)
    if given:
        opened.configure(**given)
    for name, value in {"far": opened.authenticator.far, **vars(opened.policy)}.items():
        shown = value if isinstance(value, bool | str) else f"{value:g}"
        print(f"{name.replace('_', '-'):<20} {shown}")
    if given.get("adapt") and not opened.authenticator.model_.conditions_:
        print(f"\n{FORMAT_1}")


def refit(
    manifest: options.Manifest,
    store: StorePath,
    far: NewFar = None,
    modalities: Annotated[
        str | None, Option(metavar="A,B", help="All that the new model reads, such as eeg,ecg.")
    ] = None,
    fusion: options.Fusion = None,
    window: options.Window = None,
    min_modalities: options.MinModalities = None,
    n_jobs: options.Jobs = None,
    cache: options.Cache = None,
) -> None:
    """Fit a new model on this background, and keep everyone. Settings not given stay.

    Example: biochord refit more/manifest.csv --modalities ecg,keystroke --store people.db
    """
    from biochord.modalities.plugins import by_label

    opened = bc.Store.open(store)
    given = {"far": far, "fusion": fusion, "window": window, "min_modalities": min_modalities}
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if names := options.split_names(modalities):
        # A modality that the store has keeps its options, and so its people's features serve.
        had = by_label(opened.authenticator.modalities)
        settings["modalities"] = {
            label: one
            for name in names
            for label, one in ({name: had[name]} if name in had else by_label([name])).items()
        }
    people = bc.Cohort.from_manifest(manifest)
    opened.refit(people, n_jobs=n_jobs, cache=cache, **settings)
    auth, table = opened.authenticator, opened.status()
    behind = table["model"] != opened.generation
    print(
        f"Refitted {opened.path} for {', '.join(auth.sources)} at a FAR of {auth.far:g}, from "
        f"{len(people.people)} background people. {(~behind).sum()} of {len(table)} enrolled "
        "people are on the new model."
    )
    if behind.any():
        print(f"{BEHIND} `biochord list` shows who.")
    _show_forgery_checks(auth)


def _distinct_statuses(command: Callable[..., None]) -> Callable[..., None]:
    """Give each way to fail its own exit status."""

    @wraps(command)
    def guarded(**given: Any) -> None:
        try:
            command(**given)
        except UnusableError as error:
            print(f"unusable: {error}", file=sys.stderr)
            raise Exit(UNUSABLE) from error
        except (Exit, BiochordError):
            raise
        except (Exception, SystemExit) as error:
            # Python exits with 1 after a crash, which a script would take for a rejection.
            traceback.print_exc()
            raise Exit(CRASHED) from error

    return guarded


@_distinct_statuses
def enroll(
    person: Person,
    files: Files,
    store: StorePath,
    reading: options.Reading,
    add: Annotated[bool, Option("--add", help="Further samples of someone enrolled.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", "--force", help="Replace the templates of someone enrolled.")
    ] = False,
) -> None:
    """Make and keep a person's templates. Exits with 3 if the recording is unusable.

    Example: biochord enroll alice rest.edf --stop 30 --store people.db
    """
    opened = bc.Store.open(store)
    opened.enroll(person, _read(opened, files, reading), overwrite=overwrite, add=add)
    print(f"Added to {person}." if add else f"Enrolled {person}.")


@_distinct_statuses
def verify(
    person: Person,
    files: Files,
    store: StorePath,
    reading: options.Reading,
    explain: Annotated[bool, Option("--explain", help="Show the scores and the cause.")] = False,
    extend: Annotated[bool, Option("--extend", help="Ask for more before rejecting.")] = False,
    attempt: Annotated[str | None, Option(metavar="ID", help="The open try to continue.")] = None,
) -> None:
    """Decide whether a recording comes from a person.

    Exits with 0 if accepted, 1 if rejected, 2 for a bad call or file, 3 if unusable, 4 if locked
    or made to wait, 5 after a crash, and 6 if more is needed.

    Example: biochord verify alice now.edf --start 30 --store people.db
    """
    opened = bc.Store.open(store)
    if person not in opened:
        raise UnknownPersonError.about(person)
    decision = opened.verify(person, _read(opened, files, reading), extend=extend, attempt=attempt)
    word = "locked" if decision.locked else decision.outcome
    print(decision if explain and not decision.locked else f"{word}: {decision.reason}")
    if explain and decision.cause:
        print(f"cause: {decision.cause} {', '.join(decision.failed)}".rstrip())
    if explain or not decision.accepted:
        print(f"attempt: {decision.attempt}\ntries left: {decision.tries_left}")
    sys.stdout.flush()
    if not decision.accepted:
        raise Exit({"locked": LOCKED, "unusable": UNUSABLE, "more": MORE}.get(word, REJECTED))


def confirm(
    person: Person,
    attempt: Annotated[str, Argument(metavar="ATTEMPT", help="As `verify` printed it.")],
    store: StorePath,
) -> None:
    """Say that another factor has shown a try to be the owner's. It clears failures, and teaches.

    Example: biochord confirm alice 5f0c2e... --store people.db
    """
    learned = bc.Store.open(store).confirm(person, attempt)
    print(f"Confirmed. The templates of {person} learned {'from it' if learned else 'nothing'}.")


def list_people(store: StorePath) -> None:
    """List the enrolled people, with their failures in a row, and any model or sensor they lack.

    Example: biochord list --store people.db
    """
    opened = bc.Store.open(store)
    table = opened.status().reset_index()
    behind = (table["model"] != opened.generation).any()
    if not behind and not table["lacks"].any():
        table = table.drop(columns=["model", "far", "lacks"])
    print(table.to_string(index=False) if len(table) else "Nobody is enrolled.")
    if behind:
        print(f"\nThe newest model is {opened.generation}. {BEHIND}")
    if not opened.authenticator.model_.conditions_:
        print(f"\n{FORMAT_1}")
    if opened.needs_confirm:
        print(f"\n{NEEDS_CONFIRM}")


def drift(person: Person, store: StorePath) -> None:
    """Show a person's tries: their scores, what was learned, and the cause of each rejection.

    Example: biochord drift alice --store people.db
    """
    table = bc.Store.open(store).drift(person)
    table["time"] = [f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in table["time"]]
    print(table.round(3).to_string(index=False) if len(table) else "There is no try yet.")


def revert(person: Person, store: StorePath) -> None:
    """Undo all adaptation of a person's templates.

    Example: biochord revert alice --store people.db
    """
    bc.Store.open(store).revert(person)
    print(f"The templates of {person} are as they were enrolled.")


def revoke(person: Person, store: StorePath) -> None:
    """Wipe a person's templates. Their log entries and replay fingerprints stay.

    Example: biochord revoke alice --store people.db
    """
    bc.Store.open(store).revoke(person)
    print(f"Revoked {person}.")


def erase(person: Person, store: StorePath) -> None:
    """Wipe all that is kept about an id, and take it out of the log.

    Example: biochord erase alice --store people.db
    """
    bc.Store.open(store).erase(person)
    print(f"Erased {person}. Earlier backups of the store still hold them.")


def export(
    person: Person,
    store: StorePath,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new owner-only file, instead of printing.")
    ] = None,
) -> None:
    """Give all that is kept about an id as JSON, their templates included.

    Example: biochord export alice --out alice.json --store people.db
    """
    from biochord.service.storage.key_files import owner_only

    text = json.dumps(bc.Store.open(store).export(person), allow_nan=False)
    if out is None:
        return print(text)
    try:
        with open(out, "x", encoding="utf-8", opener=owner_only) as file:
            print(text, file=file)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from error
    print(f"Wrote {out}. It is not encrypted.")


def unlock(person: Person, store: StorePath) -> None:
    """End a person's wait or lock.

    Example: biochord unlock alice --store people.db
    """
    bc.Store.open(store).unlock(person)
    print(f"Unlocked {person}.")


def audit(
    store: StorePath,
    person: Annotated[str | None, Argument(metavar="[PERSON]", help="Only this id.")] = None,
    last: Annotated[int | None, Option(metavar="N", min=1, help="Only the newest entries.")] = None,
    as_json: Annotated[bool, Option("--json", help="A line of JSON per entry.")] = False,
) -> None:
    """Show who tried what, when (in UTC), with what outcome, and the cause of a rejection.

    Example: biochord audit alice --last 20 --store people.db
    """
    log = bc.Store.open(store).audit(person, last=last)
    log["time"] = [f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in log["time"]]
    if as_json:
        print(log.to_json(orient="records", lines=True), end="")
    else:
        print(log.to_string(index=False) if len(log) else "There are no entries.")


def _read(store: "bc.Store", files: list[Path], reading: options.Reading) -> list[Any]:
    from biochord.io.reading import read_files

    return read_files(files, store.policy.longest, **reading.arguments())
