"""The quality gate of EEG: which channels and stretches hold a signal."""

import numpy as np

from biochord.arrays import Array
from biochord.features.spectra import band_power
from biochord.signals import Signal


def good_channels(signal: Signal) -> Array:
    """Whether each channel is neither broken, flat, railed, white noise nor a copy."""
    data = np.nan_to_num(signal.data, posinf=0, neginf=0)
    stuck = (np.diff(data) == 0).mean(axis=1) > 0.5
    slow, fast = band_power(data, signal.rate, [(1, 12), (23, 45)]).T
    copies = np.ones(len(data), dtype=bool)
    copies[np.unique(data[:, :64], axis=0, return_index=True)[1]] = False
    good: Array = ~stuck & ~copies & (slow > 0.7 * fast)
    return good
