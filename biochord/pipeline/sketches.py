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
from biochord.signals import Signal

BITS = 128
_WORD = 16
_CHANNELS = 3
_COMMON = 128
_REFINED = 16
_BLOCK = 1 << 14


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
    """

    low: float
    high: float
    grid: float
    stride: int
    hop: float
    errors: int
    echo: float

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

    def distance(self, marks: Array, signal: Signal) -> int:
        """The fewest signs in which a mark differs from some stretch of some channel.

        Only stretches that share a whole word with a mark are compared, which a copy does.
        """
        best = BITS
        if not len(marks) or signal.duration * self.grid < self._span - 1:
            return best
        index = _Index(np.concatenate([marks, ~marks]))  # A copy may be upside down.
        for channel in signal.data:
            wave, scale = self._filtered(channel, signal.rate)
            words: Array = (wave > 0).astype(np.uint16)
            for bits in (1, 2, 4, 8):
                words = words[: -bits * self.stride] | words[bits * self.stride :] << bits
            for first in range(0, len(words), _BLOCK):
                block = words[first : first + _BLOCK + self._span]
                near, starts = index.closest(block, _WORD * self.stride)
                # The cut may lie between two grid points.
                between = (first + starts[:, None]) / scale + np.linspace(-1, 1, 17)
                stretches = _pack(self._signs(wave, scale, between))
                differing = np.bitwise_count(stretches ^ near[:, None]).sum(axis=-1)
                best = min(best, int(differing.min(initial=BITS)))
        return best

    @property
    def _span(self) -> int:
        return (BITS - 1) * self.stride + 1

    def _signs(self, wave: Array, scale: float, starts: Array) -> Array:
        at = (starts[..., None] + self.stride * np.arange(BITS)) * scale
        before = np.clip(at.astype(int), 0, len(wave) - 2)
        signs: Array = wave[before] + (at - before) * (wave[before + 1] - wave[before]) > 0
        return signs

    def _filtered(self, channel: Array, rate: float) -> tuple[Array, float]:
        """The band-passed slope, and its points per grid point, which is nearly 1."""
        slope = np.nan_to_num(np.diff(channel, prepend=channel[0]), posinf=0, neginf=0)
        slope = (slope / (np.abs(slope).max() or 1)).astype(np.float32)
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
    "sound": Sketch(150, 1200, 8000, 31, hop=0.25, errors=16, echo=0.55),
    "fast": Sketch(4, 46, 384, 12, hop=1.0, errors=14, echo=0.55),
    "fast, brief": Sketch(4, 48, 384, 4, hop=0.5, errors=6, echo=0.6),
    "slow": Sketch(2, 22, 256, 8, hop=1.0, errors=6, echo=0.75),
    "slow, brief": Sketch(2, 24, 256, 3, hop=0.5, errors=2, echo=0.75),
}
"""Stores hold marks under these names, so only `errors` and `echo` may ever change."""


class _Index:
    """Marks, looked up by any of their words (Haitsma and Kalker 2002)."""

    def __init__(self, marks: Array) -> None:
        self._marks = marks
        self._order = np.argsort(marks.ravel(), kind="stable")
        counts = np.bincount(marks.ravel(), minlength=1 << _WORD)
        self._firsts = np.cumsum(counts) - counts
        # A steady rhythm is full of the same few words. A mark's rarer ones suffice to find it.
        self._counts = np.where(counts > _COMMON, 0, counts)

    def closest(self, words: Array, step: int) -> tuple[Array, Array]:
        """The marks most like a run of words that are `step` apart, and where each run starts."""
        hits, width = self._counts[words], BITS // _WORD
        at = np.repeat(np.arange(len(words)), hits)
        within = np.arange(len(at)) - np.repeat(np.cumsum(hits) - hits, hits)
        mark, place = np.divmod(self._order[self._firsts[words[at]] + within], width)
        start = at - place * step
        kept = (start >= 0) & (start + (width - 1) * step < len(words))
        differing = np.zeros(len(start), np.uint8)
        for column in range(width):
            mark, start, differing = mark[kept], start[kept], differing[kept]
            differing += np.bitwise_count(words[start + column * step] ^ self._marks[mark, column])
            kept = differing <= 4 + 3 * column
        best = np.argsort(differing, kind="stable")[:_REFINED]
        return self._marks[mark[best]], start[best]


def _pack(bits: Array) -> Array:
    return np.packbits(bits, axis=-1, bitorder="little").view("<u2")


def _distinctive(bits: Array, echo: float) -> Array:
    """Which marks do not repeat themselves. Hum or a flat line is alike in every recording."""
    signs = np.where(bits, 1.0, -1.0)
    echoes = fft.irfft(np.abs(fft.rfft(signs, 2 * BITS)) ** 2)
    lags = np.arange(1, BITS // 2)
    alike: Array = np.abs(echoes[:, lags] / (BITS - lags)).max(axis=1)
    return (alike < echo) & _pack(bits).all(axis=1)
