"""The quality gate of EEG: which channels hold a signal, and in which seconds.

Each channel is judged in half-overlapping segments of 1 s. What is bad is left out, not invented. A
segment is left out for these faults:

- **A gap:** NaN for over 20 ms. Shorter gaps are bridged.
- **Flat:** no change for 0.1 s.
- **Railed:** over 15% of the samples at the channel's extremes.
- **Only hum:** one tone, with no noise floor under it. Mains hum may be of any strength, if the
  spectrum below it falls with frequency as EEG does.
- **Far too large or faint:** 10 times the typical channel's amplitude, or a hundredth of it.

Two channels that are equal but for gain and offset are both left out. So is a channel of only
noise, with a white spectrum and no correlation with the others; on a dense cap, the latter is
enough.

A channel with under a quarter of its segments left is dropped. The window is unusable, with the
channels and faults named, when under half of the channels or under a third of all segments remain.
`quality` is the share of segments that remain, with less credit for bursts such as blinks.

The features of a channel that is left out are left out of the cosine, and a score is shrunk where
probe and template lack the same ones. Vectors for feature fusion and keys hold noise in those
places instead.

What remains must show signs of a brain. Each sign is measured against what steady noise reaches by
chance in that many seconds and channels. A window is unusable in these cases:

- Most power repeats from second to second, or is one wandering tone: test signals and sweeps. This
  is asked from 2 s.
- The channels show no source but one that they all share. This is asked from 8 channels for 2.5 s,
  or 16 for 1.5 s.
- The channels are unrelated and of one spectrum: a headband on the table. This is asked from 2 to 7
  channels for 4 s.
- Nothing waxes and wanes, no rhythm stands out, and all channels have one spectrum. This is asked
  from 4 channels for 8 s, or fewer for 25 s.

So noise passes in shorter windows, and one channel needs 25 s. Noise that the channels share as on
a scalp passes if it has a peak like alpha's, or if there are under 8 channels.
"""

from dataclasses import dataclass

import numpy as np

from biochord.arrays import Array
from biochord.decision import Cause
from biochord.errors import UnusableError
from biochord.modalities.eeg import faults
from biochord.modalities.eeg.faults import TOP_HZ, density
from biochord.signals import Signal

LEAST_SECONDS = 0.5

# Power ratios: too large and too faint beside other channels, and too far from the background's.
_LOUD, _FAINT, _OUT_OF_SCALE = 100.0, 1e-4, 1e4


@dataclass(frozen=True)
class Screened:
    """One window of EEG that has passed the gate.

    Attributes:
        signal: The window, with tiny gaps bridged.
        spectra: Complex, segments x channels x whole Hz from 0 to below `TOP_HZ`.
        power: Segments x channels, from 4 Hz up, which leaves out blinks and drift.
        good: Segments x channels; what may be used.
        faults: For each kind of fault, which channels are left out for it.
    """

    signal: Signal
    spectra: Array
    power: Array
    good: Array
    faults: dict[str, Array]

    @property
    def quality(self) -> float:
        """The share of channel-seconds that are good, with less credit for bursts.

        A second with over four times its channel's median power counts in inverse proportion.
        """
        power = density(self.spectra[..., 1:]).sum(axis=-1)
        calm = np.minimum(4 * np.median(power, axis=0) / power, 1)
        return float((calm * self.good).mean())


def screen(
    signal: Signal, level: float | None = None, *, under_hum: bool = True, prewhiten: bool = False
) -> Screened:
    """Find what is good in a window, or raise `UnusableError` if too little is.

    At least half of the channels must remain, and a third of all channel-seconds. They must
    show signs of a brain, as far as the window is long enough to tell.

    Args:
        signal: One window.
        level: The `usual_level` of this system's recordings, to notice a wrong unit or gain.
        under_hum: Keep a channel with overwhelming hum, if there is EEG below its frequency.
        prewhiten: As for `measure`.
    """
    if signal.rate < 2 * TOP_HZ:
        raise UnusableError(
            f"The EEG has {signal.rate:g} samples per second; record at {2 * TOP_HZ} or more."
        )
    if signal.data.shape[1] + 1 < LEAST_SECONDS * signal.rate:
        raise UnusableError(
            f"The EEG lasts {signal.duration:.2f} s; record at least {LEAST_SECONDS:g} s.",
            Cause.TOO_LITTLE,
        )
    signal = faults.bridged(signal)
    spectra, broken, railed, tone, hum = faults.measure(signal, prewhiten=prewhiten)
    if under_hum and hum.any():
        hum &= ~faults.slopes_like_eeg(spectra, hum & ~broken)
    power = density(spectra[..., 4:]).sum(axis=-1)
    good = np.ones_like(broken)
    left_out: dict[str, Array] = {}

    def leave_out(fault: str, bad: Array) -> None:
        had = good.max(axis=0)
        good[np.broadcast_to(bad, good.shape)] = False
        good[:, good.mean(axis=0) < 0.25] = False
        left_out[fault] = had & ~good.max(axis=0)

    leave_out("flat or missing", broken)
    leave_out("only hum", tone | hum)
    leave_out("railed", railed)
    if good.any():
        usual = float(np.quantile(np.median(power, axis=0)[good.max(axis=0)], 0.5, method="lower"))
        if level and not 1 / _OUT_OF_SCALE < usual / level < _OUT_OF_SCALE:
            raise UnusableError(
                f"The EEG is {(usual / level) ** 0.5:.2g} times as large as the system's usual "
                "recordings; check the electrodes and the unit."
            )
        if good.max(axis=0).sum() > 2:
            leave_out("far too faint", power < _FAINT * usual)
        leave_out("far too large", power > _LOUD * max(usual, level or 0))
        alike = faults.likeness(spectra, good)
        leave_out("a copy of another", faults.copies(alike, good.max(axis=0)))
        leave_out("only noise", faults.noise(spectra, good, alike, min(signal.duration, 1)))
    if good.max(axis=0).mean() < 0.5 or good.mean() < 1 / 3:
        found = describe(left_out, signal.channels) or "most of it is gaps or artefacts"
        raise UnusableError(f"Too little of the EEG is usable ({found}); check the electrodes.")
    faults.check_life(spectra, good)
    return Screened(signal, spectra, power, good, left_out)


def usual_level(window: Screened) -> float:
    """The typical power from 4 Hz up."""
    return float(np.median(window.power[window.good]))


def describe(found: dict[str, Array], channels: list[str]) -> str:
    """Such as "railed: TP9; only noise: AF7, AF8"."""
    named = {fault: [channels[i] for i in np.flatnonzero(bad)] for fault, bad in found.items()}
    return "; ".join(
        f"{fault}: {', '.join(names[:8])}{f' and {len(names) - 8} more' * (len(names) > 8)}"
        for fault, names in named.items()
        if names
    )
