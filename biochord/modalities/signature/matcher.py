"""The matcher for signatures."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, permutations
from typing import Any, Self

import numpy as np
from scipy.special import ndtr

from biochord.arrays import Array
from biochord.component import Count, NonNegative
from biochord.errors import InputError
from biochord.matching.base import Ids, Samples, Template, Values, VectorMatcher
from biochord.matching.rows import evenly, group_by_person
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.signature.features import MIRRORED, imitated

# The share of best-matching points that count: an owner adds or drops a flourish now and then,
# whereas a forger is a little off everywhere.
_KEPT_SHARE = 0.75
_PRESSURE_WEIGHT = np.float32(1.4)
# A few signatures show a person's spread roughly. So it enters the score at this power, after
# averaging with this many pairs at the background's usual distance.
_OWN_POWER, _PRIOR_PAIRS = 0.75, 0.5
# Against an enrolment of different scribbles: the largest spread over the usual one, and the
# quantile of distances between writers beyond which a spread is ignored.
_LOOSEST, _NEAR_STRANGERS = 1.4, 0.1
# A probe's duration may differ by this ratio; beyond, the log ratio costs at this weight.
_FREE_RATIO, _LENGTH_WEIGHT = 1.5, 0.3
# Keeps the score of an exact copy finite.
_NEAREST = 0.05
_MOST_PAIRS = 60

# The margin aims to let in this share of forgeries, but turns away at most that share of owners.
_MARGIN_ERRORS = 0.05
# In standard deviations of other writers' scores: about where the threshold for a FAR of 1% lies,
# with its allowance for a few dozen background people.
_USUAL_THRESHOLD = 2.75
# For the margin: the writers, the signatures that each enrols, and each one's probes of a kind.
_MOST_WRITERS, _ENROLLED, _PROBES = 40, 5, 4
_LEAST_FORGERIES = 20  # Fewer real ones say too little of their best scores.
# Slowness costs beyond this quantile of the owners', and never below a ratio of 1.25: a background
# from one sitting shows too little of how a pace changes.
_SLOWEST_SHARE, _LEAST_SLOWNESS = 0.99, float(np.log(1.25))


class TimeWarping(VectorMatcher):
    """Dynamic time warping against each enrolled signature, relative to their own spread.

    A distance is the mean cost of the best three quarters of an enrolled signature's points. With d
    the probe's mean distance and s that among the enrolled ones, the score is 0.75 log s - log d.
    An imitator tends to write slowly, so the log of any duration beyond `slowest_` is taken off.
    Pressure counts only if both sides have it, and the probe is tried with y either way up.

    `embed`, for feature fusion and protection, sees only the coarse outline with y as given. It
    tells writers apart, but does little against a forger.

    Args:
        memory: How many signatures a template keeps, spread over those given.
        margin: How much higher an impostor who has seen the signature is taken to score than
            another writer. The threshold rises by that. By default `fit_margin` derives it. At 0,
            the FAR is that of other writers, and most skilled forgeries get in.

    Attributes:
        usual_: The median distance between two signatures of one background person.
        apart_: The distance that nine in ten pairs of different writers exceed. Signatures that
            far apart show nothing of a person's spread, so the usual one counts.
        slowest_: The log ratio of a probe's duration to the enrolled ones that few owners exceed.
        advantage_: The margin in use.
        cosine_: The fitted `WhitenedCosine` that embeds.

    Examples:
        >>> rng, pen = np.random.default_rng, bc.modalities.Signature()
        >>> own, again, other = (
        ...     pen.extract(pen.simulate(rng(person), rng(day), 0)).values
        ...     for person, day in [(0, 1), (0, 2), (3, 4)]
        ... )
        >>> matcher = TimeWarping()
        >>> int(matcher.compare([matcher.enroll([own])], [other, again]).argmax())
        1
    """

    needs = "native"
    usual_, apart_, slowest_ = 0.3, np.inf, np.inf

    def __init__(self, *, memory: Count = 8, margin: NonNegative | None = None) -> None:
        self.memory = memory
        self.margin = margin

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        latest = [own[-2:] for own in group_by_person(samples, people) if len(own) > 1]
        pairs = [[_blocks(one)["motion"] for one in two] for two in evenly(latest, _MOST_PAIRS)]
        if pairs:
            self.usual_ = float(np.median([_upright(first, last)[1] for first, last in pairs]))
        if len(pairs) > 1:
            others = [_upright(one[0], other[1])[1] for one, other in pairwise(pairs)]
            self.apart_ = float(np.quantile(others, _NEAR_STRANGERS))
        self.advantage_ = self.margin or 0.0
        self.cosine_ = WhitenedCosine().fit(_outlines(samples), people)
        return self

    def fit_margin(self, writers: Sequence[tuple[Samples, Samples]]) -> None:
        """After `fit`, raise the threshold to where 5% of forgeries pass, or 5% of owners do not.

        The lower of the two counts. Without 20 real forgeries, they are `imitated` signatures.

        Args:
            writers: Each background person's signatures in time order, and any forgeries of them.
        """
        writers = evenly([one for one in writers if len(one[0]) > 1], _MOST_WRITERS)
        if self.margin is not None or len(writers) < 2:
            return
        templates, later = [], []
        for own, _ in writers:
            count = min(_ENROLLED, len(own) - 1)
            templates.append(self.enroll(own[:count]))
            later.append(evenly(own[count:], _PROBES))
        slowness = [_slowness(t, p) for t, own in zip(templates, later, strict=True) for p in own]
        self.slowest_ = max(float(np.quantile(slowness, _SLOWEST_SHARE)), _LEAST_SLOWNESS)

        forged = [evenly(made, 2 * _PROBES) for _, made in writers]
        if sum(map(len, forged)) < _LEAST_FORGERIES:
            rng = np.random.default_rng(0)
            forged = [[imitated(_blocks(one), rng) for one in own] for own in later]
        lasts = [own[-1] for own in later]
        others = [(lasts[i + 1 :] + lasts[:i])[: 2 * _PROBES] for i in range(len(lasts))]
        genuine, forgery, stranger = (
            np.vstack([self.compare([t], own) for t, own in zip(templates, kind, strict=True)])
            for kind in (later, forged, others)
        )
        wanted = min(np.quantile(forgery, 1 - _MARGIN_ERRORS), np.quantile(genuine, _MARGIN_ERRORS))
        # Their scores have a long lower tail, so the upper half alone gives the deviation.
        middle, high = np.quantile(stranger, [0.5, ndtr(1.5)])
        usual = middle + _USUAL_THRESHOLD * (high - middle) / 1.5
        self.advantage_ = max(float(wanted - usual), 0.0)

    def embed(self, samples: Samples) -> Array:
        return self.cosine_.embed(_outlines(samples))

    def enroll(self, samples: Samples) -> Template:
        """The signatures' points, all one way up, with their spread without and with pressure."""
        kept = [_blocks(sample) for sample in evenly(samples, self.memory)]
        moves = [_upright(kept[0]["motion"], one["motion"])[0] for one in kept]
        spreads, points = [self._spread(moves)], moves
        if all("pressure" in one for one in kept):
            points = [_with_pressure(m, one) for m, one in zip(moves, kept, strict=True)]
            spreads.append(self._spread(points))
        return {
            "points": np.concatenate(points),
            "starts": np.cumsum([0, *map(len, points)]),
            "spreads": np.array(spreads),
        }

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        scores = np.empty((len(probes), len(templates)))
        for column, template in enumerate(templates):
            points = [template["points"][a:b] for a, b in pairwise(template["starts"])]
            moves = [np.ascontiguousarray(one[:, : len(MIRRORED)]) for one in points]
            for row, probe in enumerate(map(_blocks, probes)):
                pressed = len(template["spreads"]) > 1 and "pressure" in probe
                enrolled = points if pressed else moves
                tried = _with_pressure(probe["motion"], probe) if pressed else probe["motion"]
                tried, first = _upright(enrolled[0], tried)
                distance = np.mean([first, *(_distance(one, tried) for one in enrolled[1:])])
                slowness = _slowness(template, probe)
                scores[row, column] = (
                    _OWN_POWER * np.log(template["spreads"][int(pressed)])
                    - np.log(distance)
                    - _LENGTH_WEIGHT * max(abs(slowness) - np.log(_FREE_RATIO), 0)
                    - max(slowness - self.slowest_, 0)
                )
        return scores

    def _spread(self, points: Sequence[Array]) -> float:
        """The mean distance among them, drawn towards the usual."""
        found = [_distance(first, second) for first, second in permutations(points, 2)]
        # The same signature given twice says nothing.
        found = [distance for distance in found if distance > _NEAREST]
        if found and np.mean(found) > self.apart_:
            return self.usual_
        mean = (sum(found) + 2 * _PRIOR_PAIRS * self.usual_) / (len(found) + 2 * _PRIOR_PAIRS)
        return min(mean, _LOOSEST * self.usual_)


