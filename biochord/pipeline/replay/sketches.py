"""Short marks by which a signal is known again, whatever was done to its scale or format.

A signal's mark is 128 signs of one band-passed channel. Signs ignore gain and offset, the band
survives resampling and coding, and a probe is searched at every offset, so a cut changes
nothing. Signs weigh the noise between beats or steps as much as the beats themselves, which is
why two stretches of one steady rhythm still differ.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from biochord.arrays import Array
from biochord.pipeline.replay.retracing import (
    BANDS,
    BITS,
    WORD,
    WORDS,
    MarkIndex,
    between,
    restored_distance,
    words_of,
)
from biochord.signals import Signal

_CHANNELS = 3
_RESTORED_CHANNELS = 4
_REFINED = 16
_BLOCK = 1 << 14
_PIECE = 1 << 15


class Sketch(NamedTuple):
    """How a signal is marked.

    Attributes:
        low: The band's lower edge in Hz.
        high: Its upper edge.
        grid: Offsets searched per second.
        stride: Grid points from one sign of a mark to the next.
        hop: Seconds from one mark to the next.
        errors: How many signs may differ in a copy.
        echo: A mark that correlates this much with itself, shifted, is too regular to keep.
        restored: How many may differ once a copy's filter and speed are undone. Fresh recordings
            come no closer than about twice that. None if a mark is too short for such a search.
    """

    low: float
    high: float
    grid: float
    stride: int
    hop: float
    errors: int
    echo: float
    restored: int | None = None

    def marks(self, signal: Signal, since: float = 0.0) -> Array:
        """Marks as n x 8 words, of the parts that end over `since` seconds into the signal."""
        last, count = round(signal.duration * self.grid) - self._span, len(signal.data)
        starts = np.unique([*range(last, 0, -round(self.hop * self.grid)), 0])
        starts = starts[(starts <= last) & (starts + self._span > since * self.grid + 1)]
        # Marks take turns among many channels, and go on doing so along a stream.
        turns = (np.arange(len(starts)) + round((signal.start + since) / self.hop)) * _CHANNELS
        found = [np.empty((0, BITS), bool)]
        for number, channel in enumerate(signal.data):
            chosen = starts[(number - turns) % count < _CHANNELS]
            if len(chosen):
                found.append(self._signs(*self._filtered(channel, signal.rate), chosen))
        bits = np.concatenate(found)
        return _pack(bits[_distinctive(bits, self.echo)])

    def anchored(self, channel: Array, rate: float) -> Array:
        """Marks as n x 8 words around the band's summits, which a copy has at the same places."""
        wave, scale = self._filtered(channel, rate)
        height, half = np.abs(wave), self._span * scale / 2
        at = summits(height, round(self.hop * self.grid / 4))
        at = at[(at > half) & (at < len(wave) - half - 1)]
        # The top of a parabola through three points, since the copy's grid lies elsewhere.
        before, top, after = height[at - 1], height[at], height[at + 1]
        exact = at + (after - before) / (2 * (2 * top - before - after) + 1e-30)
        bits = self._signs(wave, scale, (exact - half) / scale) ^ (wave[at, None] < 0)
        return _pack(bits[_distinctive(bits, self.echo)])

    def finds(self, marks: Array, signal: Signal, restoring: bool) -> bool:
        """Whether a stretch of the signal was marked; if `restoring`, at another speed too."""
        if not len(marks) or signal.duration * self.grid < self._span - 1:
            return False
        index = MarkIndex(marks)
        if self._distance(index, signal) <= self.errors:
            return True
        if not restoring or self.restored is None:
            return False
        hop, overlap = (round(n * signal.rate / self.grid) for n in (_PIECE, 1.1 * self._span))
        pieces = (
            channel[start : start + hop + overlap]
            for channel in some_channels(signal)
            for start in range(0, max(len(channel) - overlap, 1), hop)
        )
        split = (analytic_bands(one, signal.rate, *self[:3], BANDS) for one in pieces)
        cycle = self.grid / self.high
        return any(restored_distance(index, b, self.stride, cycle) <= self.restored for b in split)

    def _distance(self, index: MarkIndex, signal: Signal) -> int:
        """The fewest signs in which a mark differs from some stretch of some channel.

        Only stretches that share a whole word with a mark are compared, which a copy does.
        """
        best = BITS
        for channel in signal.data:
            wave, scale = self._filtered(channel, signal.rate)
            words = words_of(wave > 0, self.stride)
            for first in range(0, len(words), _BLOCK):
                block = words[first : first + _BLOCK + self._span]
                near, starts = _closest(index, block, WORD * self.stride)
                # The cut may lie between two grid points.
                around = (first + starts[:, None]) / scale + np.linspace(-1, 1, 17)
                stretches = _pack(self._signs(wave, scale, around))
                differing = np.bitwise_count(stretches ^ near[:, None]).sum(axis=-1)
                best = min(best, int(differing.min(initial=BITS)))
        return best

    @property
    def _span(self) -> int:
        return (BITS - 1) * self.stride + 1

    def _signs(self, wave: Array, scale: float, starts: Array) -> Array:
        at = (starts[..., None] + self.stride * np.arange(BITS)) * scale
        signs: Array = between(wave, at) > 0
        return signs

    def _filtered(self, channel: Array, rate: float) -> tuple[Array, float]:
        """The band-passed slope, and its points per grid point, which is nearly 1."""
        slope = _slope(channel)
        padded = fft.next_fast_len(len(slope) + math.ceil(2 * rate / self.low), real=True)
        points = round(padded * self.grid / rate)
        spectrum = fft.rfft(slope, padded)[: points // 2 + 1]
        hertz = np.arange(len(spectrum)) * (rate / padded)
        band = np.sin(np.pi * np.clip((hertz - self.low) / (self.high - self.low), 0, 1))
        wave = fft.irfft(spectrum * band.astype(np.float32), points)
        wave = wave[: math.ceil(len(slope) * points / padded) + 2]
        # Rounding noise must not make a flat stretch look lively.
        return wave - 1e-5 * np.abs(wave).max(), points * rate / (padded * self.grid)


SKETCHES = {
    "sound": Sketch(150, 1200, 8000, 31, hop=0.25, errors=16, echo=0.55, restored=10),
    "fast": Sketch(4, 46, 384, 12, hop=1.0, errors=14, echo=0.55, restored=8),
    "fast, brief": Sketch(4, 48, 384, 4, hop=0.5, errors=6, echo=0.6),
    "slow": Sketch(2, 22, 256, 8, hop=1.0, errors=6, echo=0.75, restored=3),
    "slow, brief": Sketch(2, 24, 256, 3, hop=0.5, errors=2, echo=0.75),
}
"""Stores hold marks under these names, so only `errors`, `echo` and `restored` may change."""


def summits(height: Array, reach: int) -> Array:
    """The points above zero than which none within `reach` is higher."""
    from scipy.ndimage import maximum_filter1d

    return np.flatnonzero((height == maximum_filter1d(height, 2 * reach + 1)) & (height > 0))


def some_channels(signal: Signal) -> Array:
    """A few channels, spread over all. A copy shows in any of them."""
    return signal.data[:: math.ceil(len(signal.data) / _RESTORED_CHANNELS)]


def analytic_bands(
    channel: Array, rate: float, low: float, high: float, grid: float, bands: int = 1
) -> Array:
    """The band-passed slope's analytic signal at `grid` Hz, as overlapping bands x points."""
    slope = _slope(channel)
    points = fft.next_fast_len(math.ceil((len(slope) / rate + 2 / low) * grid))
    padded = round(points * rate / grid)
    spectrum = fft.rfft(slope, padded)[: points // 2 + 1]
    place = np.clip((np.arange(len(spectrum)) * (rate / padded) - low) / (high - low), 0, 1)
    shares = [np.interp(place, (np.arange(bands) + 0.5) / bands, one) for one in np.eye(bands)]
    waves: Array = fft.ifft(spectrum * (shares * np.sin(np.pi * place)).astype(np.float32), points)
    return waves[:, : math.ceil(len(slope) * points / padded) + 2]


def _slope(channel: Array) -> Array:
    slope = np.nan_to_num(np.diff(channel, prepend=channel[0]), posinf=0, neginf=0)
    scaled: Array = slope / (np.abs(slope).max() or 1)
    return scaled.astype(np.float32)


def _closest(index: MarkIndex, words: Array, step: int) -> tuple[Array, Array]:
    """The marks most like a run of words that are `step` apart, and where each run starts."""
    at, mark, place = index.hits(words)
    start = at - place * step
    kept = (start >= 0) & (start + (WORDS - 1) * step < len(words))
    differing = np.zeros(len(start), np.uint8)
    for column in range(WORDS):
        mark, start, differing = mark[kept], start[kept], differing[kept]
        differing += np.bitwise_count(words[start + column * step] ^ index.marks[mark, column])
        kept = differing <= 4 + 3 * column
    best = np.argsort(differing, kind="stable")[:_REFINED]
    return index.marks[mark[best]], start[best]


def _pack(bits: Array) -> Array:
    return np.packbits(bits, axis=-1, bitorder="little").view("<u2")


def _distinctive(bits: Array, echo: float) -> Array:
    """Which marks do not repeat themselves. Hum or a flat line is alike in every recording."""
    signs = np.where(bits, 1.0, -1.0)
    echoes = fft.irfft(np.abs(fft.rfft(signs, 2 * BITS)) ** 2)
    lags = np.arange(1, BITS // 2)
    alike: Array = np.abs(echoes[:, lags] / (BITS - lags)).max(axis=1)
    return (alike < echo) & _pack(bits).all(axis=1)
