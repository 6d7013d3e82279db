"""Where a store's key lives: in an owner-only file, in the environment, or with the caller.

A key file holds a key a line, and is only added to. So it needs no draft that a crash could leave
behind. docs/upgrading.md says where it is looked for.
"""

import os
import re
import secrets
import sys
from pathlib import Path

from platformdirs import user_config_path

from biochord.errors import StoreError

KEY_VARIABLE = "BIOCHORD_KEY"
KEY_FILE_VARIABLE = "BIOCHORD_KEY_FILE"
KEY_FOLDER_VARIABLE = "BIOCHORD_KEY_FOLDER"

_KEY = re.compile(r"[0-9a-fA-F]{64}")
_MOST_BYTES = 1 << 20


class KeySource:
    """The key given; else `BIOCHORD_KEY`; else the keys in one of `places`.

    Attributes:
        given: The key, if it is in no file.
        file: The file that holds the key, once that is known.
    """

    def __init__(self, beside: Path | None, key: str | None = None) -> None:
        self.given = os.environ.get(KEY_VARIABLE) or None if key is None else key
        self.file: Path | None = None
        self._origin = f"in {KEY_VARIABLE}" if key is None else "given"
        self._named, self._beside = _path_in(KEY_FILE_VARIABLE), beside
        self._folder = (
            _path_in(KEY_FOLDER_VARIABLE) or user_config_path("biochord", appauthor=False) / "keys"
        )

    def __str__(self) -> str:
        return f"in {self.file}" if self.given is None else self._origin

    def places(self, store_id: str) -> list[Path]:
        """The files in which this store's key may be. A new key goes into the first."""
        if self._named:
            return [self._named]
        return [self._folder / f"{store_id}.key", *filter(None, [self._beside])]

    def candidates(self, store_id: str) -> list[tuple[bytes, Path | None]]:
        """The keys to try, each with its file."""
        if self.given is not None:
            return [(key, None) for key in parse_keys(self.given, self._origin)]
        places = self.places(store_id)
        if not (found := [place for place in places if os.path.exists(place)]):  # noqa: PTH110
            raise StoreError(
                f"The store's key is missing. Looked in {KEY_VARIABLE} and at "
                f"{' and '.join(map(str, places))}. Put it back, or name its file in "
                f"{KEY_FILE_VARIABLE}."
            )
        return [(key, file) for file in found for key in _keys_in(file)]

    def check(self) -> None:
        """Refuse now what `provide` would refuse."""
        if self.given is not None or (self._named and _holds_something(self._named)):
            self.candidates("")
            return
        folder = self._named.parent if self._named else self._folder
        nearest = next(part for part in (folder, *folder.parents) if os.path.exists(part))  # noqa: PTH110
        # For an account without a home, the folder starts with a literal "~".
        if not (folder.is_absolute() and nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise StoreError(
                f"Cannot keep the store's key in {folder}. Name a folder in {KEY_FOLDER_VARIABLE} "
                f"or a file in {KEY_FILE_VARIABLE}, or set {KEY_VARIABLE}."
            )

    def provide(self, store_id: str) -> bytes:
        """The key for a new store: the newest that is there, or else a new one."""
        if self.given is not None:
            return parse_keys(self.given, self._origin)[-1]
        self.file = self.places(store_id)[0]
        if not _holds_something(self.file):
            add_key(self.file, bytes.fromhex(new_key()))
        return _keys_in(self.file)[-1]


def new_key() -> str:
    """A random 256-bit key as 64 hexadecimal digits."""
    return secrets.token_hex(32)


def parse_keys(text: str, origin: str) -> list[bytes]:
    """The keys in a text, oldest first. A password is refused, as it could be guessed offline."""
    # A line that a power cut tore must not hide the whole ones.
    words = text.split() if isinstance(text, str) else []
    if not (keys := [bytes.fromhex(word) for word in words if _KEY.fullmatch(word)]):
        raise StoreError(
            f"The key {origin} must be 64 hexadecimal digits, as from: openssl rand -hex 32"
        )
    return keys


def add_key(file: Path, key: bytes) -> None:
    """Put a key into a file, after those that it has."""
    held = read_private(file) if _holds_something(file) else b"\n"
    if key.hex().encode() not in held.lower().split():
        append_private(file, b"\n" * (not held.endswith(b"\n")) + f"{key.hex()}\n".encode())


def destroy_key(file: Path, key: bytes) -> None:
    """Blank a key where it stands, so that one which is being added meanwhile is safe."""
    try:
        with file.open("r+b", buffering=0) as opened:
            for found in re.finditer(key.hex().encode(), opened.read(), re.IGNORECASE):
                opened.seek(found.start())
                opened.write(b" " * len(found[0]))
            _sync(opened.fileno())
    except OSError as error:
        raise StoreError(f"Cannot take the old key out of {file}: {error.strerror}.") from error


def read_private(path: Path) -> bytes:
    """A secret file's bytes, unless other users could read them too."""
    try:
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise StoreError(f"Other users can reach the key {path}. Run: chmod 600 {path}")
        with path.open("rb") as file:
            return file.read(_MOST_BYTES)
    except OSError as error:
        raise StoreError(f"Cannot read the key {path}: {error.strerror}.") from error


def append_private(path: Path, content: bytes) -> None:
    """Add to an owner-only file, which is made if it is missing. It is on disk afterwards."""
    try:
        new = [part for part in (path, *path.parents) if not part.exists()]
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with open(path, "ab", opener=owner_only) as file:
            file.write(content)
            file.flush()
            _sync(file.fileno())
        for part in new if os.name == "posix" else ():
            folder = os.open(part.parent, os.O_RDONLY)
            try:
                _sync(folder)
            finally:
                os.close(folder)
    except OSError as error:
        raise StoreError(f"Cannot write the key {path}: {error.strerror}.") from error


def owner_only(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import contextlib
        import fcntl

        # There, fsync stops at the drive's cache. Network and FAT volumes can do no better.
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _keys_in(file: Path) -> list[bytes]:
    return parse_keys(read_private(file).decode(errors="replace"), f"in {file}")


def _holds_something(file: Path) -> bool:
    return os.path.exists(file) and bool(read_private(file))  # noqa: PTH110


def _path_in(variable: str) -> Path | None:
    return Path(text).expanduser().resolve() if (text := os.environ.get(variable)) else None
