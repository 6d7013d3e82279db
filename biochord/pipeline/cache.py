"""An opt-in folder that keeps features and scores between runs."""

import contextlib
import hashlib
import inspect
import os
import tempfile
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from biochord import state
from biochord.errors import InputError, StoreError

_SUFFIX = ".biochord-cache"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "mne", "neurokit2", "librosa")


class FeatureCache:
    """Results filed under a hash of the recordings' content, the settings, and the code.

    It holds biometric data, so the folder and its files are for their owner alone. Work with a
    setting that cannot be stored, such as a lambda, is not cached.

    Args:
        folder: Made if it is not there.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).expanduser().absolute()

    def place(self, key: object) -> Path | None:
        """The file for a key, or None if that key cannot be relied on."""
        if key is None:
            return None
        try:
            described = state.dumps([key, _outside_code(key), _own_code()])
        except (StoreError, OSError):
            return None
        return self.folder / (hashlib.sha256(described).hexdigest() + _SUFFIX)

    def get(self, place: Path | None) -> Any:
        """What was put there; None if nothing was, or if it is damaged."""
        if place is not None:
            with contextlib.suppress(FileNotFoundError, StoreError):
                return state.loads(place.read_bytes())
        return None

    def put(self, place: Path | None, value: Any) -> None:
        """Keep a value. The file is either whole or absent."""
        if place is None:
            return
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle, unfinished = tempfile.mkstemp(_SUFFIX, dir=self.folder)
            with os.fdopen(handle, "wb") as file:
                file.write(state.dumps(value))
            Path(unfinished).replace(place)
        except OSError as error:
            raise InputError(
                f"Cannot write to the cache {self.folder}: {error.strerror}."
            ) from error

    def clear(self) -> int:
        """Delete the cache's own files and no others, and say how many there were."""
        files = list(self.folder.glob(f"*{_SUFFIX}"))
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)

    def __repr__(self) -> str:
        return f"FeatureCache({str(self.folder)!r})"


@cache
def _own_code() -> str:
    digest = hashlib.sha256(" ".join(map(version, _LIBRARIES)).encode())
    for file in sorted(Path(state.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def _outside_code(part: Any) -> list[object]:
    """The version and source of each plug-in within a key: a notebook's change all the time."""
    if inspect.isfunction(part):
        return [] if part.__module__.startswith("biochord.") else [inspect.getsource(part)]
    if isinstance(part, state.Component):
        kinds = [kind for kind in type(part).__mro__ if issubclass(kind, state.Component)]
        methods = [
            [f for f in vars(kind).values() if inspect.isfunction(f)]
            for kind in kinds
            if not kind.__module__.startswith("biochord.")
        ]
        return [getattr(part, "version", None), *_outside_code([vars(part), methods])]
    if isinstance(part, Mapping | list | tuple):
        items = part.values() if isinstance(part, Mapping) else part
        return [found for item in items for found in _outside_code(item)]
    return []
