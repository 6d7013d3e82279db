"""The checks that stand between a score and a decision.

A matcher takes whatever two recordings share for identity. Each check estimates how much of a score
may have another cause, and the threshold rises by the largest estimate. None ever lowers it.

Sizes here are in standard deviations of strangers' scores. They were chosen together on 15 public
cohorts, for the fewest strangers under trouble at a cost of 2% of clean genuine trials.
`examples/troubles.py` measures both.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from biochord.arrays import Array
from biochord.pipeline.calibration.batch import LEAST_ALIKE, LEAST_PENALTY, MOST_PEERS, ONSET, Batch

# How much faster than linearly the cost of suspicion grows beyond its onset.
_CURVE = 0.2
# With no peers, nothing can show what the measures miss, so half of this much less costs already.
_ALONE = 2.2
_PLAINLY_STRANGE = 4.0
# The most that suspicion costs where peers can show the rest, in gaps from strangers to owners.
# A pair that strangeness alone takes further is unusable.
_MOST_GAPS, _HEAVY_GAPS = 1.3, 0.5

# Deviations that no simulated person reaches: in the novelty of features, and in any measure. A
# change of rate reaches the lesser of those two.
_NOVEL, _PLAIN, _CHANGED = 5.5, 50.0, 12.0

_RIVALS = 8
# How far chance lifts the rivals, less this much for each unit of suspicion up to the onset.
_RIVALS_CHANCE, _RIVALS_SUSPICION = 0.92, 0.14
# The nearest of many people are also lookalikes: this much more for each doubling, up to a limit.
_RIVALS_CROWD, _RIVALS_MOST_CROWD = 0.08, 0.3
# Beyond chance the penalty climbs steeply, to a line that allows for peers who share nothing.
_RIVALS_CLIMB, _RIVALS_GAIN, _RIVALS_MARGIN = 2.7, 1.3, 0.6

_UNKNOWN = (
    "The recording and the enrolment share something that the system was not fitted on. Check the "
    "sensor, its contact and its settings, and enrol again. If it is a new kind of sensor, enrol "
    f"{LEAST_ALIKE + 1} or more people with it, or fit on people recorded with it."
)
_UNSEEN = "A starter allows for a sensor that it never saw, and takes a closer match. Record again."
_SIMULATED = (
    "The system was fitted on simulated people, and this recording is not like theirs. Fit it on "
    "real people."
)
LIKE_EVERYONE = (
    "The sample matches other enrolled people nearly as well. If this is common, either one "
    "person is enrolled under many ids, or the sensor is unlike the background's: then fit on "
    "people recorded with this one."
)


class Finding(NamedTuple):
    """Probes x references claimed: what to take off each score, with infinity for unusable."""

    penalty: Array
    reason: "Array | str"


def real_for_simulated(batch: Batch) -> Finding:
    """A model of made-up people knows nothing of real ones.

    A simulated probe that was tampered with looks real too. It may still match a simulated
    reference closely, which no real one does.
    """
    penalty, known = np.zeros(batch.suspicion.shape), batch.known
    if batch.simulated:
        claimed, logs = len(batch.peers), 2 * len(known.novelty_.lengths)
        real, changed = [], []
        for placing in (batch.probes, batch.references):
            sizes = np.abs(placing.deviations)
            novel = (sizes[:, :logs] > _NOVEL).any(axis=1) | placing.foreign
            real.append(novel | (sizes > _PLAIN).any(axis=1))
            changed.append(real[-1] | (sizes > _CHANGED).any(axis=1))
        penalty += changed[0][:, None] * known.spread_ / 2
        distant = ~(batch.scores[:, :claimed] > known.strangers_[-1] + known.spread_ / 2)
        penalty[distant & (real[0][:, None] | real[1][:claimed])] = known.gap_
        penalty[changed[0][:, None] & changed[1][:claimed]] = np.inf
    return Finding(penalty, _SIMULATED)


def known_trouble(batch: Batch) -> Finding:
    """What `fit` measured for the sensor or the trouble that both recordings seem to have."""
    known, chances, penalty = batch.known, batch.probes.chances, batch.raised
    reasons = [
        f"The recording and the enrolment look troubled ({trouble.partition(': ')[2]}), which "
        "makes strangers alike. Mend that, and enrol again."
        if trouble
        else "Strangers are more alike on this sensor, so it takes a closer match. Record again."
        for _, trouble in known.names_
    ]
    likeliest = (chances * known.raises_).argmax(axis=1)
    troubled = np.array([bool(trouble) for _, trouble in known.names_])[likeliest, None]
    penalty = np.where(troubled & _in_vain(batch, penalty), np.inf, penalty)
    return Finding(penalty, np.array(reasons, dtype=object)[likeliest, None])


def unknown_conditions(batch: Batch) -> Finding:
    """What conditions that `fit` never saw may add, or what the people who share them show."""
    known, suspicion = batch.known, batch.suspicion
    strange = batch.probes.strangeness.max(axis=1, keepdims=True) > _PLAINLY_STRANGE
    alone = np.array([len(peers) < 2 and not batch.simulated for peers in batch.peers])
    penalty = np.maximum(_cost(suspicion), LEAST_PENALTY * strange)
    penalty += alone * (suspicion - ONSET + _ALONE).clip(0, _ALONE) / 2
    most, plain = _MOST_GAPS * known.gap_, _cost(batch.strangeness) * known.spread_
    penalty = penalty * known.spread_ + batch.raised * (penalty > 0)
    penalty = np.where(alone, penalty, np.minimum(penalty, most))
    penalty[(plain > most) | _in_vain(batch, plain)] = np.inf
    penalty = np.where(np.isnan(batch.measured), penalty, batch.measured)
    return Finding(penalty, _SIMULATED if batch.simulated else _UNKNOWN)


def unseen_sensor(batch: Batch) -> Finding:
    """A starter's margin for a sensor that it never saw, which gives way to what peers show."""
    margin = batch.known.unseen_
    penalty = np.full(batch.suspicion.shape, margin or 0.0)
    for column, peers in enumerate(() if margin is None else batch.peers):
        shown = batch.tail_above_usual(column, peers) - penalty[:, column]
        penalty[:, column] += np.nan_to_num(shown) * len(peers) / (len(peers) + MOST_PEERS)
    # A trouble adds to what the sensor does, but the peers' scores show that already.
    troubles = batch.raised * [bool(margin) and len(p) < LEAST_ALIKE for p in batch.peers]
    return Finding(penalty.clip(0) + troubles, _UNSEEN)


