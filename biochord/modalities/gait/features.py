"""Features of gait cycles that change neither with the sensor's turn nor with the cycle's start."""

import numpy as np
from scipy import fft

from biochord.arrays import Array, unit_length
from biochord.modalities.gait.gate import POINTS

_HARMONICS = 20
_PHASE_HARMONICS = 14


def stride_features(cycles: Array, durations: Array, *, gravity: bool = True) -> dict[str, Array]:
    """Three blocks of features, with a row for each stride.

    Each sensor's vector is split into its parts along and across the vertical, which is the mean
    acceleration. Without gravity, the direction of the hardest pushes stands in for it. With X(k)
    the k-th harmonic of the stride:

    - "harmonics": |X(k)| of the magnitude and of both parts, with their means and spreads, and
      the stride's duration.
    - "coupling": the bispectrum X(j) X(k) X*(j + k) of the same, for j = 1 and 2. It holds the
      wave's shape, which magnitudes lose.
    - "cross": X(k) Y*(k) within and between the sensors, as the product of the vertical parts,
      and the dot and cross products of the horizontal ones.

    Args:
        cycles: Strides x channels x points, with three channels for each sensor.
        durations: Of the strides, in seconds.
        gravity: Whether the acceleration includes it.

    Examples:
        >>> cycles = np.random.default_rng(0).normal(1, 0.3, (5, 3, 64))
        >>> turned = np.roll(cycles[:, [1, 2, 0]], 9, axis=2)
        >>> one, other = (stride_features(c, np.ones(5)) for c in (cycles, turned))
        >>> all(np.allclose(one[name], other[name], atol=1e-5) for name in one)
        True
    """
    vectors = cycles.reshape(len(cycles), -1, 3, POINTS).swapaxes(2, 3)
    pushes = vectors[:, 0]
    if not gravity:
        pushes = pushes * (pushes**2).sum(axis=-1, keepdims=True)
    up = unit_length(pushes.mean(axis=(0, 1)))
    along = vectors @ up
    across = vectors - along[..., None] * up
    series = np.hstack([np.linalg.norm(vectors, axis=-1), along, np.linalg.norm(across, axis=-1)])

    spectra = _harmonics(series)
    products = _products(_harmonics(along), _harmonics(across), up)
    blocks = {
        "harmonics": [
            np.sqrt(np.abs(spectra)),
            series.mean(axis=-1),
            np.log(series.std(axis=-1) + 1e-4),
            np.log(durations),
        ],
        "coupling": _compressed(_bispectrum(spectra[..., :_PHASE_HARMONICS]), 1 / 6),
        "cross": _compressed(products[..., :_PHASE_HARMONICS], 1 / 2),
    }
    return {
        name: np.hstack([part.reshape(len(cycles), -1) for part in parts], dtype=np.float32)
        for name, parts in blocks.items()
    }


def _harmonics(series: Array) -> Array:
    harmonics: Array = fft.rfft(series, axis=2, norm="forward")[:, :, 1 : _HARMONICS + 1]
    return harmonics


def _bispectrum(spectra: Array) -> Array:
    terms = [
        spectra[..., j - 1 : j] * spectra[..., j - 1 : -j] * spectra[..., 2 * j - 1 :].conj()
        for j in (1, 2)
    ]
    return np.concatenate(terms, axis=-1)


def _products(along: Array, across: Array, up: Array) -> Array:
    first, second = np.triu_indices(along.shape[1])
    one, other = across[:, first], across[:, second].conj()
    vertical = along[:, first] * along[:, second].conj()
    return np.hstack([vertical, (one * other).sum(axis=-1), np.cross(one, other) @ up])


def _compressed(values: Array, power: float) -> list[Array]:
    """Real and imaginary parts, with the magnitude raised to a power and the phase kept."""
    scaled = values * (np.abs(values) + 1e-12) ** (power - 1)
    # A sensor's product with itself has one part only. Matchers would scale up the other's
    # rounding error.
    return [scaled.real.round(6), scaled.imag.round(6)]