def _blocks(values: Values) -> Mapping[str, Any]:
    if not isinstance(values, Mapping) or "motion" not in values:
        raise InputError("TimeWarping needs the features of the signature modality.")
    return values


def _slowness(template: Template, probe: Values) -> float:
    """The log ratio of the probe's duration to that of the enrolled signatures."""
    return float(np.log(len(_blocks(probe)["motion"])) - np.log(np.diff(template["starts"])).mean())


def _outlines(samples: Samples) -> list[Values]:
    return [_blocks(sample)["outline"] for sample in samples]


def _with_pressure(moves: Array, blocks: Mapping[str, Any]) -> Array:
    return np.hstack([moves, _PRESSURE_WEIGHT * blocks["pressure"]])


def _upright(reference: Array, probe: Array) -> tuple[Array, float]:
    """The probe with y the way up in which it is nearer to the reference, and its distance."""
    turned = probe.copy()
    turned[:, : len(MIRRORED)] *= MIRRORED
    return min(((one, _distance(reference, one)) for one in (probe, turned)), key=lambda p: p[1])


def _distance(reference: Array, probe: Array) -> float:
    """In standard deviations of a column, so that it means the same with and without pressure."""
    from biochord.modalities.signature.warping import path_costs

    costs = path_costs(reference, np.ascontiguousarray(probe.T))
    costs.sort()
    kept = round(_KEPT_SHARE * len(costs))
    columns = len(MIRRORED) + _PRESSURE_WEIGHT**2 * (probe.shape[1] > len(MIRRORED))
    return max(float(costs[:kept].sum() / kept / columns**0.5), _NEAREST)
