"""Finds and describes the blinks in an EOG of either polarity, and the saccades beside them.

A blink is a smooth wave, 55 to 350 ms wide at half height, that stands 13 to 22 times above the
background; wider waves need more. Waves under half the height of the larger blinks are left out.

A window is unusable if it has no blink, or no 2 s without a gap or flat line. Steady noise, drift,
mains hum, spikes, steps and loud bursts of noise give no blink. Three or more blinks are refused as
a machine's if their pauses or heights vary far less than a person's, or if they are equal in height
and as fast to open as to close. Quality is full from three clear blinks.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import map_coordinates, percentile_filter
from scipy.signal import find_peaks

from biochord.arrays import Array
from biochord.errors import UnusableError
from biochord.features.filters import bandpass, notch
from biochord.features.peaks import refine_peaks
from biochord.modalities.forgers import too_even

RATE = 128.0
"""The rate at which blinks and saccades are found and described."""
BLINK_BAND = (2.0, 12.0)

_WIDTH_SECONDS = (0.055, 0.35)
_MARGIN_SECONDS = (0.2, 0.25)
# A blink's least height in multiples of the background. Slow noise makes tall but wide waves,
# so the bar rises with the width.
_LEAST_CONTRAST = (13.0, 22.0)
_CONTRAST_PER_SECOND = 120.0
_MOST_ROUGHNESS = 0.12  # Fast activity at a blink's peak, as a share of its height.
# Noise beside a wave marks a burst if it passes both: a share of the wave's height, and a
# multiple of the stretch's usual noise.
_BURST_SHARE, _BURST_RISE = 0.06, 7.0
_LEAST_SHARE = 0.5  # Of the height of the larger blinks.
# The coefficients of variation of a very regular person, and how often they may be refused.
_PAUSE_VARIATION, _HEIGHT_VARIATION, _CHANCE = 0.1, 0.06, 2e-4
# Noise alone spreads the heights by up to this many times the background.
_NOISE_SPREAD = 2.0
# Lids close faster than they open: the difference of the two flanks, in heights.
_LEAST_LOPSIDEDNESS = 0.025
_FLANK = np.arange(1, 25)

# A blink is cut from 0.25 s before its peak to 0.75 s after. The slices below index that cut.
_LAGS = np.arange(-32, 96)
_PEAK = 32
_BASELINE = slice(6, 16)
_BODY = slice(16, 64)
_TAIL = slice(64, 128)
_LEVELS = np.array([0.85, 0.7, 0.5, 0.3, 0.15])  # Shares of the blink's height.
_LONGEST_PAUSE = 3.0  # Seconds.
_MUSCLE_BANDS = ((15.0, 26.0), (26.0, 40.0))

_SACCADE_CONTRAST = 6.0  # Top speed over the noise in speed.
_BLINK_REACH = 0.3  # Seconds around a blink in which no saccade counts.
# The levels before and after a saccade are read this many samples from its fastest point.
_SETTLED = np.arange(7, 14)
_DURATION_SECONDS = (0.015, 0.12)
_USUAL_DURATION = 0.045


class Blinks(NamedTuple):
    """The blinks of one stretch.

    Attributes:
        times: Of the peaks, in seconds.
        heights: Above the higher of the troughs on either side, in the signal's unit.
        contrasts: The heights as multiples of the background activity.
        polarity: 1 if they point up, -1 if down.
    """

    times: Array
    heights: Array
    contrasts: Array
    polarity: int


def find_blinks(vertical: Array) -> Blinks:
    """Smooth, brief, one-sided waves that stand far above the activity around them.

    Waves under half the height of the larger ones are left out, as partial blinks and glances.

    Args:
        vertical: One channel at `RATE`, without gaps.

    Examples:
        >>> time = np.arange(1280) / 128
        >>> noise = np.random.default_rng(0).normal(0, 5, 1280)
        >>> find_blinks(noise - 200 * np.exp(-(((time - 4) / 0.08) ** 2))).times.round(1)
        array([4.])
        >>> len(find_blinks(noise).times)
        0
    """
    before, after = (round(seconds * RATE) for seconds in _MARGIN_SECONDS)
    brisk = bandpass(vertical, RATE, BLINK_BAND, order=2)[before:-after]
    polarity = 1 if np.sum(brisk * brisk * brisk) >= 0 else -1
    smooth = polarity * bandpass(vertical, RATE, (0, BLINK_BAND[1]), order=2)
    background = _background(vertical)
    peaks, found = find_peaks(
        smooth,
        prominence=_LEAST_CONTRAST[0] * background,
        width=tuple(seconds * RATE for seconds in _WIDTH_SECONDS),
        wlen=round(0.7 * RATE),
        distance=0.15 * RATE,
    )
    heights = found["prominences"]
    contrasts = heights / background[peaks]
    # Spikes, heartbeats and bursts of noise lose much of themselves in the smoothing.
    rough = bandpass(vertical, RATE, (BLINK_BAND[1], 35))
    roughness = np.array([rough[max(peak - 6, 0) : peak + 7].std() for peak in peaks])
    beside = rough.take(peaks[:, None] + np.r_[-32:-10, 10:32], mode="clip").std(axis=1)
    usual = np.median(np.abs(rough)) / 0.6745
    in_burst = (beside > _BURST_SHARE * heights) & (beside > _BURST_RISE * usual)
    least = np.minimum(_CONTRAST_PER_SECOND * found["widths"] / RATE, _LEAST_CONTRAST[1])
    kept = (peaks >= before) & (peaks < len(vertical) - after)
    kept &= (contrasts > least) & (roughness < _MOST_ROUGHNESS * heights) & ~in_burst
    if kept.any():
        kept &= heights > _LEAST_SHARE * np.quantile(heights[kept], 0.75)
    times = refine_peaks(smooth, peaks[kept]) / RATE
    return Blinks(times, heights[kept], contrasts[kept], polarity)


def check_blinks(vertical: Array, blinks: Blinks) -> None:
    """Refuse a train of pulses that is too even in time or height, or is even and symmetric."""
    if len(blinks.times) < 3:
        return
    heights = blinks.heights
    mechanical = too_even(heights, _HEIGHT_VARIATION, _CHANCE)
    mechanical |= too_even(np.diff(blinks.times), _PAUSE_VARIATION, _CHANCE)
    if heights.std(ddof=1) < _NOISE_SPREAD * np.median(heights / blinks.contrasts):
        smooth = bandpass(vertical, RATE, (0, BLINK_BAND[1]), order=2)
        places = blinks.times[:, None] * RATE + np.array([_FLANK, -_FLANK])[:, None]
        after, before = np.interp(places, np.arange(len(smooth)), smooth).mean(axis=1)
        mechanical |= np.sqrt(((after - before) ** 2).mean()) < _LEAST_LOPSIDEDNESS * heights.mean()
    if mechanical:
        raise UnusableError(
            "The blinks are as alike as a machine's pulses; "
            "switch off any test signal, and blink naturally."
        )


def _background(vertical: Array) -> Array:
    """At each sample, the spread of the quieter quarter-seconds: nearby, or overall if larger."""
    size, hop = round(RATE / 4), round(RATE / 16)
    waves = bandpass(vertical, RATE, (1, BLINK_BAND[1]), order=2)
    spreads = sliding_window_view(waves, size)[::hop].std(axis=1)
    nearby = percentile_filter(spreads, 20, size=round(4 * RATE / hop))
    # The last term keeps rounding errors on a noiseless line from counting as waves.
    least = max(np.quantile(spreads, 0.25), 1e-3 * spreads.max(), 1e-9 * np.abs(vertical).max())
    centres = size / 2 + hop * np.arange(len(spreads))
    local: Array = np.interp(np.arange(len(vertical)), centres, nearby)
    return local.clip(min=max(least, 1e-30))


def blink_features(vertical: Array, sides: Array, blinks: Blinks) -> Array:
    """Size, shape, timing and spread over the head, as blinks x features.

    The shape is the wave divided by its height. The timing is how long the lid takes to close
    and to open to five levels, its top speeds, and the pause to the nearest other blink. The
    spread is each side channel's wave in the same scale.

    Args:
        vertical: The vertical EOG at `RATE`.
        sides: Other channels x samples, each less the vertical EOG. There may be none.
        blinks: As found in `vertical`.

    Examples:
        >>> wave = 200 * np.exp(-(((np.arange(640) - 300) / 10) ** 2))
        >>> rows = blink_features(wave, np.empty((0, 640)), find_blinks(wave))
        >>> round(float(np.exp(rows[0, 0])), -1)
        200.0
    """
    waves = blinks.polarity * _cut(bandpass(np.vstack([vertical, sides]), RATE, (0, 20)), blinks)
    waves -= waves[..., _BASELINE].mean(axis=-1, keepdims=True)
    # In a run of blinks the baseline falls on the one before.
    heights = np.maximum(waves[:, 0, _PEAK], blinks.heights / 2)
    waves /= heights[:, None, None]
    shape = waves[:, 0]
    pauses = np.diff(blinks.times, prepend=-np.inf, append=np.inf)
    pause = np.minimum(pauses[1:], pauses[:-1]).clip(max=_LONGEST_PAUSE)
    sizes = np.log([heights, blinks.heights, pause]).T
    outline = np.arcsinh(2 * np.hstack([shape[:, 12:64:2], _binned(shape[:, _TAIL], 8)]))
    spread = np.arcsinh(20 * _spread(shape, waves[:, 1:]))
    return np.column_stack([sizes, outline, _timing(shape), spread])


def muscle_features(vertical: Array, sides: Array, blinks: Blinks) -> Array:
    """Log power from 15 to 40 Hz in the half second around each blink, as blinks x features.

    That is the tone of the eyelid and forehead muscles, with some EEG and electrode noise.
    """
    data = notch(notch(np.vstack([vertical, sides]), RATE, 50, quality=10), RATE, 60, quality=10)
    floor = (1e-4 * blinks.heights[:, None]) ** 2
    bands = [_cut(bandpass(data, RATE, band), blinks)[..., 8:72] for band in _MUSCLE_BANDS]
    return np.hstack([np.log(band.var(axis=-1) + floor) for band in bands])


def _cut(data: Array, blinks: Blinks) -> Array:
    """Blinks x channels x lags, aligned between samples; past an edge the last value holds."""
    places = (blinks.times[:, None] * RATE + _LAGS).clip(0, data.shape[1] - 1)
    return np.stack([map_coordinates(row, [places], mode="nearest") for row in data], axis=1)


def _binned(waves: Array, size: int) -> Array:
    means: Array = waves.reshape(*waves.shape[:-1], waves.shape[-1] // size, size).mean(axis=-1)
    return means


def _timing(shape: Array) -> Array:
    speed = np.diff(shape)
    top_speeds = np.column_stack([speed[:, 12:_PEAK].max(axis=1), -speed[:, _PEAK:64].min(axis=1)])
    closing, opening = _falls(shape[:, _PEAK:8:-1]), _falls(shape[:, _PEAK:80])
    undershoot = shape[:, _PEAK:90].min(axis=1)
    return np.column_stack([closing, opening, np.log(top_speeds.clip(0.01)), undershoot])


def _falls(flanks: Array) -> Array:
    """Log of the samples that each flank takes to fall from the peak to each of the levels."""
    lowest = np.minimum.accumulate(flanks, axis=1)
    return np.log([np.interp(-_LEVELS, -row, np.arange(len(row))) + 0.5 for row in lowest])


def _spread(shape: Array, sides: Array) -> Array:
    """The side channels' waves, and their regression on the blink and on its slope."""
    body, beside = shape[:, None, _BODY], sides[..., _BODY]
    centred, slope = body - body.mean(axis=-1, keepdims=True), np.diff(body)
    on_blink = (centred * beside).sum(axis=-1) / (centred**2).sum(axis=-1)
    on_slope = (slope * np.diff(beside)).sum(axis=-1) / (slope**2).sum(axis=-1)
    return np.hstack([_binned(beside, 4).reshape(len(shape), -1), on_blink, on_slope])


