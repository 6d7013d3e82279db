"""Where a store's key lives: in an owner-only file, in the environment, or with the caller.

docs/upgrading.md says where it is looked for. A key file holds a key a line, and is only added to
or blanked in place. So it needs no draft that a crash could leave behind. Other lines are notes:

    # store ID is-at PLACE           The live store. At any other place, that id is a copy.
    # store ID has-keys-in FILE      A key file that the store left behind when it moved.
    # key HASH made-for ID           The key is that store's. `copy-of-ID` is a rotated copy.
    # key HASH adopted-by ID         So is this one, on its administrator's word.
    # key HASH used-by ID            The store has used the key, and others may too.
"""

import hashlib
import os
import re
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from platformdirs import user_config_path

from biochord.errors import StoreError, file_errors

KEY_VARIABLE = "BIOCHORD_KEY"
KEY_FILE_VARIABLE = "BIOCHORD_KEY_FILE"
KEY_FOLDER_VARIABLE = "BIOCHORD_KEY_FOLDER"

_KEY = re.compile(r"[0-9a-fA-F]{64}")
_MOST_BYTES = 1 << 24
_UTF_16 = re.compile(rb"(?:[0-9a-fA-F]\0){32}")


class KeyFile:
    """A key file as it is now. One that is missing is empty."""

    def __init__(self, path: Path) -> None:
        self.path, self._raw = path, read_private(path) if os.path.exists(path) else b""  # noqa: PTH110
        self.text = as_ascii(self._raw)
        self.keys = _keys_in(self.text)
        self._notes = re.findall(r"(?m)^ *# \w+ (\w+) ([\w-]+) (\S+)", self.text)

    def noted(self, subject: str | bytes, *verbs: str) -> list[str]:
        """What the notes say of a store's id or of a key, with any verb or one of these."""
        name = _hashed(subject) if isinstance(subject, bytes) else subject
        found = [note for note in self._notes if note[0] == name]
        return [unquote(value) for _, verb, value in found if verb in verbs or not verbs]

    def home(self, store_id: str) -> str | None:
        """The place of the live store."""
        return next(reversed(self.noted(store_id, "is-at")), None)

    def keys_of(self, store_id: str) -> list[bytes]:
        """The keys that are known to be this store's."""
        return [key for key in self.keys if store_id in self.noted(key, "made-for", "adopted-by")]

    def in_doubt(self, store_id: str, current: bytes) -> list[bytes]:
        """The keys that may be this store's, and are not known to be."""
        own = self.keys_of(store_id)
        return [
            key
            for key in self.keys
            if key not in own
            and (key == current or store_id in self.noted(key) or not self.noted(key, "made-for"))
        ]

    def append(self, *lines: str) -> None:
        """Add lines, in one write."""
        self._check_editable()
        # After a line that a power cut tore, a new one begins.
        start = "" if self._raw.endswith(b"\n") or not self._raw else "\n"
        append_private(self.path, (start + "".join(f"{line}\n" for line in lines)).encode())

    def destroy(self, keys: list[bytes], store_id: str) -> list[str]:
        """Blank a store's keys. Give the places of other stores, for which some had to stay."""
        self._check_editable()
        doomed, sharing = [], []
        for key in keys:
            others = sorted(set(self.noted(key)) - {store_id, f"copy-of-{store_id}"})
            doomed += [
                rf"# key {_hashed(key)} \S+ (copy-of-)?{store_id}",
                *[key.hex()] * (not others),
            ]
            sharing += [self.home(other) or f"the store {other}" for other in others]
        # In place, so that a key which is being added meanwhile is safe.
        with (
            file_errors(StoreError, f"take old keys out of {self.path}"),
            self.path.open("r+b", buffering=0) as opened,
        ):
            for pattern in reversed(doomed):
                for found in re.finditer(pattern.encode(), self._raw, re.IGNORECASE):
                    opened.seek(found.start())
                    opened.write(b" " * len(found[0]))
            _sync(opened.fileno())
        return sharing

    def _check_editable(self) -> None:
        if _UTF_16.search(self._raw):
            raise StoreError(
                f"Cannot change {self.path}, since it holds UTF-16, as PowerShell writes. "
                "Save it as UTF-8."
            )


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
        if not (found := [file for file in map(KeyFile, places) if file.text]):
            raise StoreError(
                f"The store's key is missing. Looked in {KEY_VARIABLE} and at "
                f"{' and '.join(map(str, places))}. Put it back, or name its file in "
                f"{KEY_FILE_VARIABLE}."
            )
        # One file may have lost all its keys to a rotation, while the other has the new one.
        found = [file for file in found if file.keys] or found
        return [
            (key, file.path) for file in found for key in parse_keys(file.text, f"in {file.path}")
        ]

    def check(self) -> None:
        """Refuse now what `provide` would refuse."""
        if self.given is not None or (self._named and KeyFile(self._named).text):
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

    def provide(self, store_id: str, place: str) -> bytes:
        """The key for a new store: one that the user has put there, or else one of its own."""
        if self.given is not None:
            return parse_keys(self.given, self._origin)[-1]
        self.file = self.places(store_id)[0]
        file, home = KeyFile(self.file), _note(store_id, "is-at", place)
        if file.keys and not file.noted(key := file.keys[-1], "made-for"):
            with suppress(StoreError):  # A mounted secret is read-only.
                file.append(home, _note(key, "used-by", store_id))
        else:
            key = bytes.fromhex(new_key())
            file.append(home, _note(key, "made-for", store_id), key.hex())
        return key

    def add(self, store_id: str, place: str, old: bytes, fresh: bytes) -> None:
        """Put the key of a rotation into the file that holds the old one, if any does."""
        if self.file is None:
            return
        file = KeyFile(self.file)
        owner = store_id if file.home(store_id) in (None, place) else f"copy-of-{store_id}"
        found = [
            key for key in (old, fresh) if key in file.keys and key not in file.keys_of(store_id)
        ]
        lines = [_note(key, "used-by", owner) for key in found]
        if fresh not in file.keys:
            file.append(*lines, _note(fresh, "made-for", owner), fresh.hex())
        elif lines:
            with suppress(StoreError):  # A mounted secret is read-only.
                file.append(*lines)

    def owned(self, store_id: str, place: str, current: bytes) -> dict[Path, list[bytes]]:
        """All of the live store's keys, by file. A copy, or a key in doubt, is refused."""
        files = self._files(store_id)
        for file in files:
            if (home := file.home(store_id)) not in (None, place):
                raise StoreError(
                    f"Nothing was changed. {file.path} says that the live store is at {home}, and "
                    "destroying this copy's keys would lose it. Rotate there. Only if the store "
                    "here has taken its place, run `biochord adopt-keys` first."
                )
            if home is None or file.in_doubt(store_id, current):
                raise StoreError(
                    f"Nothing was changed. {file.path} holds keys that other stores may need, or "
                    "of which this store is only a copy. First run `biochord adopt-keys` on every "
                    "live store that uses that file, and on no copy. Any other is then lost."
                )
        return {file.path: file.keys_of(store_id) for file in files}

    def adopt(self, store_id: str, place: str, current: bytes) -> list[Path]:
        """Note that this is the live store, with its copies' keys and those that have no owner."""
        files = self._files(store_id)
        for file in files:
            copied = [key for key in file.keys if f"copy-of-{store_id}" in file.noted(key)]
            taken = dict.fromkeys(file.in_doubt(store_id, current) + copied)
            notes = [_note(key, "adopted-by", store_id) for key in taken]
            file.append(_note(store_id, "is-at", place), *notes)
        return [file.path for file in files]

    def copy_to(self, other: "KeySource", store_id: str) -> None:
        """Before a move, take the keys along from a file in which `other` would not look."""
        if self.file and self.file not in (places := other.places(store_id)):
            left = _note(store_id, "has-keys-in", str(self.file))
            KeyFile(places[0]).append(left, KeyFile(self.file).text.strip())

    def note_move(self, store_id: str, old: str, new: str) -> None:
        """If it is the live store that has moved, note its new place."""
        with suppress(StoreError):  # `owned` then asks for `adopt`.
            for file in self._files(store_id):
                if file.home(store_id) == old:
                    file.append(_note(store_id, "is-at", new))

    def _files(self, store_id: str) -> list[KeyFile]:
        """Every file that holds a key, and in which one of this store's may lie."""
        paths = [*self.places(store_id), *filter(None, [self._beside])]
        paths += map(Path, KeyFile(paths[0]).noted(store_id, "has-keys-in"))
        return [file for path in dict.fromkeys(paths) if (file := KeyFile(path)).keys]


