"""Fitting the matchers, making templates, and scoring probes against them."""

import contextlib
import zlib
from collections.abc import Container, Mapping, Sequence

import numpy as np

from biochord.arrays import Array
from biochord.component import clone, parts_of
from biochord.decision import Refusal
from biochord.errors import InputError, PluginError, UnusableError
from biochord.fusion.feature import OnVectors
from biochord.matching.base import Matcher, Template, Values, VectorMatcher, arrays_in
from biochord.matching.biohash import BioHash
from biochord.matching.rows import evenly, group_by_person
from biochord.modalities.base import Modality
from biochord.modalities.hooks import make_matcher, sensors_of
from biochord.pipeline.cohort.extraction import Extracted
from biochord.pipeline.front_end import RANDOM, Windows, usable, usable_values, why_unusable
from biochord.pipeline.pooling import Pooling, one_by_one


def make_matchers(modalities: Mapping[str, Modality]) -> dict[str, Matcher]:
    """Unfitted matchers by label. `BioHash` covers all that share a sensor with a protected one."""
    matchers = {label: make_matcher(modality) for label, modality in modalities.items()}
    covered: set[str] = set()
    # Each pass can reach further sensors, through a joint modality.
    for _ in modalities:
        for modality in modalities.values():
            if asks_protection(modality) or covered.intersection(modality.sources):
                covered.update(modality.sources)
    return {
        label: _protected(matcher, label) if covered & set(modalities[label].sources) else matcher
        for label, matcher in matchers.items()
    }


def asks_protection(modality: Modality) -> bool:
    """Whether a protecting matcher stands anywhere in this modality or its members."""
    return any(_holds_protection(make_matcher(part)) for part in {modality, *sensors_of(modality)})


def protects(matcher: Matcher) -> bool:
    """Whether this matcher's templates are protected."""
    return (matcher.matcher if isinstance(matcher, OnVectors) else matcher).protects


def _holds_protection(matcher: Matcher) -> bool:
    return any(isinstance(part, Matcher) and part.protects for part in parts_of(matcher))


def _protected(matcher: Matcher, label: str) -> Matcher:
    if protects(matcher):
        return matcher
    if _holds_protection(matcher):
        raise InputError(
            f"{label} has BioHash inside {type(matcher).__name__}, which could keep unprotected "
            "data beside it. Put BioHash outermost, as in BioHash(CohortNorm())."
        )
    return BioHash(matcher)


# Windows in one call of a matcher, to bound its memory.
_BATCH_WINDOWS = 512
# Windows of an enrolment that `self_scores` compares with each other.
_SELF_COMPARED = 4
# A matcher is fitted on one troubled copy for so many features, and on at least so many copies.
_FEATURES_PER_COPY, _LEAST_COPIES = 6, 24


def fit_matchers(
    unfitted: Mapping[str, Matcher], background: Sequence[Extracted], troubles: Container[str] = ()
) -> dict[str, Matcher]:
    """A copy of each matcher, fitted on these samples and their copies under these troubles."""
    matchers = {}
    for label, matcher in unfitted.items():
        rows = [
            (v, s.person, s.session) for s in background for v in usable_values(s.windows, label)
        ]
        if len({person for _, person, _ in rows}) < 2:
            reasons = [why_unusable(sample.windows, label) for sample in background]
            raise InputError(
                f"Too few background people have usable {label}. Most often: "
                f"{max(reasons, key=reasons.count)}"
            )
        # Each person's own samples stay last, for matchers that take the latest one.
        rows = sorted(_copies(background, label, troubles) + rows, key=lambda row: row[1])
        try:
            matchers[label] = clone(matcher).fit(*map(list, zip(*rows, strict=True)))
        except InputError as error:
            raise InputError(f"{label}: {error}") from error
        if fit_margin := getattr(matchers[label], "fit_margin", None):
            fit_margin(_with_forgeries(background, label))
    return matchers


def _with_forgeries(background: Sequence[Extracted], label: str) -> list[tuple[list[Values], ...]]:
    """For each person, the features of their own samples, and those of any forgeries of them."""
    return [
        (
            [v for s in own for v in usable_values(s.windows, label)],
            [v for s in own for attack in s.attacks for v in usable_values(attack, label)],
        )
        for own in group_by_person(background, [sample.person for sample in background])
    ]


