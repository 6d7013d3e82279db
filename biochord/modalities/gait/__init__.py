"""Gait: how a person walks, from the motion sensors of a phone or wearable.

`fit` settles the layout by the majority of the background recordings. `read` names the channels and
resamples by timestamp.

- **Accelerometer:** `acc_x`, `acc_y` and `acc_z` in any order, or three lone channels whose names
  sort as x, y, z. Missing channels are named.
- **Unit:** g or m/s², which are converted. An unknown unit, or one that does not fit gravity, is
  unusable.
- **Gravity:** with or without; with is more accurate. A probe that differs is unusable, with the
  mismatch named.
- **Gyroscope:** `gyro_x`, `gyro_y` and `gyro_z` in rad/s. An extra one is ignored, and a missing
  one is unusable.
- **Rate:** 10 Hz or more; detail above 25 Hz is not used. A probe is resampled, and one slower than
  the fitted rate has lost detail, and scores lower.
- **Gaps:** NaN is bridged up to 0.1 s, and longer gaps split the walk.

`gate.find_strides` cuts the walk into cycles of 0.75 to 1.8 s, and `features.stride_features`
describes each. Every block is whitened by how the background people's strides vary, the directions
that many people share are damped, and the score is a cosine.
"""

import contextlib
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from biochord.arrays import Array, varies
from biochord.component import Component
from biochord.decision import Cause
from biochord.errors import UnusableError
from biochord.matching import Blocks, Distinctive, Matcher, WhitenedCosine
from biochord.modalities.base import Features, Modality
from biochord.modalities.gait import gate
from biochord.modalities.gait.features import stride_features
from biochord.modalities.gait.simulation import TROUBLES, simulate_walk
from biochord.modalities.troubles import Trouble
from biochord.signals import Signal
from biochord.units import quantity

__all__ = ["Gait"]


RATE = 50.0
ACCELEROMETER = ("acc_x", "acc_y", "acc_z")
GYROSCOPE = ("gyro_x", "gyro_y", "gyro_z")
LEAST_SECONDS = 3.0

_LEAST_RATE = 10.0
_LONGEST_BRIDGE = 0.1
# The length of the mean acceleration, in g, when gravity is in it.
_GRAVITY = (0.75, 2.0)

_BLOCKS = ("harmonics", "coupling", "cross")
_SHRINKAGE = 0.2


class MotionLayout(Component):
    """What most recordings of a system hold: a gyroscope or none, gravity or none, and a rate."""

    leeway: ClassVar = {"rate_": (0.1, 0)}

    def fit(self, recordings: Sequence[Signal], *, gyroscope: bool = True) -> Self:
        """Go by the majority. `gyroscope=False` leaves the gyroscope out even if it is there."""
        turning, gravity, rates = [], [], []
        for recording in recordings:
            with contextlib.suppress(UnusableError):
                gravity.append(_has_gravity(_acceleration(recording)))
                turning.append(_has_gyroscope(recording))
                rates.append(recording.rate)
        self.gyroscope_ = gyroscope and 2 * sum(turning) > len(turning)
        self.gravity_ = 2 * sum(gravity) >= len(gravity)
        self.rate_ = float(np.clip(np.median(rates or [RATE]), _LEAST_RATE, RATE))
        return self

    def conform(self, recording: Signal) -> Signal:
        """Acceleration in g, then any rotation in rad/s."""
        if recording.rate < _LEAST_RATE:
            raise UnusableError(
                f"Gait needs at least {_LEAST_RATE:g} samples a second, got {recording.rate:g}."
            )
        data = _acceleration(recording)
        if _has_gravity(data) != self.gravity_:
            found, fitted = ("lacks", "with") if self.gravity_ else ("includes", "without")
            raise UnusableError(
                f"Read in {recording.unit}, the acceleration {found} gravity, but the system was "
                f"fitted {fitted} it; check unit=, and record {fitted} gravity."
            )
        if self.gyroscope_:
            if not _has_gyroscope(recording):
                raise UnusableError(
                    f"The system was fitted with a gyroscope, but {', '.join(GYROSCOPE)} are "
                    "missing or flat; record them too, or fit with Gait(gyroscope=False)."
                )
            data = np.vstack([data, recording.pick(GYROSCOPE).data])
        return recording.replace(data=data, channels=None)


def _acceleration(recording: Signal) -> Array:
    """The three axes in g. Three channels alone may have any names that sort as x, y, z."""
    names = {name.casefold() for name in recording.channels}
    if names >= set(ACCELEROMETER):
        axes = recording.pick(ACCELEROMETER)
    elif len(names) == 3 and names.isdisjoint(ACCELEROMETER + GYROSCOPE):
        axes = recording.pick(sorted(names))
    else:
        raise UnusableError(
            f"Gait needs the channels {', '.join(ACCELEROMETER)}; "
            f"the recording has {', '.join(recording.channels)}."
        )
    if quantity(recording.unit) != "acceleration":
        raise UnusableError(
            f"The acceleration's unit is {recording.unit or 'unknown'}; "
            'give unit="g" or unit="m/s^2".'
        )
    if recording.duration < LEAST_SECONDS or not np.isfinite(axes.data).all(axis=0).any():
        raise UnusableError(
            f"The recording is too short; walk for at least {LEAST_SECONDS:g} s.", Cause.TOO_LITTLE
        )
    return axes.to_unit("g").data


