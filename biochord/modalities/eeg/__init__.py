"""EEG: spectra and coupling between channels, on any montage.

`fit` settles the layout by the majority of the background recordings.

- **Channels:** 1 to 1,024, by name in any order or case. `EEG T3-REF` and `T7` are one site. A
  probe's extra ones are ignored. Up to a tenth may be missing, with a warning that names them; more
  is unusable.
- **Rate:** 90 Hz or more. A probe at another rate gives the same features.
- **Unit:** any voltage, which is converted, or none throughout. An unknown unit is unusable, and so
  is a signal 100 times too large or too small.
- **Window:** 0.5 s or more, and 2 s or more with four channels or fewer.
- **Mains:** 50 or 60 Hz. No notch is needed, as only 1 to 44 Hz is used.

The default features are `extractors.band_profile`, or `pair_profile` for a lone pair of twin
electrodes: 10 bands up to 32 channels, and 6 above. `matcher.ProfileCosine` whitens them and takes
the cosine, which `MirroredCohort` normalises against the background people. A fit reads a bounded
number of windows, so the model stays under 30 MB.

`prepare` takes steps from `Signal` to `Signal`, by these names too: `average-reference`,
`laplacian`, `notch`, `ica`, `pca` and `first-difference`.

`features` takes extractors from `Signal` to an array, by these names too: `profile`, `spectrum`,
`band-power`, `burg`, `alpha-frequency`, `ar`, `mvar`, `wavelet-packets`, `entropy`, `covariance`,
`plv`, `pli` and `node-degree`. Several extractors become blocks with equal shares in the score.

To set their options, import the classes from these modules of `biochord.modalities.eeg`.

- `steps`: `AverageReference`, `Notch`, `BandPass`, `FIRBandPass`, `Pick` for a fixed choice of
  channels, and `FirstDifference`, which removes drift. `ICA` and `PCA` drop spiky or weak spatial
  components, and `ICA(unmix=True)` gives the sources, in a stable order.
- `laplacian`: `Laplacian`, which is MNE's surface Laplacian, and needs 10-05 channel names.
- `extractors`: `Spectrum`, a log Welch spectrum, and `PLV`. `Segments` and `Connectivity` give the
  signal, or its phase locking, as a network takes them.
- `measures`: `AR`, `BurgSpectrum` and `MVAR`, by Burg and by Vieira-Morf; `BandPower`,
  `AlphaFrequency` and `WaveletPackets`; spectral, permutation or sample `Entropy`; `PLI`,
  `PhaseCoupling`, `NodeDegree` and `Covariance`; `SteadyState`, a CCA with stimulus frequencies;
  and `Waveform`, the signal itself.
- `pieces`: `Frames` and `Records` give a row for each short frame or instant. `Epochs` gives one
  for each stimulus marker, or from one marker to another, with baseline correction; `average=True`
  gives an ERP. `PerChannel` gives a block for each channel, for `BestBlocks` to choose from.

`MVAR` has order x channels² features, and refuses a stretch of no more than order x (channels + 1)
samples. `ICA` and `MVAR` are slow on dense caps, so `Pick` a few channels first.

The array functions are in `biochord.features`: `filters`, `spectra` and `connectivity`.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Self

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, UnusableError
from biochord.matching.base import Matcher, Values, as_rows
from biochord.matching.blocks import Blocks, block
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.base import Features, Modality
from biochord.modalities.eeg import extractors
from biochord.modalities.eeg.extractors import Extractor, FeatureChoice, StepChoice
from biochord.modalities.eeg.faults import TOP_HZ, LifelessError
from biochord.modalities.eeg.gate import Screened, describe, screen, usual_level
from biochord.modalities.eeg.matcher import MirroredCohort, PairCosine, ProfileCosine, as_values
from biochord.modalities.eeg.montage import conform, opposite_rows, site, usual_layout
from biochord.modalities.eeg.simulation import AVERAGE_REFERENCE, TROUBLES, simulate_eeg
from biochord.modalities.forgers import Forger, signal_forgers
from biochord.modalities.hooks import block_means
from biochord.modalities.troubles import Trouble
from biochord.signals import Signal

__all__ = ["EEG"]


_MISSING_SHARE = 0.1  # Of the channels, which a probe may lack.
_LEVEL_SECONDS = 20  # How much of a recording shows its usual power.
_CAP_CHANNELS = 8


class EEG(Modality):
    """Recognises people by the band power of their EEG and the coupling between its channels.

    It takes any montage, at 90 Hz or more, in windows of 0.5 s or more. Channels are matched by
    name. The default system leaves out bad channels and stretches. Other features, steps and
    matchers cannot, so for them a dead channel or a gap makes the window unusable. A lone pair
    of twin electrodes, such as Fp1 and Fp2, is read as their sum and difference, and needs both.

    Args:
        features: Replaces the band profile: a name such as "plv", a function or component from
            `Signal` to features, or a list or dict of those, which become blocks.
        prepare: Steps to run before that, in order: names such as "average-reference", or
            functions or components from `Signal` to `Signal`.
        source: The key of the sample to read; "eeg" by default.
        matcher: Replaces the default matcher.

    Examples:
        >>> eeg = EEG()
        >>> rest = eeg.simulate(np.random.default_rng(0), np.random.default_rng(1), 10)
        >>> eeg.configure([rest]).observe(rest).values["profile"].shape
        (1, 360)
        >>> eeg.observe(rest.pick(["O1", "O2", "C3", "C4", "P7", "P8"]))
        'The EEG lacks channel Fp1, Fp2; it has O1, O2, C3, C4, P7, P8.'
    """

    name = "eeg"
    least_enrolment = 8.0  # Seconds, for a steady spectrum.
    bandwidth = TOP_HZ
    simulate = staticmethod(simulate_eeg)
    # A refit may change the usual power 100-fold with stored features still valid: it only gates.
    leeway = {"level_": (100, 0)}

    revision_ = 1
    """The version of the gate and the default features. A model of revision 1 stays so in a refit:
    it leaves out any channel with overwhelming hum, and reads a pair like any other montage."""

    def __init__(
        self,
        *,
        features: FeatureChoice | None = None,
        prepare: StepChoice = (),
        source: str | None = None,
        matcher: Matcher | None = None,
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.features = features
        self.prepare = prepare

    def configure(self, recordings: Sequence[Signal]) -> Self:
        # A misspelt name shows now, even if no recording gets past the gate.
        extractors.chosen_steps(self.prepare)
        self._extractors()
        self.revision_ = 2
        self.channels_, self.rate_, self.unit_ = usual_layout(recordings)
        if self.rate_ < 2 * TOP_HZ:
            raise InputError(
                f"EEG needs at least {2 * TOP_HZ} samples per second, got {self.rate_:g}."
            )
        levels = []
        for recording in recordings:
            with contextlib.suppress(UnusableError):
                start = conform(recording.crop(stop=_LEVEL_SECONDS), self.channels_, self.unit_)
                levels.append(usual_level(self._screen(start)))
        self.level_ = float(np.median(levels)) if levels else None
        return self

    def follow(self, earlier: Self) -> None:
        if earlier.revision_ == 1 and earlier.channels_ == self.channels_:
            del self.revision_

    def extract(self, recording: Signal) -> Features:
        if hasattr(self, "channels_"):
            spare = int(_MISSING_SHARE * len(self.channels_)) if self._masks else 0
            recording = conform(recording, self.channels_, self.unit_, spare=spare)
        window = self._screen(recording, getattr(self, "level_", None))
        if self._pair:
            profile = extractors.pair_profile(window)
            return Features(as_values(profile, np.ones(profile.shape[1], bool)), window.quality)
        if self._masks:
            profile, known = extractors.band_profile(window.spectra, window.good)
            return Features(as_values(profile, known), window.quality)
        signal = _whole(window).resample(getattr(self, "rate_", recording.rate))
        for step in extractors.chosen_steps(self.prepare):
            signal = step(signal)
        blocks = {name: extract(signal) for name, extract in self._extractors().items()}
        return Features(blocks if len(blocks) > 1 else blocks.popitem()[1], window.quality)

    def screen_whole(self, recording: Signal) -> None:
        try:
            self._screen(self.conform(recording.crop(stop=_LEVEL_SECONDS)))
        except LifelessError:
            raise
        except UnusableError:
            return  # Other faults may pass, and are for each window to show.

    def default_matcher(self) -> Matcher:
        if self._pair:
            return MirroredCohort(PairCosine(), extractors.PAIR_MIRROR, condense=False)
        if self._masks:
            opposite = opposite_rows(getattr(self, "channels_", []))
            return MirroredCohort(ProfileCosine(), extractors.mirrored_columns(opposite))
        names = self._extractors()
        return Blocks({n: WhitenedCosine() for n in names}) if len(names) > 1 else WhitenedCosine()

    def troubles(self) -> Sequence[Trouble]:
        if len(getattr(self, "channels_", ())) not in range(1, _CAP_CHANNELS):
            return TROUBLES
        # The average of a few channels holds too much of the person to learn to do without.
        return [replace(t, kind="fault") if t is AVERAGE_REFERENCE else t for t in TROUBLES]

    def forgers(self) -> Sequence[Forger]:
        return signal_forgers()

    def conform(self, recording: Signal) -> Signal:
        present = {site(name) for name in recording.channels}
        channels = [name for name in self.channels_ if site(name) in present]
        return conform(recording, channels or self.channels_, self.unit_)

    def vectors(self, values: Values) -> dict[str, Array]:
        if not self._masks:
            return block_means(values)
        profile, known = (as_rows(block([values], name)[0])[0] for name in ("profile", "known"))
        return {"profile": np.where(np.resize(known, len(profile)), profile, np.nan)}

    @property
    def profile_layout(self) -> tuple[list[tuple[int, int]], list[str]]:
        """The bands in Hz of the default features' rows, and the channels of the first columns."""
        if self._pair:
            names = [sign.join(self.channels_) for sign in (" + ", " - ")]
            return list(pairwise(extractors.PAIR_EDGES)), names
        return extractors.bands(len(self.channels_)), self.channels_

    @property
    def _pair(self) -> bool:
        """Whether the default system reads two twin electrodes and no others."""
        two = self.revision_ > 1 and self._masks and len(self.channels_) == 2
        return two and opposite_rows(self.channels_) == [1, 0]

    @property
    def _masks(self) -> bool:
        """Whether everything after the gate can do without a channel."""
        masked = self.needs in ("native", "embedding")
        return masked and self.features is None and not self.prepare

    def _screen(self, signal: Signal, level: float | None = None) -> Screened:
        return screen(signal, level, under_hum=self.revision_ > 1, prewhiten=self._pair)

    def _extractors(self) -> dict[str, Extractor]:
        return extractors.chosen_extractors("profile" if self.features is None else self.features)


def _whole(window: Screened) -> Signal:
    """The signal, unless it has a fault that would look the same in anyone."""
    dead = {fault: window.faults[fault] for fault in ("flat or missing", "a copy of another")}
    dead["with gaps"] = np.isnan(window.signal.data).any(axis=1) & ~dead["flat or missing"]
    if found := describe(dead, window.signal.channels):
        raise UnusableError(f"This EEG system needs every channel ({found}); check the electrodes.")
    return window.signal
