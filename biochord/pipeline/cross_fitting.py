"""Scores among background people whom the matchers never saw, clean and under each trouble."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.fusion.trials import Assessment, Trials
from biochord.matching.base import Matcher, Template
from biochord.matching.rows import evenly
from biochord.matching.tokens import repeatable_tokens
from biochord.metrics.inputs import finite
from biochord.modalities.base import Features
from biochord.modalities.hooks import may_pool
from biochord.pipeline.assessment import Fitted, assess
from biochord.pipeline.cohort.extraction import Extracted
from biochord.pipeline.cohort.splits import FOLDS, Split, Tested
from biochord.pipeline.front_end import RANDOM, FrontEnd, usable, usable_values
from biochord.pipeline.pooling import SIZES, Pooling, score_pools
from biochord.pipeline.runner import Runner
from biochord.pipeline.scoring import (
    fit_matchers,
    make_templates,
    score_probes,
    self_scores,
)

# Splits in which troubled copies are scored. A trouble shifts every impostor score, so few show it.
_TROUBLED_SPLITS = 2 * FOLDS
# Enrolments in a split whose `self_scores` are taken.
_MOST_SELVES = 24
# People in a split whose windows are also scored as pools.
_MOST_POOLED = 60

Impostors = dict[tuple[str, str | None], Array]
"""Impostor scores: under (sensor, None) of clean trials, and under ("", trouble) of copies."""


class CrossFitted(NamedTuple):
    """The trials to set thresholds on, and by label what the checks learn from.

    That is the impostors under each condition, and people x 2 of `self_scores`. `best` is the
    score in each modality that most enrolments reach against their own template. `pooling`
    is for the modalities that pool their windows.
    """

    trials: Trials
    impostors: dict[str, Impostors]
    own: dict[str, Array]
    best: Array
    pooling: dict[str, Pooling]


def cross_fit(
    front_end: FrontEnd,
    matchers: Mapping[str, Matcher],
    background: Sequence[Extracted],
    sensors: Mapping[str, Sequence[str]],
    splits: Sequence[Split],
    runner: Runner,
) -> CrossFitted:
    """For each split, every probe of its test people against every one of them.

    Args:
        front_end: The configured one that extracted the background.
        matchers: Unfitted, by label.
        background: The samples.
        sensors: By label, each sample's sensor. Strangers on two sensors get no score.
        splits: Whom to hold out.
        runner: How to run it.
    """
    content = [(s.person, s.session, s.name, s.fingerprint, len(s.troubled)) for s in background]
    known = all(sample.fingerprint for sample in background)
    tested = [Tested.of(front_end, background, split) for split in splits]
    pooled = {k: sensors[k] for k in matchers if may_pool(front_end.modalities_[k])}
    scored = runner.map(
        partial(_score_split, front_end, matchers, background, splits, tested, pooled),
        range(len(splits)),
        "Cross-fitting",
        key=lambda i: [front_end, [*matchers], content, i, tuple(splits[i])] if known else None,
        threads=True,
    )
    rows = {id(sample): row for row, sample in enumerate(background)}
    firsts = {sample.person: row for row, sample in reversed(list(enumerate(background)))}
    parts: list[Trials] = []
    found: dict[str, dict[Any, list[Array]]] = {label: {} for label in matchers}
    for own, (scores, quality, enrolled, troubled, *_) in zip(tested, scored, strict=True):
        strangers = np.array([p.person for p in own.probes])[:, None] != list(own.enrolments)
        for column, label in enumerate(matchers):
            used = np.array(sensors[label])
            probing = used[[rows[id(probe.sample)] for probe in own.probes]]
            apart = probing[:, None] != used[[firsts[person] for person in own.enrolments]]
            scores[strangers & apart, column] = np.nan
            for sensor in dict.fromkeys(probing.tolist()):
                within = scores[strangers & (probing == sensor)[:, None], column]
                found[label].setdefault((sensor, None), []).append(within)
            for trouble, (people, among) in troubled[label].items():
                same = used[[firsts[person] for person in people]]
                pairs = (same[:, None] == same) & ~np.eye(len(people), dtype=bool)
                found[label].setdefault(("", trouble), []).append(among[pairs])
        parts.append(own.trials(Assessment.unchecked(scores, quality, enrolled)))
    impostors = {
        label: {name: finite(np.concatenate(scores)) for name, scores in own.items()}
        for label, own in found.items()
    }
    *_, self_scored, bests, pools = zip(*scored, strict=True)
    selves = {label: np.concatenate([part[label] for part in self_scored]) for label in matchers}
    # The threshold must be within reach of three in four enrolments, or of one simulated person.
    share = 1.0 if front_end.simulated_ else 0.25
    best = [finite(column) for column in np.concatenate(bests).T]
    reached = np.array([np.quantile(own, share) if len(own) else np.nan for own in best])
    pooling = {k: _learn_pooling(background, k, [part[k] for part in pools]) for k in pooled}
    return CrossFitted(Trials.join(parts), impostors, selves, reached, pooling)


def _learn_pooling(
    background: Sequence[Extracted], label: str, splits: Sequence[dict[int, list[Array]]]
) -> Pooling:
    amounts = [window.amount for sample in background for window in usable(sample.windows, label)]
    parts = [[split[size] for split in splits if size in split] for size in SIZES]
    measured = [[np.concatenate(part) for part in zip(*own, strict=True)] for own in parts if own]
    return Pooling().fit(amounts, measured)


# These templates are thrown away, and the scores must be the same on every run.
@repeatable_tokens()
def _score_split(
    front_end: FrontEnd,
    unfitted: Mapping[str, Matcher],
    background: Sequence[Extracted],
    splits: Sequence[Split],
    every: Sequence[Tested],
    pooled: Mapping[str, Sequence[str]],
    index: int,
) -> tuple[Any, ...]:
    """Plain data that the cache can hold."""
    train, tested = set(splits[index].train), every[index]
    taught = [sample for sample in background if sample.person in train]
    matchers = fit_matchers(unfitted, taught, front_end.ordinary)
    plain = [Fitted(k, front_end.modalities_[k], matcher) for k, matcher in matchers.items()]
    people = {p: make_templates(matchers, own)[0] for p, own in tested.enrolments.items()}
    found = assess(plain, [*people.items()], [probe.windows for probe in tested.probes])
    strangers = np.array([probe.person for probe in tested.probes])[:, None] != [*tested.enrolments]
    for column, matcher in enumerate(matchers.values()):
        found.scores[strangers, column] += matcher.advantage_
    held = [s for s in background if s.person in tested.enrolments and index < _TROUBLED_SPLITS]
    troubled = {label: _score_copies(label, matcher, held) for label, matcher in matchers.items()}
    few = evenly(list(tested.enrolments.values()), _MOST_SELVES * (index < FOLDS))
    selves = {
        label: np.reshape([self_scores(matcher, usable_values(own, label)) for own in few], (-1, 2))
        for label, matcher in matchers.items()
    }
    firsts = [*people.items()][: 3 * (index < FOLDS)]
    themselves = [assess(plain, [(p, own)], [tested.enrolments[p]]).scores for p, own in firsts]
    best = np.reshape(themselves, (-1, len(matchers)))
    pools = {k: _score_pools(k, matchers[k], people, background, pooled[k]) for k in pooled}
    return found.scores, found.quality, found.enrolled, troubled, selves, best, pools


def _score_pools(
    label: str,
    matcher: Matcher,
    people: Mapping[str, Mapping[str, Template]],
    background: Sequence[Extracted],
    sensors: Sequence[str],
) -> dict[int, list[Array]]:
    """Some people's windows, pooled, against everyone else on the same sensor."""
    windows: dict[str, list[Features]] = {person: [] for person in people}
    sensor: dict[str, str] = {}
    for sample, used in zip(background, sensors, strict=True):
        if sample.person in people and sensor.setdefault(sample.person, used) == used:
            windows[sample.person] += usable(sample.windows, label)
    probing, enrolled = evenly([*people], _MOST_POOLED), [p for p in people if label in people[p]]
    strangers = np.array([[a != b and sensor[a] == sensor[b] for b in enrolled] for a in probing])
    templates = [people[person][label] for person in enrolled]
    return score_pools(matcher, templates, [windows[person] for person in probing], strangers)


def _score_copies(label: str, matcher: Matcher, held: Sequence[Extracted]) -> dict[str, Any]:
    """By trouble, the people whose first copy could enrol, and their last copies against those."""
    ends: dict[str, dict[str, list[Any]]] = {}
    for sample in held:
        for trouble, windows in sample.copies:
            if label in windows and not trouble.startswith(RANDOM):
                ends.setdefault(trouble, {}).setdefault(sample.person, []).append(windows)
    scored = {}
    for trouble, copies in ends.items():
        made = {person: make_templates({label: matcher}, c[0])[0] for person, c in copies.items()}
        if people := [person for person in copies if made[person]]:
            templates, probes = [made[p][label] for p in people], [copies[p][-1] for p in people]
            scored[trouble] = (people, score_probes(matcher, templates, probes, label))
    return scored
