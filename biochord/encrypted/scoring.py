"""Scores that are one dot product, and which sums of them the key holder gets to see."""

import contextlib
from collections.abc import Sequence
from typing import cast

import numpy as np

from biochord.arrays import Array
from biochord.authenticator import Authenticator, as_authenticator
from biochord.component import clone
from biochord.errors import InputError
from biochord.fusion.calibrated_rule import CalibratedRule, LastScore
from biochord.fusion.feature import OnVectors
from biochord.fusion.score import Sum, WeightedSum
from biochord.fusion.trials import Assessed
from biochord.matching.base import Matcher, Template, Values, VectorMatcher
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.distinctive import Distinctive
from biochord.modalities.base import Modality
from biochord.modalities.hooks import make_matcher
from biochord.pipeline.scoring import asks_protection
from biochord.pipeline.wording import JOINT

_LINEAR_RULES = (WeightedSum, Sum, LastScore)
_LINEAR_NORMALISERS = ("none", "z", "min-max", "median-mad", "llr")


def prepare(auth: Authenticator) -> Authenticator:
    """An unfitted copy whose scores can be computed under encryption.

    A matcher whose score is one dot product stays as it is: a cosine, or `CohortNorm` around one.
    Any other gives its vectors to `Distinctive`, whose cosine needs no cohort. So `fit` sets the
    threshold on the very scoring that is encrypted, and `evaluate` measures it in the clear.

    Raises:
        InputError: A modality gives no vectors.
    """
    made = clone(as_authenticator(auth))
    front_end, _ = made.plan()
    if JOINT in front_end.joints:
        # The members are gated and checked, but only the joint score is encrypted.
        joint = front_end.joints[JOINT]
        own = joint.with_members(front_end.modalities)
        return made.set_params(fusion=joint.set_params(matcher=_bilinear_matcher(JOINT, own)))
    return made.set_params(
        modalities={
            label: modality.set_params(matcher=_bilinear_matcher(label, modality))
            for label, modality in front_end.modalities.items()
        }
    )


def encrypted_labels(auth: Authenticator) -> list[str]:
    """The modalities of a fitted authenticator whose templates are encrypted."""
    front_end = auth.front_end_
    labels = [JOINT] if front_end.joints else front_end.labels
    for label in labels:
        _check_vectors(label, front_end.modalities_[label])
        if not _is_bilinear(auth.model_.matchers_[label]):
            raise InputError(
                f"The {label} score is not one dot product, so it cannot be encrypted. Fit "
                "`encrypted.prepare(auth)` instead, on background people of your own."
            )
    return labels


def template_terms(matcher: Matcher, template: Template) -> Array:
    """The vector that stands for a template."""
    if isinstance(matcher, OnVectors):
        return template_terms(matcher.matcher_, template)
    return cast("VectorMatcher", matcher).template_terms(template).astype(float)


def probe_terms(matcher: Matcher, windows: Sequence[Values]) -> Array:
    """The vector whose product with a template's is the mean score of these windows."""
    if isinstance(matcher, OnVectors):
        return probe_terms(matcher.matcher_, list(matcher.embedder_.embed(windows)[:, None]))
    terms: Array = cast("VectorMatcher", matcher).probe_terms(windows).mean(axis=0, dtype=float)
    return terms


def plan_sums(calibration: CalibratedRule, present: Array, trial: Assessed) -> tuple[Array, Array]:
    """The fewest sums on which the rule decides as it would on every score.

    A linear rule needs only the weighted mean: put in place of each score, that fuses to the same
    value. Other rules need each score, and so does a veto when a modality is in doubt.

    Returns:
        The weights as sums x modalities, and for each modality its sum, or -1 if it has none.
    """
    rule = calibration.rule_
    # A forgery has no penalty: it is rejected whatever it scores, and must not stand out here.
    spoiled = (trial.unusable | calibration.doubts(trial.penalty))[0, present].any()
    if type(rule) in _LINEAR_RULES and rule.normalise in _LINEAR_NORMALISERS and not spoiled:
        steps = np.where(present, np.eye(len(present) + 1, len(present), -1), np.nan)
        fused = rule.fuse(steps, trial.quality)
        if (slopes := fused[1:] - fused[0]).sum() > 0:
            return slopes[None] / slopes.sum(), np.where(present, 0, -1)
    return np.eye(len(present))[present], np.where(present, present.cumsum() - 1, -1)


def _bilinear_matcher(label: str, modality: Modality) -> Matcher | None:
    # A default matcher may read what `configure` settles. `encrypted_labels` then checks it.
    with contextlib.suppress(AttributeError):
        _check_vectors(label, modality)
        if _is_bilinear(make_matcher(modality)):
            return modality.matcher
    return Distinctive(modality.matcher)


def _is_bilinear(matcher: Matcher) -> bool:
    inner = matcher.matcher if isinstance(matcher, OnVectors) else matcher
    return isinstance(inner, VectorMatcher) and inner.bilinear


def _check_vectors(label: str, modality: Modality) -> None:
    if asks_protection(modality):
        raise InputError(f"Encryption takes the place of BioHash, so leave that out of {label}.")
    inner: Matcher | None = make_matcher(modality)
    while isinstance(inner, CohortNorm | Distinctive | OnVectors):
        inner = inner.matcher
    if inner is not None and not isinstance(inner, VectorMatcher):
        raise InputError(
            f"{label} is scored by {type(inner).__name__}, which gives no vector to encrypt. Give "
            "it a vector matcher, as in matcher=WhitenedCosine(), or leave it out."
        )