def new_key() -> str:
    """A random 256-bit key as 64 hexadecimal digits."""
    return secrets.token_hex(32)


def parse_keys(text: str, origin: str) -> list[bytes]:
    """The keys in a text, oldest first. A password is refused, as it could be guessed offline."""
    if not isinstance(text, str) or not (keys := _keys_in(text.removeprefix("\ufeff"))):
        raise StoreError(
            f"The key {origin} must be 64 hexadecimal digits, as from: openssl rand -hex 32"
        )
    return keys


def as_ascii(content: bytes) -> str:
    """Keys are ASCII, so a byte order mark and the zero bytes of UTF-16 are simply left out."""
    return content.replace(b"\0", b"").decode("ascii", "ignore")


def read_private(path: Path) -> bytes:
    """A secret file's bytes, unless other users could read them too."""
    with file_errors(StoreError, f"read the key {path}"):
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise StoreError(f"Other users can reach the key {path}. Run: chmod 600 {path}")
        with path.open("rb") as file:
            return file.read(_MOST_BYTES)


def append_private(path: Path, content: bytes) -> None:
    """Add to an owner-only file, which is made if it is missing. It is on disk afterwards."""
    with file_errors(StoreError, f"write the key {path}"):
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


def owner_only(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":
        import fcntl

        # There, fsync stops at the drive's cache. Network and FAT volumes can do no better.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _keys_in(text: str) -> list[bytes]:
    # A line that a power cut tore must not hide the whole ones.
    return [bytes.fromhex(word) for word in text.split() if _KEY.fullmatch(word)]


def _note(subject: str | bytes, verb: str, value: str) -> str:
    about = f"key {_hashed(subject)}" if isinstance(subject, bytes) else f"store {subject}"
    return f"# {about} {verb} {quote(value, safe='/:?&=', errors='backslashreplace')}"


def _hashed(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:16]


def _path_in(variable: str) -> Path | None:
    return Path(text).expanduser().resolve() if (text := os.environ.get(variable)) else None
