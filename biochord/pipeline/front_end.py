"""Cuts a sample into windows, and gets each modality's features or reason from each."""

import contextlib
import math
import zlib
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self, TypeAlias

import numpy as np

from biochord.arrays import Array
from biochord.component import Component, Range, clone
from biochord.decision import Cause, Refusal
from biochord.errors import BiochordError, InputError
from biochord.fusion.joint import JointModality
from biochord.matching.base import Values
from biochord.modalities.base import Features, Modality, observe
from biochord.modalities.conditions import measure_conditions
from biochord.modalities.hooks import follow_earlier, sensors_of, why_junk
from biochord.modalities.troubles import Trouble, families
from biochord.pipeline.drift import check_outputs, record_outputs
from biochord.signals import Sample, Signal

Windows: TypeAlias = dict[str, list[Features | str]]
"""By label, each window's features or why it has none. A missing modality has no entry."""

SHORTEST_WINDOW = 0.1
LONGEST_SAMPLE = 25 * 3600.0
UNTROUBLED = ""
"""The name of the window itself, among its troubled copies."""
RANDOM = "random/"
"""Begins the name of a copy under a random degradation, which is no one trouble."""
REAL_MARK = 1000
"""In a model of simulated people, the extra measure of conditions of a real recording."""

# The highest frequency that a recording holds undistorted, as a share of its sampling rate.
_FAITHFUL_SHARE = 0.45
# Seconds. Junk may not show in a shorter window, so the whole recording is screened too.
_SCREENED_BELOW_SECONDS = 8.0

_Seen: TypeAlias = list[tuple[Sample, Features | str]]
_Done: TypeAlias = dict[tuple[int, int], _Seen]


