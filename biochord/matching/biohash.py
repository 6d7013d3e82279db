"""Cancellable templates: the signs of secret random projections."""

import hmac
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Self

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.component import Range, clone
from biochord.errors import InputError, UnusableError
from biochord.matching.base import NO_FEATURES, Ids, Matcher, Samples, Template, VectorMatcher
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.distinctive import Distinctive
from biochord.matching.tokens import TOKEN_BYTES, Projection, random_bytes

SALT_BYTES = 16
# Bounds the memory of the rebuilt vectors, however many people are enrolled.
_BATCH = 512


@dataclass(eq=False, repr=False)
class BioHash(Matcher):
    """Keeps only the signs of random projections of the enrolled vector, so it can be revoked.

    A template is a fresh random salt and the signs b = sign(P x). The directions P come from the
    token HMAC(secret, salt), and `fit` draws the secret. So templates alone cannot be linked or
    inverted, but with the fitted model they can: keep it as secret as a key, as a `Store` does.

    A probe y is projected with the claimed person's token, so every error rate is that of a
    stolen token. It is not cut to signs: sqrt(pi / 2) mean(b * P y) estimates the cosine. Under
    `CohortNorm`, the statistics are worked out at each comparison and never kept. After Teoh, Ngo
    and Goh (2004).

    By default a template is 528 bytes. Fitting again revokes every template. `evaluate` draws its
    tokens from a fixed sequence, and so repeats exactly. No setting carries that into an enrolment.

    Protection spreads to every template of the same sensor. With
    `fusion=FeatureFusion(matcher=BioHash())` the members are protected too, and a protected member
    protects its fusion. Under score fusion, give each sensor its own `BioHash`. `BioHash` goes
    outermost. `BioHash(CohortNorm())` keeps no cohort statistics in a template;
    `CohortNorm(BioHash())` would, and is refused.

    Args:
        matcher: Gives the vectors; the modality's own if None. One that gives no vectors is
            replaced by `WhitenedCosine`.
        bits: How many signs; a multiple of 8. They add noise of 1.25 / sqrt(bits) to the cosine.

    Attributes:
        matcher_: The fitted matcher, whose vectors have `dimensions_` values.
        secret_: The 32 bytes from which every token comes.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> people = np.repeat(rng.normal(size=(22, 60)), 2, axis=0)
        >>> samples = list(people + 0.2 * rng.normal(size=people.shape))
        >>> matcher = BioHash().fit(samples[4:], [i // 2 for i in range(40)])
        >>> matcher.compare([matcher.enroll(samples[:1])], samples[1:3]).ravel() > 0.7
        array([ True, False])
    """

    protects = True
    only_embeds = True

    matcher: Matcher | None = None
    _: KW_ONLY
    bits: Annotated[int, Range(64, 1 << 16, whole=True)] = 4096

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        if self.bits % 8:
            raise InputError(f"bits must be a multiple of 8, got {self.bits!r}.")
        self.matcher_: VectorMatcher = _as_cosine(self.matcher).fit(samples, people, sessions)
        self.dimensions_ = self.matcher_.embed(samples[:1]).shape[1]
        self.secret_ = random_bytes(TOKEN_BYTES)
        return self

    def enroll(self, samples: Samples) -> Template:
        """The salt and the packed signs as one array of bytes, unrelated to any earlier one."""
        vector = unit_length(self.matcher_.embed(samples).mean(axis=0))
        if not np.linalg.norm(vector) > 0:
            raise UnusableError(NO_FEATURES)
        salt = np.frombuffer(random_bytes(SALT_BYTES), np.uint8)
        return np.append(salt, np.packbits(self._projection(salt).apply(vector)[: self.bits] > 0))

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        scores = []
        for start in range(0, len(templates), _BATCH):
            plain = [self.rebuild(template) for template in templates[start : start + _BATCH]]
            if isinstance(self.matcher_, CohortNorm):
                plain = [self.matcher_.with_z_norm(vector) for vector in plain]
            scores.append(self.matcher_.compare(plain, probes))
        return np.hstack(scores)

    def rebuild(self, template: Template) -> Array:
        """An unbiased estimate of the enrolled vector: what a holder of this model can learn."""
        expected = (SALT_BYTES + self.bits // 8,)
        if getattr(template, "shape", None) != expected or template.dtype != np.uint8:
            raise InputError(f"This is no BioHash template of {self.bits} bits; enrol again.")
        signs = 2.0 * np.unpackbits(template[SALT_BYTES:]) - 1
        weights = signs * np.sqrt(np.pi / 2) / self.bits
        return self._projection(template[:SALT_BYTES]).combine(weights)

    def _projection(self, salt: Array) -> Projection:
        token = hmac.digest(self.secret_, salt.tobytes(), "sha256")
        return Projection(token, self.dimensions_, int(self.bits))


def _as_cosine(matcher: Matcher | None) -> VectorMatcher:
    """An unfitted matcher that scores by cosine, under this one's cohort normalisation if any."""
    if not isinstance(matcher, CohortNorm):
        return Distinctive(matcher)
    normalised: CohortNorm = clone(matcher)
    if matcher.matcher is None or not matcher.matcher.cosine:
        normalised.set_params(matcher=Distinctive(matcher.matcher))
    return normalised