def _copies(
    background: Sequence[Extracted], label: str, troubles: Container[str]
) -> list[tuple[Values, str, str]]:
    """Troubled copies to fit on, each standing for a session of its own.

    Each copy costs a matcher a direction of its features, so their number follows the features'.
    """
    declared: dict[tuple[str, str], list[Values]] = {}
    drawn: list[tuple[Values, str, str]] = []
    for sample in background:
        for trouble, windows in sample.copies:
            values = usable_values(windows, label)
            if values and trouble in troubles:
                declared.setdefault((sample.person, trouble), []).extend(values)
            elif values and trouble.startswith(RANDOM):
                drawn.append((values[0], sample.person, f"{trouble} {len(drawn)}"))
    draws = {key: zlib.crc32(" ".join(key).encode()) for key in declared}
    rows = [(own[draws[key] % len(own)], *key) for key, own in declared.items()]
    widths = (sum(block.shape[-1] for block in arrays_in(row[0])) for row in rows + drawn)
    room = max(min(widths, default=0) // _FEATURES_PER_COPY, _LEAST_COPIES)
    kept = set(sorted(draws, key=lambda key: draws[key] // 2)[:room])
    # Declared troubles are the likelier, so random ones get the room that is left. A single
    # channel has few ways to go wrong, so there a few more are affordable, and worth it.
    drawn.sort(key=lambda row: zlib.crc32(" ".join(row[1:]).encode()))
    least = 0 if any(": channel" in row[2] for row in drawn) else _LEAST_COPIES // 2
    return [row for row in rows if row[1:] in kept] + drawn[: max(room - len(kept), least)]


def make_templates(
    matchers: Mapping[str, Matcher], windows: Windows
) -> tuple[dict[str, Template], dict[str, Refusal]]:
    """One person's templates by label, and the reason for each that could not be made."""
    templates, reasons = {}, {}
    for label, matcher in matchers.items():
        try:
            if reason := why_unusable(windows, label):
                raise UnusableError(reason)
            templates[label] = matcher.enroll(usable_values(windows, label))
        except UnusableError as error:
            reasons[label] = error.refusal
    return templates, reasons


def score_probes(
    matcher: Matcher,
    templates: Sequence[Template],
    probes: Sequence[Windows],
    label: str,
    pooling: Pooling | None = None,
) -> Array:
    """Probes x templates: each probe's usable windows pooled, or else their mean score.

    A probe that has none scores NaN.
    """
    pools = [(pooling.pools if pooling else one_by_one)(usable(p, label)) for p in probes]
    flat = [pool.values for own in pools for pool in own]
    if not flat or not len(templates):
        return np.full((len(probes), len(templates)), np.nan)
    batches = [flat[i : i + _BATCH_WINDOWS] for i in range(0, len(flat), _BATCH_WINDOWS)]
    scores = np.concatenate([matcher.compare(templates, b) for b in batches], dtype=np.float64)
    if scores.shape != (len(flat), len(templates)):
        raise PluginError(f"The {label} matcher must give probes x templates, got {scores.shape}.")
    scores[np.isinf(scores)] = np.nan
    if all([pool[1:] for pool in own] == [(1, 0)] for own in pools):
        return scores
    gains, offsets = np.array([pool[1:] for own in pools for pool in own]).T
    scores = scores * gains[:, None] + offsets[:, None]
    parts = np.split(scores, np.cumsum([len(own) for own in pools])[:-1])
    return np.array([p.sum(axis=0) if len(p) else np.full(len(templates), np.nan) for p in parts])


def self_scores(matcher: Matcher, windows: Sequence[Values]) -> Array:
    """How well a few of a person's windows match each other, and themselves; NaN if unknown.

    What all recordings of a sensor share raises these as it raises a stranger's score. They are
    left unknown for a matcher without vectors, which may have to train for each.
    """
    few, known = evenly(windows, _SELF_COMPARED), np.full(2, np.nan)
    if few and (isinstance(matcher, VectorMatcher) or matcher.protects):
        with contextlib.suppress(UnusableError):
            scores = matcher.compare([matcher.enroll([window]) for window in few], few)
            own = scores.diagonal()
            # The same recording given twice says nothing.
            pairs = scores[np.isfinite(scores) & ~np.isclose(scores, own[:, None], rtol=1e-3)]
            known[:] = pairs.mean() if len(pairs) else np.nan, own.mean()
    return known


def mean_quality(probe: Windows, label: str) -> float:
    """The mean quality of the usable windows; NaN if there are none."""
    qualities = [features.quality for features in usable(probe, label)]
    return sum(qualities) / len(qualities) if qualities else np.nan