def _has_gravity(acceleration: Array) -> bool:
    known = acceleration[:, np.isfinite(acceleration).all(axis=0)]
    size = float(np.hypot.reduce(known.mean(axis=1)))
    if size > _GRAVITY[1]:
        raise UnusableError(
            f"The acceleration averages {size:.3g} g, where gravity gives 1; "
            'if it is in m/s², give unit="m/s^2".'
        )
    return size > _GRAVITY[0]


def _has_gyroscope(recording: Signal) -> bool:
    names = {name.casefold() for name in recording.channels}
    return names >= set(GYROSCOPE) and varies(recording.pick(GYROSCOPE).data)


class Gait(Modality):
    """Recognises people by their walk, however the phone or wearable is turned.

    It reads `acc_x`, `acc_y` and `acc_z` in g or m/s², with or without gravity, and `gyro_x`,
    `gyro_y` and `gyro_z` in rad/s if most recordings have them. Each gait cycle gives one row of
    `stride_features`.

    Args:
        gyroscope: False uses the accelerometer alone, for systems where some devices have no
            gyroscope.
        source: The key of the sample to read; "gait" by default.
        matcher: Replaces the default: `Distinctive` over a whitened cosine for each block.

    Examples:
        >>> walk = Gait().simulate(np.random.default_rng(0), np.random.default_rng(1), 10)
        >>> list(Gait().configure([walk]).extract(walk).values)
        ['harmonics', 'coupling', 'cross']
    """

    name = "gait"
    least_enrolment = 8.0  # Seconds: about seven strides.
    bandwidth = 20.0
    simulate = staticmethod(simulate_walk)
    leeway = {"least_variation_": (0, 1)}  # A refit may change it: it only gates.

    # Until `configure` has seen how much this system's walkers vary.
    least_variation_ = gate.LEAST_VARIATION

    def __init__(
        self, *, gyroscope: bool = True, source: str | None = None, matcher: Matcher | None = None
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.gyroscope = gyroscope

    def configure(self, recordings: Sequence[Signal]) -> Self:
        self.layout_ = MotionLayout().fit(recordings, gyroscope=self.gyroscope)
        walks = []
        for recording in recordings:
            with contextlib.suppress(UnusableError):
                walks += self._walks(recording.crop(0, 10))
        self.least_variation_ = gate.least_variation(walks)
        return self

    def extract(self, recording: Signal) -> Features:
        gravity = self._layout(recording).gravity_
        walks = self._walks(recording)
        gate.check_walker(walks, self.least_variation_)
        parts = [stride_features(walk.cycles, walk.durations, gravity=gravity) for walk in walks]
        steady = sum(walk.regularity * (walk.durations.sum() + walk.durations[0]) for walk in walks)
        values = {name: np.vstack([part[name] for part in parts]) for name in _BLOCKS}
        return Features(values, min(steady / recording.duration, 1.0))

    def default_matcher(self) -> Matcher:
        return Distinctive(Blocks({name: WhitenedCosine(shrinkage=_SHRINKAGE) for name in _BLOCKS}))

    def landmarks(self, recording: Signal) -> dict[str, Array]:
        """The "steps" in seconds; none if there is no walking."""
        try:
            steps = [gate.step_times(walk) for walk in self._walks(recording)]
        except UnusableError:
            return {"steps": np.empty(0)}
        return {"steps": np.concatenate(steps)}

    def troubles(self) -> Sequence[Trouble]:
        return TROUBLES

    def conform(self, recording: Signal) -> Signal:
        return self.layout_.conform(recording)

    def _layout(self, recording: Signal) -> MotionLayout:
        """Before `configure`, a recording is taken as it is."""
        if hasattr(self, "layout_"):
            return self.layout_
        return MotionLayout().fit([recording], gyroscope=self.gyroscope)

    def _walks(self, recording: Signal) -> list[gate.Strides]:
        """The strides of each unbroken stretch that holds walking, timed from the first sample."""
        layout, walks = self._layout(recording), []
        reason = f"Gaps leave no {LEAST_SECONDS:g} s of unbroken movement; record again."
        for piece in layout.conform(recording).unbroken(_LONGEST_BRIDGE):
            if piece.duration < LEAST_SECONDS:
                continue
            # By way of the fitted rate, so that a faster sensor shows no more than the others.
            stretch = piece.resample(layout.rate_).resample(RATE)
            try:
                found = gate.find_strides(stretch.data, RATE)
                walks.append(found._replace(starts=found.starts + stretch.start - recording.start))
            except UnusableError as error:
                reason = str(error)
        if not walks:
            raise UnusableError(reason)
        return walks
