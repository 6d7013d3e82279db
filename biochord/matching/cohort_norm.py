"""Z-, T- and S-norm: scores measured against how the background people score."""

import contextlib
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal, Self

import numpy as np
from scipy.special import ndtri

from biochord.arrays import Array, unit_length
from biochord.component import Positive, Range, clone
from biochord.errors import InputError, UnusableError
from biochord.matching.base import Ids, Matcher, Samples, Template, Values, VectorMatcher
from biochord.matching.rows import evenly, group_by_person
from biochord.matching.whitening import WhitenedCosine

# The shares of the template's and of the probe's normalised score.
_SHARES = {"z": (1.0, 0.0), "t": (0.0, 1.0), "s": (0.5, 0.5)}
_LEAST_PEOPLE, _LEAST_TOP = 3, 5  # Fewer scores give no usable standard deviation.
_PRIOR_WEIGHT = 4  # In people: how much the cohort's usual statistics count beside a row's own.
_PRIOR_PEOPLE = 12  # Whose scores give those usual statistics, where comparing is slow.


@dataclass(eq=False, repr=False)
class CohortNorm(VectorMatcher):
    """Normalises any matcher's score s to (s - mean) / standard deviation of impostor scores.

    Z-norm takes the two statistics from the template against the cohort, T-norm from the probe
    against the cohort, and S-norm is the mean of both. The cohort is the background people.

    The best cohort score is always left out, since an enrolled person may be in the cohort. The
    variance, and the top scores' excess over the mean, are shrunk towards the cohort's usual ones,
    as if those came from four more people. The mean is not: the matcher was fitted on the cohort,
    so the level of their scores among themselves says little about new people.

    The result is then mapped by one straight line, such that normally distributed impostor scores
    would have mean 0 and spread 1 whatever `top` and the cohort's size. So a threshold set by
    cross-fitting, on smaller cohorts, holds for the whole one. Around a cosine, the score also
    allows for the matcher's `mask`: it is shrunk where probe and template lack the same values.

    It needs at least six background people. Z-norm is worked out once, at enrolment, and T-norm at
    each attempt. Around a cosine, identification stays one product with the stacked templates.

    Args:
        matcher: The matcher to wrap; the modality's own if None.
            `embed` works if it is a `VectorMatcher`.
        method: "z", "t" or "s".
        top: Use only the closest cohort people (adaptive norm): a count, or a share below 1.
            At least five are used.
        size: The most people to keep in the cohort.

    Attributes:
        matcher_: The fitted matcher.
        templates_: The cohort's templates; for a cosine, (people, dimensions).
        probes_: A sample of each of them, unless the matcher is a cosine.
        z_prior_: A template's usual excess and variance, and `t_prior_` a probe's.
        normal_: The centre and variance that standard normal scores would give.

    Examples:
        >>> from biochord.matching import WhitenedCosine
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(22, 30)), 2, axis=0)
        >>> samples = list(people + 0.2 * rng.normal(size=people.shape))
        >>> matcher = CohortNorm(WhitenedCosine()).fit(samples[4:], [i // 2 for i in range(40)])
        >>> matcher.compare([matcher.enroll(samples[:1])], samples[1:3]).ravel() > 4
        array([ True, False])
    """

    matcher: Matcher | None = None
    method: Literal["z", "t", "s"] = "s"
    _: KW_ONLY
    top: Positive | None = None
    size: Annotated[int, Range(_LEAST_PEOPLE, whole=True)] = 200

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        inner = WhitenedCosine() if self.matcher is None else clone(self.matcher)
        self.matcher_: Matcher = inner.fit(samples, people, sessions)
        templates, probes = self._enrol_cohort(evenly(group_by_person(samples, people), self.size))
        if len(templates) < _LEAST_PEOPLE:
            raise InputError(
                f"Cohort normalisation needs {_LEAST_PEOPLE} background people who can enrol, got "
                f"{len(templates)}. Cross-fitting holds out a third, so fit on six or more."
            )
        # Blom's expected order statistics stand for a cohort of standard normal scores.
        normal = ndtri((np.arange(len(templates)) + 0.625) / (len(templates) + 0.25))
        mean, _, excess, variance = self._moments(normal[None])[:, 0]
        self.normal_ = (float(mean + excess), float(variance))
        if self.matcher_.cosine:
            self.templates_: Sequence[Template] | Array = np.array(templates, dtype=np.float32)
            among = self.templates_ @ self.templates_.T
            self.z_prior_ = self.t_prior_ = self._prior(among)
        else:
            self.templates_, self.probes_ = templates, probes
            compare = self.matcher_.compare
            self.z_prior_ = self._prior(compare(evenly(templates, _PRIOR_PEOPLE), probes).T)
            self.t_prior_ = self._prior(compare(templates, evenly(probes, _PRIOR_PEOPLE)))
        return self

    def embed(self, samples: Samples) -> Array:
        if not isinstance(self.matcher_, VectorMatcher):
            raise InputError(
                f"{type(self.matcher_).__name__} gives no vector of fixed length. "
                "Use a vector matcher, such as WhitenedCosine."
            )
        return self.matcher_.embed(samples)

    def enroll(self, samples: Samples) -> Template:
        """The inner template with its gain and offset; for a cosine, all in one float32 vector."""
        return self.with_z_norm(self.matcher_.enroll(samples))

    def with_z_norm(self, inner: Template) -> Template:
        """What `enroll` gives, from a template of the inner matcher."""
        if self.matcher_.cosine:
            cohort = inner[None] @ np.asarray(self.templates_).T
        else:
            cohort = self.matcher_.compare([inner], self.probes_).T
        line = self._norm(cohort, self.z_prior_, _SHARES[self.method][0])[0]
        return np.append(inner, line).astype(np.float32) if self.matcher_.cosine else (inner, line)

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        if self.matcher_.cosine:
            stacked, vectors = np.asarray(templates), self.embed(probes)
            raw, lines = (stacked[:, :-2] @ vectors.T).T, stacked[:, -2:]
            cohort = vectors @ np.asarray(self.templates_).T
        else:
            inner = [template for template, _ in templates]
            lines = np.array([line for _, line in templates])
            both = self.matcher_.compare([*inner, *self.templates_], probes)
            raw, cohort = both[:, : len(inner)], both[:, len(inner) :]
        own = self._norm(cohort, self.t_prior_, _SHARES[self.method][1]).astype(lines.dtype)
        scores: Array = raw * (lines[:, 0] + own[:, :1])
        scores -= lines[:, 1]
        scores -= own[:, 1:]
        if self.matcher_.cosine and isinstance(self.matcher_, VectorMatcher):
            _allow_for_gaps(scores, stacked[:, :-2], self.matcher_.mask(probes))
        return scores

    @property
    def bilinear(self) -> bool:
        """Around a cosine without a mask, unless a subclass has a score of its own."""
        inner = WhitenedCosine() if self.matcher is None else self.matcher
        unmasked = isinstance(inner, VectorMatcher) and type(inner).mask is VectorMatcher.mask
        return unmasked and inner.cosine and type(self).compare is CohortNorm.compare

    def template_terms(self, template: Template) -> Array:
        """For a vector v with its gain g and offset o: (g v, v, o, 1)."""
        vector, (gain, offset) = template[:-2], template[-2:]
        return np.concatenate([gain * vector, vector, [offset, 1]])

    def probe_terms(self, probes: Samples) -> Array:
        """For each vector p with its gain g and offset o: (p, g p, -1, -o)."""
        vectors = self.embed(probes)
        cohort = vectors @ np.asarray(self.templates_).T
        gain, offset = np.hsplit(self._norm(cohort, self.t_prior_, _SHARES[self.method][1]), 2)
        return np.hstack([vectors, gain * vectors, -np.ones_like(offset), -offset])

    def _enrol_cohort(self, people: list[list[Values]]) -> tuple[list[Template], list[Values]]:
        """The template and the last sample of each person who can enrol."""
        inner, templates, probes = self.matcher_, [], []
        if isinstance(inner, VectorMatcher) and type(inner).enroll is VectorMatcher.enroll:
            # One large product is several times as fast as one for each person.
            with contextlib.suppress(UnusableError):
                vectors = inner.embed([sample for own in people for sample in own])
                parts = np.split(vectors, np.cumsum([len(own) for own in people])[:-1])
                return [unit_length(p.mean(axis=0)) for p in parts], [own[-1] for own in people]
        for own in people:
            with contextlib.suppress(UnusableError):
                templates.append(inner.enroll(own))
                probes.append(own[-1])
        return templates, probes

    def _moments(self, cohort: Array) -> Array:
        """Per row of cohort scores: the mean, and the top ones' count, excess and variance."""
        others = ranked_impostors(cohort)
        wanted = others.shape[1] if self.top is None else self.top
        wanted = wanted * others.shape[1] if wanted < 1 else wanted
        _, mean, _ = _finite_moments(others)
        count, top_mean, variance = _finite_moments(others[:, : max(round(wanted), _LEAST_TOP)])
        return np.array([mean, count, top_mean - mean, variance])

    def _prior(self, cohort: Array) -> tuple[float, float]:
        # Each row holds the person's own score too, unless too few would be left without it.
        strangers = ranked_impostors(cohort) if cohort.shape[1] > _LEAST_TOP else cohort
        _, count, excess, variance = self._moments(strangers)
        total = max(count.sum(), 1)
        # Without any spread, as from a classifier that gives all strangers 0, keep the scale.
        return float(count @ excess / total), float(count @ variance / total) or 1.0

    def _norm(self, cohort: Array, prior: tuple[float, float], share: float) -> Array:
        """Rows of (gain, offset), so that gain * s - offset is this side's part of the score."""
        if not share:
            return np.zeros((len(cohort), 2))
        mean, count, excess, variance = self._moments(cohort)
        weight = count / (count + _PRIOR_WEIGHT)
        centre = np.where(count > 0, mean, np.nan) + weight * excess + (1 - weight) * prior[0]
        gain = share * np.sqrt(self.normal_[1] / (weight * variance + (1 - weight) * prior[1]))
        return np.column_stack([gain, gain * centre - share * self.normal_[0]])


