"""Features of EEG: the default band profile, the basic extractors, and all parts by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, TypeAlias

import numpy as np
from scipy.ndimage import median_filter

from biochord.arrays import Array
from biochord.component import Component, Range
from biochord.decision import Cause
from biochord.errors import InputError, UnusableError
from biochord.features.connectivity import pairs, plv
from biochord.features.filters import Band
from biochord.features.spectra import log_spectrum, segment_spectra
from biochord.matching.base import Values
from biochord.modalities.eeg.faults import TOP_HZ, density
from biochord.modalities.eeg.gate import Screened, describe
from biochord.registry import Registry
from biochord.signals import Signal

_FINE_EDGES = (1, 3, 5, 8, 10, 12, 15, 19, 24, 32, TOP_HZ)
_COARSE_EDGES = (1, 4, 8, 13, 20, 30, TOP_HZ)
_FEW_CHANNELS, _MANY_CHANNELS = 6, 32
_MOST_PAIRS = 2048
# Keeps the logarithms finite, and the noise of two bridged electrodes from counting.
_FLOOR = 1e-3

PAIR_EDGES = np.array([1, 2, 4, 6, 8, 9, 10, 11, 12, 14, 17, 21, 26, 31, 37, 43])
"""In Hz. Single bins place the alpha peak, and the top stays clear of the skirt of strong hum."""

PAIR_MIRROR = ([0, 1, 2], [1, 1, -1])
"""The order and the signs of the columns once the two electrodes are swapped."""

# Below this, a narrow peak is the alpha rhythm.
_LOWEST_TONE_HZ = 12
# A tone covers four bins at most, and so cannot move the median of nine.
_TONE_SPAN = 9
_RIPPLE = 0.2  # How far a bin's mean log power lies above that median by chance.

BANDS = ((1, 4), (4, 8), (8, 13), (13, 20), (20, 30), (30, 45))

Step: TypeAlias = Callable[[Signal], Signal]
Extractor: TypeAlias = Callable[[Signal], Values]

StepChoice: TypeAlias = str | Step | Sequence[str | Step]
FeatureChoice: TypeAlias = (
    str | Extractor | Sequence[str | Extractor] | Mapping[str, str | Extractor]
)

# A name stands for a function, or for a component class that needs no arguments.
STEPS = Registry(
    "EEG preparation step",
    "biochord.eeg.steps",
    {
        "average-reference": "biochord.modalities.eeg.steps:AverageReference",
        "laplacian": "biochord.modalities.eeg.laplacian:Laplacian",
        "notch": "biochord.modalities.eeg.steps:Notch",
        "ica": "biochord.modalities.eeg.steps:ICA",
        "pca": "biochord.modalities.eeg.steps:PCA",
        "first-difference": "biochord.modalities.eeg.steps:FirstDifference",
    },
)
EXTRACTORS = Registry(
    "EEG feature",
    "biochord.eeg.features",
    {
        "profile": "biochord.modalities.eeg.extractors:Profile",
        "spectrum": "biochord.modalities.eeg.extractors:Spectrum",
        "plv": "biochord.modalities.eeg.extractors:PLV",
        "pli": "biochord.modalities.eeg.measures:PLI",
        "node-degree": "biochord.modalities.eeg.measures:NodeDegree",
        "ar": "biochord.modalities.eeg.measures:AR",
        "mvar": "biochord.modalities.eeg.measures:MVAR",
        "burg": "biochord.modalities.eeg.measures:BurgSpectrum",
        "band-power": "biochord.modalities.eeg.measures:BandPower",
        "alpha-frequency": "biochord.modalities.eeg.measures:AlphaFrequency",
        "wavelet-packets": "biochord.modalities.eeg.measures:WaveletPackets",
        "entropy": "biochord.modalities.eeg.measures:Entropy",
        "covariance": "biochord.modalities.eeg.measures:Covariance",
    },
)


def band_profile(spectra: Array, good: Array) -> tuple[Array, Array]:
    """Each band's measures, averaged over the good segments after taking the logarithm.

    In a segment, let P_j be the band power of channel j, and r + i q the coherency of a pair.
    Every channel gives log P_j. Every pair gives the log power of its difference, relative to its
    channels: log((P_j + P_k) / sqrt(P_j P_k) - 2 r). With six channels or fewer, a pair also
    gives Fisher's artanh r and the lagged coherency q / sqrt(1 - r²). A lone pair gives
    just these two.

    A blink or a twitch moves a mean of logarithms little. And as no measure involves more than
    two channels, a bad channel spoils only its own columns.

    Args:
        spectra: Complex, segments x channels x whole Hz from 0.
        good: Segments x channels; what may be used.

    Returns:
        Bands x columns as float32, and whether each column is known. Unknown ones are 0.
    """
    channels = good.shape[1]
    first, second = channel_pairs(channels)
    both = good[:, first] & good[:, second]
    coherency, difference = _pair_measures(channels)
    used = np.hstack([good, *[both] * (2 * coherency + difference)])
    weights = (used / np.maximum(used.sum(axis=0), 1)).astype(np.float32)
    spectra = np.where(good[..., None], spectra, 1).astype(np.complex64, order="C")
    cells = first * channels + second  # Where the pairs lie in a flat channels x channels matrix.
    rows = []
    for low, high in bands(channels):
        parts = spectra[..., low:high].view(np.float32)
        size = np.sqrt(np.einsum("scf,scf->sc", parts, parts) + 1e-30)
        parts = parts / size[..., None]
        real = (parts @ parts.mT.copy()).reshape(len(good), -1).take(cells, axis=1)
        paired = []
        if coherency:
            bins = parts.view(np.complex64)
            lagged = (bins @ bins.conj().mT).reshape(len(good), -1).take(cells, axis=1).imag
            paired += [np.arctanh(real * (1 - _FLOOR)), lagged / np.sqrt(1 + _FLOOR - real**2)]
        if difference:
            ratio = size.take(first, axis=1) / size.take(second, axis=1)
            paired.append(np.log(ratio + 1 / ratio - 2 * real + _FLOOR))
        rows.append(np.einsum("sc,sc->c", np.hstack([2 * np.log(size), *paired]), weights))
    return np.array(rows, dtype=np.float32), used.max(axis=0)


def bands(channels: int) -> list[tuple[int, int]]:
    """The edges in Hz of each row of a profile."""
    return list(pairwise(_FINE_EDGES if channels <= _MANY_CHANNELS else _COARSE_EDGES))


@cache
def channel_pairs(channels: int) -> tuple[Array, Array]:
    """All pairs of up to 64 channels. Beyond, each channel gets evenly spaced partners."""
    first, second = np.triu_indices(channels, 1)
    if len(first) <= _MOST_PAIRS:
        return first, second
    steps = np.geomspace(1, channels // 2 - 1, 8 * _MOST_PAIRS // channels).round()
    steps = np.unique(steps)
    steps = steps[np.linspace(0, len(steps) - 1, _MOST_PAIRS // channels).astype(int)]
    kept = np.isin(second - first, [*steps, *(channels - steps)])
    return first[kept], second[kept]


def mirrored_columns(opposite: list[int]) -> tuple[list[int], list[int]] | None:
    """The order and the signs of the columns once left and right are swapped.

    None if that changes nothing, or if there are so many channels that it only costs time.
    """
    channels = len(opposite)
    if channels > _MANY_CHANNELS or opposite == list(range(channels)):
        return None
    first, second = channel_pairs(channels)
    column = np.zeros((channels, channels), dtype=int)
    column[first, second] = column[second, first] = channels + np.arange(len(first))
    left, right = np.take(opposite, first), np.take(opposite, second)
    coherency, difference = _pair_measures(channels)
    same, turned = [1] * len(first), np.sign(right - left).tolist()
    order, signs = list(opposite), [1] * channels
    for measure, sign in enumerate([same, turned] * coherency + [same] * difference):
        order += (column[left, right] + measure * len(first)).tolist()
        signs += sign
    return order, signs


def _pair_measures(channels: int) -> tuple[bool, bool]:
    """Whether a pair gives the two parts of its coherency, and the power of its difference."""
    return channels <= _FEW_CHANNELS, channels > 2


def pair_profile(window: Screened) -> Array:
    """Bands x 3: the log power of the channels' sum and of their difference, and their correlation.

    Each is a mean over the segments in which both channels are good. The reference electrode, and
    with it most of what changes from day to day, is in the sum alone. The correlation says which
    side is the stronger.

    Bins are weighted by their frequency, so that a wide band is not ruled by its lowest ones.
    """
    both = window.good.all(axis=1)
    if both.mean() < 0.25:
        found = describe(window.faults, window.signal.channels) or "gaps or artefacts"
        raise UnusableError(f"This EEG system needs both channels ({found}); check the electrodes.")
    left, right = window.spectra[both].swapaxes(0, 1) * np.arange(TOP_HZ).clip(1)
    shared, apart = left + right, left - right
    # Narrow peaks of the sum are cut down, such as railway hum or an alias of the mains.
    levels = np.log(density(shared)).mean(axis=0)
    excess = np.maximum(levels - median_filter(levels, _TONE_SPAN, mode="nearest") - _RIPPLE, 0)
    excess[:_LOWEST_TONE_HZ] = 0
    shared = shared * np.exp(-excess / 2)
    first, second, cross = (
        np.add.reduceat(bins, PAIR_EDGES, axis=1)[:, :-1]
        for bins in (density(shared), density(apart), (shared * apart.conj()).real)
    )
    columns = [np.log(first), np.log(second), cross / np.sqrt(first * second)]
    profile: Array = np.mean(columns, axis=1).T.astype(np.float32)
    return profile


class Profile(Component):
    """The default system's `band_profile`, with no channel left out."""

    def __call__(self, signal: Signal) -> Array:
        spectra = segment_spectra(signal.data, signal.rate)[1].swapaxes(0, 1)
        return band_profile(spectra, np.ones(spectra.shape[:2], dtype=bool))[0].ravel()


