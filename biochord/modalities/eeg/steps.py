"""Steps from `Signal` to `Signal`, for `EEG(prepare=[...])`. Each sees one window alone."""

import warnings
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import kurtosis
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from biochord.component import Component, Positive, Range
from biochord.errors import InputError
from biochord.features.filters import bandpass, check_band, notch
from biochord.signals import Signal

# Directions with less of the largest one's amplitude hold only rounding errors.
_RANK_TOLERANCE = 1e-5


class Pick(Component):
    """Keeps these channels, in this order."""

    def __init__(self, channels: Sequence[str]) -> None:
        self.channels = channels

    def __call__(self, signal: Signal) -> Signal:
        return signal.pick(self.channels)


class BandPass(Component):
    """Keeps `low` to `high` Hz, with a zero-phase Butterworth filter."""

    def __init__(self, low: float, high: float) -> None:
        self.low = low
        self.high = high

    def __call__(self, signal: Signal) -> Signal:
        return signal.replace(data=bandpass(signal.data, signal.rate, (self.low, self.high)))


class FIRBandPass(BandPass):
    """The same with MNE's zero-phase FIR filter, which is flat over the whole band.

    It falls off outside the band, over a quarter of each edge's frequency.
    """

    def __call__(self, signal: Signal) -> Signal:
        from mne.filter import filter_data

        low, high = check_band((self.low, self.high), signal.rate)
        edges = (low or None, high if high < signal.rate / 2 else None)
        return signal.replace(data=filter_data(signal.data, signal.rate, *edges, verbose="error"))


class Notch(Component):
    """Removes mains hum: by default both 50 and 60 Hz."""

    def __init__(self, frequencies: Sequence[float] = (50, 60)) -> None:
        self.frequencies = frequencies

    def __call__(self, signal: Signal) -> Signal:
        data = signal.data
        for frequency in self.frequencies:
            data = notch(data, signal.rate, frequency)
        return signal.replace(data=data)


class AverageReference(Component):
    """Subtracts the mean of all channels from each.

    Examples:
        >>> from biochord.signals import Signal
        >>> AverageReference()(Signal([[1, 2, 3], [3, 2, 7]], rate=1)).data
        array([[-1.,  0., -2.],
               [ 1.,  0.,  2.]])
    """

    def __call__(self, signal: Signal) -> Signal:
        if len(signal.channels) < 2:
            raise InputError("An average reference needs two or more channels, got 1.")
        return signal.replace(data=signal.data - signal.data.mean(axis=0))


class FirstDifference(Component):
    """x[t] - x[t-1], which removes offsets and drift. The first is 0, so markers keep their place.

    Examples:
        >>> from biochord.signals import Signal
        >>> FirstDifference()(Signal([5, 7, 6], rate=1)).data
        array([[ 0.,  2., -1.]])
    """

    def __call__(self, signal: Signal) -> Signal:
        return signal.replace(data=np.diff(signal.data, prepend=signal.data[:, :1]))


class PCA(Component):
    """Keeps the strongest spatial components of the window, and maps them back to the channels.

    To reduce features by a PCA of the background people, use `biochord.matching.Reduced`.

    Args:
        keep: A count of components, or a share of the variance below 1.
    """

    def __init__(self, keep: Positive = 0.95) -> None:
        self.keep = keep

    def __call__(self, signal: Signal) -> Signal:
        self.check_ranges()
        keep = self.keep if self.keep < 1 else min(int(self.keep), *signal.data.shape)
        model = decomposition.PCA(keep, svd_solver="full")
        return signal.replace(data=model.inverse_transform(model.fit_transform(signal.data.T)).T)


class ICA(Component):
    """Splits the window into independent sources with FastICA, and drops the spiky ones.

    Blinks and electrode pops are rare and large, so their sources have a high kurtosis.

    Args:
        most_kurtosis: Sources with more excess kurtosis are dropped, but never the least spiky
            one. None drops none.
        unmix: Give the sources instead of the cleaned channels. ICA leaves their order, sign and
            scale open, so each is given as it appears on the channel that it is paired with, one
            to one, by its weight there. A channel that gets no source is zero.
    """

    def __init__(
        self, most_kurtosis: Annotated[float, Range(-2)] | None = 5.0, *, unmix: bool = False
    ) -> None:
        self.most_kurtosis = most_kurtosis
        self.unmix = unmix

    def __call__(self, signal: Signal) -> Signal:
        centred = signal.data - signal.data.mean(axis=1, keepdims=True)
        rank = int(np.linalg.matrix_rank(centred, rtol=_RANK_TOLERANCE))
        model = decomposition.FastICA(rank, tol=1e-3, random_state=0)
        with warnings.catch_warnings():
            # Much of EEG is Gaussian. Those sources never settle, and any rotation of them will do.
            warnings.simplefilter("ignore", ConvergenceWarning)
            sources = model.fit_transform(centred.T).T
        if self.most_kurtosis is not None:
            spikiness = kurtosis(sources, axis=1)
            sources[spikiness > max(self.most_kurtosis, spikiness.min())] = 0
        mixing = model.mixing_
        if self.unmix:
            paired = linear_sum_assignment(np.log(np.abs(mixing) + 1e-300), maximize=True)
            mixing = np.zeros_like(mixing)
            mixing[paired] = model.mixing_[paired]
        return signal.replace(data=mixing @ sources)
