"""The recordings that sensors give: `Signal`, `Keystrokes`, and the `Sample` that holds them."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array, true_runs
from biochord.errors import InputError, printable
from biochord.units import conversion_factor, standard_unit

MAX_CHANNELS = 1024

Sample = Mapping[str, Any]
"""Recordings of one attempt by modality name, such as `{"eeg": Signal, "ecg": Signal}`."""


class Event(NamedTuple):
    """A marker, `onset` seconds after the signal's first sample."""

    onset: float
    label: str


class Signal:
    """Evenly sampled channels with their rate, unit and names.

    Args:
        data: Channels x samples; one dimension is one channel. NaN marks a gap.
        rate: Samples per second. There is no default.
        unit: Such as "uV", "mV", "g" or "a.u."; None if unknown.
        channels: A name for each channel; "ch1", "ch2"... if left out.
        events: Markers and annotations, as (seconds, label).
        start: Clock time of the first sample in seconds, to align signals recorded together.

    Examples:
        >>> Signal(np.zeros(5000), rate=500, unit="mV", channels=["I"]).duration
        10.0
    """

    def __init__(
        self,
        data: ArrayLike,
        rate: float,
        unit: str | None = None,
        channels: Sequence[str] | None = None,
        *,
        events: Sequence[tuple[float, str]] = (),
        start: float = 0.0,
    ) -> None:
        self.data = _channel_matrix(data)
        self.rate = _positive_rate(rate)
        self.unit = None if unit is None else standard_unit(unit)
        self.channels = _channel_names(channels, self.data.shape)
        self.events = [Event(float(onset), str(label)) for onset, label in events]
        self.start = float(start)

    @property
    def duration(self) -> float:
        """Length in seconds."""
        return float(self.data.shape[1] / self.rate)

    def replace(self, **changes: Any) -> "Signal":
        """A signal like this one, with some constructor arguments changed."""
        return Signal(**(vars(self) | changes))

    def crop(self, start: float | None = None, stop: float | None = None) -> "Signal":
        """The stretch from `start` to `stop`, in seconds from the first sample."""
        first = max(0, round((start or 0) * self.rate))
        last = self.data.shape[1] if stop is None else max(first, round(stop * self.rate))
        begin, end = first / self.rate, last / self.rate
        return self.replace(
            data=self.data[:, first:last],
            events=[(at - begin, label) for at, label in self.events if begin <= at < end],
            start=self.start + begin,
        )

    def windows(self, seconds: float) -> list["Signal"]:
        """Whole stretches of that length that do not overlap; a shorter rest is dropped."""
        # One sample of slack: at a fractional rate, 10 s is no whole number of samples.
        count = int((self.data.shape[1] + 1) / (seconds * self.rate) - 1e-9)
        return [self.crop(i * seconds, (i + 1) * seconds) for i in range(count)]

    def pick(self, channels: Sequence[str]) -> "Signal":
        """These channels in this order, matched by name in any letter case."""
        rows = {name.casefold(): row for row, name in enumerate(self.channels)}
        missing = [name for name in channels if name.casefold() not in rows]
        if missing:
            raise InputError(
                f"Missing channel {', '.join(missing)}; there is {', '.join(self.channels)}."
            )
        picked = [rows[name.casefold()] for name in channels]
        return self.replace(data=self.data[picked], channels=[self.channels[i] for i in picked])

    def to_unit(self, unit: str) -> "Signal":
        """The same signal in another unit of the same quantity. `gyro` channels stay in rad/s."""
        target = standard_unit(unit)
        turning = np.array([[name.lower().startswith("gyro")] for name in self.channels])
        factors = np.where(turning, 1.0, conversion_factor(self.unit, target))
        return self.replace(data=self.data * factors, unit=target)

    def resample(self, rate: float) -> "Signal":
        """The same signal at another rate, low-passed as needed. Gaps stay gaps."""
        if rate == self.rate:
            return self
        from scipy.signal import resample_poly

        ratio = Fraction(rate / self.rate).limit_denominator(1000)
        # The filter's gain differs a little between phases, which turns an offset into ripple.
        finite = np.isfinite(self.data)
        counts = np.maximum(finite.sum(axis=1, keepdims=True), 1)
        offset = np.where(finite, self.data, 0).sum(axis=1, keepdims=True) / counts
        centred = self.data - offset
        data = resample_poly(centred, ratio.numerator, ratio.denominator, axis=1, padtype="edge")
        return self.replace(data=data + offset, rate=rate)

    def unbroken(self, bridge: float = 0.02) -> list["Signal"]:
        """The stretches between gaps. Gaps of at most `bridge` seconds are interpolated."""
        present = np.asarray(np.isfinite(self.data).all(axis=0))
        if present.all():
            return [self]
        if not present.any():
            return []
        known = np.flatnonzero(present)
        everywhere = np.arange(len(present))
        filled = self.replace(data=[np.interp(everywhere, known, row[known]) for row in self.data])
        for first, last in true_runs(~present):
            present[first:last] = last - first <= max(1, bridge * self.rate)
        return [filled.crop(a / self.rate, b / self.rate) for a, b in true_runs(present)]

    def __repr__(self) -> str:
        names = ", ".join(self.channels[:6]) + (", ..." if len(self.channels) > 6 else "")
        return printable(
            f"Signal({len(self.channels)} x {self.duration:g} s at {self.rate:g} Hz, "
            f"unit {self.unit or 'unknown'}: {names})"
        )


