"""Storage as JSON and arrays, with no pickle.

A `Component` is stored as its tag, its version, its constructor arguments and its learned
attributes (those ending in `_`). These may hold None, booleans, numbers, text, bytes, arrays,
lists, tuples, dicts, other components, unfitted scikit-learn or xgboost estimators, and functions
marked `@storable`. Loading builds only those types and calls no stored code.

`tags.toml` holds the tags of biochord's own parts. A plug-in's class may set `tag`; without one,
a registered modality goes by its sensor's name, and anything else by its module and name.
"""

import contextlib
import io
import json
import pkgutil
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from biochord.arrays import Array
from biochord.component import DEFINED, Component, learned, place_of
from biochord.errors import PluginError, StoreError
from biochord.registry import MODALITIES

Function = TypeVar("Function", bound=Callable[..., Any])
Migrate = Callable[[str, dict[str, Any], dict[str, Any]], Any]
"""Makes today's part from the place, the settings and the learned state of one of format 1."""

PLACES: dict[str, str] = {
    tag: f"biochord.{place}"
    for tag, place in tomllib.loads(Path(__file__).with_name("tags.toml").read_text()).items()
}
_TAGS = {place: tag for tag, place in PLACES.items()}
_ESTIMATOR_PACKAGES = ("sklearn.", "xgboost.")
_LEAST_SHARED_BYTES = 10_000
_PLAIN = (type(None), bool, int, float, str)
_FUNCTIONS: dict[str, Any] = {}


def storable(function: Function) -> Function:
    """Let a store refer to this function by name. Define it again before opening the store."""
    _FUNCTIONS[place_of(function)] = function
    return function


def dumps(value: Any) -> bytes:
    """Turn a component, a template or plain data into bytes. Equal values give equal bytes."""
    arrays: list[Array] = []
    stream = io.BytesIO()
    stream.write(json.dumps(_encode(value, arrays)).encode() + b"\n")
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def loads(blob: bytes, migrate: Migrate | None = None) -> Any:
    """Rebuild what `dumps` wrote. Parts of format 1 need `migrate`; see `model_file.restore`."""
    stream = _Source(blob, migrate)
    try:
        return _decode(json.loads(stream.readline()), stream)
    except (ValueError, LookupError, TypeError, EOFError, RecursionError) as error:
        raise StoreError(f"The stored state is damaged: {error}") from error


def find_part(tag: str) -> type[Component]:
    """The class that a tag stands for. It imports only biochord and installed plug-ins."""
    if tag in PLACES:
        own: type[Component] = pkgutil.resolve_name(PLACES[tag])
        return own
    return _once_plug_ins_load(tag, lambda: DEFINED.get(tag))  # type: ignore[no-any-return]


def build(kind: type[Component], settings: dict[str, Any], state: dict[str, Any]) -> Component:
    """A part with these settings and this learned state."""
    part = kind(**settings)
    vars(part).update(state)
    part.restored()
    return part


def check_version(kind: type[Component], version: object) -> None:
    """Refuse a part that was stored under another version."""
    if version != kind.version:
        raise StoreError(
            f"The stored model needs version {version} of the {kind.__name__} part, and version "
            f"{kind.version} gives other results. Install the release that made it, or fit again."
        )


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        # A network's file stands in the settings of several parts, and is written once.
        if value.dtype == np.uint8 and value.size >= _LEAST_SHARED_BYTES:
            for number, known in enumerate(arrays):
                if known.dtype == value.dtype and np.array_equal(known, value):
                    return {"again": number}
        arrays.append(value)
        return {"array": len(arrays)}
    if isinstance(value, list):
        return [item if type(item) in _PLAIN else _encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Mapping) and not isinstance(value, Component):
        return {"dict": _encode([list(pair) for pair in value.items()], arrays)}
    place = place_of(type(value))
    if isinstance(value, Component):
        return {
            "part": _TAGS.get(place) or vars(type(value)).get("tag", place),
            "version": value.version,
            "settings": _encode(value.get_params(deep=False), arrays),
            "learned": _encode(learned(value), arrays),
        }
    if hasattr(value, "get_params") and not isinstance(value, type):
        if learned(value) or not place.startswith(_ESTIMATOR_PACKAGES):
            raise StoreError(
                f"Cannot store {place}: only unfitted scikit-learn or xgboost estimators."
            )
        return {"class": place, "settings": _encode(value.get_params(deep=False), arrays)}
    if callable(value) and _FUNCTIONS.get(place_of(value)) is value:
        return {"function": place_of(value)}
    hint = " Define it as a function marked @biochord.storable." if callable(value) else ""
    raise StoreError(f"Cannot store a {type(value).__name__} without pickle.{hint}")


class _Source(io.BytesIO):
    """The stored bytes, with the arrays that were read from them so far."""

    def __init__(self, blob: bytes, migrate: Migrate | None) -> None:
        super().__init__(blob)
        self.found: list[Array] = []
        self.migrate = migrate


def _decode(node: Any, arrays: _Source) -> Any:
    match node:
        case list():
            return [item if type(item) in _PLAIN else _decode(item, arrays) for item in node]
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"array": _}:
            arrays.found.append(np.load(arrays, allow_pickle=False))
            return arrays.found[-1]
        case {"again": int(number)}:
            return arrays.found[number]
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"function": str(place)}:
            return _once_plug_ins_load(place, lambda: _FUNCTIONS.get(place))
        case {"part": str(tag), "version": version, "settings": settings, "learned": state}:
            check_version(kind := find_part(tag), version)
            return build(kind, _decode(settings, arrays), _decode(state, arrays))
        case {"class": str(place), "settings": settings} if place.startswith(_ESTIMATOR_PACKAGES):
            return _estimator(place)(**_decode(settings, arrays))
        case {"class": str(place), "settings": settings, "learned": state}:
            if arrays.migrate is None:
                raise StoreError(f"{place} is a part of format 1, which cannot stand here.")
            return arrays.migrate(place, _decode(settings, arrays), _decode(state, arrays))
    return node


def _estimator(place: str) -> Any:
    from sklearn.base import BaseEstimator

    with contextlib.suppress(ImportError, AttributeError):
        found = pkgutil.resolve_name(place)
        if isinstance(found, type) and issubclass(found, BaseEstimator):
            return found
    raise StoreError(f"The stored model uses {place}, which is no installed estimator.")


def _once_plug_ins_load(name: str, look_up: Callable[[], Any]) -> Any:
    if look_up() is None:
        for modality in MODALITIES.names():
            with contextlib.suppress(PluginError):
                MODALITIES.get(modality)
    if (found := look_up()) is None:
        raise StoreError(f"The stored model uses {name}. Install or import it first.")
    return found