@dataclass(eq=False, repr=False)
class Spectrum(Component):
    """Each channel's log power at every whole Hz in a band."""

    band: Band = (1, 45)

    def __call__(self, signal: Signal) -> Array:
        return log_spectrum(signal.data, signal.rate, self.band).astype(np.float32).ravel()


@dataclass(eq=False, repr=False)
class PLV(Component):
    """The phase-locking value of each pair of channels in each band."""

    bands: Sequence[Band] = BANDS

    def __call__(self, signal: Signal) -> Array:
        return np.concatenate([pairs(plv(signal.data, signal.rate, b)) for b in self.bands])


@dataclass(eq=False, repr=False)
class Segments(Component):
    """For a network: a block for each channel, with a row for each stretch of this many seconds."""

    seconds: Annotated[float, Range(0.1)] = 1.0

    def __call__(self, signal: Signal) -> dict[str, Array]:
        return dict(zip(signal.channels, _stretches(signal, self.seconds), strict=True))


@dataclass(eq=False, repr=False)
class Connectivity(Component):
    """For a graph network: a block for each channel, of its PLV with every channel in each band.

    It has a row for each stretch of this many seconds.
    """

    bands: Sequence[Band] = BANDS
    seconds: Annotated[float, Range(0.5)] = 2.0

    def __call__(self, signal: Signal) -> dict[str, Array]:
        rows = [
            np.hstack([plv(stretch, signal.rate, band) for band in self.bands])
            for stretch in _stretches(signal, self.seconds).swapaxes(0, 1)
        ]
        return dict(zip(signal.channels, np.stack(rows, axis=1).astype(np.float32), strict=True))


