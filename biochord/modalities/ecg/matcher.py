"""What the default ECG matcher adds to PLDA: either way up, any pulse, and views of a beat."""

from collections.abc import Mapping, Sequence
from typing import Self, cast

import numpy as np

from biochord.arrays import Array, mean_of
from biochord.component import clone
from biochord.matching.base import Ids, Samples, Template, Values, VectorMatcher
from biochord.modalities.ecg.features import rate_corrected

MIRRORED = "mirrored"
"""The key under which a doubtful window also holds its features the other way up."""

WEIGHTS = {
    "qrs": 1.0,
    "notches": 1.0,
    "slopes": 1.0,
    "area": 1.0,
    "waves": 1.0,
    "to_t": 0.7,
    "sizes": 0.4,
}
"""Each view's share in the score. Only "sizes" depends on the sensor's gain."""

# Parts of a row of the block "cycle". The baseline is the level between P and QRS.
_SHAPE, _TIMING = slice(0, 150), slice(150, None)
_P, _BASELINE, _T = slice(0, 36), slice(30, 38), slice(65, 150)
# In a slope of unit length, values above 1 / this count by their logarithm.
_QRS_SQUEEZE, _CYCLE_SQUEEZE = 30, 100
_AREA_TIMING = 0.5  # The weight of the timing in the view "area".
_LEAST_LENGTH = 1e-6


class _Wrapper(VectorMatcher):
    """Hands each sample's `_blocks` to an inner matcher."""

    needs = "native"

    def __init__(self, matcher: VectorMatcher) -> None:
        self.matcher = matcher

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.matcher_ = clone(self.matcher).fit(self._blocks(samples), people, sessions)
        return self

    def embed(self, samples: Samples) -> Array:
        return self.matcher_.embed(self._blocks(samples))

    def enroll(self, samples: Samples) -> Template:
        return self.matcher_.enroll(self._blocks(samples))

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        return self.matcher_.compare(templates, self._blocks(probes))

    def _blocks(self, samples: Samples) -> Samples:
        return samples


class EitherWayUp(_Wrapper):
    """Gives a doubtful probe the better of its two scores. The threshold is set on such scores.

    Args:
        matcher: Reads blocks by name, and so passes over `MIRRORED`.
    """

    def enroll(self, samples: Samples) -> Template:
        """The windows are first turned to agree with one of them, a clear one if there is any."""
        doubtful = _mirrors(samples)
        if not doubtful:
            return self.matcher_.enroll(samples)
        clear = [sample for row, sample in enumerate(samples) if row not in doubtful]
        model, turned = [self.matcher_.enroll(clear or samples[:1])], list(samples)
        for row, mirror in doubtful.items():
            both = [samples[row], mirror]
            turned[row] = both[int(self.matcher_.compare(model, both).argmax())]
        return self.matcher_.enroll(turned)

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        doubtful = _mirrors(probes)
        scores = self.matcher_.compare(templates, [*probes, *doubtful.values()])
        rows = list(doubtful)
        scores[rows] = np.maximum(scores[rows], scores[len(probes) :])
        return scores[: len(probes)]


def _mirrors(samples: Samples) -> dict[int, Values]:
    blocks = cast("Sequence[Mapping[str, Values]]", samples)
    return {row: sample[MIRRORED] for row, sample in enumerate(blocks) if MIRRORED in sample}


class RateCorrected(_Wrapper):
    """Gives a matcher one lead's "registered" or "shape" blocks, `rate_corrected`."""

    def _blocks(self, samples: Samples) -> Samples:
        return [rate_corrected(one) for one in cast("Sequence[Mapping[str, Array]]", samples)]


class BeatViews(_Wrapper):
    """Gives a matcher the `views` of one lead's "registered" blocks, beside the blocks themselves.

    The views are made here and not by the modality, so the features that a store has kept serve
    a model that is fitted anew.

    Args:
        matcher: Reads blocks by name, such as `BlockScores`.
    """

    def _blocks(self, samples: Samples) -> Samples:
        return [{**one, **views(one)} for one in cast("Sequence[Mapping[str, Array]]", samples)]


def views(blocks: Mapping[str, Array]) -> dict[str, Array]:
    """Six more blocks, each beats x features.

    R holds most of a beat's energy, and its height is what another day changes most. So no view
    lets it set both the scale and the distance:

    - "notches" and "slopes": the slope of the QRS complex and of the cycle, compressed so that
      where the trace turns counts for more than how steeply it runs.
    - "area": the cycle's running sum, in which the slow waves weigh as much as R.
    - "waves": P and T without the QRS complex. Both of these end with the timing.
    - "to_t": the cycle in units of its T wave.
    - "sizes": the logarithms of the QRS size, and of that times the share of P and T in the cycle.
    """
    # The family "shape" has no size, and no matcher reads its "sizes".
    cycle, qrs = blocks["cycle"], blocks["qrs"]
    size = blocks["size"] if "size" in blocks else np.zeros_like(qrs[:, :1])
    shape, timing = cycle[:, _SHAPE], cycle[:, _TIMING]
    waves = np.concatenate([shape[:, _P], shape[:, _T]], axis=1)
    waves -= mean_of(shape[:, _BASELINE], 1)[:, None]
    share, area = _length(waves), shape.cumsum(axis=1)
    area -= mean_of(area, 1)[:, None]
    return {
        "notches": _squeezed_slope(qrs, _QRS_SQUEEZE),
        "slopes": _squeezed_slope(shape, _CYCLE_SQUEEZE),
        "area": np.concatenate([area / _length(area), _AREA_TIMING * timing], axis=1),
        "waves": np.concatenate([waves / share, timing], axis=1),
        "to_t": shape / _length(shape[:, _T]),
        "sizes": np.concatenate([size, size + np.log(share)], axis=1),
    }


def _length(rows: Array) -> Array:
    lengths: Array = np.sqrt(np.vecdot(rows, rows)[:, None] + _LEAST_LENGTH**2)
    return lengths


def _squeezed_slope(rows: Array, squeeze: float) -> Array:
    slope = rows[:, 1:] - rows[:, :-1]
    squeezed = np.arcsinh(slope * (squeeze / _length(slope)))
    unit: Array = squeezed / _length(squeezed)
    return unit
