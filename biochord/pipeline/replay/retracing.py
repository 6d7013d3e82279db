"""Finding a marked stretch in a copy that was filtered, or stretched in time.

Either disguise spoils a whole mark, but leaves some of its 16-bit words to be found at one of a
few speeds and phases. For the likeliest finds, the speed is tuned and an equaliser is fitted, as
a modem does with its training sequence. A copy then gives the mark's signs back. A fresh
recording does not, as 128 signs are far more than the fit has freedom for.
"""

import numpy as np

from biochord.arrays import Array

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
        counts = np.bincount(self.marks.ravel(), minlength=1 << WORD)
        self._firsts = np.cumsum(counts) - counts
        # A steady rhythm is full of the same few words. A mark's rarer ones suffice to find it.
        self._counts = np.where(counts > _COMMON, 0, counts).astype(np.uint8)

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
    seen = seen / (np.median(np.abs(seen), axis=1, keepdims=True) + 1e-30)
    rows = np.concatenate([seen.real, seen.imag], axis=2)
    rows *= signs[..., None] / (np.linalg.norm(rows, axis=2, keepdims=True) + 1e-30)
    weights, across = np.zeros((len(rows), 2 * BANDS, 1)), rows.transpose(0, 2, 1)
    for _ in range(_NEWTON_STEPS):
        doubt = 0.5 - 0.5 * np.tanh(rows @ weights / 2)
        curvature = across @ (rows * doubt * (1 - doubt)) + _RIDGE * np.eye(2 * BANDS)
        weights += np.linalg.solve(curvature, across @ doubt - _RIDGE * weights)
    errors: Array = (rows @ weights <= 0).sum(axis=(1, 2))
    return errors