def rivals(batch: Batch) -> Finding:
    """How much better than strangers should the probe's best matches among the peers score.

    That shows a shared cause which no measure of conditions does.
    """
    known = batch.known
    if all(len(peers) < 2 for peers in batch.peers):
        return Finding(np.zeros(1), LIKE_EVERYONE)
    excess, chance = np.full((2, len(batch.scores), len(batch.peers)), np.nan)
    for column, peers in enumerate(batch.peers):
        ranked, counts = batch.ranked(column, peers)
        # Blom's expected ranks, with the best one put back.
        percentiles = 100 - 100 * (np.arange(_RIVALS) + 1.625) / (counts[:, None] + 1.25)
        expected = np.interp(percentiles, np.arange(101), known.strangers_)
        above = ranked[:, :_RIVALS] - expected[:, : ranked.shape[1]]
        taken = np.minimum(counts, _RIVALS)
        excess[:, column] = np.nansum(above, axis=1) / np.where(taken, taken, np.nan)
        chance[:, column] = _RIVALS_CHANCE * np.sqrt(10 / np.minimum(counts + 1, 11))
    excess /= known.spread_
    chance += min(
        _RIVALS_CROWD * np.log2(max(batch.crowd / (MOST_PEERS + 1), 1)), _RIVALS_MOST_CROWD
    )
    chance -= _RIVALS_SUSPICION * batch.suspicion.clip(0, ONSET)
    penalty = np.minimum(_RIVALS_CLIMB * (excess - chance), _RIVALS_GAIN * excess + _RIVALS_MARGIN)
    penalty = np.where(np.isnan(batch.measured), np.fmax(penalty, 0), 0)
    return Finding(penalty * known.spread_, LIKE_EVERYONE)


CHECKS: tuple[Callable[[Batch], Finding], ...] = (
    real_for_simulated,
    known_trouble,
    unknown_conditions,
    unseen_sensor,
    rivals,
)
"""All that `evaluate`, `verify`, streams, the store and keys run."""


def run_checks(batch: Batch) -> tuple[Array, Array]:
    """Probes x references claimed: the largest penalty, and the reason that goes with it."""
    shape = (len(batch.scores), len(batch.peers))
    penalty, reasons = np.zeros(shape), np.full(shape, "", dtype=object)
    for check in CHECKS:
        finding = check(batch)
        np.copyto(reasons, np.array(finding.reason, dtype=object), where=finding.penalty > penalty)
        penalty = np.maximum(penalty, finding.penalty)
    return penalty, reasons


def _in_vain(batch: Batch, penalty: Array) -> Array:
    """Where a heavy penalty leaves a stranger's score, so that it is better to say what to mend."""
    known, left = batch.known, batch.scores[:, : len(batch.peers)] - penalty
    in_vain: Array = (penalty > _HEAVY_GAPS * known.gap_) & (left < known.strangers_[99])
    return in_vain


def _cost(suspicion: Array) -> Array:
    excess: Array = (suspicion - ONSET).clip(0)
    return excess * (1 + _CURVE * excess)
