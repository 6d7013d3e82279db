"""The one way from a probe to its scores, the amount taken off each, and the cause.

`verify`, evaluations, streams, keys and encrypted matching all call `assess`.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.decision import Cause
from biochord.fusion.trials import Assessment
from biochord.matching.base import Matcher
from biochord.modalities.base import Modality
from biochord.pipeline.calibration.batch import MOST_PEERS, Batch
from biochord.pipeline.calibration.checks import run_checks
from biochord.pipeline.calibration.known_conditions import KnownConditions, Placing
from biochord.pipeline.calibration.novelty import stacked
from biochord.pipeline.forgery_detector import ForgeryDetector
from biochord.pipeline.front_end import Windows, usable, why_unusable
from biochord.pipeline.gallery import Gallery, Peers, Templates, as_reference, conditions_of
from biochord.pipeline.pooling import Pooling
from biochord.pipeline.scoring import mean_quality, score_probes

Claim = tuple[str, Templates]
"""A reference, after the name that its person has among the peers."""


class Fitted(NamedTuple):
    """All that a model has learned about one modality.

    Attributes:
        known: What calibrates its scores. A model of format 1 has none.
        pooling: What lets several windows be one probe. Without it, their scores are averaged.
        simulated: Whether the background was made up.
        guarded: Whether the model looks for forgeries, of this modality or another.
    """

    label: str
    modality: Modality
    matcher: Matcher
    known: KnownConditions | None
    detector: ForgeryDetector | None
    pooling: Pooling | None
    simulated: bool
    guarded: bool

    def machine_made(self, probe: Windows) -> bool:
        """Whether the gate has shown this probe to be a forgery."""
        return self.guarded and why_unusable(probe, self.label).cause == Cause.FORGERY

    def margin(self, share: float) -> float:
        """How much higher a score must be for only this share of the passing strangers to pass.

        The tail of their scores is taken to go on falling as it does from 10% of them to 1%.
        """
        if self.known is None:
            return 0.0
        return float(np.log10(share) * (self.known.strangers_[90] - self.known.strangers_[99]))


def assess(
    modalities: Sequence[Fitted],
    claims: Sequence[Claim],
    probes: Sequence[Windows],
    peers: Peers | None = None,
    *,
    scored: bool = True,
) -> Assessment:
    """Assess every probe against every reference claimed.

    Args:
        modalities: In the order of the result's last axis.
        claims: The references.
        probes: What the front end made of each sample.
        peers: Everyone enrolled.
        scored: False where the templates cannot be read, as with keys and under encryption. The
            scores are then NaN. The caller scores `Assessment.trimmed` in place of a probe that is
            listed there, and takes the penalty off that score.

    Returns:
        Arrays of probes x references x modalities.
    """
    shape, peers = (
        (len(probes), len(claims), len(modalities)),
        Gallery() if peers is None else peers,
    )
    quality = [[mean_quality(probe, one.label) for one in modalities] for probe in probes]
    enrolled = [[one.label in own for one in modalities] for _, own in claims]
    found = Assessment(
        scores=np.full(shape, np.nan),
        quality=np.reshape(quality, (len(probes), len(modalities))),
        penalty=np.zeros(shape, np.float32),
        cause=np.zeros(shape, np.uint8),
        enrolled=np.array(enrolled, bool).reshape(shape[1:]),
        advice=np.full(shape, "", object),
    )
    for i, one in enumerate(modalities):
        columns = np.flatnonzero(found.enrolled[:, i])
        if len(columns) and not np.isnan(found.quality[:, i]).all():
            having = [*compress(claims, found.enrolled[:, i])]
            *parts, trimmed = _assess_one(one, having, probes, peers, scored)
            wholes = found.scores, found.penalty, found.cause, found.advice
            for whole, part in zip(wholes, parts, strict=True):
                whole[:, columns, i] = part
            for (row, column), rest in trimmed.items():
                found.trimmed[row, columns[column], i] = rest
        for row in (row for row, probe in enumerate(probes) if one.machine_made(probe)):
            # The gate left nothing to score, and such a try must count all the same.
            found.quality[row, i], found.cause[row, columns, i] = 1, Cause.FORGERY.code
            if scored and one.known:
                found.scores[row, columns, i] = one.known.strangers_[0]
    return found


def _assess_one(
    one: Fitted, claims: Sequence[Claim], probes: Sequence[Windows], peers: Peers, scored: bool
) -> tuple[Array, Array, Array, Array, dict[tuple[int, int], Windows]]:
    """One modality's scores, penalties, causes and advice, and the probes that lost windows."""
    label, claimed = one.label, [own for _, own in claims]
    others, cohorts = _normalisation_cohorts(one, claims, peers)
    scores, every = np.full((len(probes), len(claims)), np.nan), None
    present = np.array([[bool(usable(probe, label))] for probe in probes])
    if scored:
        # Apart, so that not even the rounding of a claim's score depends on who else is enrolled.
        scores = _scores(one, claimed, probes)
        every, present = np.hstack([scores, _scores(one, others, probes)]), ~np.isnan(scores)
    crowd = len(peers.roster.people.get(label, ())) if one.known else 0
    penalty, unusable, advice = _calibrate(one, every, cohorts, claimed + others, probes, crowd)
    forged, trimmed = _forgeries(one, claimed, probes)
    cause = np.where(penalty > 0, Cause.CONDITIONS.code, 0)
    for (row, column), rest in trimmed.items() if scored else ():
        added = scores[row, column] - _scores(one, [claimed[column]], [rest]).item()
        if added > penalty[row, column] and not unusable[row, column]:
            penalty[row, column], cause[row, column], advice[row, column] = added, 0, ""
    cause[forged], cause[unusable] = Cause.FORGERY.code, Cause.UNUSABLE.code
    # Advice would teach the forger.
    advice[forged & ~unusable] = ""
    penalty = np.where(present & ~forged & ~unusable, penalty, 0)
    return scores, penalty, cause * present, advice, trimmed


