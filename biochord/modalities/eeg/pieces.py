"""Extractors that run another on pieces of a window: frames, epochs at markers, or channels."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from biochord.arrays import Array
from biochord.component import Component, Positive
from biochord.decision import Cause
from biochord.errors import InputError, UnusableError
from biochord.matching.base import as_rows
from biochord.modalities.eeg.extractors import FeatureChoice, chosen_extractors
from biochord.signals import Signal


@dataclass(eq=False, repr=False)
class Frames(Component):
    """A row of features for each short frame, as classifiers, GMMs and HMMs need.

    Args:
        features: As for `EEG`. Several are joined into one row.
        seconds: The length of a frame.
        step: Seconds from one frame to the next; `seconds` if left out.

    Examples:
        >>> from biochord.modalities.eeg.measures import AR
        >>> from biochord.signals import Signal
        >>> noise = Signal(np.random.default_rng(0).normal(size=(4, 1280)), rate=128)
        >>> Frames(AR(6), 2, step=1)(noise).shape
        (9, 24)
    """

    features: FeatureChoice
    seconds: Positive = 1.0
    _: KW_ONLY
    step: Positive | None = None

    def __call__(self, signal: Signal) -> Array:
        step = self.seconds if self.step is None else self.step
        size, hop = round(self.seconds * signal.rate), round(step * signal.rate)
        if min(size, hop) < 1:
            raise InputError(
                f"A frame and its step need a sample or more, got {self.seconds:g} and {step:g} s."
            )
        starts = range(0, signal.data.shape[1] - size + 1, hop)
        if not starts:
            raise UnusableError(
                f"These features need {self.seconds:g} s; record for longer.", Cause.TOO_LITTLE
            )
        frames = [signal.data[:, at : at + size] for at in starts]
        return _rows(self.features, [signal.replace(data=data, events=()) for data in frames])


@dataclass(eq=False, repr=False)
class Epochs(Component):
    """A row of features for each stretch that follows a stimulus marker.

    Epochs that reach outside the window are left out.

    Args:
        features: As for `Frames`. With `Waveform()` and `average`, the result is an ERP.
        markers: The labels of the events that open an epoch; any label if None.
        span: An epoch's start and stop, in seconds from its marker.
        until: The labels that close an epoch, in place of the stop of `span`. Lengths then differ,
            so `features` must not depend on the length.
        baseline: Subtract each channel's mean over this stretch, in seconds from the marker.
        average: Average the epochs into one before taking features.

    Examples:
        >>> from biochord.modalities.eeg.measures import Waveform
        >>> from biochord.signals import Signal
        >>> signal = Signal([1, 3, 4, 9, 9, 13, 14], rate=1, events=[(1, "go"), (5, "go")])
        >>> Epochs(Waveform(), span=(0, 2), baseline=(-1, 0), average=True)(signal)
        array([[3., 4.]], dtype=float32)
    """

    features: FeatureChoice
    markers: Sequence[str] | None = None
    _: KW_ONLY
    span: tuple[float, float] = (0.0, 1.0)
    until: Sequence[str] | None = None
    baseline: tuple[float, float] | None = None
    average: bool = False

    def __call__(self, signal: Signal) -> Array:
        epochs = list(self._cut(signal))
        if not epochs:
            wanted = "a marker" if self.markers is None else f"marker {self.markers}"
            found = ", ".join(sorted({label for _, label in signal.events})[:12]) or "none"
            raise UnusableError(
                f"The EEG has no whole epoch after {wanted} (markers found: {found}). "
                "Record with stimulus markers, or for longer."
            )
        if self.average:
            shortest = min(epoch.shape[1] for epoch in epochs)
            epochs = [np.mean([epoch[:, :shortest] for epoch in epochs], axis=0)]
        return _rows(self.features, [signal.replace(data=data, events=()) for data in epochs])

    def _cut(self, signal: Signal) -> Iterator[Array]:
        start, stop = _offsets(self.span, signal.rate)
        length = signal.data.shape[1]
        closings = _positions(signal, self.until or ())
        for marker in _positions(signal, self.markers):
            first, last = marker + start, marker + stop
            if self.until is not None:
                last = min((at for at in closings if at > max(first, marker)), default=length + 1)
            if first < 0 or last > length:
                continue
            if self.baseline is None:
                yield signal.data[:, first:last]
                continue
            begin, end = marker + _offsets(self.baseline, signal.rate)
            if begin >= 0 and end <= length:
                level = signal.data[:, begin:end].mean(axis=1, keepdims=True)
                yield signal.data[:, first:last] - level


class Records(Component):
    """Each instant as a row of its own, with a column per channel."""

    def __call__(self, signal: Signal) -> Array:
        return signal.data.T.astype(np.float32)


@dataclass(eq=False, repr=False)
class PerChannel(Component):
    """A block of features for each channel, by its name, for `biochord.matching.BestBlocks`."""

    features: FeatureChoice

    def __call__(self, signal: Signal) -> dict[str, Array]:
        return {name: _rows(self.features, [signal.pick([name])]) for name in signal.channels}


def _rows(features: FeatureChoice, pieces: Sequence[Signal]) -> Array:
    extractors = chosen_extractors(features).items()
    rows = [as_rows({name: extract(piece) for name, extract in extractors}) for piece in pieces]
    if len({block.shape[1] for block in rows}) > 1:
        raise InputError("Epochs of unequal length gave unequal features; use Waveform(slices=8).")
    return np.concatenate(rows)


def _positions(signal: Signal, labels: Sequence[str] | None) -> list[int]:
    wanted = {labels} if isinstance(labels, str) else set(map(str, labels or ()))
    return [
        round(at * signal.rate) for at, name in signal.events if labels is None or name in wanted
    ]


def _offsets(span: tuple[float, float], rate: float) -> Array:
    start, stop = (round(seconds * rate) for seconds in span)
    if start >= stop:
        raise InputError(f"A span or baseline must start before it stops, got {span!r}.")
    return np.array([start, stop])
