"""The matchers for band profiles: of any montage, and of two twin electrodes."""

import zlib
from typing import Literal, Self

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.matching.base import Ids, Matcher, Samples, Values, VectorMatcher, mean_vectors
from biochord.matching.blocks import block
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.rows import evenly, group_by_person
from biochord.matching.whitening import WhitenedCosine, remove_group_means

_BAND_SHRINKAGE = 0.05
# Windows x features that a fit reads, which bounds its time and the size of the model.
_BUDGET = 4_000_000
_LEAST_WINDOWS, _MOST_WINDOWS, _LEAST_EACH = 200, 1500, 4

_PAIR_SHRINKAGE = 0.2
# Extra weight on the offsets between sessions, since more windows do not average them away.
_SESSION_WEIGHT = 1.5


class ProfileCosine(VectorMatcher):
    """Whitened cosine on band profiles, given as the blocks "profile" and "known".

    Each feature is standardised and put through arsinh, so that no outlier decides. Then the
    bands are decorrelated by their within-person covariance, pooled over all columns, which even
    a small background estimates well. `WhitenedCosine` does the rest. Unknown columns are zero in
    the result, so a fault that two people share adds nothing to their score.

    Args:
        fill: Put noise there instead, seeded by the window. Vectors that are zero in the same
            places agree more by chance, so only a caller that corrects for this may turn it off.

    Attributes:
        mean_: The background's mean, (bands, columns); `gain_` is 1 / its spread.
        weight_: 1 / the within-person spread after arsinh, (bands, columns).
        mixing_: What decorrelates the bands, (bands, bands).
        whitening_: The fitted `WhitenedCosine`.
    """

    needs = "native"

    def __init__(self, *, fill: bool = True) -> None:
        self.fill = fill

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        samples, people = condensed(samples, people)
        profiles, known = _stacked(samples)
        self.mean_ = _known_mean(profiles, known)
        spread = np.sqrt(_known_mean((profiles - self.mean_) ** 2, known))
        self.gain_ = _inverse(spread)
        squashed = self._squashed(profiles, known)

        residuals = squashed.reshape(len(samples), -1).copy()
        remove_group_means(residuals, np.unique(people, return_inverse=True)[1])
        # With one window from each person, the spread between people is all there is.
        residuals = residuals.reshape(squashed.shape) if residuals.any() else squashed.copy()
        self.weight_ = _inverse(np.sqrt(_known_mean(residuals**2, known)))
        residuals *= self.weight_
        variances, axes = np.linalg.eigh((residuals @ residuals.mT).sum(axis=0))
        variances = np.maximum(variances, 0) + _BAND_SHRINKAGE * variances.mean() + 1e-9
        self.mixing_ = (axes * np.sqrt(variances.mean() / variances)) @ axes.T
        self.whitening_ = WhitenedCosine(standardize=False).fit(list(self._mixed(squashed)), people)
        return self

    def embed(self, samples: Samples) -> Array:
        profiles, known = _stacked(samples)
        white = self.whitening_.whiten(self._mixed(self._squashed(profiles, known)))
        for index in np.flatnonzero(~known.all(axis=(1, 2))):
            row, seen = white[index].reshape(profiles.shape[1:]), known[index, 0]
            chance = np.random.default_rng(zlib.crc32(profiles[index]))
            row[:, ~seen] = chance.normal(0, self.fill * row[:, seen].std(), row[:, ~seen].shape)
        return unit_length(white)

    def mask(self, samples: Samples) -> Array | None:
        return None if self.fill else np.array(block(samples, "known"), dtype=bool)[:, 0]

    def _squashed(self, profiles: Array, known: Array) -> Array:
        squashed: Array = np.arcsinh((profiles - self.mean_) * self.gain_) * known
        return squashed

    def _mixed(self, squashed: Array) -> Array:
        mixed: Array = self.mixing_ @ (squashed * self.weight_)
        return mixed.reshape(len(squashed), -1)