class FrontEnd(Component):
    """The modalities of a system, with the length at which their scores are calibrated.

    Scores of longer or much shorter stretches spread differently, and would miss the FAR. So
    without a `window`, a longer recording is cut into equal parts of about the background's
    length, and one under half of the background's short ones is unusable.

    Args:
        modalities: By label.
        joints: Signal or feature fusions by label. Those without members join `modalities`.
        window: Seconds in a window of a continuous sensor, or None.
        troubles: Whether it makes troubled copies of a background.
        forgeries: Whether it makes forged copies, and takes the cues to tell them by.

    Attributes:
        modalities_: The configured modalities and joints, by label.
        shortest_: By source, the seconds below which a recording is unusable.
        usual_: By source, the seconds of a usual recording.
        rates_: By source, the usual rate. None in a model that knows no conditions.
        simulated_: Whether the background is made up.
        outputs_: By label, a made-up recording and what a user's code made of it.
        parts_: In a system that was combined from fitted ones, each label's own front end.
    """

    rates_: dict[str, float] | None = None
    simulated_ = False
    outputs_: Mapping[str, Any] = {}
    parts_: Mapping[str, "FrontEnd"] = {}

    def __init__(
        self,
        modalities: Mapping[str, Modality],
        joints: Mapping[str, JointModality],
        window: Annotated[float, Range(SHORTEST_WINDOW, LONGEST_SAMPLE)] | None,
        troubles: bool = True,
        forgeries: bool = True,
    ) -> None:
        self.modalities = modalities
        self.joints = joints
        self.window = window
        self.troubles = troubles
        self.forgeries = forgeries

    @property
    def labels(self) -> list[str]:
        """What is scored, in the order of the score columns."""
        return [*self.modalities, *self.joints]

    @property
    def sensors(self) -> list[Modality]:
        """The configured modalities that read a recording themselves, at any depth of fusion."""
        return list(
            {id(s): s for one in self.modalities_.values() for s in sensors_of(one)}.values()
        )

    @property
    def continuous_sources(self) -> list[str]:
        """The keys of a sample that are cut into windows."""
        return list(dict.fromkeys(s.sources[0] for s in self.sensors if s.continuous))

    @property
    def ordinary(self) -> set[str]:
        """The names under which `troubled` gives the troubles that matchers should look past."""
        return {
            _name(s, one) for s in self.sensors for one in s.troubles() if one.kind == "ordinary"
        }

    def sources(self, labels: Iterable[str]) -> list[str]:
        """The keys of a sample that these configured modalities read."""
        return list(dict.fromkeys(s for label in labels for s in self.modalities_[label].sources))

    def configure(self, examples: Sequence[Sample]) -> Self:
        """Settle each modality's layout, and the usual lengths and rates, from a few samples."""
        plain = {label: clone(modality) for label, modality in self.modalities.items()}
        joints = {label: joint.with_members(plain) for label, joint in self.joints.items()}
        self.modalities_: dict[str, Modality] = plain | joints
        for label, modality in self.modalities_.items():
            recordings = [modality.take(s) for s in examples if holds(s, modality)]
            if not recordings:
                found = dict.fromkeys(source for sample in examples for source in sample)
                raise InputError(
                    f"{label} reads {' and '.join(modality.sources)} from one sample, but none "
                    f"has that; found {', '.join(found) or 'nothing'}. In a manifest, rows form "
                    "one sample if they share a path or a value in an `attempt` column."
                )
            modality.configure(recordings)

        signals: dict[str, list[Signal]] = {}
        for sample in examples:
            for source, recording in sample.items():
                if isinstance(recording, Signal):
                    signals.setdefault(source, []).append(recording)
        lengths = {source: [one.duration for one in seen] for source, seen in signals.items()}
        self.shortest_ = {s: float(np.quantile(seen, 0.1)) / 2 for s, seen in lengths.items()}
        self.usual_ = {
            s: max(float(np.median(seen)), SHORTEST_WINDOW) for s, seen in lengths.items()
        }
        self.rates_ = {s: float(np.median([x.rate for x in seen])) for s, seen in signals.items()}
        return self

    def unite(self, parts: Sequence["FrontEnd"]) -> Self:
        """Instead of `configure`: read each modality as the configured part that has it does."""
        self.modalities_ = {k: one for part in parts for k, one in part.modalities_.items()}
        self.simulated_, self.rates_ = any(part.simulated_ for part in parts), {}
        self.shortest_, self.usual_ = {}, {}
        for part in parts:
            self.rates_ |= part.rates_ or {}
            for source in (s for s in part.sources(part.labels) if s in part.usual_):
                least = part.window or part.shortest_[source]
                self.shortest_[source] = min(least, self.shortest_.get(source, least))
                self.usual_[source] = part.window or part.usual_[source]
        self.parts_ = {label: part.part(label) for part in parts for label in part.labels}
        return self

    def part(self, label: str) -> "FrontEnd":
        """The front end that reads this modality: this one, unless it was combined."""
        return self.parts_.get(label, self)

    def follow(self, earlier: "FrontEnd") -> None:
        """Let each configured sensor keep the layout that it had there, if that is as good."""
        before = {(type(sensor), sensor.sources): sensor for sensor in earlier.sensors}
        for sensor in self.sensors:
            if (key := (type(sensor), sensor.sources)) in before:
                follow_earlier(sensor, before[key])

    def watch(self, examples: Sequence[Sample]) -> None:
        """Note what any user's code gives now, for a model that may be stored."""
        self.outputs_ = record_outputs(self.modalities_, [self.at_end(s, 0) for s in examples])

    def restored(self) -> None:
        check_outputs(getattr(self, "modalities_", {}), self.outputs_)

    def observe(self, sample: Sample) -> Windows:
        """What each modality makes of each window of a sample."""
        return self._observe(sample, self.modalities_, {})

    def troubled(self, sample: Sample, end: int, seed: str) -> dict[str, Windows]:
        """By name of trouble, a copy of the first (`end` 0) or last (-1) window under it.

        Each declared trouble gives one, and so do some random degradations. A copy holds only the
        modalities that its trouble reaches.
        """
        window, done = self.at_end(sample, end), _Done()
        # Forgery cues are slow to take, so only the last window's declared troubles get them.
        uncued = copy(self).set_params(forgeries=False)
        copies = {UNTROUBLED: uncued._observe(window, self.modalities_, {})}
        changed: dict[str, Sample] = {}
        for sensor in (sensor for sensor in self.sensors if holds(window, sensor)):
            source = sensor.sources[0]
            reached = {k: m for k, m in self.modalities_.items() if sensor in sensors_of(m)}
            changes = {_name(sensor, t): t.apply for t in sensor.troubles() if t.kind != "junk"}
            if sensor.continuous:
                for family, degrade in families(window[source], end).items():
                    name = f"{RANDOM}{source}: {family}"
                    changes[name] = partial(degrade, highest=self._highest(sensor))
            for name, change in changes.items():
                maker = self if end and not name.startswith(RANDOM) else uncued
                chance = np.random.default_rng(zlib.crc32(f"{seed} {end} {name}".encode()))
                # What cannot be troubled, or then breaks a plug-in, teaches nothing.
                with contextlib.suppress(BiochordError):
                    if name not in changed:
                        changed[name] = {**window, source: change(window[source], chance)}
                    found = maker._observe(changed[name], reached, done)
                    copies.setdefault(name, {}).update(found)
        return copies

    def at_end(self, sample: Sample, end: int, count: int = 1) -> Sample:
        """The sample with the first (0) or last (-1) windows of each recording that is cut."""
        cut, part = self.continuous_sources, dict(sample)
        for source, one in sample.items():
            if source in cut and isinstance(one, Signal) and (pieces := self._cut(source, one)):
                chosen = pieces[-count:] if end else pieces[:count]
                part[source] = chosen[0].replace(data=np.hstack([piece.data for piece in chosen]))
        return part

    def pieces(self, sensor: Modality, recording: Any) -> list[Any]:
        """The windows of one sensor's recording."""
        return self._cut(sensor.sources[0], recording) if sensor.continuous else [recording]

    def probes(self, windows: Windows) -> list[Windows]:
        """A sample as an evaluation counts it: a probe per window if `window` is set, else one."""
        cut = [label for label in windows if self.modalities_[label].continuous]
        if self.window is None or not cut:
            return [windows]
        # The shortest sensor sets the count. One that gave no window is unusable in every probe.
        counts = [len(windows[label]) for label in cut]
        whole = [n for k, n in zip(cut, counts, strict=True) if n > 1 or usable(windows, k)]
        return [
            {label: seen[i : i + 1] if label in cut else seen for label, seen in windows.items()}
            for i in range(min(whole or counts))
        ]

    def _observe(self, sample: Sample, modalities: Mapping[str, Modality], done: _Done) -> Windows:
        return {
            label: [found for _, found in self.part(label)._seen(modality, sample, done)]
            for label, modality in modalities.items()
            if holds(sample, modality)
        }

    def _seen(self, modality: Modality, sample: Sample, done: _Done) -> _Seen:
        recording = modality.take(sample)
        if isinstance(modality, JointModality):
            return self._joined(modality, recording, done)
        key = (id(modality), id(recording))
        if key not in done:
            source = modality.sources[0]
            pieces = self.pieces(modality, recording)
            short = len(pieces) > 1 and pieces[0].duration < _SCREENED_BELOW_SECONDS
            junk = why_junk(modality, recording) if short else ""
            seen: _Seen = [({source: p}, junk or self._extract(modality, p)) for p in pieces]
            done[key] = seen or [({source: recording}, self._too_short(source, recording))]
        return done[key]

    def _extract(self, modality: Modality, recording: Any) -> Features | str:
        found = modality.observe(recording)
        if isinstance(found, str) or self.rates_ is None:
            return found
        conformed = modality.conform(recording)
        conditions = measure_conditions(conformed, self._highest(modality))
        if self.simulated_:
            conditions = np.append(conditions, np.float32(REAL_MARK * modality.is_real(conformed)))
        cues = np.empty(0)
        if self.forgeries and not self.simulated_ and modality.forgers():
            cues = found.cues if found.cues.size else cues_of(modality, recording)
        return replace(found, conditions=conditions, cues=cues.astype(np.float32))

    def _highest(self, sensor: Modality) -> float:
        """The Hz up to which a sensor's features can see."""
        rate = (self.rates_ or {}).get(sensor.sources[0], math.inf)
        return min(sensor.bandwidth, _FAITHFUL_SHARE * rate)

    def _joined(self, joint: JointModality, sample: Sample, done: _Done) -> _Seen:
        parts = joint.parts
        members = {label: self._seen(member, sample, done) for label, member in parts.items()}
        count = min((len(members[label]) for label in parts if parts[label].continuous), default=1)
        joined: _Seen = []
        for i in range(count):
            now = {label: seen[min(i, len(seen) - 1)] for label, seen in members.items()}
            window = {source: cut for piece, _ in now.values() for source, cut in piece.items()}
            joined.append((window, joint.join({k: found for k, (_, found) in now.items()}, window)))
        return joined

    def _cut(self, source: str, signal: Signal) -> list[Signal]:
        if signal.duration > LONGEST_SAMPLE:
            raise InputError(
                f"The {source} recording lasts {signal.duration / 3600:.0f} hours, and the limit "
                f"is {LONGEST_SAMPLE / 3600:.0f}. Check its rate, or give start and stop."
            )
        if self.window is not None:
            return signal.windows(self.window)
        if signal.duration < self.shortest_[source]:
            return []
        parts = round(signal.duration / self.usual_[source])
        return signal.windows(signal.duration / parts) if parts > 1 else [signal]

    def _too_short(self, source: str, signal: Any) -> str:
        needed = self.window or self.shortest_[source]
        advice = f"The recording lasts {signal.duration:.3g} s; record at least {needed:.3g} s."
        return Refusal(advice, Cause.TOO_LITTLE)


