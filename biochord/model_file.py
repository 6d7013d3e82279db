"""A fitted system as a file: a line that names the kind and format, a SHA-256, and the state."""

import hashlib
import os
import tempfile
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from biochord import state
from biochord.errors import StoreError, file_errors

System = TypeVar("System")

FORMAT = 2
_DIGEST_BYTES = 32


def write_model(path: str | PathLike[str], kind: str, system: object, overwrite: bool) -> None:
    """Write the file whole or not at all. `kind` is "model", "key model" or "detector"."""
    target = Path(path).expanduser()
    if target.exists() and not overwrite:
        raise StoreError(
            f"{target} exists, and all that was enrolled or locked with it would be lost. Choose "
            "another path, or pass overwrite=True."
        )
    content = state.dumps(system)
    with (
        file_errors(StoreError, f"write {target}"),
        tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch,
    ):
        draft = Path(scratch, target.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.write(_title(kind, FORMAT) + hashlib.sha256(content).digest() + content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


def read_model(path: str | PathLike[str], kind: str, expected: type[System]) -> System:
    """The system in a file of any format so far, if it is whole and of the expected class."""
    with file_errors(StoreError, f"read {path}"), Path(path).expanduser().open("rb") as file:
        title = file.read(len(_title(kind, FORMAT)))
        if title not in (_title(kind, 1), _title(kind, FORMAT)):
            raise StoreError(f"{path} is no {kind}, or needs a newer biochord.")
        digest, content = file.read(_DIGEST_BYTES), file.read()
    if hashlib.sha256(content).digest() != digest:
        raise StoreError(f"{path} was changed or cut short. Restore it.")
    system = restore(content)
    if title == _title(kind, 1):
        from biochord.format1 import check_versions

        system, versions = system
        check_versions(system.model_.front_end, versions, str(path))
    if not isinstance(system, expected):
        raise StoreError(f"{path} holds a {type(system).__name__}. Read it with keys.load.")
    return system


def restore(blob: bytes) -> Any:
    """What any release has stored. Parts of format 1 are migrated on the way in."""
    return state.loads(blob, _migrate)


def _migrate(place: str, settings: dict[str, Any], learned: dict[str, Any]) -> Any:
    # It loads every modality, which would slow down opening today's files.
    from biochord.format1 import migrate

    return migrate(place, settings, learned)


def _title(kind: str, number: int) -> bytes:
    return f"biochord {kind} {number}\n".encode()
