"""The features that are kept of an enrolment, and templates that follow their person.

An adapted template is made anew from the enrolment's features and a window of each recent login,
so it stays anchored to the first enrolment. Kept features also let another model enrol a person.
"""

import contextlib
from collections.abc import Container, Mapping, Sequence
from copy import copy
from typing import Any, TypeAlias

import numpy as np

from biochord.arrays import Array
from biochord.component import Component, learned
from biochord.errors import UnusableError
from biochord.fusion.calibrated_rule import CalibratedRule
from biochord.fusion.feature import FeatureFusion
from biochord.matching.base import Values, arrays_in
from biochord.matching.rows import evenly
from biochord.modalities.base import Features, Modality
from biochord.modalities.hooks import may_adapt, sensors_of
from biochord.pipeline.front_end import FrontEnd, Windows, usable, usable_values
from biochord.pipeline.gallery import Peers, Reference, Templates, as_reference, conditions_of
from biochord.pipeline.model import Model
from biochord.pipeline.scoring import protects, score_probes

MOST_WINDOWS, MOST_BYTES = 100, 1_000_000
"""Of one modality in one enrolment. A single window is kept whatever its size."""

# A front end without a window cuts its own pieces up to this much longer than usual.
_LENGTH_RATIO = 1.5
_RATE_RATIO = 1.1

Kept: TypeAlias = dict[str, list[tuple[Any, ...]]]
"""By label, the fields of each window's `Features`, as plain data that can be stored."""


def keep(model: Model, windows: Windows) -> Kept:
    """What may be kept of them: nothing if a template is protected, or under format 1."""
    return as_kept(windows) if keeps_features(model) else {}


def as_kept(windows: Windows) -> Kept:
    """The usable windows, thinned evenly to the bounds."""
    kept = {}
    for label in windows:
        if found := [tuple(vars(one).values()) for one in usable(windows, label)]:
            room = MOST_BYTES // max(size_of(values) for values, *_ in found)
            kept[label] = evenly(found, min(max(room, 1), MOST_WINDOWS))
    return kept


def keeps_features(model: Model) -> bool:
    """Whether people enrolled on this model can adapt, and move to another."""
    return bool(model.conditions_) and not any(map(protects, model.matchers_.values()))


def as_windows(kept: Kept) -> Windows:
    """Kept features, as the front end gave them."""
    return {label: [Features(*one) for one in own] for label, own in kept.items()}


def size_of(values: Values) -> int:
    """The bytes of one window's features."""
    return sum(block.nbytes for block in arrays_in(values))


def same_features(old: FrontEnd, new: FrontEnd) -> dict[str, str]:
    """For each new label, the old one that extracts the same from the same recording, if any."""
    return {
        label: before
        for label, modality in new.modalities_.items()
        for before, earlier in old.modalities_.items()
        if _alike(earlier, modality) and all(_cut_alike(old, new, s) for s in sensors_of(modality))
    }


