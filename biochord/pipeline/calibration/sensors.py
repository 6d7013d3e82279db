"""Which of a background's samples share a sensor. Strangers on two sensors differ too easily."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from biochord.arrays import Array
from biochord.pipeline.calibration.constants import LEAST_PEOPLE, SENSOR_GAP
from biochord.pipeline.calibration.novelty import stacked
from biochord.pipeline.cohort.extraction import Extracted
from biochord.pipeline.front_end import usable


def find_sensors(background: Sequence[Extracted], label: str) -> list[str]:
    """A sensor for each sample: as the cohort names them, or else by clear gaps in conditions.

    Named sensors with too few people count as one.
    """
    people = np.array([sample.person for sample in background])
    users = Counter(sensor for sensor, _ in {(s.sensor, s.person) for s in background})
    if len(users) > 1:
        return [s.sensor if users[s.sensor] >= LEAST_PEOPLE else "" for s in background]

    sessions: dict[tuple[str, str], list[Array]] = {}
    for sample in background:
        own = sessions.setdefault((sample.person, sample.session), [])
        own += [w.conditions for w in usable(sample.windows, label) if len(w.conditions)]
    means = {key: np.mean(own, axis=0) for key, own in sessions.items() if own}
    if not means:
        return [""] * len(background)
    measures = np.nan_to_num(stacked(list(means.values()), max(map(len, means.values()))))
    # Among many people, a few odd ones are no sensor.
    least = max(LEAST_PEOPLE, len(set(people)) ** 0.5)
    groups = _groups(measures, np.array([person for person, _ in means]), least)
    found = dict(zip(means, groups, strict=True))
    return [found.get((sample.person, sample.session), groups[0]) for sample in background]


def _groups(measures: Array, people: Array, least: float) -> list[str]:
    """Cuts the rows in two at the clearest gap in any one measure, and then each part again."""
    count, order = len(measures), np.argsort(measures, axis=0)
    ranked = np.take_along_axis(measures, order, axis=0).astype(np.float64)
    below = np.arange(1, count)[:, None]
    moments = []
    for rows, size in ((ranked, below), (ranked[::-1], below)):
        mean = rows.cumsum(axis=0)[:-1] / size
        moments.append((mean, (rows**2).cumsum(axis=0)[:-1] / size - mean**2))
    (low, low_variance), (high, high_variance) = moments
    # Groups that are less than one step of a measure apart are never two sensors.
    variance = np.maximum(low_variance, high_variance[::-1]) + 1 / SENSOR_GAP**2
    apart = (high[::-1] - low) / np.sqrt(variance) * (np.minimum(below, count - below) >= least)
    apart *= np.diff(ranked, axis=0) ** 2 > variance
    if apart.size and apart.max() >= SENSOR_GAP:
        cut, column = np.unravel_index(apart.argmax(), apart.shape)
        upper = measures[:, column] > ranked[cut, column]
        if min(len(set(people[side])) for side in (upper, ~upper)) >= least:
            parts = [iter(_groups(measures[side], people[side], least)) for side in (~upper, upper)]
            return [f"{side}{next(parts[side])}" for side in upper.astype(int)]
    return [""] * count
