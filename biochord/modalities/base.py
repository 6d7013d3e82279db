"""The modality contract: gate a recording, and turn it into features for a matcher."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from biochord.arrays import Array, varies
from biochord.component import Component
from biochord.errors import BiochordError, InputError, PluginError, UnusableError
from biochord.matching.base import NO_FEATURES, Matcher, Needs, Values
from biochord.matching.encoders import Encoded
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.optional import OptionalParts
from biochord.signals import Sample, Signal

# Squares of larger features overflow the matchers' single precision.
_LARGEST_FEATURE = 1e15


@dataclass(frozen=True)
class Features:
    """What a modality takes from one window.

    Attributes:
        values: For the matcher.
        quality: From 0 (poor) to 1 (clean).
        conditions: Measures of how it was recorded, which the front end adds.
        cues: For forgery detection. The front end calls `cues`, unless `extract` gave them.
        amount: How much evidence it is. The front end puts a signal's seconds, unless `extract`
            gave another measure. 0 is unknown.
    """

    values: Values
    quality: float = 1.0
    conditions: Array = field(default_factory=lambda: np.empty(0, np.float32), repr=False)
    cues: Array = field(default_factory=lambda: np.empty(0, np.float32), repr=False)
    amount: float = field(default=0.0, repr=False)


class Modality(OptionalParts, Component, ABC):
    """One way to recognise people from a sensor. Only `extract` has to be written.

    A subclass with options of its own also takes and stores `source` and `matcher`. Troubles,
    forgery detection, simulation and landmarks have defaults, in `OptionalParts`.

    Args:
        source: The key of the sample to read; the modality's `name` by default.
        matcher: Replaces `default_matcher()`. An encoder is taken as `Encoded(encoder)`.
    """

    name: ClassVar[str]
    """The sensor's name: in manifests, in samples and on the command line."""
    continuous: ClassVar[bool] = True
    """Whether recordings are `Signal`s that may be cut into windows."""
    bandwidth: ClassVar[float] = math.inf
    """The Hz above which the features see nothing, so that conditions there do not matter."""
    needs_: Needs | None = None
    """Set only in a model of format 1, whose features cannot follow today's `needs`."""

    def __init__(self, *, source: str | None = None, matcher: Matcher | None = None) -> None:
        self.source = source
        plain = matcher is None or hasattr(matcher, "enroll")
        self.matcher = matcher if plain else Encoded(matcher)

    def configure(self, recordings: Sequence[Any]) -> Self:
        """Settle the layout (channels, rate, unit) from a few recordings, in attributes ending `_`.

        Learn nothing about the people here: all folds of an evaluation share the result.
        """
        return self

    @abstractmethod
    def extract(self, recording: Any) -> "Features | Values":
        """One window's features. Raise `UnusableError`, saying what to do, if it is junk."""

    def default_matcher(self) -> Matcher:
        """The unfitted matcher that suits these features. Called after `configure`."""
        return WhitenedCosine()

    def conform(self, recording: Any) -> Any:
        """A usable recording in the channels and unit that are read, to measure its conditions."""
        return recording

    @property
    def sources(self) -> tuple[str, ...]:
        """The keys of a sample that this modality reads."""
        return (self.source or self.name,)

    @property
    def needs(self) -> Needs:
        """The kind of features that the matcher declares, for a modality that has several."""
        return self.needs_ or ("native" if self.matcher is None else self.matcher.needs)

    def take(self, sample: Sample) -> Any:
        """This modality's recording, from a sample that holds all of its `sources`."""
        recording = sample[self.sources[0]]
        if self.continuous and not isinstance(recording, Signal):
            raise InputError(
                f"{self.sources[0]} must be a Signal, got {type(recording).__name__}. "
                "Wrap an array as Signal(data, rate=..., unit=...)."
            )
        return recording

    def observe(self, recording: Any) -> Features | str:
        """`extract`, failing closed: empty, flat or non-finite input never yields features."""
        return observe(self.extract, recording, self.name)


def observe(
    extract: Callable[[Any], "Features | Values"], recording: Any, name: str
) -> Features | str:
    """Run the extractor of the modality `name`, and check what goes in and what comes out."""
    try:
        if isinstance(recording, Signal) and not varies(recording.data):
            raise UnusableError("The signal is flat or empty; check the sensor's contact.")
        found = extract(recording)
        features = found if isinstance(found, Features) else Features(found)
        quality = float(min(features.quality, 1)) if features.quality > 0 else 0.0
        amount = features.amount or (recording.duration if isinstance(recording, Signal) else 0)
        values, cues = _checked(features.values), np.ravel(features.cues)
        return Features(values, quality, cues=cues, amount=float(amount))
    except UnusableError as error:
        return error.refusal
    except BiochordError:
        raise
    except Exception as error:
        raise PluginError(f"The {name} modality failed: {type(error).__name__}: {error}") from error


def _checked(values: Values) -> Values:
    if isinstance(values, Mapping):
        return {name: _checked(block) for name, block in values.items()}
    rows = np.atleast_2d(values)
    if rows.ndim > 2 or rows.dtype.kind not in "biuf":
        raise TypeError(f"features must be real, with 1 or 2 axes; got {rows.dtype} {rows.shape}")
    if not rows.size or not np.abs(rows).max() < _LARGEST_FEATURE:
        raise UnusableError(NO_FEATURES)
    return rows
