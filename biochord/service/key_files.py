"""Where a store's key lives: in an owner-only file, in the environment, or with the caller."""

import contextlib
import os
import re
import secrets
import tempfile
from pathlib import Path

from biochord.errors import StoreError

KEY_VARIABLE = "BIOCHORD_KEY"
KEY_FILE_VARIABLE = "BIOCHORD_KEY_FILE"


class KeySource:
    """The key given; else `BIOCHORD_KEY`; else the file `BIOCHORD_KEY_FILE` or `STORE.key`."""

    def __init__(self, store: Path, key: str | None = None) -> None:
        self.given = os.environ.get(KEY_VARIABLE) or None if key is None else key
        self.file = Path(os.environ.get(KEY_FILE_VARIABLE) or f"{store}.key").expanduser()
        self.file = self.file.resolve()
        self._origin = f"in {KEY_VARIABLE}" if key is None else "given"

    def __str__(self) -> str:
        return f"in {self.file}" if self.given is None else self._origin

    def candidates(self) -> list[bytes]:
        """The keys to try. A file holds two while a rotation is under way."""
        if self.given is not None:
            return [parse_key(self.given, str(self))]
        if not self.file.exists():
            raise StoreError(
                f"The store's key is missing. Put it back at {self.file}, name its file in "
                f"{KEY_FILE_VARIABLE}, or set {KEY_VARIABLE}."
            )
        lines = read_private(self.file).decode(errors="replace").split() or [""]
        return [parse_key(line, str(self)) for line in lines]

    def provide(self) -> bytes:
        """The key for a new store. A key file is made if there is none, and is never replaced."""
        if self.given is None and not self.file.exists():
            write_private(self.file, f"{new_key()}\n".encode(), replace=False)
        return self.candidates()[0]

    def keep(self, keys: list[bytes]) -> None:
        """Make these the keys to try."""
        if self.given is None:
            write_private(self.file, "".join(f"{key.hex()}\n" for key in keys).encode())


def new_key() -> str:
    """A random 256-bit key as 64 hexadecimal digits."""
    return secrets.token_hex(32)


def parse_key(text: str, origin: str) -> bytes:
    """The bytes of a key. A password is refused, since it could be guessed offline."""
    if not isinstance(text, str) or not re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
        raise StoreError(
            f"The key {origin} must be 64 hexadecimal digits, as from: openssl rand -hex 32"
        )
    return bytes.fromhex(text.strip())


def read_private(path: Path) -> bytes:
    """A secret file's bytes, unless other users could read them too."""
    try:
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise StoreError(f"Other users can reach the key {path}. Run: chmod 600 {path}")
        with path.open("rb") as file:
            return file.read(4096)
    except OSError as error:
        raise StoreError(f"Cannot read the key {path}: {error.strerror}.") from error


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Write an owner-only file that is whole or absent, even after a power cut."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".biochord-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if replace:
                draft.replace(path)
            else:
                with contextlib.suppress(FileExistsError):
                    path.hardlink_to(draft)
        if os.name == "posix":
            parent = os.open(path.parent, os.O_RDONLY)
            os.fsync(parent)
            os.close(parent)
    except OSError as error:
        raise StoreError(f"Cannot write the key {path}: {error.strerror}.") from error
