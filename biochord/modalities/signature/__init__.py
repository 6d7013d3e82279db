"""Handwritten signatures, from the trace of a pen or a finger.

1. Strokes are joined into one line at 100 Hz, and a lift counts as 0.08 s at most.
2. The gate refuses under 15 points a second, under 0.3 s of ink, over 30 s of writing, a dot, a
   straight line, fewer than four turns, and swings faster than 9 Hz along both axes.
3. Each point at 50 Hz gives velocity, acceleration and jerk in x and in y, acceleration along and
   across the path, height, and pressure if it has eight levels or more. Each is standardised over
   the signature, so that place, size and unit do not matter. Pen angles are read but not matched.
4. `TimeWarping` aligns the probe with each enrolled signature. `fit` derives a margin against
   skilled forgers, from the background's forgeries or else from simulated ones.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, UnusableError
from biochord.features import strokes
from biochord.matching.base import Matcher, Values
from biochord.modalities.base import Features, Modality
from biochord.modalities.hooks import block_means
from biochord.modalities.signature import simulation
from biochord.modalities.signature.features import check_writing, motion, outline, pressing
from biochord.modalities.signature.matcher import TimeWarping
from biochord.modalities.troubles import Trouble
from biochord.signals import Sample, Signal

__all__ = ["Signature", "TimeWarping"]


# A mouse reports one pressure, and some screens a few levels.
_LEAST_PRESSURES = 8
# Time in the air varies far more between one person's signatures than time on the surface.
_LIFT_SECONDS = 0.08


class Signature(Modality):
    """Recognises people by how they write their signature, with a pen or a finger.

    It reads a `Signal` with the channels `x` and `y`, which are NaN in the air, and `pressure` if
    there is one. A signature is never cut into windows.

    Args:
        pressure: False ignores it, for devices that differ in how they measure it.
        source: The key of the sample to read; "signature" by default.
        matcher: Replaces `TimeWarping`. Any other gets position and velocity at 64 even times, or
            the `motion` at each point if it needs frames.

    Examples:
        >>> rng = np.random.default_rng
        >>> list(Signature().extract(Signature().simulate(rng(0), rng(1), 0)).values)
        ['motion', 'outline', 'pressure']
    """

    name = "signature"
    continuous = False
    simulate = staticmethod(simulation.simulate_signature)

    def __init__(
        self, *, pressure: bool = True, source: str | None = None, matcher: Matcher | None = None
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.pressure = pressure

    def take(self, sample: Sample) -> Any:
        if not strokes.is_trace(recording := super().take(sample)):
            raise InputError(
                f"{self.sources[0]} must be a Signal with the channels x and y, got "
                f"{recording!r:.80}. Use bc.read(path, 'signature') or bc.io.trace_from_points."
            )
        return recording

    def extract(self, recording: Signal) -> Features:
        trace = self.take({self.sources[0]: recording})
        if trace.duration > strokes.LONGEST_SECONDS + 1:
            raise UnusableError(f"The trace lasts {trace.duration:.0f} s; check its rate.")
        if trace.rate < strokes.LEAST_RATE:
            raise UnusableError(
                f"The trace has {trace.rate:.3g} points a second, and needs "
                f"{strokes.LEAST_RATE:g}; record every movement of the pen."
            )
        pressed = self.pressure and _has_pressure(trace)
        channels, inked = strokes.joined_up(trace, ("pressure",) * pressed, _LIFT_SECONDS)
        line = channels[:2] - channels[:2, :1]
        line /= np.abs(line).max(initial=0) or 1
        quality = check_writing(line, inked)
        if self.needs in ("rows", "frames"):
            return Features(outline(line) if self.needs == "rows" else motion(line), quality)
        values: dict[str, Values] = {"motion": motion(line), "outline": outline(line)}
        if pressed:
            values["pressure"] = pressing(channels[2] * inked)
        return Features(values, quality)

    def default_matcher(self) -> Matcher:
        return TimeWarping()

    def troubles(self) -> Sequence[Trouble]:
        return simulation.TROUBLES

    def conform(self, recording: Signal) -> Any:
        """The trace as a plain array: its gain and spectrum are no conditions of recording."""
        return recording.pick(["x", "y"]).data, recording.rate

    def vectors(self, values: Values) -> dict[str, Array]:
        """How rough the movement is, which shows a coarse or a noisy device."""
        if not (isinstance(values, Mapping) and "motion" in values):
            return block_means(values)
        steps = np.diff(np.asarray(values["motion"]), axis=0)
        return {"roughness": np.log(steps.std(axis=0) + 1e-3)}

    def landmarks(self, recording: Signal) -> dict[str, Array]:
        """Where the "strokes" begin, in seconds."""
        return {"strokes": strokes.stroke_starts(recording)}

    def is_real(self, recording: Any) -> bool:
        trace = Signal(recording[0], recording[1], channels=["x", "y"])
        usual = simulation.SHORTEST < trace.duration < simulation.LONGEST
        return not usual or len(strokes.stroke_starts(trace)) != simulation.STROKES


def _has_pressure(trace: Signal) -> bool:
    if "pressure" not in map(str.casefold, trace.channels):
        return False
    x, y, pressure = trace.pick(["x", "y", "pressure"]).data
    pressure = pressure[np.isfinite(x + y)]
    if not len(pressure) or not np.isfinite(pressure).all():
        return False
    levels = np.unique((pressure / (np.abs(pressure).max() or 1)).round(3))
    return len(levels) >= _LEAST_PRESSURES
