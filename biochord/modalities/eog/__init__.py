"""EOG: how a person blinks and moves their eyes, from EOG electrodes or an EEG headset.

`fit` chooses the channels once, from the background recordings:

- **Candidates:** channels named as EOG, and Fp, AF, F7, F8, TP9 and TP10. If there are none, all.
- **Vertical:** the one or two candidates with the largest one-sided waves: Fp1 and Fp2 on a cap,
  TP9 and TP10 on a Muse.
- **Beside it:** up to six candidates in all describe how the blink spreads over the head.
- **Horizontal:** `HEOG` or `EOG horizontal`; else left minus right EOG, F7 minus F8, or AF7 minus
  AF8; else none.

Polarity is found anew in each window. Voltage units are converted; any other unit, or none, must be
the same as at `fit`. Any rate from 30 Hz works. A system fitted at 90 Hz or more needs that of its
probes too, unless it has `muscle=False`. Gaps and flat stretches split a recording.

Each blink gives a row of `blink_features`, `muscle_features` and `saccade_features`, in `blinks`.
The matcher, `PLDA(score="joint")`, gives a likelihood ratio that counts the blinks and discounts
odd ones. One blink moves the score little, and twenty move it far.
"""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import mode
from typing import Self

import numpy as np

from biochord.arrays import Array, true_runs
from biochord.component import Component
from biochord.errors import InputError, UnusableError
from biochord.features.filters import bandpass
from biochord.matching import PLDA, Matcher
from biochord.modalities.base import Features, Modality
from biochord.modalities.conditions import has_white_floor
from biochord.modalities.eog import blinks
from biochord.modalities.eog.blinks import BLINK_BAND, RATE
from biochord.modalities.eog.simulation import TROUBLES, simulate_eyes
from biochord.modalities.layout import in_fitted_unit, pick_channels
from biochord.modalities.troubles import Trouble
from biochord.signals import Signal
from biochord.units import usual_unit

__all__ = ["EOG"]


LEAST_SECONDS = 2.0

_LEAST_RATE = 30.0
_MUSCLE_RATE = 90.0
_MOST_VERTICAL = 2
_MOST_CHANNELS = 6
_SURVEY_SECONDS = 60.0
_FLAT_SECONDS = 0.5
_LARGEST_VALUE = 1e15
# TP9 and TP10 carry the blinks on headsets whose reference lies on the forehead.
_NEAR_EYES = re.compile(r".*eog.*|(eeg )?(fp[z12]|af[z\d]|f[78]|tp(9|10)|[lr]oc|e[12])(\W.*)?")
_HORIZONTAL = re.compile(r".*(heog|eog\W?h(?![a-z])|horiz).*")
_LEFT_RIGHT = (
    (r".*(left|leog|eog\W?l\b).*|(loc|e1)(-.*)?", r".*(right|reog|eog\W?r\b).*|(roc|e2)(-.*)?"),
    ("f7", "f8"),
    ("af7", "af8"),
)

# Quality is full at this many blinks that stand this far above the background.
_ENOUGH_BLINKS = 3
_CLEAR_CONTRAST = 30.0


class EyeMontage(Component):
    """The channels that a system reads, chosen from a few recordings.

    Attributes:
        channels_: The names. Those that carry the blinks come first, then their neighbours.
        vertical_: The weights of the first channels in the vertical EOG, negative if inverted.
        near_: How many channels describe a blink. The rest serve only for saccades.
        horizontal_: The weights of all channels in the horizontal EOG, or None.
        unit_: "uV" for any voltage, or else the unit that recordings must have.
        fast_: Whether the rate is high enough to show muscle activity.
        offered_: The channels that there were to choose from.
    """

    def fit(self, recordings: Sequence[Signal]) -> Self:
        """Choose by name where names tell, and by the size and one-sidedness of the waves."""
        names = _usual_channels(recordings)
        self.offered_, sideways = sorted(names), _sideways(names)
        upright = [name for name in names if not _HORIZONTAL.fullmatch(name.casefold())] or names
        near = [name for name in upright if _NEAR_EYES.fullmatch(name.casefold())] or upright
        order, self.vertical_ = _rank(recordings, near)
        near = [near[row] for row in order[:_MOST_CHANNELS]]
        self.near_ = len(near)
        self.channels_ = near + [name for name in sideways if name not in near]
        weights = np.array([sideways.get(name, 0.0) for name in self.channels_])
        self.horizontal_ = weights if sideways else None
        self.unit_ = usual_unit(signal.unit for signal in recordings)
        self.fast_ = bool(np.median([signal.rate for signal in recordings]) >= _MUSCLE_RATE)
        return self

    def stretches(self, recording: Signal, *, muscle: bool) -> list[Signal]:
        """The chosen channels at `RATE`, split where there are gaps or a blink channel is flat."""
        least_rate = _MUSCLE_RATE if muscle else _LEAST_RATE
        if recording.rate < least_rate:
            advice = ", or fit with EOG(muscle=False)" if muscle else ""
            raise UnusableError(
                f"This EOG has {recording.rate:g} samples a second; "
                f"record at {least_rate:g} or more{advice}."
            )
        signal = self.conform(recording)
        data = np.where(np.abs(signal.data) < _LARGEST_VALUE, signal.data, np.nan)
        for row in signal.data[: len(self.vertical_)]:
            for first, last in true_runs(row[1:] == row[:-1]):
                if last - first >= _FLAT_SECONDS * signal.rate:
                    data[:, first : last + 1] = np.nan
        pieces = [p for p in signal.replace(data=data).unbroken() if p.duration >= LEAST_SECONDS]
        if not pieces:
            raise UnusableError(
                f"EOG needs {LEAST_SECONDS:g} s without a gap or flat line on "
                f"{', '.join(signal.channels)}; check the contact, and record for longer."
            )
        return [piece.resample(RATE) for piece in pieces]

    def conform(self, recording: Signal) -> Signal:
        """The chosen channels in the known unit."""
        try:
            return in_fitted_unit(pick_channels(recording, self.channels_), self.unit_, "EOG")
        except InputError as error:
            raise UnusableError(str(error)) from error


