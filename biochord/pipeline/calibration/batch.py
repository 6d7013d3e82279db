"""One modality's comparisons with what is known of their conditions, as the checks read them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.pipeline.calibration.known_conditions import TAIL, KnownConditions, Placing

MOST_PEERS = 24
"""How many other enrolled people, the nearest in conditions, a probe is also compared with."""

ONSET = 3.4
"""The suspicion up to which a pair is taken for a usual one."""
LEAST_PENALTY = 0.1
"""In deviations of strangers' scores, for conditions that are plainly not the background's."""

# What each sign adds to the suspicion: strange features and a strange recording, then a reference
# whose windows match each other, and themselves, better than usual.
_STRANGENESS_WEIGHTS, _SELF_MATCH_WEIGHTS = np.array([0.7, 0.55]), np.array([0.8, 0.5])
# A recording can be very strange in a way that the features never see.
_MOST_STRANGENESS = np.array([np.inf, 10.0])
# What only one side has cannot raise a score. It counts this much, since a measure is rough.
_ONE_SIDED = 1.3
# A pair of single windows shows less of a trouble than a whole enrolment does.
_ENROLMENT_GAIN = 1.4

LEAST_ALIKE = 4
"""The fewest peers who can calibrate unknown conditions."""
_USUAL_DEVIATION = 1.5
_SAME_DIRECTION, _SAME_SIZE = 0.6, 0.35
_PRIOR_PEERS = 4


@dataclass(frozen=True)
class Batch:
    """One modality's comparisons, as the checks get them.

    Attributes:
        known: What the background taught.
        scores: Probes x references. Those claimed come first, and the rest are only peers.
        peers: For each reference claimed, the columns of its peers.
        probes: The probes' conditions.
        references: The references' conditions.
        self_match: References claimed x 2, as `KnownConditions.self_match` gives them.
        simulated: Whether the background was.
        crowd: How many people the peers were chosen from.
    """

    known: KnownConditions
    scores: Array
    peers: list[Array]
    probes: Placing
    references: Placing
    self_match: Array
    simulated: bool
    crowd: int = 0

    @cached_property
    def raised(self) -> Array:
        """Probes x references claimed: what the known conditions that they share add to a score."""
        others = self.references.chances[: len(self.peers)]
        raised: Array = _ENROLMENT_GAIN * self.probes.chances * self.known.raises_ @ others.T
        return raised

    @cached_property
    def strangeness(self) -> Array:
        """Probes x references claimed: how strange both of them are."""
        own = self.probes.strangeness[:, None]
        other = self.references.strangeness[None, : len(self.peers)]
        shared = np.minimum(np.maximum(own, other), np.minimum(own, other).clip(0) + _ONE_SIDED)
        signs: Array = shared.clip(0, _MOST_STRANGENESS) @ _STRANGENESS_WEIGHTS
        return signs * self.known.trust_

    @cached_property
    def suspicion(self) -> Array:
        """With the reference's self-match: all signs that they share more than a person."""
        signs: Array = self.self_match @ _SELF_MATCH_WEIGHTS * self.known.trust_
        return self.strangeness + signs

    @cached_property
    def measured(self) -> Array:
        """For suspect pairs, the penalty that peers with the same conditions show; else NaN."""
        measured, suspect = np.full(self.suspicion.shape, np.nan), self.suspicion > ONSET
        if self.simulated or not suspect.any():
            return measured
        odd = self.references.deviations
        odd = odd - odd.clip(-_USUAL_DEVIATION, _USUAL_DEVIATION)
        for column in np.flatnonzero(suspect.any(axis=0)).tolist():
            peers = self.peers[column]
            if len(alike := peers[_alike(odd[column], odd[peers])]) >= LEAST_ALIKE:
                measured[:, column] = self.tail_above_usual(column, alike)
        measured[~suspect] = np.nan
        return measured.clip(LEAST_PENALTY * self.known.spread_)

    def tail_above_usual(self, column: int, peers: Array) -> Array:
        """For each probe, how much higher than usual the tail of its scores against these is."""
        known, (ranked, counts) = self.known, self.ranked(column, peers)
        counts = np.where(counts >= LEAST_ALIKE - 1, counts, np.nan)
        mean = np.nansum(ranked, axis=1) / counts
        ratio = np.nansum((ranked - mean[:, None]) ** 2, axis=1) / (counts - 1) / known.spread_**2
        trust = (counts - 1) / (counts - 1 + _PRIOR_PEERS)
        # Towards the usual variance. A large shared part squeezes bounded scores together.
        ratio = np.where(ratio < 1, ratio**trust, 1 + trust * (ratio - 1))
        spread = known.spread_ * np.sqrt(ratio * (1 + 1 / counts))
        higher: Array = mean + TAIL * spread - (known.strangers_.mean() + TAIL * known.spread_)
        return higher

    def ranked(self, column: int, peers: Array) -> tuple[Array, Array]:
        """Each probe's scores against peers, best first with NaN last, and their number.

        The best is left out, since it may be the probe's own person. So are copies of the claim.
        """
        scores = self.scores[:, peers]
        copies = np.abs(scores - self.scores[:, [column]]) < 1e-4 * self.known.spread_
        ranked = -np.sort(np.where(copies, np.nan, -scores), axis=1)[:, 1:]
        return ranked, np.isfinite(ranked).sum(axis=1)


def _alike(odd: Array, others: Array) -> Array:
    """Which others are odd in the same way, and about as much."""
    size, sizes = np.linalg.norm(odd), np.linalg.norm(others, axis=1)
    same = unit_length(others) @ unit_length(odd) > _SAME_DIRECTION
    alike: Array = same & (np.minimum(size, sizes) > _SAME_SIZE * np.maximum(size, sizes))
    return alike
