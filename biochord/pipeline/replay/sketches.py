"""Replay fingerprints of a signal, which outlast a change of its scale, format, filter or speed.

A fingerprint ("mark") is 128 signs of one band-passed channel. Signs ignore gain and offset, the
band survives resampling and coding, and a probe is searched at every offset, so a cut changes
nothing. Signs weigh the noise between beats or steps as much as the beats themselves, which is
why two stretches of one steady rhythm still differ.

Filtering a copy, or stretching it in time, spoils a whole mark, but leaves some of its 16-bit words
to be found at one of a few speeds and phases. For the likeliest finds, the speed is tuned and an
equaliser is fitted, as a modem does with its training sequence. A copy then gives the mark's signs
back. A fresh recording does not, as 128 signs are far more than the fit has freedom for.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d

from biochord.arrays import Array, median_rows
from biochord.signals import Signal

WORD, WORDS = 16, 8
BITS = WORD * WORDS
BANDS = 4
MOST_STRETCH = 0.05

# The filters tried at first: a turn of the phase, after a gain for each band.
_PHASES = np.exp(1j * np.pi * np.arange(4) / 4)
_GAINS = np.array([[1, 1, 1, 1], [1, 1, 0.5, 0.25], [1, 1, 3, 12]])
_FILTERS = (_PHASES[:, None, None] * _GAINS).reshape(-1, BANDS).astype(np.complex64)
# How many finds go on to each dearer stage.
_HITS, _CANDIDATES, _EQUALISED = 200_000, 24, 6
_COMMON = 128
_NEWTON_STEPS, _RIDGE = 6, 0.01


def words_of(signs: Array, stride: int) -> Array:
    """At each point of the last axis, the 16 signs from there on that are `stride` apart."""
    words: Array = signs.astype(np.uint16)
    for bits in (1, 2, 4, 8):
        words = words[..., : -bits * stride] | words[..., bits * stride :] << bits
    return words


class MarkIndex:
    """Marks, either way up, looked up by any of their words (Haitsma and Kalker 2002)."""

    def __init__(self, marks: Array) -> None:
        self.marks = np.concatenate([marks, ~marks])
        self._order = np.argsort(self.marks.ravel(), kind="stable")
        words, counts = np.unique(self.marks, return_counts=True)
        self._firsts, self._counts = np.zeros(1 << WORD, np.int32), np.zeros(1 << WORD, np.uint8)
        self._firsts[words] = np.cumsum(counts) - counts
        # A steady rhythm is full of the same few words. A mark's rarer ones suffice to find it.
        self._counts[words] = np.where(counts > _COMMON, 0, counts)

    def hits(self, words: Array, most: int | None = None) -> tuple[Array, Array, Array]:
        """Where words occur in marks, as position, mark and place in it; at most, the rarest."""
        found = np.flatnonzero(self._counts.take(words))
        hits = self._counts[words[found]]
        if most and hits.sum() > most:
            rarest = np.argsort(hits, kind="stable")
            rarest = rarest[np.cumsum(hits[rarest]) <= most]
            found, hits = found[rarest], hits[rarest]
        at = np.repeat(found, hits)
        within = np.arange(len(at)) - np.repeat(np.cumsum(hits, dtype=int) - hits, hits)
        mark, place = np.divmod(self._order[self._firsts[words[at]] + within], WORDS)
        return at, mark, place


def restored_distance(index: MarkIndex, bands: Array, stride: int, cycle: float) -> int:
    """The fewest signs in which a mark differs from a stretch of a channel, once that is restored.

    Args:
        index: The marks.
        bands: The channel's analytic signal, as `BANDS` x points.
        stride: Points from one sign to the next.
        cycle: Points in a cycle of the highest frequency.
    """
    # Within half of this step in speed, the ends of a word stay within an eighth of a cycle.
    step = cycle / (2.2 * WORD * stride)
    mark, centre, speed = _candidates(index, *_views(bands, step), stride, step)
    if not len(mark):
        return BITS
    signs = np.unpackbits(index.marks[mark].view(np.uint8), axis=1, bitorder="little") * 2.0 - 1
    speeds = speed[:, None] + step * np.linspace(-0.3, 0.3, 11)
    at = centre[:, None, None] + speeds[..., None] * (np.arange(BITS) - (BITS - 1) / 2) * stride
    whole = bands.sum(axis=0)
    phases = (whole / (np.abs(whole) + 1e-30)).take(np.rint(at).astype(int), mode="clip")
    fit = np.abs(np.einsum("csb,cb->cs", phases, signs))
    best = np.argsort(-fit.max(axis=1))[:_EQUALISED]
    seen = between(bands, at[best, fit[best].argmax(axis=1)]).transpose(1, 2, 0)
    return int(_equalised_errors(seen, signs[best]).min())


def between(waves: Array, at: Array) -> Array:
    """Values between the points of the last axis, along straight lines."""
    before = np.clip(at.astype(int), 0, waves.shape[-1] - 2)
    low, high = waves[..., before], waves[..., before + 1]
    values: Array = low + (at - before) * (high - low)
    return values


def _views(bands: Array, step: float) -> tuple[Array, Array]:
    """The channel's signs under each filter and at each other speed, and each row's speed."""
    reach, points = round(MOST_STRETCH / step), np.arange(bands.shape[1])
    speeds = [1.0] * len(_FILTERS) + [1 + step * k for k in range(-reach, reach + 1) if k]
    views = np.zeros((len(speeds), int(len(points) / min(speeds)) + 1), bool)
    views[: len(_FILTERS), : len(points)] = (_FILTERS @ bands).real > 0
    whole = bands.real.sum(axis=0)
    for row, speed in list(zip(views, speeds, strict=True))[len(_FILTERS) :]:
        row[:] = np.interp(np.arange(len(row)) * speed, points, whole, right=0) > 0
    return views, np.array(speeds)


def _candidates(
    index: MarkIndex, views: Array, speeds: Array, stride: int, step: float
) -> tuple[Array, Array, Array]:
    """The likeliest marks, each with the point of its middle and its speed."""
    length, words = WORD * stride, words_of(views, stride)
    width, words = words.shape[1], words.ravel()
    at, mark, place = index.hits(words, _HITS)
    # The speed may be off by half a step, which shifts the mark's other words.
    drifts = np.linspace(-0.5, 0.5, 5) * step

    def wrong(column: Array, drift: Array) -> Array:
        where = at + np.rint((column - place) * length * (1 + drift)).astype(int)
        differing: Array = words.take(where, mode="clip") ^ index.marks[mark, column]
        return np.bitwise_count(differing)

    start = at % width - place * length
    inside = (start >= -stride) & (start + (WORDS - 1) * length < width + stride)
    kept = inside & (wrong(place ^ 1, drifts[1::2, None]).min(axis=0) <= 3)
    at, mark, place = at[kept], mark[kept], place[kept]
    first = np.clip(place - 2, 0, WORDS - 5)
    errors = np.sum([wrong(first + k, drifts[:, None]) for k in range(5)], axis=0)
    order = np.argsort(errors.min(axis=0), kind="stable")
    mark, (view, point) = mark[order], np.divmod(at[order], width)
    speed = speeds[view] * (1 + drifts[errors.argmin(axis=0)[order]])
    centre = (point + (WORD - 1) / 2 * stride) * speeds[view]
    centre += ((WORDS - 1) / 2 - place[order]) * length * speed
    _, distinct = np.unique(mark * width + centre // (4 * stride), return_index=True)
    chosen = np.sort(distinct)[:_CANDIDATES]
    return mark[chosen], centre[chosen], speed[chosen]


def _equalised_errors(seen: Array, signs: Array) -> Array:
    """Wrong signs under the gain and phase for each band that logistic regression finds."""
    seen = seen / (median_rows(np.abs(seen))[:, None] + 1e-30)
    rows = np.concatenate([seen.real, seen.imag], axis=2)
    rows *= signs[..., None] / (np.linalg.norm(rows, axis=2, keepdims=True) + 1e-30)
    weights, across = np.zeros((len(rows), 2 * BANDS, 1)), rows.transpose(0, 2, 1)
    for _ in range(_NEWTON_STEPS):
        doubt = 0.5 - 0.5 * np.tanh(rows @ weights / 2)
        curvature = across @ (rows * doubt * (1 - doubt)) + _RIDGE * np.eye(2 * BANDS)
        weights += np.linalg.solve(curvature, across @ doubt - _RIDGE * weights)
    errors: Array = (rows @ weights <= 0).sum(axis=(1, 2))
    return errors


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
        return between(wave, at) > 0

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
    slope = np.concatenate([[0], channel[1:] - channel[:-1]])
    slope[~np.isfinite(slope)] = 0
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
