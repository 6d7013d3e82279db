"""Describes each blink by a row of numbers."""

import numpy as np
from scipy.ndimage import map_coordinates

from biochord.arrays import Array
from biochord.features.filters import bandpass, notch
from biochord.modalities.eog.blinks import RATE, Blinks

# A blink is cut from 0.25 s before its peak to 0.75 s after. The slices below index that cut.
_LAGS = np.arange(-32, 96)
_PEAK = 32
_BASELINE = slice(6, 16)
_BODY = slice(16, 64)
_TAIL = slice(64, 128)
_LEVELS = np.array([0.85, 0.7, 0.5, 0.3, 0.15])
_LONGEST_PAUSE = 3.0
_MUSCLE_BANDS = ((15.0, 26.0), (26.0, 40.0))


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
        >>> from biochord.modalities.eog.blinks import find_blinks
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
    return np.column_stack(
        [
            np.log([heights, blinks.heights, pause]).T,
            np.arcsinh(2 * np.hstack([shape[:, 12:64:2], _binned(shape[:, _TAIL], 8)])),
            _timing(shape),
            np.arcsinh(20 * _spread(shape, waves[:, 1:])),
        ]
    )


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
    return np.hstack(
        [
            _binned(beside, 4).reshape(len(shape), -1),
            (centred * beside).sum(axis=-1) / (centred**2).sum(axis=-1),
            (slope * np.diff(beside)).sum(axis=-1) / (slope**2).sum(axis=-1),
        ]
    )
