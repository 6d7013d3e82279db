"""Signal level: recordings become one signal before any features are taken."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, UnusableError
from biochord.features.connectivity import pairs, plv
from biochord.features.spectra import log_spectrum
from biochord.fusion.joint import JointModality
from biochord.matching.base import Matcher, Values
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.base import Features, observe
from biochord.modalities.layout import Layout
from biochord.modalities.plugins import ModalitySpec
from biochord.signals import Sample, Signal

# As shares of the rate: at 125 Hz, bands from 1 to 44 Hz.
_BANDS = ((0.008, 0.064), (0.064, 0.104), (0.104, 0.2), (0.2, 0.35))
_SEGMENT_SAMPLES = 128
_MOST_COUPLED_CHANNELS = 64


@dataclass(eq=False, repr=False)
class SignalFusion(JointModality):
    """Aligns the members' signals in time, brings them to one rate and scale, and joins them.

    Each channel is scaled to unit spread in each window. One extractor reads the result.

    Args:
        members: Modalities, by name or as objects, whose recordings are signals. They give the
            quality gates. Leave them out to pass this as `fusion=`.
        mix: Add the recordings into one channel, instead of stacking their channels.
        weights: A factor for each recording, in order.
        rate: The common rate; by default the lowest among the recordings.
        extractor: From the joined `Signal` to features; `spectra_and_coupling` by default.
        matcher: Replaces the default matcher.
    """

    name = "signal"

    members: ModalitySpec | None = None
    _: KW_ONLY
    mix: bool = False
    weights: Sequence[float] | None = None
    rate: float | None = None
    extractor: Callable[[Signal], Values] | None = None
    matcher: Matcher | None = None

    def take(self, sample: Sample) -> Sample:
        """The recordings from the moment at which the last of them begins."""
        signals = super().take(sample)
        for source, signal in signals.items():
            if not isinstance(signal, Signal):
                raise InputError(
                    f"Signal fusion joins sampled signals, but {source} is "
                    f"{type(signal).__name__}. Fuse it at feature or score level."
                )
        begin = max(signal.start for signal in signals.values())
        if any(one.start + one.duration <= begin > one.start for one in signals.values()):
            raise InputError(
                f"{' and '.join(signals)} do not overlap in time, so their signals cannot be "
                "joined. Fuse them at feature or score level."
            )
        return {
            source: signal if signal.start == begin else signal.crop(begin - signal.start)
            for source, signal in signals.items()
        }

    def configure(self, recordings: Sequence[Sample]) -> Self:
        if self.weights is not None and len(self.weights) != len(self.sources):
            raise InputError(f"Give a weight for each of {', '.join(self.sources)}.")
        self.layouts_ = {s: Layout().fit([r[s] for r in recordings]) for s in self.sources}
        self.rate_ = self.rate or min(layout.rate_ for layout in self.layouts_.values())
        return super().configure(recordings)

    def joined(self, window: Sample) -> Signal:
        """The one signal that the extractor reads."""
        signals = [
            layout.pick(window[source]).resample(self.rate_)
            for source, layout in self.layouts_.items()
        ]
        length = min(signal.data.shape[1] for signal in signals)
        weights = np.ones(len(signals)) if self.weights is None else self.weights
        parts = [w * _standard(s.data[:, :length]) for w, s in zip(weights, signals, strict=True)]
        if self.mix:
            return Signal(sum(part.mean(axis=0) for part in parts), self.rate_, "a.u.", ["mix"])
        names = [f"{s}:{name}" for s, layout in self.layouts_.items() for name in layout.channels_]
        return Signal(np.vstack(parts), self.rate_, "a.u.", names)

    def merge(self, found: Mapping[str, Features], window: Sample) -> Features | str:
        extract = self.extractor or spectra_and_coupling
        return observe(lambda sample: extract(self.joined(sample)), window, self.name)

    def default_matcher(self) -> Matcher:
        return CohortNorm(WhitenedCosine())


def spectra_and_coupling(signal: Signal) -> Array:
    """Each channel's log spectrum, and the phase locking of channel pairs in four bands."""
    if signal.data.shape[1] < _SEGMENT_SAMPLES:
        raise UnusableError(f"Record at least {_SEGMENT_SAMPLES / signal.rate:.2g} s together.")
    data, rate = signal.data.astype(np.float32), signal.rate
    whole = (_BANDS[0][0] * rate, _BANDS[-1][1] * rate)
    spectra = log_spectrum(data, rate, whole, seconds=_SEGMENT_SAMPLES / rate)
    coupled = data[:: -(len(data) // -_MOST_COUPLED_CHANNELS)]
    locking = [pairs(plv(coupled, rate, (low * rate, high * rate))) for low, high in _BANDS]
    return np.concatenate([spectra.ravel(), *locking], dtype=np.float32)


def _standard(data: Array) -> Array:
    """Each channel at mean 0 and spread 1. Gaps and flat channels become 0."""
    masked = np.ma.masked_invalid(data)
    centred = masked - masked.mean(axis=1, keepdims=True)
    return np.asarray((centred / centred.std(axis=1, keepdims=True)).filled(0.0))