def _scores(one: Fitted, references: Sequence[Templates], probes: Sequence[Windows]) -> Array:
    templates = [own[one.label] for own in references]
    return score_probes(one.matcher, templates, probes, one.label, one.pooling)


def _normalisation_cohorts(
    one: Fitted, claims: Sequence[Claim], peers: Peers
) -> tuple[list[Templates], list[Array]]:
    """For each claim, the other people whose references were recorded most like it.

    Returns:
        Those references that are not claimed themselves, and each claim's cohort as positions in
        the claims followed by those.
    """
    others: list[Templates] = []
    positions, cohorts = {id(own): i for i, (_, own) in enumerate(claims)}, []
    for name, own in claims:
        measures, nearest = conditions_of(own).get(one.label), []
        if one.known and measures is not None and one.label in (roster := peers.roster).people:
            distances = one.known.distances(measures, roster.measures[one.label])
            order = np.argsort(distances, kind="stable")[: MOST_PEERS + 1]
            names = [other for i in order if (other := roster.people[one.label][i]) != name]
            nearest = [other for other in peers.fetch(names[:MOST_PEERS]) if one.label in other]
        for other in nearest:
            if id(other) not in positions:
                positions[id(other)] = len(claims) + len(others)
                others.append(other)
        cohorts.append(np.array([positions[id(other)] for other in nearest], dtype=int))
    return others, cohorts


def _calibrate(
    one: Fitted,
    scores: Array | None,
    cohorts: list[Array],
    references: Sequence[Templates],
    probes: Sequence[Windows],
    crowd: int,
) -> tuple[Array, Array, Array]:
    """The only call of the calibration.

    Args:
        one: The modality.
        scores: Probes x references; None if the templates cannot be read.
        cohorts: For each reference claimed, the columns of its normalisation cohort.
        references: Those claimed, and then the rest of the cohorts.
        probes: What the front end made of each sample.
        crowd: How many people the cohorts were chosen from.

    Returns:
        Probes x references claimed: the amount to take off each score, whether the pair cannot be
        compared at all, and advice for the claimant.
    """
    known, label, shape = one.known, one.label, (len(probes), len(cohorts))
    if known is None:
        return np.zeros(shape), np.zeros(shape, bool), np.full(shape, "", object)
    measured = known.measure(one.modality, [usable(probe, label) for probe in probes])
    kept = stacked([conditions_of(r).get(label) for r in references], known.centres_.shape[1])
    both, count = known.place(np.vstack([measured, kept])), len(probes)
    placings = Placing(*(p[:count] for p in both)), Placing(*(p[count:] for p in both))
    own = np.array([as_reference(r).self_match.get(label, (0, 0)) for r in references[: shape[1]]])
    scores = np.full(shape, np.inf) if scores is None else scores
    penalty, advice = run_checks(
        Batch(known, scores, cohorts, *placings, own, one.simulated, crowd)
    )
    return penalty, ~np.isfinite(penalty), advice


def _forgeries(
    one: Fitted, references: Sequence[Templates], probes: Sequence[Windows]
) -> tuple[Array, dict[tuple[int, int], Windows]]:
    """Probes x references: which are forged, and what is left of those that are so in part.

    Someone else's real signal can hide forged windows in the mean, so those must not add to a
    match.
    """
    if one.detector is None:
        return np.zeros((len(probes), len(references)), bool), {}
    enrolled = [as_reference(own).forgery_scores.get(one.label, np.nan) for own in references]
    windows = [usable(probe, one.label) for probe in probes]
    trimmed: dict[tuple[int, int], Windows] = {}
    for row, own in enumerate(windows):
        if len(own) > 1:
            real = ~one.detector.detect([[window] for window in own], enrolled)
            for column in np.flatnonzero(real.any(axis=0) & ~real.all(axis=0)).tolist():
                trimmed[row, column] = {one.label: [*compress(own, real[:, column])]}
    return one.detector.detect(windows, enrolled), trimmed
