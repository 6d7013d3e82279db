"""Parts that can be stored, and their storage as JSON and arrays, with no pickle.

A `Component` is stored as its constructor arguments and its learned attributes (those ending
in `_`). Both may hold None, booleans, numbers, text, bytes, arrays, lists, tuples, dicts, other
components, unfitted scikit-learn or xgboost estimators, and functions marked `@storable`.
Loading builds only those types and calls no stored code.
"""

import contextlib
import io
import json
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from biochord.arrays import Array
from biochord.errors import PluginError, StoreError
from biochord.registry import MODALITIES

Function = TypeVar("Function", bound=Callable[..., Any])

_ESTIMATOR_PACKAGES = ("sklearn.", "xgboost.")
_KNOWN: dict[str, Any] = {}


class Component(BaseEstimator):  # type: ignore[misc]
    """A part with scikit-learn's habits: the constructor only stores, learned state ends in `_`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _KNOWN[_path(cls)] = cls


def storable(function: Function) -> Function:
    """Let a store refer to this function by name. Define it again before opening the store."""
    _KNOWN[_path(function)] = function
    return function


def dumps(value: Any) -> bytes:
    """Turn a component, a template or plain data into bytes. Equal values give equal bytes."""
    arrays: list[Array] = []
    stream = io.BytesIO()
    stream.write(json.dumps(_encode(value, arrays)).encode() + b"\n")
    for array in arrays:
        np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def loads(blob: bytes) -> Any:
    """Rebuild what `dumps` wrote."""
    stream = io.BytesIO(blob)
    try:
        return _decode(json.loads(stream.readline()), stream)
    except (ValueError, KeyError, TypeError, EOFError, RecursionError) as error:
        raise StoreError(f"The stored state is damaged: {error}") from error


def _path(part: Any) -> str:
    return f"{part.__module__}:{getattr(part, '__qualname__', type(part).__qualname__)}"


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays)}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": _encode([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, BaseEstimator):
        return _encode_estimator(value, arrays)
    if callable(value) and _KNOWN.get(_path(value)) is value:
        return {"function": _path(value)}
    hint = " Define it as a function marked @biochord.storable." if callable(value) else ""
    raise StoreError(f"Cannot store a {type(value).__name__} without pickle.{hint}")


def _encode_estimator(estimator: Any, arrays: list[Array]) -> dict[str, Any]:
    path = _path(type(estimator))
    learned = {k: v for k, v in vars(estimator).items() if k.endswith("_") and k[0] != "_"}
    if not isinstance(estimator, Component) and (
        learned or not path.startswith(_ESTIMATOR_PACKAGES)
    ):
        raise StoreError(f"Cannot store {path}: only unfitted scikit-learn or xgboost estimators.")
    return {
        "class": path,
        "settings": _encode(estimator.get_params(deep=False), arrays),
        "learned": _encode(learned, arrays),
    }


def _decode(node: Any, arrays: io.BytesIO) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"array": _}:
            return np.load(arrays, allow_pickle=False)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"function": path}:
            return _find(path)
        case {"class": path, "settings": settings, "learned": learned}:
            kind = _find(path)
            if not (isinstance(kind, type) and issubclass(kind, BaseEstimator)):
                raise ValueError(f"{path} is no estimator")
            estimator = kind(**_decode(settings, arrays))
            vars(estimator).update(_decode(learned, arrays))
            return estimator
    return node


def _find(path: str) -> Any:
    """Look a stored name up. It can import biochord, its estimator packages and plug-ins only."""
    with contextlib.suppress(ImportError, AttributeError):
        if path.startswith(_ESTIMATOR_PACKAGES):
            found = pkgutil.resolve_name(path)
            if isinstance(found, type):
                return found
        elif path not in _KNOWN and path.startswith("biochord."):
            pkgutil.resolve_name(path)
    if path not in _KNOWN:
        for name in MODALITIES.names():
            with contextlib.suppress(PluginError):
                MODALITIES.get(name)
    if path not in _KNOWN:
        raise StoreError(f"The stored model uses {path}. Install or import it first.")
    return _KNOWN[path]
