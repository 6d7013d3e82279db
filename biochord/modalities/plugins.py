"""Adding a modality (a class, a function or an outside matcher), and finding one by name."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from statistics import mode
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from biochord.arrays import Array
from biochord.component import DEFINED
from biochord.errors import InputError, PluginError, UnusableError
from biochord.matching.base import Matcher, Samples, Template, Values, as_rows
from biochord.modalities.base import Features, Modality
from biochord.modalities.layout import Layout
from biochord.registry import MODALITIES
from biochord.signals import Signal

ModalitySpec: TypeAlias = str | Modality | Sequence[str | Modality] | Mapping[str, str | Modality]
"""Modalities by name or as objects: one, a list, or a mapping from labels of your choice."""

# The other columns of scores.csv.
_RESERVED_LABELS = ("fold", "claimed", "actual", "probe", "fused", "accepted", "net")


class FunctionModality(Modality):
    """A function from a recording to features. Signals reach it in the background's layout."""

    function: ClassVar[Callable[[Any], "Features | Values"]]

    def configure(self, recordings: Sequence[Any]) -> Self:
        if self.continuous:
            self.layout_ = Layout().fit(recordings)
        return self

    def extract(self, recording: Any) -> "Features | Values":
        return type(self).function(self.conform(recording))

    def conform(self, recording: Any) -> Any:
        conformed = isinstance(recording, Signal) and hasattr(self, "layout_")
        return self.layout_.conform(recording) if conformed else recording


class Precomputed(Modality):
    """Features that were extracted elsewhere: a sample holds one vector, or rows of them.

    `Cohort.from_dataframe` makes such samples. The options are those of `Modality`.
    """

    name = "features"
    continuous = False

    def configure(self, recordings: Sequence[Any]) -> Self:
        self.width_ = mode(self._rows(recording).shape[1] for recording in recordings)
        return self

    def extract(self, recording: Any) -> Values:
        rows = self._rows(recording)
        if rows.shape[1] != (width := getattr(self, "width_", rows.shape[1])):
            raise UnusableError(f"The sample has {rows.shape[1]} features; give {width}.")
        return rows

    def _rows(self, recording: Any) -> Array:
        try:
            return np.atleast_2d(np.asarray(recording, dtype=float))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.sources[0]} must be an array of numbers: {error}") from error


def register_modality(name: str, *, continuous: bool | None = None) -> Callable[[Any], Any]:
    """Decorate a `Modality` class, or a function from a recording to features, to add a sensor.

    Either way the result is a `Modality` class, which an entry point can name.

    Args:
        name: The sensor's name in manifests, samples and commands.
        continuous: False keeps recordings whole, and lets them be objects of any kind.

    Examples:
        >>> @register_modality("breath")
        ... def Breath(signal):
        ...     return np.quantile(signal.data, [0.1, 0.5, 0.9])
        >>> Breath().sources
        ('breath',)
    """
    if not isinstance(name, str):
        raise PluginError('Name the sensor: @register_modality("ppg").')

    def register(part: Any) -> Any:
        if inspect.isfunction(part):
            copied = {key: getattr(part, key) for key in ("__module__", "__qualname__", "__doc__")}
            part = type(part.__name__, (FunctionModality,), copied | {"function": part})
        _check_class(part, name).name = name.lower()
        if "tag" not in vars(part):
            part.tag = f"modality {part.name}"
            DEFINED[part.tag] = part
        if continuous is not None:
            part.continuous = continuous
        MODALITIES.register(name, part)
        return part

    return register


def make_modality(name: str) -> Modality:
    """The modality of this name, with its default settings. "eog:eeg" reads the source "eeg"."""
    name, _, source = name.partition(":")
    kind = _check_class(MODALITIES.get(name), name)
    try:
        return kind(source=source) if source else kind()
    except Exception as error:
        raise PluginError(f"The modality plug-in {name!r} failed to start: {error}") from error


def by_label(modalities: ModalitySpec) -> dict[str, Modality]:
    """Modality objects by label. The label is the modality's name, unless a mapping gives one."""
    if isinstance(modalities, str | Modality):
        modalities = [modalities]
    given = modalities.values() if isinstance(modalities, Mapping) else modalities
    made = [make_modality(one) if isinstance(one, str) else one for one in given]
    if not made or not all(isinstance(one, Modality) for one in made):
        raise InputError(f"Give modalities as names or Modality objects, got {modalities!r}.")
    labels = list(modalities) if isinstance(modalities, Mapping) else [one.name for one in made]
    if len(set(labels)) < len(labels) or set(labels).intersection(_RESERVED_LABELS):
        raise InputError(
            f"Modalities need different labels, and none of {', '.join(_RESERVED_LABELS)}; got "
            f'{", ".join(labels)}. Give a mapping, such as {{"chest": ECG(), "wrist": ...}}.'
        )
    return dict(zip(labels, made, strict=True))


def _check_class(part: Any, name: str) -> type[Modality]:
    if not (isinstance(part, type) and issubclass(part, Modality)):
        raise PluginError(
            f"The modality plug-in {name!r} must be a Modality class, or a function under "
            f"@register_modality; got {type(part).__name__}."
        )
    return part


class ScoringModality(Modality):
    """Wraps an outside matcher, whose templates biochord keeps but cannot read.

    Normalisation, thresholds, fusion by score or vote, and the store work as for any modality.
    """

    continuous = False

    @abstractmethod
    def describe(self, recording: Any) -> bytes:
        """The outside matcher's template or handle. Raise `UnusableError` if there is none."""

    @abstractmethod
    def score(self, enrolled: bytes, probe: bytes) -> float:
        """How alike two descriptions are: higher is more alike, and NaN is a failure."""

    def extract(self, recording: Any) -> Values:
        return np.frombuffer(self.describe(recording), dtype=np.uint8)

    def vectors(self, values: Values) -> dict[str, Array]:
        return {}

    def default_matcher(self) -> Matcher:
        return OutsideMatcher(self)


class OutsideMatcher(Matcher):
    """Scores a probe by the mean of a `ScoringModality`'s scores against each enrolled sample."""

    def __init__(self, modality: ScoringModality) -> None:
        self.modality = modality

    def enroll(self, samples: Samples) -> Template:
        return [as_rows(sample).tobytes() for sample in samples]

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        try:
            return np.array(
                [
                    [np.mean([self.modality.score(one, probe) for one in t]) for t in templates]
                    for probe in self.enroll(probes)
                ]
            )
        except Exception as error:
            raise PluginError(f"The {self.modality.name} matcher failed: {error}") from error
