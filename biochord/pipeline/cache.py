"""An opt-in folder that keeps features and scores between runs."""

import ast
import contextlib
import hashlib
import inspect
import os
import re
import sys
import tempfile
import textwrap
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from biochord import __version__, state
from biochord.component import Component
from biochord.errors import InputError, StoreError, file_errors

_SUFFIX = ".biochord-cache"
# Goes up when cached results take another shape, so that older ones are passed over.
_LAYOUT = "2"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "mne", "neurokit2", "librosa")
_TRUSTED_PACKAGES = {"biochord", "sklearn", *_LIBRARIES, *sys.stdlib_module_names}


class FeatureCache:
    """Results filed under a hash of the recordings' content, the settings, and the versions.

    It holds biometric data, so the folder and its files are for their owner alone. A user's own
    function or class counts by its source text and by what that names. Work is not cached if any
    of this cannot be read or stored, as with a lambda.

    A change to any of these computes the features and the cross-fitted scores again. Trying another
    fusion rule does not. Samples made in memory are not cached. Nor is code that uses a module with
    no `__version__`; import the functions from it instead. After editing biochord itself, clear the
    cache.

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
            described = state.dumps([key, _user_code(key, set()), _versions()])
        except (StoreError, OSError, SyntaxError):
            return None
        return self.folder / (hashlib.sha256(described).hexdigest() + _SUFFIX)

    def get(self, place: Path | None) -> Any:
        """What was put there; None if nothing was, or if it is damaged."""
        if place is not None:
            with contextlib.suppress(OSError, StoreError):
                return state.loads(place.read_bytes())
        return None

    def put(self, place: Path | None, value: Any) -> None:
        """Keep a value. The file is either whole or absent."""
        if place is None:
            return
        with file_errors(InputError, f"write to the cache {self.folder}"):
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            handle, unfinished = tempfile.mkstemp(_SUFFIX, dir=self.folder)
            with os.fdopen(handle, "wb") as file:
                file.write(state.dumps(value))
            Path(unfinished).replace(place)

    def clear(self) -> int:
        """Delete the cache's own files and no others, and say how many there were."""
        files = list(self.folder.glob(f"*{_SUFFIX}"))
        for file in files:
            file.unlink(missing_ok=True)
        return len(files)

    def __repr__(self) -> str:
        return f"FeatureCache({str(self.folder)!r})"


@cache
def _versions() -> list[str]:
    return [_LAYOUT, __version__, *map(version, _LIBRARIES)]


def _user_code(part: Any, seen: set[int]) -> object:
    """What stands for a user's code in a key, since nobody gives a notebook's cell a version."""
    if isinstance(part, Mapping):
        return [[name, _user_code(item, seen)] for name, item in part.items()]
    if isinstance(part, list | tuple):
        return [_user_code(item, seen) for item in part]
    if isinstance(part, Component):
        return _user_code([type(part), part.get_params(deep=False)], seen)
    if not callable(part) and not inspect.ismodule(part):
        return part
    home = part.__name__ if inspect.ismodule(part) else getattr(part, "__module__", None) or ""
    package = home.partition(".")[0]
    if id(part) in seen or package in _TRUSTED_PACKAGES:
        return f"{home}:{getattr(part, '__name__', '')}"
    seen.add(id(part))
    if inspect.ismodule(part):
        # Without a version it stays a module, which cannot be stored, so nothing is cached.
        return [home, getattr(sys.modules.get(package), "__version__", part)]
    if inspect.isclass(part):
        members = {
            name: getattr(value, "fget", getattr(value, "__func__", value))
            for name, value in vars(part).items()
            if inspect.isfunction(value) or not re.match("__|_abc|ranges$", name)
        }
        return _user_code([members, part.__bases__], seen)
    if inspect.isfunction(part):
        # By its code, since a decorated function would give the source of the one within.
        source = textwrap.dedent(inspect.getsource(part.__code__))
        names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
        names -= inspect.signature(part, follow_wrapped=False).parameters.keys()
        outer = {**part.__globals__, **inspect.getclosurevars(part).nonlocals}
        used = {name: outer[name] for name in sorted(names) if name in outer}
        return [source, _user_code([used, part.__defaults__, part.__kwdefaults__], seen)]
    return part
