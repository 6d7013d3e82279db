"""From a noisy unit vector to symbols that a later vector of the same person gives again.

The symbols are the quantised first projections of the enrolled vector. Each is backed by a row
of further projections whose enrolled values lie near that symbol's target. A probe's sums over
the rows are quantised once more: a repetition code on reliable components, decoded softly.

For a probe at cosine c, a row's sum is its target times gain * c, plus normal noise of spread
sqrt(1 - c^2). So the gain sets the cosine from which the symbols come back.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from biochord.arrays import Array
from biochord.keys.base import KeyScheme
from biochord.keys.embedding import Background
from biochord.matching.tokens import TOKEN_BYTES, Projection, random_bytes

# Projections are standard normal, so few lie far beyond this.
_LARGEST_TARGET = 1.5
_CANDIDATES_EACH = 8
_MOST_BACKERS = 1 << 15
_SIMULATED_WORDS = 500
_BISECTIONS = 14
_LEAST_RATIO = 1e-3
_INDEX = np.dtype("<u4")


def quantise(values: Array, counts: Sequence[int]) -> Array:
    """Levels by rank along the last axis: the lowest `counts[0]` values get 0, and so on.

    Equal counts make the levels equiprobable, whatever the scale of the values.

    Examples:
        >>> quantise(np.array([0.3, -2.0, 9.0, 0.1]), [2, 2]).tolist()
        [1, 0, 1, 0]
    """
    symbols = np.empty(values.shape, np.uint8)
    np.put_along_axis(symbols, values.argsort(axis=-1, kind="stable"), _levels(counts), axis=-1)
    return symbols


def critical_ratios(counts: Sequence[int], tolerance: int) -> Array:
    """For simulated words, the signal-to-noise ratio above which at most `tolerance` are wrong."""
    levels = _levels(counts)
    noise = np.random.default_rng(0).normal(size=(_SIMULATED_WORDS, len(levels)))
    targets, log_ratio = _targets(counts)[levels], np.zeros(len(noise))
    for step in 4 / 2.0 ** np.arange(_BISECTIONS):
        wrong = quantise(np.exp(log_ratio)[:, None] * targets + noise, counts) != levels
        log_ratio += np.where(wrong.sum(axis=1) > tolerance, step, -step)
    return np.exp(log_ratio)


def plan_rows(gain: float, length: int) -> tuple[int, float]:
    """The projections in a row and the largest target, for a gain. At the limit it is stricter."""
    repeats = min(math.ceil((gain / _LARGEST_TARGET) ** 2), _MOST_BACKERS // length)
    return repeats, min(gain / repeats**0.5, _LARGEST_TARGET)


def choose_rows(values: Array, counts: Sequence[int], repeats: int, amplitude: float) -> Array:
    """Symbols x repeats indices into the enrolled projections, of those that back each symbol."""
    symbols = quantise(values[: sum(counts)], counts)
    rows = np.empty((len(symbols), repeats), np.uint32)
    free = values.copy()
    free[: len(symbols)] = np.inf
    for level, target in enumerate(amplitude * _targets(counts)):
        wanted = counts[level] * repeats
        nearest = np.argpartition(np.abs(free - target), wanted)[:wanted]
        free[nearest] = np.inf
        # In any fixed order, the indices would tell which rows share a level.
        order = np.frombuffer(random_bytes(8 * wanted), np.uint64).argsort()
        rows[symbols == level] = nearest[order].reshape(-1, repeats)
    return rows


def read_rows(values: Array, rows: Array, counts: Sequence[int]) -> Array:
    """The symbols in a probe's projections, along the last axis."""
    return quantise(values[..., rows].sum(axis=-1), counts)


def _levels(counts: Sequence[int]) -> Array:
    return np.repeat(np.arange(len(counts), dtype=np.uint8), counts)


def _targets(counts: Sequence[int]) -> Array:
    """Evenly spaced and at most 1. Their mean is 0, or all rows together would show the vector."""
    centred: Array = np.arange(len(counts)) - _levels(counts).mean()
    return centred / float(np.abs(centred).max())


class SymbolScheme(KeyScheme):
    """Reads symbols as this module describes, and leaves their use to a subclass.

    A sketch is the projection's token, the rows of indices, and what `hide` keeps.
    """

    counts: tuple[int, ...]
    """How many symbols take each level."""
    tolerance: int
    """The most wrong symbols with which `reveal` succeeds."""

    @abstractmethod
    def hide(self, symbols: Array) -> tuple[Array, Array]:
        """What to keep for these symbols, and the key material, as arrays of bytes."""

    @abstractmethod
    def reveal(self, kept: Array, symbols: Array) -> Array | None:
        """The key material, if few enough symbols are wrong."""

    def calibrate(self, background: Background) -> None:
        """A trial succeeds if gain * c / sqrt(1 - c^2) reaches its word's critical ratio."""
        cosines = background.impostor
        needed = np.resize(critical_ratios(self.counts, self.tolerance), len(cosines))
        ratios = cosines / np.sqrt(np.maximum(1 - cosines**2, 1e-9)) / needed
        cut = background.threshold(ratios)
        self.repeats_, self.amplitude_ = plan_rows(1 / max(cut, _LEAST_RATIO), sum(self.counts))

    def sketch(self, vector: Array) -> tuple[bytes, bytes]:
        token = random_bytes(TOKEN_BYTES)
        values = self._projection(token, vector).apply(vector)
        rows = choose_rows(values, self.counts, self.repeats_, self.amplitude_)
        kept, material = self.hide(quantise(values[: len(rows)], self.counts))
        return token + rows.astype(_INDEX).tobytes() + kept.tobytes(), material.tobytes()

    def recover(self, sketch: bytes, vector: Array) -> bytes | None:
        projection, rows, kept = self._parts(sketch, vector)
        material = self.reveal(kept, read_rows(projection.apply(vector), rows, self.counts))
        return None if material is None else material.tobytes()

    def margins(self, sketch: bytes, enrolled: Array, probes: Array) -> Array:
        """How many more symbols could be wrong."""
        projection, rows, _ = self._parts(sketch, enrolled)
        symbols = quantise(projection.apply(enrolled)[: len(rows)], self.counts)
        read = (read_rows(projection.apply(probe), rows, self.counts) for probe in probes)
        return self.tolerance - np.array([np.count_nonzero(word != symbols) for word in read])

    def rebuild(self, sketch: bytes, enrolled: Array) -> Array:
        projection, rows, _ = self._parts(sketch, enrolled)
        symbols = quantise(projection.apply(enrolled)[: len(rows)], self.counts)
        weights = np.zeros(projection.size)
        weights[rows] = (symbols - symbols.mean())[:, None]
        return projection.combine(weights)

    def _projection(self, token: bytes, vector: Array) -> Projection:
        """Enough directions to choose the backers from."""
        return Projection(token, len(vector), _CANDIDATES_EACH * sum(self.counts) * self.repeats_)

    def _parts(self, sketch: bytes, vector: Array) -> tuple[Projection, Array, Array]:
        rows = np.frombuffer(sketch, _INDEX, sum(self.counts) * self.repeats_, TOKEN_BYTES)
        kept = np.frombuffer(sketch[TOKEN_BYTES + rows.nbytes :], np.uint8)
        return self._projection(sketch[:TOKEN_BYTES], vector), rows.reshape(-1, self.repeats_), kept