def _allow_for_gaps(scores: Array, vectors: Array, mask: Array | None) -> None:
    """Shrink scores, in place, where probe and template lack the same columns.

    If a probe knows a share p of the columns, and a share e of the template's energy lies in
    them, a stranger's score spreads sqrt(e / p) times as widely as usual.
    """
    if mask is None or not (partial := ~mask.all(axis=1)).any():
        return
    known = mask[partial].astype(np.float32)
    columns = vectors.reshape(len(vectors), -1, mask.shape[1])
    energy = np.einsum("tbc,tbc->tc", columns, columns)
    inside, share = known @ energy.T / energy.sum(axis=1), known.mean(axis=1, keepdims=True)
    scores[partial] *= np.sqrt(share / np.maximum(inside, share))


def ranked_impostors(scores: Array) -> Array:
    """Each row of cohort scores in falling order, less the best, which may be the person's own."""
    return -np.sort(-scores.astype(np.float64), axis=1)[:, 1:]


def _finite_moments(scores: Array) -> tuple[Array, Array, Array]:
    finite = np.isfinite(scores)
    count = finite.sum(axis=1)
    mean = scores.sum(axis=1, where=finite) / np.maximum(count, 1)
    variance = ((scores - mean[:, None]) ** 2).sum(axis=1, where=finite) / np.maximum(count, 1)
    return count, mean, variance
