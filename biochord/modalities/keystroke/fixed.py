"""Fixed text: timings by position, and their matcher."""

from collections.abc import Sequence

import numpy as np

from biochord.arrays import Array
from biochord.matching.base import Matcher, Template, Values, as_rows


class FixedText(Matcher):
    """A heavy-tailed distance to the enrolled log times."""

    def enroll(self, samples: Sequence[Values]) -> Template:
        return np.median([_logs(sample) for sample in samples], axis=0)

    def compare(self, templates: Sequence[Template], probes: Sequence[Values]) -> Array:
        return np.array(
            [
                [
                    -np.log1p(5 * abs(p - t)).mean() if len(p) == len(t) else np.nan
                    for t in templates
                ]
                for p in map(_logs, probes)
            ]
        )


def _logs(sample: Values) -> Array:
    return np.arcsinh(as_rows(sample)[0] / 0.05)