def _stretches(signal: Signal, seconds: float) -> Array:
    """Channels x stretches x samples."""
    size = round(seconds * signal.rate)
    if not (count := signal.data.shape[1] // size):
        raise UnusableError(
            f"These features need {seconds:g} s; record for longer.", Cause.TOO_LITTLE
        )
    return signal.data[:, : count * size].reshape(-1, count, size).astype(np.float32)


def chosen_steps(choice: StepChoice) -> list[Step]:
    """The steps that `EEG(prepare=choice)` runs, in order."""
    return [_part(item, STEPS) for item in _listed(choice)]


def chosen_extractors(choice: FeatureChoice) -> dict[str, Extractor]:
    """The extractors that `EEG(features=choice)` runs, by the name of their block."""
    if not isinstance(choice, Mapping):
        choice = {
            item if isinstance(item, str) else f"block{number}": item
            for number, item in enumerate(_listed(choice), 1)
        }
    if not choice:
        raise InputError(f"features is empty; choose from {', '.join(EXTRACTORS.names())}.")
    return {name: _part(item, EXTRACTORS) for name, item in choice.items()}


def _listed(choice: Any) -> Sequence[Any]:
    return choice if isinstance(choice, list | tuple) else [choice]


def _part(item: Any, registry: Registry) -> Any:
    part = registry.get(item) if isinstance(item, str) else item
    if not callable(part):
        raise InputError(f"An {registry.kind} is a name or a function of a Signal, got {item!r}.")
    return part() if isinstance(part, type) else part