class MirroredCohort(CohortNorm):
    """`CohortNorm` on band profiles, with each background person's mirror image as one more.

    Heads are nearly symmetric, so swapping left and right gives another plausible person. What is
    swapped is the difference from the mean, since a reference on one side is not symmetric.

    Args:
        matcher: As for `CohortNorm`, and so are `method`, `top` and `size`.
        mirror: The order and the signs of the swapped columns; None adds nobody.
        condense: Fit on `condensed` windows, as wide profiles need. That loses their sessions.
    """

    def __init__(
        self,
        matcher: Matcher,
        mirror: tuple[list[int], list[int]] | None = None,
        *,
        method: Literal["z", "t", "s"] = "s",
        top: float | None = None,
        size: int = 200,
        condense: bool = True,
    ) -> None:
        super().__init__(matcher, method, top=top, size=size)
        self.mirror = mirror
        self.condense = condense

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        if self.condense:
            (samples, people), sessions = condensed(samples, people), None
        if self.mirror is not None:
            order, signs = self.mirror
            profiles, known = _stacked(samples)
            mean = _known_mean(profiles, known)
            images = mean + (profiles - mean)[..., order] * np.array(signs, dtype=np.float32)
            samples = [*samples, *map(as_values, images, known[:, 0, order])]
            sessions = None if sessions is None else [*sessions, *sessions]
            people = [f"{side} {person}" for side in ("real", "mirrored") for person in people]
        super().fit(samples, people, sessions)
        if isinstance(self.matcher_, ProfileCosine):
            self.matcher_.set_params(fill=False)  # The mask corrects for it, and rejects fewer.
        return self


def as_values(profile: Array, known: Array) -> Values:
    """A bands x columns profile and its known columns, as the matchers here take them."""
    return {"profile": profile.reshape(1, -1), "known": known.reshape(1, -1)}


def condensed(samples: Samples, people: Ids) -> tuple[list[Values], list[str]]:
    """As many windows as a fit can afford. A person's surplus is averaged into its neighbours."""
    width = np.size(np.asarray(block(samples[:1], "profile")))
    most = int(np.clip(_BUDGET // width, _LEAST_WINDOWS, _MOST_WINDOWS))
    groups = evenly(group_by_person(samples, people), most // _LEAST_EACH)
    kept = [_merged(own, most // len(groups)) for own in groups]
    owners = [str(number) for number, own in enumerate(kept) for _ in own]
    return [sample for own in kept for sample in own], owners


def _merged(own: list[Values], most: int) -> list[Values]:
    if len(own) <= most:
        return own
    runs = zip(*(np.array_split(part, most) for part in _stacked(own)), strict=True)
    return [as_values(_known_mean(profiles, known), known.max(axis=0)) for profiles, known in runs]


def _stacked(samples: Samples) -> tuple[Array, Array]:
    """Windows x bands x columns, and windows x 1 x columns."""
    known = np.array(block(samples, "known"), dtype=bool).reshape(len(samples), 1, -1)
    profiles = np.array(block(samples, "profile"), dtype=np.float32)
    return profiles.reshape(len(samples), -1, known.shape[-1]), known


def _known_mean(values: Array, known: Array) -> Array:
    share = (known[:, 0] / np.maximum(known[:, 0].sum(axis=0), 1)).astype(np.float32)
    mean: Array = np.einsum("wbc,wc->bc", values, share)
    return mean


def _inverse(spread: Array) -> Array:
    """1 / spread, and 0 for a feature that never varied."""
    return 1 / np.where(spread > 1e-5, spread, np.inf)


class PairCosine(VectorMatcher):
    """Whitened cosine on a `pair_profile`, which damps most what changes between sessions.

    Attributes:
        mean_: The mean person, (features,).
        axes_: The map that whitens, (features, features).
    """

    needs = "native"

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        rows = mean_vectors(block(samples, "profile")).astype(np.float64)
        owner = np.unique(people, return_inverse=True)[1]
        session = np.unique(people if sessions is None else sessions, return_inverse=True)[1]
        visit = np.unique(owner * len(rows) + session, return_inverse=True)[1]
        residuals = rows.copy()
        self.mean_ = remove_group_means(residuals, owner)[0].mean(axis=0)
        if not residuals.any():
            # With one window from each person, the spread between people is all there is.
            residuals = rows - self.mean_
        offsets = remove_group_means(residuals.copy(), visit)[0][visit]
        within = residuals.T @ residuals + _SESSION_WEIGHT * offsets.T @ offsets
        spread = np.sqrt(within.diagonal()) + 1e-9
        variances, axes = np.linalg.eigh(within / np.outer(spread, spread))
        variances = (1 - _PAIR_SHRINKAGE) * variances + _PAIR_SHRINKAGE
        self.axes_ = axes / np.sqrt(variances) @ axes.T / spread[:, None]
        return self

    def embed(self, samples: Samples) -> Array:
        white = (mean_vectors(block(samples, "profile")) - self.mean_) @ self.axes_
        return unit_length(white).astype(np.float32)
