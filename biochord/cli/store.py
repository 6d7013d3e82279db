"""The commands that use and look after a store."""

import json
import os
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ParamSpec

from typer import Argument, Exit, Option

import biochord as bc
from biochord.cli import options
from biochord.errors import BiochordError, InputError, UnknownPersonError, UnusableError

if TYPE_CHECKING:
    from biochord.signals import Sample

REJECTED, UNUSABLE, LOCKED, CRASHED = 1, 3, 4, 5

BEHIND = "People on an older model keep it until `biochord enroll --overwrite`."
FORMAT_1 = (
    "Model 0 is from biochord 0.1. It does not adapt, has learned no troubles, and cannot tell\n"
    "unknown conditions or sensors, under which strangers may get in. For that, run\n"
    "`biochord refit`, and then enrol each person again."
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
Arguments = ParamSpec("Arguments")


def _distinct_statuses(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Python exits with 1 after a crash, which a script would take for a rejection."""

    @wraps(command)
    def guarded(*arguments: Arguments.args, **named: Arguments.kwargs) -> None:
        try:
            command(*arguments, **named)
        except UnusableError as error:
            print(f"unusable: {error}", file=sys.stderr)
            raise Exit(UNUSABLE) from error
        except (Exit, BiochordError):
            raise
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            raise Exit(CRASHED) from error

    return guarded


@_distinct_statuses
def enroll(
    person: Person,
    files: Files,
    store: StorePath,
    add: Annotated[bool, Option("--add", help="Further samples of someone enrolled.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", "--force", help="Replace the templates of someone enrolled.")
    ] = False,
    modality: options.ReadModality = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    channels: options.Channels = None,
    start: options.Start = None,
    stop: options.Stop = None,
) -> None:
    """Make and keep a person's templates. Exits with 3 if the recording is unusable.

    Example: biochord enroll alice rest.edf --stop 30 --store people.db
    """
    opened = bc.Store.open(store)
    samples = _read(opened, files, modality, rate, unit, channels, start, stop)
    opened.enroll(person, samples, overwrite=overwrite, add=add)
    print(f"Added to {person}." if add else f"Enrolled {person}.")


@_distinct_statuses
def verify(
    person: Person,
    files: Files,
    store: StorePath,
    explain: Annotated[bool, Option("--explain", help="Show the scores too.")] = False,
    modality: options.ReadModality = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    channels: options.Channels = None,
    start: options.Start = None,
    stop: options.Stop = None,
) -> None:
    """Decide whether a recording comes from a person.

    Exits with 0 if accepted, 1 if rejected, 2 for a bad call or file, 3 if unusable, 4 if locked
    or made to wait, and 5 after a crash.

    Example: biochord verify alice now.edf --start 30 --store people.db
    """
    opened = bc.Store.open(store)
    if person not in opened:
        raise UnknownPersonError.about(person)
    decision = opened.verify(
        person, _read(opened, files, modality, rate, unit, channels, start, stop)
    )
    word = "locked" if decision.locked else decision.outcome
    print(decision if explain and not decision.locked else f"{word}: {decision.reason}", flush=True)
    if not decision.accepted:
        raise Exit({"locked": LOCKED, "unusable": UNUSABLE}.get(word, REJECTED))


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


def drift(person: Person, store: StorePath) -> None:
    """Show a person's accepts: their scores, and what the unadapted templates gave.

    Example: biochord drift alice --store people.db
    """
    table = bc.Store.open(store).drift(person)
    table["time"] = [f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in table["time"]]
    print(table.round(3).to_string(index=False) if len(table) else "There is no accept yet.")


def revert(person: Person, store: StorePath) -> None:
    """Undo all adaptation of a person's templates.

    Example: biochord revert alice --store people.db
    """
    bc.Store.open(store).revert(person)
    print(f"The templates of {person} are as they were enrolled.")


def revoke(person: Person, store: StorePath) -> None:
    """Wipe a person's templates. Their log entries and replay marks stay.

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
    """Show who tried what, when (in UTC), and with what outcome.

    Example: biochord audit alice --last 20 --store people.db
    """
    log = bc.Store.open(store).audit(person, last=last)
    log["time"] = [f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in log["time"]]
    if as_json:
        print(log.to_json(orient="records", lines=True), end="")
    else:
        print(log.to_string(index=False) if len(log) else "There are no entries.")


def rotate_key(
    store: StorePath,
    destroy_old: Annotated[
        bool, Option("--destroy-old", help="Lose every backup and store that needs the old key.")
    ] = False,
) -> None:
    """Encrypt the store under a new key.

    The key is a random one, or that in BIOCHORD_NEW_KEY.

    Example: biochord rotate-key --store people.db
    """
    opened = bc.Store.open(store)
    opened.rotate_key(os.environ.get("BIOCHORD_NEW_KEY") or None, destroy_old=destroy_old)
    if (file := opened.database.keys.file) is None:
        print("Rotated. Set BIOCHORD_KEY to the new key. Earlier backups still need the old one.")
    else:
        old = "is destroyed" if destroy_old else "stays there too, for backups and other stores"
        print(f"Rotated. The new key is in {file}. Back it up again. The old one {old}.")


def key_path(store: StorePath) -> None:
    """Show where the store's key is, and where it belongs.

    Example: biochord key-path --store people.db
    """
    database = bc.Store.open(store).database
    print(f"The key is {database.keys}")
    if database.keys.file not in (None, home := database.keys.places(database.id)[0]):
        print(f"One copied folder gives away both it and the store. Move it to {home}")


def move(
    destination: Annotated[
        str, Argument(metavar="DESTINATION", help="A new file, or a postgresql:// URL.")
    ],
    store: StorePath,
    keep: Annotated[bool, Option("--keep", help="Leave the store where it is too.")] = False,
) -> None:
    """Move a store between files and PostgreSQL, with all that is in it.

    Example: biochord move postgresql://biochord@db/people --store people.db
    """
    opened = bc.Store.open(store)
    moved = opened.move(destination, keep=keep)
    print(
        f"{'Copied' if keep else 'Moved'} {opened.path} to {moved.path}. "
        f"Its key is {moved.database.keys}."
    )


def _read(store: "bc.Store", files: list[Path], *values: Any) -> "list[Sample]":
    from biochord.service.files import read_files

    names = ("modality", "rate", "unit", "channels", "start", "stop")
    given = dict(zip(names, values, strict=True))
    given["channels"] = options.split_names(given["channels"])
    return read_files(files, store.policy.longest, **given)
