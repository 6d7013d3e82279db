"""Every number of the calibration that was set by hand. `fit` estimates the rest.

A "deviation" is a standard deviation: of clean impostor scores where a score is meant, and of
held-out clean recordings where a measure of conditions is.
"""

TAIL = 2.33
"""Deviations. The 99th percentile of a normal distribution, beyond which a value counts as rare."""

LEAST_PEOPLE = 5
"""People. Fewer have too few pairs to show what strangers score on their sensor."""

ENROLMENT_GAIN = 1.4
"""A factor. `fit` measures a shift on single windows, and a template's mean shows more of it."""

COHORT_CHANCE = 0.8
"""Deviations. A clean cohort shows a shift this large by chance, so a smaller one is ignored."""

NOVELTY_ONSET = 4.0
"""Deviations. Few clean pairs are more novel: the highest onset, and where outliers are cut off."""

LONE_ONSET = 1.5
"""Deviations. The lowest onset. It applies where no cohort could show a subtle trouble."""

NOVELTY_SCALE = 3.5
"""Deviations. The novelty score of a trouble that lifts impostor scores by about one deviation."""

MOST_NOVELTY = 2.0
"""Multiples of d-prime. A shift this large already turns away all but the closest matches."""

UNUSABLE_NOVELTY = 12.0
"""Deviations. Features this far from the usual may hold nothing of a person."""

ENOUGH_PEOPLE = 16
"""People. A smaller background shows too little of what is usual, so novelty counts for less."""

LEAST_UNIT = 0.7
"""Deviations. The least unit of novelty, so that a very even background makes no trifle novel."""

SENSOR_GAP = 6.0
"""Deviations. Two groups of people this far apart in one measure are taken for two sensors."""
