"""Recognition by the shape of the heartbeat.

A recording may have these forms:

- **Any rate from 60 Hz.** Brought to 250 Hz, keeping up to 60 Hz, or less if the background's rate
  is under 134 Hz. Mains hum at 50 and 60 Hz is removed.
- **V, mV, µV, or one of them unlabelled.** The same score.
- **Another gain, such as raw converter counts.** The shape counts in full; only the waves' sizes
  are lost, which are 7% of the score.
- **Reversed electrodes on a single lead.** The same score. A lead with no clear direction is scored
  both ways up.
- **Gaps (NaN).** Up to 20 ms is bridged. Longer gaps, and a second or more at one value, split the
  recording.
- **Ectopic beats and movement.** Beats far from the median beat are dropped.
- **Several leads, up to 16.** Matched by name, in any order, and scored alike. Beats are found in
  the first; choose with `ECG(channels=["II", "V5"])`. A lone lead may have any name.

The default method has four steps, each described in its own module:

1. `traces` filters the leads, and `beats` finds the R peaks as NeuroKit does, aligns the beats and
   turns them upright.
2. `quality` refuses what is no heartbeat.
3. `features` gives blocks with a row per beat. Those of "registered" have these numbers of columns:
   `cycle` 153, `p` 37, `qrs` 36, `t` 87 and `size` 1. "cardiocycle" has 150, "wavelet" 77, and
   "fiducial" the 8 of `FIDUCIAL_NAMES`.
4. `matcher` corrects their timing for the pulse, and makes seven views of the beat. `PLDA` scores
   each view, and `BlockScores` takes their weighted mean. Other families go by their blocks.

`biochord.features.informativeness` ranks features by t-tests between people. Beats of one sitting
are not independent, so those tests overstate how well a feature lasts. To select inside `fit`, wrap
a matcher in `biochord.recipes.ecg.Informative`.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import mode
from typing import Self

import numpy as np

from biochord.arrays import Array, mean_of, unit_length
from biochord.errors import InputError, UnusableError
from biochord.matching.base import Matcher, Values, VectorMatcher
from biochord.matching.blocks import BlockScores
from biochord.matching.plda import PLDA
from biochord.modalities.base import Features, Modality
from biochord.modalities.conditions import has_white_floor
from biochord.modalities.ecg import quality
from biochord.modalities.ecg.beats import Beats, find_beats
from biochord.modalities.ecg.features import (
    FIDUCIAL_NAMES,
    WAVES,
    fiducial,
    r_offset,
    registered,
    wave_times,
)
from biochord.modalities.ecg.forgery import FORGERS, beat_cues
from biochord.modalities.ecg.matcher import MIRRORED, WEIGHTS, BeatViews, EitherWayUp, RateCorrected
from biochord.modalities.ecg.simulation import TROUBLES, simulate_ecg
from biochord.modalities.ecg.traces import HIGHEST_FREQUENCY, RATE, filter_stretches
from biochord.modalities.forgers import Forger
from biochord.modalities.layout import Layout, pick_channels
from biochord.modalities.troubles import Trouble
from biochord.signals import Signal
from biochord.units import quantity

__all__ = ["ECG", "FIDUCIAL_NAMES"]


# Each family's blocks, with their shares in the score.
_FAMILIES = {
    "registered": WEIGHTS,
    "shape": {name: weight for name, weight in WEIGHTS.items() if name != "sizes"},
    "cardiocycle": {"cardiocycle": 1.0},
    "wavelet": {"wavelet": 1.0},
    "fiducial": {"fiducial": 0.3},
}
_SIZE_FLOOR = -2.0  # The least score of the sizes, which another gain would otherwise sink.
# The share of the covariance between people that is added to a person's own, for later days.
_DRIFT = 0.1
_CLEAR_DIRECTION = 1.0  # Below this size of `Beats.directions`, a lead is scored both ways up.
_WAVELET_LEVELS = 4
_MOST_LEADS = 16
# Samples keep a frequency faithfully up to about this share of their rate.
_FAITHFUL_SHARE = 0.45
_PREFIX_STEP = np.log(1000)  # From V to mV, or mV to µV, as a difference of log sizes.


class ECG(Modality):
    """Recognises people by the shape of their heartbeats, in one lead or several.

    Any rate from 60 Hz and any unit is taken, as are gaps and reversed electrodes. Features are
    named blocks with a row per beat; with several leads, there is such a mapping for each lead.
    For the default matcher, a window of unclear direction also has its blocks as "mirrored".

    Args:
        features: One family or several. "registered": beats with P and T moved to fixed places,
            their timing, the QRS complex and its size. "shape": those without the size, for
            sensors of unknown gain. "cardiocycle": 0.6 s around each R peak.
            "wavelet": that cycle's discrete wavelet coefficients. "fiducial": amplitudes and
            times of P, Q, S and T relative to R. Or a function from a `Signal` to features. It
            gets each window that passes the gate, with the background's leads, rate and unit.
        wavelet: Any discrete wavelet of PyWavelets, such as "haar", "db4" or "sym5".
        channels: The leads to use; by default those that most background recordings have.
            Beats are found in the first.
        source: The key of the sample to read.
        matcher: Replaces the default, which is `PLDA` on each block, or for "registered" and
            "shape" on each of several views of the beat.

    Examples:
        >>> ecg = ECG(features=["cardiocycle", "fiducial"])
        >>> signal = ecg.simulate(np.random.default_rng(0), np.random.default_rng(1), 10)
        >>> {name: rows.shape[1] for name, rows in ecg.extract(signal).values.items()}
        {'cardiocycle': 150, 'fiducial': 8}
    """

    name = "ecg"
    pools = True
    least_enrolment = 8.0  # Seconds: about ten beats.
    bandwidth = HIGHEST_FREQUENCY
    simulate = staticmethod(simulate_ecg)
    # By attribute, the share and the amount by which a refit may change it while stored features
    # stay valid: the size only picks a power of 1000, and a lead must not turn over.
    leeway = {"size_": (0, _PREFIX_STEP / 4), "directions_": (0, 1), "highest_": (0.02, 0)}
    leeway |= {"revision_": (0, 1)}  # Below 93 beats a minute, the revisions give the same.

    # What holds until `configure` has seen recordings.
    leads_: Sequence[str] = ()
    highest_: float = HIGHEST_FREQUENCY
    size_: float = 0.0
    directions_: Array | None = None
    revision_ = 1
    """From 2, the cues and the fiducial T wave suit fast hearts. A stored model keeps its own."""

    def __init__(
        self,
        features: str | Sequence[str] | Callable[[Signal], "Features | Values"] = "registered",
        *,
        wavelet: str = "db4",
        channels: Sequence[str] | None = None,
        source: str | None = None,
        matcher: Matcher | None = None,
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.features = features
        self.wavelet = wavelet
        self.channels = channels

    def configure(self, recordings: Sequence[Signal]) -> Self:
        """Settle the leads, the bandwidth, the sensor's scale and which way each lead points."""
        self._families()
        self.revision_ = 2
        if not recordings:
            return self
        self.leads_ = _listed(self.channels or mode(tuple(r.channels) for r in recordings))
        rate = float(np.median([recording.rate for recording in recordings]))
        self.highest_ = min(HIGHEST_FREQUENCY, _FAITHFUL_SHARE * max(rate, quality.LEAST_RATE))
        found, picked = [], []
        for recording in recordings:
            with contextlib.suppress(UnusableError):
                picked.append(self.conform(recording.crop(0, 30)))
                found.append(self._beats(picked[-1])[1])
        if picked and callable(self.features):
            self.layout_ = Layout().fit(picked)
        if found:
            self.size_ = float(np.median([registered(beats)["size"][0].mean() for beats in found]))
            self.directions_ = quality.usual_directions(found)
        return self

    def extract(self, recording: Signal) -> Features:
        families = self._families()
        signal = self.conform(recording)
        every, good, likeness = self._beats(signal)
        if self.directions_ is not None:
            quality.check_wiring(good, self.directions_, signal.channels)
        # The beats are at hand, so the cues cost little here. A subclass may have others.
        cues = self._cues(every, good) if type(self).cues is ECG.cues else np.empty(0)
        if callable(self.features):
            signal = self.layout_.conform(signal) if hasattr(self, "layout_") else signal
            own = self.features(signal)
            return replace(own if isinstance(own, Features) else Features(own, likeness), cues=cues)
        leads = self._leads() or signal.channels
        values = self._values(families, every, good, leads)
        if self.needs == "native" and abs(good.directions[0]) < _CLEAR_DIRECTION:
            mirror = {MIRRORED: self._values(families, every.mirrored(), good.mirrored(), leads)}
            # Windows are pooled only if their blocks come in one order. This keeps apart those of
            # one recording that were turned different ways up.
            values = mirror | values if good.sign < 0 and self.revision_ > 1 else values | mirror
        return Features(values, likeness, cues=cues)

    def default_matcher(self) -> Matcher:
        if callable(self.features):
            return super().default_matcher()
        weights = {name: w for family in self._families() for name, w in _FAMILIES[family].items()}
        blocks = {name: PLDA(standardize=name == "fiducial") for name in weights}
        viewed = [name for name in weights if name in WEIGHTS]
        blocks |= {name: PLDA(standardize=False, between_share=_DRIFT) for name in viewed}
        if "sizes" in blocks:
            # Another sensor's gain would make everyone's sizes rare.
            blocks["sizes"] = PLDA(standardize=False, between_share=_DRIFT, rarity=0)
        scores = BlockScores(blocks, weights=weights, floors={"sizes": _SIZE_FLOOR})
        lead: VectorMatcher = RateCorrected(BeatViews(scores)) if viewed else scores
        leads = self._leads()
        return EitherWayUp(BlockScores(dict.fromkeys(leads, lead)) if len(leads) > 1 else lead)

    def landmarks(self, recording: Signal) -> dict[str, Array]:
        """Seconds of the R peaks, as "beats", and of the "P", "Q", "S" and "T" peaks; ungated.

        Waves that are not found, or keep no steady distance from R, are left out.
        """
        signal = self.conform(recording)
        slow = signal.rate < quality.LEAST_RATE
        beats = None if slow else find_beats(filter_stretches(signal, self.highest_))
        if beats is None:
            return {name: np.empty(0) for name in ("beats", *WAVES)}
        peaks = beats.times + r_offset(beats) / RATE
        found = {"beats": peaks} | dict(zip(WAVES, peaks + wave_times(beats).T, strict=True))
        return {name: at[(at >= 0) & (at < signal.duration)] for name, at in found.items()}

    def troubles(self) -> Sequence[Trouble]:
        return TROUBLES

    def forgers(self) -> Sequence[Forger]:
        return FORGERS

    def cues(self, recording: Signal) -> Array:
        return self._cues(*self._beats(self.conform(recording))[:2])

    def is_real(self, recording: Signal) -> bool:
        least = 0.01 if recording.unit == "mV" else 0.04 * np.nanstd(recording.data[0])
        return not has_white_floor(recording, 75, 115, float(least))

    def _cues(self, every: Beats, good: Beats) -> Array:
        return beat_cues(every, good, own_span=self.revision_ > 1)

    def _families(self) -> list[str]:
        if callable(self.features):
            return []
        families = _listed(self.features)
        if not families or not set(families) <= set(_FAMILIES):
            raise InputError(
                f"features must be a function, or one or more of {', '.join(_FAMILIES)}, "
                f"got {self.features!r}."
            )
        return families

    def _leads(self) -> list[str]:
        return _listed(self.leads_ or self.channels or ())

    def conform(self, recording: Signal) -> Signal:
        """The known leads in their order, in mV if the unit is known. A lone lead needs no name."""
        leads = self._leads() or recording.channels
        if len(leads) > _MOST_LEADS:
            raise InputError(
                f"The ECG has {len(leads)} leads, and at most {_MOST_LEADS} are used. "
                "Choose some with ECG(channels=...)."
            )
        try:
            recording = pick_channels(recording, leads)
        except InputError as error:
            raise UnusableError(f"The ECG lacks a lead. {error}") from error
        convert = recording.unit != "mV" and quantity(recording.unit) == "voltage"
        return recording.to_unit("mV") if convert else recording

    def _beats(self, signal: Signal) -> tuple[Beats, Beats, float]:
        """Every beat, the good ones, and their quality."""
        quality.check_rate_and_length(signal)
        traces = filter_stretches(signal, self.highest_)
        seconds = quality.unbroken_seconds(traces)
        every = find_beats(traces)
        good, likeness = quality.good_beats(every, seconds, signal.channels)
        return every or good, good, likeness

    def _values(
        self, families: list[str], every: Beats, good: Beats, leads: list[str]
    ) -> dict[str, Values]:
        blocks: dict[str, Array] = {}
        for family in families:
            blocks |= self._family(family, every, good)
        by_lead: list[dict[str, Values]] = [
            {name: rows[lead].astype(np.float32) for name, rows in blocks.items()}
            for lead in range(len(leads))
        ]
        return dict(zip(leads, by_lead, strict=True)) if len(leads) > 1 else by_lead[0]

    def _family(self, family: str, every: Beats, good: Beats) -> dict[str, Array]:
        if family == "registered":
            blocks = registered(good)
            # V, mV and uV differ by powers of 1000, so a unit left out or mislabelled is no matter.
            steps = np.rint((mean_of(blocks["size"][0]) - self.size_) / _PREFIX_STEP)
            return blocks | {"size": blocks["size"] - steps * _PREFIX_STEP}
        if family == "shape":
            return {name: rows for name, rows in registered(good).items() if name != "size"}
        if family == "fiducial":
            rows = np.abs(every.times - good.times[:, None]).argmin(axis=1)
            return {family: fiducial(good, wave_times(every, fast_t=self.revision_ > 1)[rows])}
        cycles = unit_length(good.cut(good.trace.plain))
        return {family: cycles if family == "cardiocycle" else _wavelets(cycles, self.wavelet)}


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _wavelets(cycles: Array, wavelet: str) -> Array:
    """Four levels of coefficients, coarsest first, less the finest: above 62 Hz it is empty."""
    import pywt

    if wavelet not in pywt.wavelist(kind="discrete"):
        raise InputError(
            f"wavelet must be a discrete wavelet such as haar, db4 or sym5, got {wavelet!r}. "
            'pywt.wavelist(kind="discrete") lists them.'
        )
    details: list[Array] = []
    for _ in range(_WAVELET_LEVELS):
        cycles, detail = pywt.dwt(cycles, wavelet, mode="periodization")
        details.insert(0, detail)
    return np.dstack([cycles, *details[:-1]])
