"""The base of every part: settings in the constructor, their ranges, and copies."""

import copy
import inspect
import math
import types
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, wraps
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar, cast, get_args, get_origin

from biochord.errors import InputError

Part = TypeVar("Part")

DEFINED: dict[str, type["Component"]] = {}
"""Every component class defined so far, by its place and by any `tag` of its own."""


@dataclass(frozen=True)
class Range:
    """The numbers that a setting may be. The ends are included unless `above` is set.

    Examples:
        >>> str(Range(0, 1, above=True, optional=True)), 0 in Range(0, 1, above=True)
        ('a number above 0 and at most 1, or None', False)
    """

    low: float
    high: float = math.inf
    above: bool = False
    whole: bool = False
    optional: bool = False

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, bool) or not isinstance(value, Integral if self.whole else Real):
            return value is None and self.optional
        number = float(value)
        reached = number > self.low if self.above else number >= self.low
        return reached and number <= self.high and math.isfinite(number)

    def __str__(self) -> str:
        ends = f"{'above' if self.above else 'of at least'} {self.low:g}"
        ends += f" and at most {self.high:g}" * math.isfinite(self.high)
        return f"a {'whole ' * self.whole}number {ends}{', or None' * self.optional}"


Count = Annotated[int, Range(1, whole=True)]
Positive = Annotated[float, Range(0, above=True)]
NonNegative = Annotated[float, Range(0)]
Share = Annotated[float, Range(0, 1)]


def place_of(part: Any) -> str:
    """Where a class or function is defined, as "module:name"."""
    return f"{part.__module__}:{getattr(part, '__qualname__', type(part).__qualname__)}"


class Component:
    """A part with scikit-learn's habits: the constructor only stores, learned state ends in `_`.

    It does not descend from scikit-learn's base class, whose import would double the time that
    `biochord verify` takes. `sklearn.base.clone` works on it all the same.
    """

    version: ClassVar[int] = 1
    """Goes up when the same settings and state give other results. A store then refuses it."""
    ranges: ClassVar[Mapping[str, Container[Any]]] = {}
    """A setting's `Range` or allowed values, if its type does not give them. `fit` checks both."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        DEFINED[place_of(cls)] = DEFINED[vars(cls).get("tag", place_of(cls))] = cls
        if "fit" in vars(cls):
            cls.fit = _checking(vars(cls)["fit"])  # type: ignore[attr-defined]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name; with `deep`, those of inner parts too, as `matcher__top`."""
        settings = {name: getattr(self, name) for name in _defaults(self)}
        for name, inner in list(settings.items()):
            if deep and hasattr(inner, "get_params") and not isinstance(inner, type):
                settings |= {f"{name}__{key}": value for key, value in inner.get_params().items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings, named as in `get_params`."""
        for key in sorted(settings, key=len):
            name, _, inner = key.partition("__")
            if name not in (known := _defaults(self)):
                raise InputError(
                    f"{type(self).__name__} has no setting {name!r}; it has {', '.join(known)}."
                )
            if inner:
                getattr(self, name).set_params(**{inner: settings[key]})
            else:
                setattr(self, name, settings[key])
        return self

    def check_ranges(self) -> None:
        """Raise `InputError` for a setting outside its range, here or in an inner part."""
        for part in parts_of(self):
            kind: Any = type(part)
            for name, allowed in {**typed_ranges(kind), **part.ranges}.items():
                if (value := getattr(part, name)) not in allowed:
                    if isinstance(allowed, tuple):
                        allowed = f"one of {', '.join(map(str, allowed))}"
                    raise InputError(
                        f"{type(part).__name__}: {name} must be {allowed}, got {value!r}."
                    )

    def restored(self) -> None:
        """Called once a stored part is loaded, to raise `StoreError` if it can no longer serve."""

    def __repr__(self) -> str:
        shown = [
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(_defaults(self)[name])
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


class System(Component):
    """A whole system, whose settings say what was fitted and so cannot change under it."""

    def set_params(self, **settings: Any) -> Self:
        """Change settings. What was fitted under the old ones is dropped."""
        for name in learned(self):
            delattr(self, name)
        return super().set_params(**settings)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _defaults(self) and learned(self):
            raise InputError(
                f"Setting {name} on a fitted {type(self).__name__} would change no decision. "
                f"Call set_params({name}=...) and fit again; for a store, see `biochord configure`."
            )
        super().__setattr__(name, value)


def clone(part: Part) -> Part:
    """An unfitted copy of a component or estimator, or of each in a list, tuple or dict."""
    made: Any = part
    if hasattr(made, "__sklearn_clone__") and not isinstance(made, type):
        made = made.__sklearn_clone__()
    elif isinstance(made, Component):
        made = type(made)(**clone(made.get_params(deep=False)))
    elif type(made) is dict:
        made = {key: clone(item) for key, item in made.items()}
    elif type(made) in (list, tuple):
        made = type(made)(map(clone, made))
    else:
        made = copy.deepcopy(made)
    return cast("Part", made)


def learned(part: object) -> dict[str, Any]:
    """A part's learned attributes."""
    return {name: v for name, v in vars(part).items() if name[-1] == "_" and name[0] != "_"}


def settings_within(value: object) -> Iterator[Any]:
    """A value, and everything in its settings at any depth, with lists and mappings opened."""
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from settings_within(item)
        return
    yield value
    if isinstance(value, Component):
        yield from settings_within(value.get_params(deep=False))


def parts_of(value: object) -> Iterator[Component]:
    """The components among `settings_within`."""
    return (part for part in settings_within(value) if isinstance(part, Component))


@cache
def typed_ranges(kind: Any) -> dict[str, Container[Any]]:
    """What the `Annotated` and `Literal` types of a class's settings, or its bases', allow."""
    bases = [base for base in reversed(kind.__mro__) if issubclass(base, Component)]
    settings = (p for base in bases for p in inspect.signature(base).parameters.values())
    return {p.name: allowed for p in settings if (allowed := _allowed_by(p.annotation))}


def _allowed_by(annotation: Any) -> Container[Any] | None:
    match get_args(annotation):
        case choices if get_origin(annotation) is Literal:
            return choices
        case (_, Range() as numbers):
            return numbers
        case (inner, types.NoneType) if isinstance(allowed := _allowed_by(inner), Range):
            return replace(allowed, optional=True)
    return None


def _defaults(part: Any) -> dict[str, Any]:
    return _signature(part.__class__)


@cache
def _signature(kind: Any) -> dict[str, Any]:
    given = inspect.signature(kind).parameters.values()
    return {p.name: p.default for p in given if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _checking(fit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(fit)
    def checked(self: Component, *arguments: Any, **named: Any) -> Any:
        self.check_ranges()
        return fit(self, *arguments, **named)

    return checked
