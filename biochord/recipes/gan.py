"""The GAN attack and its defence, from "Review on EEG-Based Authentication Technology"."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import fft

from biochord.authenticator import Authenticator
from biochord.errors import needs_extra
from biochord.matching.base import Matcher
from biochord.modalities.eeg import EEG
from biochord.modalities.forgers import Forger
from biochord.modalities.troubles import centred
from biochord.signals import Signal

_RATE = 128  # Hz at which the GAN works.
_SLOPE_BINS = 24  # The common spectrum is smoothed over this many bins of 0.1 Hz.


def gan_forger(steps: int = 200) -> Forger:
    """Trains a small generator on a stolen EEG, and plays what it makes. Needs `train`."""
    return Forger("a GAN", partial(_generated, steps=steps))


class GANAwareEEG(EEG):
    """The default EEG, whose forgery detector also learns from generated signals.

    Args:
        steps: Of each generator's training.
    """

    def __init__(
        self, *, steps: int = 200, source: str | None = None, matcher: Matcher | None = None
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.steps = steps

    def forgers(self) -> Sequence[Forger]:
        return [*super().forgers(), gan_forger(self.steps)]


def gan_defence(*, far: float, window: float = 10, steps: int = 200) -> Authenticator:
    """EEG whose `fit` trains generators on the background, and learns to tell their signals.

    After Piplani et al., whose generated signals passed as the owner's until their classifier had
    trained on some. The review gives no rate. `gan_forger` is the attack.
    """
    return Authenticator([GANAwareEEG(steps=steps)], far=far, window=window)


def _generated(signal: Signal, rng: np.random.Generator, steps: int) -> Signal:
    with needs_extra("Training a GAN", "train"):
        from biochord.networks.gan import imitate

    # A small GAN cannot span EEG's range of sizes. So it works on channels that are decorrelated
    # and rid of their common spectrum, and learns what differs between places and frequencies.
    waves = Signal(centred(signal.data), signal.rate).resample(_RATE).data
    spectra, count = fft.rfft(waves), waves.shape[1]
    power = (np.abs(spectra) ** 2).mean(axis=0)
    slope = np.sqrt(np.convolve(power, np.hanning(_SLOPE_BINS * count // (10 * _RATE) + 3), "same"))
    level = fft.irfft(spectra / slope, count)
    sizes, axes = np.linalg.eigh(level @ level.T / count)
    mixing = axes * np.sqrt(sizes.clip(1e-9 * sizes[-1]))
    made = mixing @ imitate(np.linalg.solve(mixing, level), steps, rng)
    forged = fft.irfft(fft.rfft(made) * slope, signal.data.shape[1])
    return signal.replace(data=forged * signal.data.shape[1] / count)