def _usual_channels(recordings: Sequence[Signal]) -> list[str]:
    """The channels of most recordings, or else those of the commonest layout."""
    if not recordings:
        raise InputError("EOG needs at least one recording to choose its channels from.")
    counts = Counter(name.casefold() for signal in recordings for name in signal.channels)
    commonest = mode(tuple(signal.channels) for signal in recordings)
    shared = [name for name in commonest if 2 * counts[name.casefold()] > len(recordings)]
    return shared or list(commonest)


def _sideways(names: Sequence[str]) -> dict[str, float]:
    """The weights that give the horizontal EOG: its own channel, or left minus right."""

    def first(pattern: str | re.Pattern[str]) -> str | None:
        return next((name for name in names if re.fullmatch(pattern, name.casefold())), None)

    if own := first(_HORIZONTAL):
        return {own: 1.0}
    for patterns in _LEFT_RIGHT:
        left, right = map(first, patterns)
        if left and right and left != right:
            return {left: 1.0, right: -1.0}
    return {}


def _rank(recordings: Sequence[Signal], names: Sequence[str]) -> tuple[list[int], Array]:
    """Channel indices with the clearest blinks first, and the weights of the vertical EOG."""
    surveys = [found for signal in recordings if (found := _survey(signal, names))]
    if not surveys:
        return list(range(len(names))), np.ones(1)
    strength, correlation = (np.median(part, axis=0) for part in zip(*surveys, strict=True))
    best, *others = np.argsort(-strength, kind="stable").tolist()
    alike = (np.abs(correlation[best]) > 0.7) & (strength > 0.6 * strength[best])
    vertical = [best, *(row for row in others if alike[row])][:_MOST_VERTICAL]
    order = vertical + [row for row in others if row not in vertical]
    return order, np.where(correlation[best, vertical] < 0, -1, 1) / len(vertical)


def _survey(signal: Signal, names: Sequence[str]) -> tuple[Array, Array] | None:
    """Each channel's share of one-sided waves, and the channels' correlations; None for junk."""
    present = {name.casefold() for name in signal.channels}
    if signal.rate < _LEAST_RATE or any(name.casefold() not in present for name in names):
        return None
    pieces = signal.pick(names).crop(0, _SURVEY_SECONDS).unbroken()
    piece = max(pieces, key=lambda piece: piece.duration, default=None)
    if piece is None or piece.duration < LEAST_SECONDS or not np.ptp(piece.data, axis=1).any():
        return None
    waves = bandpass(piece.data, piece.rate, BLINK_BAND, order=2)
    waves = waves / np.abs(waves).max()
    spread = waves.std(axis=1) + 1e-9
    # Size times skewness: large for blinks, small for a channel that is only noisy.
    strength = np.abs((waves * waves * waves).mean(axis=1)) / spread**2
    correlation = waves @ waves.T / waves.shape[1] / np.outer(spread, spread)
    return strength / (strength.max() + 1e-12), correlation


