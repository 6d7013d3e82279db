"""How far to raise a threshold for what two recordings share besides a person.

    threshold shift = max(known shift, novelty shift, cohort shift)

The known shift is what `fit` measured for a sensor or a trouble that both recordings seem to have.
The novelty shift stands in for conditions that `fit` never saw. The cohort shift is what the
probe's scores against other enrolled people show. None is ever negative. `docs/troubles.md` works
an example by hand. A model of simulated people adds a least shift, to keep real recordings out.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.pipeline.calibration import constants as limits
from biochord.pipeline.calibration.known_conditions import RARE, KnownConditions, Placing
from biochord.pipeline.front_end import REAL_MARK

COHORT_SIZE = 24
"""The most other people whom a probe is also scored against. It only bounds the time."""
# The most people among whom those are looked for, for the same reason.
_CANDIDATES = 256
_LEAST_COHORT = limits.LEAST_PEOPLE - 1
# So many of a cohort's best scores are left out, since they may be the claimant's under other ids.
_TRIMMED = _LEAST_COHORT // 2

_KNOWN_SENSOR = "Strangers are more alike on this sensor, so it takes a closer match. Record again."
_KNOWN_TROUBLE = (
    "The recording and the enrolment look troubled ({}), which makes strangers alike. Mend that, "
    "and enrol again."
)
_NOVEL = (
    "The recording and the enrolment share something that the system was not fitted on. Check the "
    "sensor, its contact and its settings, and enrol again. If it is a new kind of sensor, fit on "
    f"people recorded with it; {limits.LEAST_PEOPLE} or more enrolled with it also help."
)
LIKE_EVERYONE = (
    "The sample matches other enrolled people nearly as well. If this is common, either one "
    "person is enrolled under many ids, or the sensor is unlike the background's: then fit on "
    "people recorded with this one."
)

SIMULATED = (
    "The system was fitted on simulated people, and this recording is not like theirs. Fit it on "
    "real people."
)


class Cohort(NamedTuple):
    """A claim's normalisation cohort.

    Attributes:
        members: Positions of other people's references.
        alike: Whether they were chosen for sharing the claim's novel conditions.
    """

    members: Array
    alike: bool = False


class Shift(NamedTuple):
    """For each probe of one claim: the amount, whether no amount is safe, and what would help."""

    amount: Array
    unusable: Array
    advice: Array


def choose_cohort(
    known: KnownConditions, measures: Array, self_match: Array, others: Array, *, coarse: bool
) -> Cohort:
    """Distinct people who share a reference's conditions if those are novel, and else any.

    Those nearest to a usual reference would be its lookalikes, and not typical strangers.

    Args:
        known: What the background taught.
        measures: The reference's conditions, and `self_match` its self-match.
        others: People x measures, in an order that has nothing to do with either.
        coarse: Whether the measures were blurred, so that equal ones are no sign of a copy.
    """

    def distinct(rows: Array) -> Array:
        return rows[:COHORT_SIZE] if coarse else _without_copies(measures, others, rows)

    own = known.place(measures[None]).deviations
    if known.novelty(own, self_match) > limits.NOVELTY_ONSET:
        distances = known.distances(measures, others)
        nearer = np.flatnonzero(distances < known.distances(measures, known.centres_).min())
        alike = distinct(nearer[np.argsort(distances[nearer], kind="stable")][:_CANDIDATES])
        if len(alike) >= _LEAST_COHORT:
            return Cohort(alike, alike=True)
    return Cohort(distinct(np.arange(min(len(others), _CANDIDATES))))


def threshold_shift(
    known: KnownConditions,
    probes: Placing,
    references: Placing,
    self_match: Array,
    cohort_scores: Array,
    *,
    alike: bool,
) -> Shift:
    """The formula, for one claim and many probes.

    Args:
        known: What the background taught.
        probes: Their conditions.
        references: The conditions of the reference claimed, and then of its cohort.
        self_match: Of the same references.
        cohort_scores: Probes x cohort.
        alike: As in `Cohort`.
    """
    same, mend = _by_condition(tuple(trouble for _, trouble in known.names_))
    both = probes.chances * (same @ references.chances[0])
    expected = np.where(both > RARE, both * known.raises_, 0)
    shared, own = _in_common(probes.deviations, references.deviations[0]), self_match[0]
    measured = cohort_shift(known, cohort_scores, alike=alike)
    if alike and len(self_match) > 1:
        # The cohort's scores show what the conditions that it shares add. Only the rest is novel.
        shown = np.isfinite(measured)[:, None]
        shared = shared - shown * _in_common(shared, np.median(references.deviations[1:], axis=0))
        own = (own - shown * np.median(self_match[1:], axis=0)).clip(0)
    onset = np.where(np.isnan(measured), limits.LONE_ONSET, known.onset_)
    novel = known.novelty_shift(known.novelty(shared, own), onset)
    novel = np.minimum(novel, limits.MOST_NOVELTY * known.gap_)
    fitted = limits.ENROLMENT_GAIN * expected.sum(axis=1) + (known.unseen_ or 0.0)
    shifts = np.array([fitted, novel, np.fmax(measured, 0)])

    unusable = np.maximum(known.feature_novelty(shared), own.max(axis=-1)) > limits.UNUSABLE_NOVELTY
    advice, largest = mend[expected.argmax(axis=1)], shifts.argmax(axis=0)
    advice[largest == 2] = LIKE_EVERYONE
    advice[(largest == 1) | unusable] = _NOVEL
    return Shift(shifts.max(axis=0), unusable, advice)


@lru_cache(maxsize=32)
def _by_condition(names: tuple[str, ...]) -> tuple[Array, Array]:
    """Which known conditions are the same trouble, on whichever sensor, and how to mend each."""
    troubles = np.array([name.partition(": ")[2] for name in names])
    same = np.eye(len(troubles), dtype=bool) | (troubles[:, None] == troubles) & (troubles != "")
    mend = [_KNOWN_TROUBLE.format(trouble) if trouble else _KNOWN_SENSOR for trouble in troubles]
    return same, np.array(mend, object)


def cohort_shift(known: KnownConditions, scores: Array, *, alike: bool) -> Array:
    """Adaptive T-norm: how much higher than usual the tail of each probe's impostor scores is.

    Each score is compared with the one that clean impostors have at the same rank. The best few
    give the level, since only some of a cohort may share a trouble, and all give the spread. A
    level within chance gives 0, unless the cohort is `alike`. Too few scores give NaN.
    """
    shift, enough = np.full(len(scores), np.nan), np.isfinite(scores).sum(axis=1) >= _LEAST_COHORT
    if not enough.any():
        return shift
    ranked = -np.sort(-scores[enough], axis=1)[:, _TRIMMED:]
    count = np.isfinite(ranked).sum(axis=1)
    usual = known.impostor_quantile(1 - np.arange(1, ranked.shape[1] + 1) / (count[:, None] + 1))
    usual[np.isnan(ranked)] = np.nan
    level, usual_level = (np.nanmean(one[:, :_LEAST_COHORT], axis=1) for one in (ranked, usual))
    # Few scores give a noisy ratio of variances, so it is shrunk towards 1.
    ratio = np.nanvar(ranked, axis=1) / np.maximum(np.nanvar(usual, axis=1), np.finfo("f4").tiny)
    stretch = np.sqrt(((count - 1) * ratio + _LEAST_COHORT) / (count - 1 + _LEAST_COHORT))
    # One standard error, or more where part of the cohort may not share the conditions.
    margin = (1 if alike else limits.TAIL) * known.spread_ / np.sqrt(count)
    tail = level + stretch * (known.impostor_tail - usual_level + margin)
    counted = alike | (level - usual_level > limits.COHORT_CHANCE * known.spread_)
    shift[enough] = (tail - known.impostor_tail).clip(0) * counted
    return shift


def _without_copies(claimed: Array, others: Array, rows: Array) -> Array:
    """The first of these rows that are no copy of the claim or of each other.

    Two references are copies if their measures differ by less than one step on average.
    """
    kept: list[int] = []
    latest = claimed
    while len(kept) < COHORT_SIZE:
        steps = others[rows] - latest
        steps[np.isnan(steps)] = 0
        rows = rows[np.vecdot(steps, steps) >= np.isfinite(latest).sum()]
        if not len(rows):
            break
        kept.append(rows[0])
        latest, rows = others[rows[0]], rows[1:]
    return np.array(kept, dtype=int)


def _in_common(deviations: Array, other: Array) -> Array:
    """The part of each deviation that the other has too. What one side lacks lifts no score."""
    return deviations.clip(np.minimum(other, 0), np.maximum(other, 0))


def keep_real_out(
    known: KnownConditions, probes: Array, references: Array, scores: Array
) -> tuple[Array, Array]:
    """Probes x references, from their measures: the least shift, and which pairs are refused.

    A simulated probe that was edited looks real too. So a probe that looks real has to reach a
    score that no stranger has, and a reference that looks real is refused.
    """
    close, tail = known.strangers_[-1] + known.spread_, known.impostor_tail
    shift = np.where(scores < close, (scores - tail).clip(0) + known.gap_, close - tail)
    refused = np.broadcast_to(_looks_real(known, references), scores.shape)
    return shift * _looks_real(known, probes)[:, None], refused


def _looks_real(known: KnownConditions, measures: Array) -> Array:
    """Features as unlike the simulator's as another sensor's, of another shape, or marked real."""
    deviations = (measures - known.centres_[0]) / known.spreads_[0]
    distances = deviations[:, : known.distance_measures]
    other_shape = np.isnan(distances).all(axis=1) & (known.distance_measures > 0)
    # A sample's measures are a mean over its windows, of which only some may have the mark.
    marked = (np.abs(deviations) > REAL_MARK / 20).any(axis=1)
    real: Array = (distances > limits.SENSOR_GAP).any(axis=1) | other_shape | marked
    return real
