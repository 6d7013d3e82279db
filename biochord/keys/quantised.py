"""What the schemes that work on symbols share."""

from abc import abstractmethod

import numpy as np

from biochord.arrays import Array
from biochord.keys.base import KeyScheme
from biochord.keys.embedding import Background
from biochord.keys.symbols import (
    choose_rows,
    critical_ratios,
    plan_rows,
    projection_for,
    quantise,
    read_rows,
)
from biochord.matching.tokens import TOKEN_BYTES, Projection, random_bytes

_INDEX = np.dtype("<u4")
_LEAST_RATIO = 1e-3


class SymbolScheme(KeyScheme):
    """Reads symbols as `biochord.keys.symbols` describes, and leaves their use to a subclass.

    A sketch is the projection's token, the rows of indices, and what `hide` keeps.
    """

    @property
    @abstractmethod
    def counts(self) -> tuple[int, ...]:
        """How many symbols take each level."""

    @property
    @abstractmethod
    def tolerance(self) -> int:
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
        return projection_for(token, len(vector), sum(self.counts) * self.repeats_)

    def _parts(self, sketch: bytes, vector: Array) -> tuple[Projection, Array, Array]:
        rows = np.frombuffer(sketch, _INDEX, sum(self.counts) * self.repeats_, TOKEN_BYTES)
        kept = np.frombuffer(sketch[TOKEN_BYTES + rows.nbytes :], np.uint8)
        return self._projection(sketch[:TOKEN_BYTES], vector), rows.reshape(-1, self.repeats_), kept