class _Stretch:
    """An unbroken stretch of a montage's channels, with the blinks and saccades in it."""

    def __init__(self, signal: Signal, montage: EyeMontage, *, muscle: bool) -> None:
        self.signal, self.muscle = signal, muscle
        self.vertical = montage.vertical_ @ signal.data[: len(montage.vertical_)]
        self.sides = signal.data[1 : montage.near_] - self.vertical
        self.blinks = blinks.find_blinks(self.vertical)
        self.saccades = None
        if montage.horizontal_ is not None:
            horizontal = montage.horizontal_ @ signal.data
            self.saccades = blinks.find_saccades(horizontal, self.blinks.times)

    def rows(self) -> Array:
        """Blinks x features."""
        columns = [blinks.blink_features(self.vertical, self.sides, self.blinks)]
        if self.muscle:
            columns.append(blinks.muscle_features(self.vertical, self.sides, self.blinks))
        if self.saccades is not None:
            summary = blinks.saccade_features(self.saccades, self.signal.duration)
            columns.append(np.tile(summary, (len(self.blinks.times), 1)))
        return np.hstack(columns)


class EOG(Modality):
    """Recognises people by their blinks, and by their saccades if there is a horizontal channel.

    It reads EOG electrodes, or with `source="eeg"` the channels of a headset that carry the
    blinks, in either polarity. Each blink gives one row of features.

    Args:
        muscle: Also use the power from 15 to 40 Hz around each blink, if the rate is 90 Hz or
            more. It depends on the electrodes' contact as well as on the person.
        source: The key of the sample to read; "eog" by default.
        matcher: Replaces the default, a `PLDA` that counts the blinks.

    Examples:
        >>> eyes = EOG().simulate(np.random.default_rng(0), np.random.default_rng(1), 10)
        >>> eog = EOG().configure([eyes])
        >>> len(eog.extract(eyes).values) == len(eog.landmarks(eyes)["blinks"]) > 0
        True
    """

    name = "eog"
    least_enrolment = 8.0  # Seconds, for a few blinks.
    bandwidth = 40.0
    simulate = staticmethod(simulate_eyes)

    def __init__(
        self, *, muscle: bool = True, source: str | None = None, matcher: Matcher | None = None
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.muscle = muscle

    def configure(self, recordings: Sequence[Signal]) -> Self:
        self.montage_ = EyeMontage().fit(recordings)
        return self

    def follow(self, earlier: Self) -> None:
        """Other people on the same sensor may rank its channels otherwise."""
        before, now = vars(earlier.montage_), vars(self.montage_)
        if all(before.get(name) == now[name] for name in ("offered_", "unit_", "fast_")):
            self.montage_ = earlier.montage_

    def extract(self, recording: Signal) -> Features:
        found = [part for part in self._stretches(recording) if len(part.blinks.times)]
        if not found:
            raise UnusableError(
                "No blink stands out from the background; blink naturally, record for longer, "
                "or check the electrodes near the eyes."
            )
        for part in found:
            blinks.check_blinks(part.vertical, part.blinks)
        rows = np.vstack([part.rows() for part in found], dtype=np.float32)
        contrasts = np.concatenate([part.blinks.contrasts for part in found])
        clear = np.minimum(contrasts / _CLEAR_CONTRAST, 1).sum()
        return Features(rows, min(clear / _ENOUGH_BLINKS, 1.0))

    def default_matcher(self) -> Matcher:
        # Blinks of one sitting vary together, and a few people span few directions.
        return PLDA(score="joint", shrinkage=0.03, between_shrinkage=0.5, drift=0.25)

    def landmarks(self, recording: Signal) -> dict[str, Array]:
        """The "blinks" in seconds, and the "saccades" if there is a horizontal channel."""
        try:
            stretches = self._stretches(recording)
        except UnusableError:
            return {"blinks": np.empty(0)}
        times: dict[str, list[Array]] = {}
        for part in stretches:
            for kind, events in (("blinks", part.blinks), ("saccades", part.saccades)):
                if events is not None:
                    offset = part.signal.start - recording.start
                    times.setdefault(kind, []).append(events.times + offset)
        return {kind: np.concatenate(parts) for kind, parts in times.items()}

    def troubles(self) -> Sequence[Trouble]:
        return TROUBLES

    def conform(self, recording: Signal) -> Signal:
        return self.montage_.conform(recording)

    def is_real(self, recording: Signal) -> bool:
        return not has_white_floor(recording, 40, 100, least=2.5)

    def _stretches(self, recording: Signal) -> list[_Stretch]:
        """Before `configure`, the channels are chosen from the recording itself."""
        montage = self.montage_ if hasattr(self, "montage_") else EyeMontage().fit([recording])
        muscle = self.muscle and montage.fast_
        signals = montage.stretches(recording, muscle=muscle)
        return [_Stretch(signal, montage, muscle=muscle) for signal in signals]
