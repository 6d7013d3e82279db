"""A recording at one working rate, filtered into the bands that later steps read."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from biochord.arrays import Array, mean_of
from biochord.signals import Signal

RATE = 250
"""The working rate in Hz. All positions and offsets in this package are samples at this rate."""
HIGHEST_FREQUENCY = 60.0
"""What lies above adds no accuracy, and a probe from a slower sensor would lack it."""

_PAD_SECONDS = 1.0
_LEAST_STRETCH_SECONDS = 1.5
_STUCK_SECONDS = 1.0
_MAINS = np.array([50, 60])
# Stored templates were made with the cleaning gain interpolated from a transform of this length.
_CLEANING_GRID = 8192
# Catmull-Rom: from the powers of a position's fraction to the weights of the four nearest samples.
_POWERS = np.arange(4.0)
_CUBIC = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


class Trace(NamedTuple):
    """An unbroken stretch. Each band is leads x samples, with padding at both ends.

    Attributes:
        cleaned: As NeuroKit cleans it, for the detector.
        sharp: 5 to 30 Hz, for aligning beats.
        plain: 1 to 40 Hz, the usual monitoring band.
        smooth: 2 to 12 Hz, for locating P and T.
        wide: From 2 Hz up.
        fine: From 6 Hz up, for the detail of the QRS complex.
        span: Where the recorded samples lie between the padding.
        origin: The time of sample 0, in seconds into the recording.
    """

    cleaned: Array
    sharp: Array
    plain: Array
    smooth: Array
    wide: Array
    fine: Array
    span: slice
    origin: float

    @staticmethod
    def join(traces: Sequence["Trace"]) -> "Trace":
        """The bands end to end, padding included, with the first stretch's span and origin."""
        if len(traces) == 1:
            return traces[0]
        bands = [np.hstack(parts) for parts in zip(*(trace[:-2] for trace in traces), strict=True)]
        return Trace._make([*bands, *traces[0][-2:]])


def filter_stretches(signal: Signal, highest: float = HIGHEST_FREQUENCY) -> list[Trace]:
    """The stretches between gaps, with nothing above `highest` Hz and no mains hum.

    Tiny gaps are bridged. A second or more at one value, as from a railed amplifier, is a gap.
    """
    return [
        _filtered(stretch, stretch.start - signal.start, highest)
        for stretch in _without_stuck(signal).unbroken()
        if stretch.duration >= _LEAST_STRETCH_SECONDS
    ]


def sample_at(band: Array, positions: Array) -> Array:
    """A band's values at fractional positions on its last axis, by cubic interpolation."""
    before = positions.astype(np.intp) - 1
    part = (positions - before - 1).astype(band.dtype)
    a, b, c, d = (band[..., step:].take(before, axis=-1, mode="clip") for step in range(4))
    curve = 2 * a - 5 * b + 4 * c - d + part * (3 * (b - c) + d - a)
    values: Array = b + 0.5 * part * (c - a + part * curve)
    return values


def runs_at(band: Array, starts: Array, length: int) -> Array:
    """A faster `sample_at` for runs of successive positions, as (..., starts, length).

    The runs must lie inside the band, which its padding ensures.
    """
    whole = starts.astype(np.intp)
    taps = ((starts - whole)[:, None] ** _POWERS @ _CUBIC).astype(band.dtype)
    # A view of every run, each at the four shifts that the cubic reads.
    shape, step = (*band.shape[:-1], band.shape[-1] - length - 2, 4, length), band.strides[-1]
    runs: Array = np.ndarray(shape, band.dtype, band.data, strides=(*band.strides, step, step))
    values: Array = (taps[:, None] @ runs[..., whole - 1, :, :])[..., 0, :]
    return values


def _without_stuck(signal: Signal) -> Signal:
    least = _STUCK_SECONDS * signal.rate
    if np.count_nonzero(signal.data[:, 1:] == signal.data[:, :-1]) < least - 1:
        return signal
    data = signal.data.copy()
    for lead in data:
        edges = np.flatnonzero(np.concatenate([[True], lead[1:] != lead[:-1], [True]]))
        for run in np.flatnonzero(np.diff(edges) >= least):
            lead[edges[run] : edges[run + 1]] = np.nan
    return signal.replace(data=data)


def _filtered(stretch: Signal, start: float, highest: float) -> Trace:
    """One transform resamples and filters: every band is a product with a cached response."""
    count, ratio = stretch.data.shape[1], RATE / stretch.rate
    pad = round(_PAD_SECONDS * stretch.rate)
    length = fft.next_fast_len(count + 2 * pad, real=True)
    centred = (stretch.data - mean_of(stretch.data, 1)[:, None]).astype(np.float32)
    # A stretch is always longer than its padding, so one reflection at each end is enough.
    ends = centred[:, pad:0:-1], centred[:, -2::-1][:, : length - count - pad]
    padded = np.concatenate([ends[0], centred, ends[1]], axis=1)
    samples = round(length * ratio)
    spectrum = fft.rfft(padded)[:, : samples // 2 + 1] * ratio
    bands = fft.irfft(spectrum * _responses(samples, highest)[..., : spectrum.shape[1]], samples)
    span = slice(round(pad * ratio), round((pad + count) * ratio))
    return Trace._make([*bands, span, start - pad / stretch.rate])


@lru_cache(maxsize=16)
def _responses(samples: int, highest: float) -> Array:
    """The gains of `Trace`'s bands: second-order Butterworth filters, forwards and backwards."""
    hertz = fft.rfftfreq(samples, 1 / RATE)
    edges = [(5, 30), (1, 40), (2, 12), (2, 100), (6, 100)]
    gains = [hertz**4 / (hertz**4 + low**4) / (1 + (hertz / high) ** 4) for low, high in edges]
    notches = np.prod((1 - np.exp(-0.5 * (hertz - _MAINS[:, None]) ** 2)) ** 2, axis=0)
    ceiling = 1 / (1 + (hertz / highest) ** 32)
    responses: Array = np.array([cleaning_gain(hertz), *gains]) * notches * ceiling
    return responses[:, None].astype(np.complex64)  # As the spectrum is, which saves a cast.


def cleaning_gain(hertz: Array) -> Array:
    """The gain at these frequencies of the filters that `neurokit2.ecg_clean` applies by default.

    They are a fifth-order Butterworth high-pass at 0.5 Hz and a moving mean over one period of
    50 Hz, each run forwards and backwards.
    """
    grid = fft.rfftfreq(_CLEANING_GRID)
    warped = (np.tan(np.pi * grid) / np.tan(np.pi * 0.5 / RATE)) ** 10
    mean = np.sinc(grid * (RATE // 50)) / np.sinc(grid)
    gain: Array = np.interp(hertz, grid * RATE, warped / (1 + warped) * mean**2)
    return gain
