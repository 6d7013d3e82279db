"""The usual blink method: the mean blink's waveform, by Euclidean distance."""

import numpy as np

from biochord.arrays import Array
from biochord.features.filters import bandpass
from biochord.matching import Distance
from biochord.modalities.base import Modality
from biochord.modalities.eog.blinks import RATE, find_blinks
from biochord.signals import Signal

_LAGS = np.arange(-32, 64)


class PlainBlinks(Modality):
    """The channels' mean from 0.5 to 15 Hz, from -0.25 to 0.5 s around each blink.

    It uses biochord's blink detector, so that both are scored on the same trials.
    """

    name = "eog"

    def extract(self, recording: Signal) -> Array:
        vertical = recording.resample(RATE).data.mean(axis=0)
        blinks = find_blinks(vertical)
        places = np.rint(blinks.times * RATE).astype(int)[:, None] + _LAGS
        upright = bandpass(blinks.polarity * vertical, RATE, (0.5, 15))
        return np.asarray(upright.take(places, mode="clip"), dtype=np.float32)


PEERS: dict[str, Modality] = {"mean blink, Euclidean": PlainBlinks(matcher=Distance("euclidean"))}
