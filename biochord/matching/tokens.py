"""Random tokens, and the random projection that a token stands for."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import shake_256
from itertools import count

import numpy as np
from scipy import fft

from biochord.arrays import Array

TOKEN_BYTES = 32
_ROUNDS = 2  # Of random signs and a cosine transform.
_experiment: ContextVar[Iterator[int] | None] = ContextVar("experiment", default=None)


def random_bytes(length: int) -> bytes:
    """Bytes from the operating system's generator, except inside `repeatable_tokens`."""
    draws = _experiment.get()
    return shake_256(b"%d" % next(draws)).digest(length) if draws else secrets.token_bytes(length)


@contextmanager
def repeatable_tokens() -> Iterator[None]:
    """In this thread, draw the same tokens on every run. Only for templates that are thrown away.

    This is no setting of any component, so a stored model cannot carry it into use.
    """
    before = _experiment.set(count())
    try:
        yield
    finally:
        _experiment.reset(before)


class Projection:
    """Random directions that a token fixes, applied in O(n log n) without a matrix.

    Vectors are padded to a power of two, and twice given random signs and a cosine transform.
    That is a rotation, scaled so that a unit vector's projections are about standard normal.

    Args:
        token: Fixes the signs.
        dimensions: The length of the vectors.
        least: The fewest directions wanted.

    Examples:
        >>> projection = Projection(b"token", dimensions=3, least=1000)
        >>> values = projection.apply(np.array([0.6, 0.0, 0.8]))
        >>> values.shape, round(float(values.std()), 2)
        ((1024,), 1.0)
    """

    def __init__(self, token: bytes, dimensions: int, least: int) -> None:
        self.dimensions = dimensions
        self.size = 1 << (max(dimensions, least, 8) - 1).bit_length()
        stream = shake_256(token).digest(_ROUNDS * self.size // 8)
        bits = np.unpackbits(np.frombuffer(stream, np.uint8))
        self._signs = 1 - 2 * bits.reshape(_ROUNDS, -1).astype(np.float32)

    def apply(self, vectors: Array) -> Array:
        """From (..., dimensions) to the projections, (..., size)."""
        values = np.zeros((*vectors.shape[:-1], self.size), np.float32)
        values[..., : self.dimensions] = vectors * self.size**0.5
        for signs in self._signs:
            values = fft.dct(values * signs, norm="ortho")
        return values

    def combine(self, weights: Array) -> Array:
        """The weighted sum of the first directions: the transpose of `apply`."""
        values = np.zeros(self.size, np.float32)
        values[: len(weights)] = weights
        for signs in self._signs[::-1]:
            values = fft.idct(values, norm="ortho") * signs
        vector: Array = values[: self.dimensions] * self.size**0.5
        return vector
