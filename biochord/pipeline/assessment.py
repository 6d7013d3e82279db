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
from biochord.pipeline.calibration import terms
from biochord.pipeline.calibration.known_conditions import KnownConditions
from biochord.pipeline.calibration.novelty import stacked
from biochord.pipeline.forgery_detector import ForgeryDetector
from biochord.pipeline.front_end import Windows, usable, why_unusable
from biochord.pipeline.gallery import Gallery, Peers, Templates, as_reference, conditions_of
from biochord.pipeline.pooling import Pooling
from biochord.pipeline.scoring import mean_quality, protects, score_probes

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
    known: KnownConditions | None = None
    detector: ForgeryDetector | None = None
    pooling: Pooling | None = None
    simulated: bool = False
    guarded: bool = False

    def machine_made(self, probe: Windows) -> bool:
        """Whether the gate has shown this probe to be a forgery."""
        return self.guarded and why_unusable(probe, self.label).cause == Cause.FORGERY

    def margin(self, share: float) -> float:
        """How much higher a score must be for only this share of the passing strangers to pass.

        The tail of their scores is taken to go on falling as it does from 10% of them to 1%.
        """
        if self.known is None:
            return 0.0
        # Coarse scores may tie all through that tail.
        step = self.known.impostor_tail - self.known.strangers_[90] or self.known.spread_
        return float(-np.log10(share) * step)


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
    shape = (len(probes), len(claims), len(modalities))
    peers = Gallery() if peers is None else peers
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
    scores = np.full((len(probes), len(claims)), np.nan)
    present = np.array([[bool(usable(probe, label))] for probe in probes])
    if scored:
        scores = _scores(one, claimed, probes)
        present = ~np.isnan(scores)
    penalty, unusable, advice = _calibrate(one, claims, probes, scores, peers)
    forged, trimmed = _forgeries(one, claimed, probes)
    cause = np.where(penalty > 0, Cause.CONDITIONS.code, 0)
    for (row, column), rest in trimmed.items() if scored else ():
        added = scores[row, column] - _scores(one, [claimed[column]], [rest]).item()
        if added > 0 and not unusable[row, column]:
            penalty[row, column] += added
            cause[row, column], advice[row, column] = 0, ""
    cause[forged], cause[unusable] = Cause.FORGERY.code, Cause.UNUSABLE.code
    # Advice would teach the forger.
    advice[forged & ~unusable] = ""
    penalty = np.where(present & ~forged & ~unusable, penalty, 0)
    return scores, penalty, cause * present, advice, trimmed


def _scores(one: Fitted, references: Sequence[Templates], probes: Sequence[Windows]) -> Array:
    templates = [own[one.label] for own in references]
    return score_probes(one.matcher, templates, probes, one.label, one.pooling)


def _calibrate(
    one: Fitted, claims: Sequence[Claim], probes: Sequence[Windows], scores: Array, peers: Peers
) -> tuple[Array, Array, Array]:
    """Probes x claims: the threshold shift, whether the pair is unusable, and what would help."""
    known, label, shape = one.known, one.label, scores.shape
    penalty, unusable, advice = np.zeros(shape), np.zeros(shape, bool), np.full(shape, "", object)
    if known is None:
        return penalty, unusable, advice
    references, cohorts = _normalisation_cohorts(one, known, claims, peers)
    every = scores
    if others := references[len(claims) :]:
        # Apart, so that not even the rounding of a claim's score depends on who else is enrolled.
        every = np.hstack([scores, _scores(one, others, probes)])
    measured = known.measure(one.modality, [usable(probe, label) for probe in probes])
    kept = stacked([conditions_of(r).get(label) for r in references], measured.shape[1])
    self_match = np.array([_self_match(reference, label) for reference in references])
    placed = known.place(np.concatenate([kept, measured]))
    probing = placed.rows(slice(len(kept), None))
    for column, (members, alike) in enumerate(cohorts):
        rows = [column, *members]
        given = probing, placed.rows(rows), self_match[rows], every[:, members]
        shift = terms.threshold_shift(known, *given, alike=alike)
        penalty[:, column], unusable[:, column], advice[:, column] = shift
    if one.simulated:
        least, real = terms.keep_real_out(known, measured, kept[: len(claims)], scores)
        penalty, unusable = np.maximum(penalty, least), unusable | real
        advice[real | (least > 0)] = terms.SIMULATED
    return penalty, unusable, advice


def _normalisation_cohorts(
    one: Fitted, known: KnownConditions, claims: Sequence[Claim], peers: Peers
) -> tuple[list[Templates], list[terms.Cohort]]:
    """The references claimed and then all others needed, and each claim's cohort among them."""
    label, references, cohorts = one.label, [own for _, own in claims], []
    positions = {id(own): i for i, own in enumerate(references)}
    people = np.array(peers.roster.people.get(label, []), object)
    for name, own in claims:
        members, alike, others = [], False, np.flatnonzero(people != name)
        if len(others) and (measures := conditions_of(own).get(label)) is not None:
            given = measures, _self_match(own, label), peers.roster.measures[label][others]
            rows, alike = terms.choose_cohort(known, *given, coarse=protects(one.matcher))
            members = [r for r in peers.fetch(people[others[rows]].tolist()) if label in r]
        for member in members:
            if positions.setdefault(id(member), len(references)) == len(references):
                references.append(member)
        cohorts.append(
            terms.Cohort(np.array([positions[id(member)] for member in members], int), alike)
        )
    return references, cohorts


def _self_match(reference: Templates, label: str) -> Array:
    return np.asarray(as_reference(reference).self_match.get(label, (0.0, 0.0)))


def _forgeries(
    one: Fitted, references: Sequence[Templates], probes: Sequence[Windows]
) -> tuple[Array, dict[tuple[int, int], Windows]]:
    """Probes x references: which are forged, and what is left of those that are so in part.

    Real windows of anyone can outvote a few forged ones, so that the probe as a whole passes the
    detector. Whatever the forged ones add to its score must then be taken off.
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