class Saccades(NamedTuple):
    """Quick shifts of gaze.

    Attributes:
        times: Of the fastest point, in seconds.
        durations: Size over top speed, in seconds. Unlike either, it needs no calibration.
    """

    times: Array
    durations: Array


def find_saccades(horizontal: Array, blink_times: Array) -> Saccades:
    """Bursts of speed that leave the signal at a new level, away from any blink.

    Args:
        horizontal: One channel at `RATE`, without gaps.
        blink_times: In seconds.

    Examples:
        >>> time = np.arange(640) / 128
        >>> gaze = 80 * np.tanh((time - 2) / 0.02) + np.random.default_rng(0).normal(0, 2, 640)
        >>> find_saccades(gaze, np.empty(0)).times
        array([2.])
    """
    smooth = bandpass(horizontal, RATE, (0, 20))
    speed = np.abs(np.gradient(smooth)) * RATE
    noise = max(np.median(speed) / 0.6745, 1e-3 * speed.max())
    peaks = find_peaks(speed, height=_SACCADE_CONTRAST * noise, distance=0.1 * RATE)[0]
    peaks = peaks[(peaks >= _SETTLED[-1]) & (peaks < len(speed) - _SETTLED[-1])]
    steps = smooth[peaks[:, None] + _SETTLED] - smooth[peaks[:, None] - _SETTLED]
    times, durations = peaks / RATE, np.abs(steps.mean(axis=1)) / speed[peaks]
    kept = (durations > _DURATION_SECONDS[0]) & (durations < _DURATION_SECONDS[1])
    kept &= (np.abs(times[:, None] - blink_times) > _BLINK_REACH).all(axis=1)
    return Saccades(times[kept], durations[kept])


def saccade_features(saccades: Saccades, seconds: float) -> Array:
    """Their mean log duration and their rate.

    One saccade of the usual duration is counted in, so that a steady gaze has features too.
    """
    durations = np.append(saccades.durations, _USUAL_DURATION)
    return np.array([np.log(durations).mean(), np.sqrt(len(saccades.times) / seconds)])