def carry_over(kept: Kept, new: FrontEnd, same: Mapping[str, str]) -> Windows:
    """Kept features under the new front end's labels, given the result of `same_features`."""
    before = as_windows(kept)
    windows = {label: before[old] for label, old in same.items() if old in before}
    for label, joint in new.joints.items():
        fused = new.modalities_[label]
        # Of the joints, only this one needs no recording.
        if isinstance(fused, FeatureFusion) and not joint.members and label not in windows:
            parts = {name: windows.get(name, []) for name in fused.parts}
            count = max(map(len, parts.values())) * all(parts.values())
            windows[label] = [
                fused.join({name: own[i * len(own) // count] for name, own in parts.items()}, {})
                for i in range(count)
            ]
    return windows


def _cut_alike(old: FrontEnd, new: FrontEnd, sensor: Modality) -> bool:
    """Whether windows are as long, and their conditions measured in the same way."""
    source = sensor.sources[0]
    if old.rates_ is None or new.rates_ is None or old.simulated_ != new.simulated_:
        return False
    rates = [front_end.get(source, 1.0) for front_end in (old.rates_, new.rates_)]
    lengths = [front_end.window or front_end.usual_.get(source, 1.0) for front_end in (old, new)]
    allowed = 1.0 if old.window and new.window else _LENGTH_RATIO
    return max(rates) <= _RATE_RATIO * min(rates) and (
        not sensor.continuous or max(lengths) <= allowed * min(lengths)
    )


def _alike(old: Any, new: Any, leeway: tuple[float, float] = (0, 0)) -> bool:
    if isinstance(old, Component):
        if type(old) is not type(new):
            return False
        before, after = _determinants(old), _determinants(new)
        allowed = getattr(old, "leeway", {})
        return before.keys() == after.keys() and all(
            _alike(before[name], after[name], allowed.get(name, (0, 0))) for name in before
        )
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return _alike(list(old.items()), list(new.items()))
    if isinstance(old, list | tuple) and isinstance(new, list | tuple):
        return len(old) == len(new) and all(map(_alike, old, new))
    if any(leeway) and old is not None and new is not None and np.shape(old) == np.shape(new):
        share, amount = leeway
        return bool(np.all(np.abs(old - new) <= amount + share * np.minimum(abs(old), abs(new))))
    return old is new or np.array_equal(old, new)


def _determinants(part: Component) -> dict[str, Any]:
    """What a part's features depend on. A matcher bears on them only through `needs`."""
    # An attribute with leeway may be missing from an older model, where its class gives it.
    found = {name: getattr(part, name, None) for name in getattr(part, "leeway", ())}
    found |= part.get_params(deep=False) | learned(part)
    if isinstance(part, Modality):
        found |= {"matcher": part.needs, "source": part.sources, "members": None}
    return found


MOST_RECENT = 40
# Recent windows for each enrolled one, so that the enrolment stays a fifth of a template.
_RECENT_PER_ENROLLED = 4
# The percentages of strangers that a sample has to beat whatever the FAR: against the first
# enrolment, and against today's template. Less is asked once another factor has confirmed it.
_ACCEPTED_PERCENTILES, _CONFIRMED_PERCENTILES = (75, 99), (50, 75)
# The numbers of newest feature vectors whose medians join a template. Confirmed rejections are the
# owner's odd tries, and their medians are more like the usual ones.
_MEDIAN_SPANS = (2, 4, 8, 16, 32)
# In standard deviations of impostor scores, the threshold shift from which a sample counts as
# troubled. Clean ones often get a little. A confirmed one may bring more than its enrolment has.
_ACCEPTED_SHIFT, _CONFIRMED_SHIFT = 0.1, 0.5


def adaptable(model: Model, prompted: bool) -> list[str]:
    """The labels that may learn from a login. Free text tells what was typed, unless `prompted`."""
    modalities = model.front_end.modalities_ if keeps_features(model) else {}
    return [label for label, modality in modalities.items() if prompted or may_adapt(modality)]


def worth_learning(
    model: Model,
    calibration: CalibratedRule | None,
    claims: Sequence[tuple[str, Templates]],
    first: Sequence[Templates],
    probe: Windows,
    labels: Container[str],
    peers: Peers,
) -> Kept:
    """A window of each modality that resembles the enrolment; none if conditions are in doubt.

    Args:
        model: One that knows conditions.
        calibration: Under which each modality has to pass by itself. None if another factor has
            shown that the probe is the owner's.
        claims: The person's references as they are now, with their name among the peers.
        first: The references as they were enrolled.
        probe: The sample.
        labels: The modalities that may learn.
        peers: Everyone enrolled.
    """
    # A trouble that only the probe has costs it nothing, but would help strangers once it is in
    # the template. So the checks also see a reference that has the probe's conditions.
    name, latest = claims[-1]
    conditions = {
        label: model.measure(label, [probe])[0] for label in latest if usable(probe, label)
    }
    troubled = copy(as_reference(latest))
    troubled.conditions = {**conditions_of(latest), **conditions}
    compared = model.compare([*claims, (name, troubled)], [probe], peers)
    void = (compared.forged | compared.unusable)[0].any(axis=0)
    chosen: Windows = {}
    for i, (label, matcher) in enumerate(model.matchers_.items()):
        known, having = model.conditions_[label], compared.enrolled[:-1, i]
        shifts = compared.penalty[0, :, i]
        # A starter's margin is in every shift, and is no sign of trouble.
        allowed = (known.unseen_ or 0.0) + _ACCEPTED_SHIFT * known.spread_
        if calibration is None:
            allowed = shifts[:-1].max() + _CONFIRMED_SHIFT * known.spread_
        if void[i] or shifts.max() >= np.float32(allowed):
            return {}
        if not (label in labels and having.any() and usable(probe, label)):
            continue
        anchors = [own[label] for own in first if label in own]
        anchored = score_probes(matcher, anchors, [probe], label).mean()
        bars = _CONFIRMED_PERCENTILES if calibration is None else _ACCEPTED_PERCENTILES
        least_anchored, least = known.strangers_[list(bars)]
        if calibration is not None:
            least = max(least, calibration.modality_thresholds_[i])
        if anchored >= least_anchored and compared.scores[0, :-1, i][having].mean() >= least:
            template = claims[int(having.argmax())][1][label]
            scores = matcher.compare([template], usable_values(probe, label))[:, 0]
            chosen[label] = [usable(probe, label)[np.argsort(scores)[len(scores) // 2]]]
    return keep(model, chosen)


def still_recent(enrolled: Sequence[Kept], recent: Sequence[Kept]) -> list[int]:
    """Which logins, oldest first, hold one of the newest windows that a modality has room for."""
    wanted: set[int] = set()
    for label in {label for one in recent for label in one}:
        having = [i for i, one in enumerate(recent) if label in one]
        room = _RECENT_PER_ENROLLED * max(len(own.get(label, ())) for own in enrolled)
        fitting = MOST_BYTES // max(size_of(recent[i][label][0][0]) for i in having)
        wanted.update(having[::-1][: min(room, fitting, MOST_RECENT)])
    return sorted(wanted)


def adapted(model: Model, first: Templates, enrolled: Kept, recent: Sequence[Kept]) -> Reference:
    """The reference with its templates made from the recent windows too.

    It keeps all else that it had, since only clean samples are added.
    """
    templates = dict(first)
    for label in templates.keys() & enrolled.keys():
        if later := [window for one in recent for window in one.get(label, ())]:
            room = min(_RECENT_PER_ENROLLED * len(enrolled[label]), MOST_RECENT)
            values = [one[0] for one in later[-room:]]
            windows = [*(one[0] for one in enrolled[label]), *values, *_medians(values)]
            with contextlib.suppress(UnusableError):
                templates[label] = model.matchers_[label].enroll(windows)
    return copy(as_reference(first)).set_params(templates=templates)


def _medians(values: Sequence[Values]) -> list[Array]:
    """Only of plain vectors. Frames and sequences do not line up from one window to the next."""
    vectors = [one for one in values if isinstance(one, np.ndarray) and one.ndim == 1]
    if len(vectors) < len(values) or len({len(one) for one in vectors}) > 1:
        return []
    return [np.median(vectors[-span:], axis=0) for span in _MEDIAN_SPANS if span <= len(vectors)]
