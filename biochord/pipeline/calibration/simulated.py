"""The guard that keeps real recordings away from a model of simulated people."""

import numpy as np

from biochord.arrays import Array
from biochord.pipeline.calibration.constants import SENSOR_GAP
from biochord.pipeline.calibration.known_conditions import KnownConditions
from biochord.pipeline.front_end import REAL_MARK

SIMULATED = (
    "The system was fitted on simulated people, and this recording is not like theirs. Fit it on "
    "real people."
)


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
    real: Array = (distances > SENSOR_GAP).any(axis=1) | other_shape | marked
    return real