def _name(sensor: Modality, trouble: Trouble) -> str:
    return f"{sensor.sources[0]}: {trouble.name}"


def cues_of(sensor: Modality, recording: Any) -> Array:
    """`Modality.cues`, or none if it refuses the recording. A detector takes that for a forgery."""
    found = observe(sensor.cues, recording, sensor.name)
    return np.ravel(np.asarray([] if isinstance(found, str) else found.values, np.float32))


def holds(sample: Sample, modality: Modality) -> bool:
    """Whether a sample has everything that the modality reads."""
    return all(sample.get(source) is not None for source in modality.sources)


def pool(parts: Sequence[Windows]) -> Windows:
    """The windows of several samples together."""
    labels = dict.fromkeys(label for part in parts for label in part)
    return {label: [seen for part in parts for seen in part.get(label, [])] for label in labels}


def usable(windows: Windows, label: str) -> list[Features]:
    """The features of the windows that passed this modality's gate."""
    return [seen for seen in windows.get(label, []) if isinstance(seen, Features)]


def usable_values(windows: Windows, label: str) -> list[Values]:
    """Those features as a matcher takes them."""
    return [features.values for features in usable(windows, label)]


def amount_of(windows: Windows, label: str) -> float:
    """How much evidence the usable windows are together; 0 if that is not known of each."""
    amounts = [features.amount for features in usable(windows, label)]
    return sum(amounts) if all(amounts) else 0.0


def why_unusable(windows: Windows, label: str) -> Refusal:
    """The most common reason among this modality's windows; empty if any of them is usable."""
    if usable(windows, label):
        return Refusal("")
    reasons = [seen for seen in windows.get(label, []) if isinstance(seen, str)]
    return Refusal(max(reasons, key=reasons.count, default="There is no recording; add one."))