class Keystrokes:
    """Key presses in the order typed, with times in seconds.

    Args:
        press: When each key went down.
        release: When it came up; NaN if that was lost.
        keys: The physical key of each press, named as browsers do ("KeyA", "Space"),
            or None when only the timings of a fixed text are known.

    Examples:
        >>> Keystrokes(press=[0.0, 0.21], release=[0.08, 0.30])
        Keystrokes(2 presses over 0.3 s)
    """

    def __init__(
        self, press: ArrayLike, release: ArrayLike, keys: Sequence[str] | None = None
    ) -> None:
        down, up = np.asarray(press, dtype=float), np.asarray(release, dtype=float)
        if down.ndim != 1 or up.shape != down.shape or (keys is not None and len(keys) != len(up)):
            raise InputError("Keystrokes need one press time, release time and key per press.")
        order = np.argsort(down, kind="stable")
        self.press: Array = down[order]
        self.release: Array = up[order]
        self.keys = None if keys is None else [str(keys[i]) for i in order]

    @property
    def duration(self) -> float:
        """Seconds from the first press to the last event."""
        times = np.concatenate([self.press, self.release])
        times = times[np.isfinite(times)]
        return float(np.ptp(times)) if len(times) else 0.0

    def __len__(self) -> int:
        return len(self.press)

    def __repr__(self) -> str:
        # Never the keys: they may be a password.
        return f"Keystrokes({len(self)} presses over {self.duration:.1f} s)"


def _channel_matrix(data: ArrayLike) -> Array:
    if hasattr(data, "ch_names"):
        raise InputError("An MNE object needs no Signal around it: pass it as the sample.")
    try:
        matrix = np.atleast_2d(np.asarray(data, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"Signal data must be an array of numbers: {error}") from error
    if matrix.ndim != 2 or not len(matrix):
        raise InputError(f"Signal data must be channels x samples, got shape {matrix.shape}.")
    return matrix


def _positive_rate(rate: float) -> float:
    try:
        value = float(rate)
    except (TypeError, ValueError):
        value = math.nan
    if not 0 < value < math.inf:
        raise InputError(f"rate must be a positive number of samples per second, got {rate!r}.")
    return value


def _channel_names(channels: Sequence[str] | None, shape: tuple[int, ...]) -> list[str]:
    rows, columns = shape
    names = [channels] if isinstance(channels, str) else channels
    transposed = rows > max(columns, 1) if names is None else rows != len(names) == columns
    if transposed or rows > MAX_CHANNELS:
        raise InputError(
            f"Signal data must be channels x samples, with at most {MAX_CHANNELS} channels, but "
            f"its shape is {shape}. If that is (samples, channels), pass the transpose, data.T."
        )
    if names is None:
        return [f"ch{row + 1}" for row in range(rows)]
    if len(names) != rows:
        raise InputError(f"Got {len(names)} channel names for {rows} channels.")
    if len({str(name).casefold() for name in names}) != rows:
        raise InputError(f"Channel names must differ, got {', '.join(map(str, names))}.")
    return [str(name) for name in names]
