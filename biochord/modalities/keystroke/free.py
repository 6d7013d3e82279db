"""The matcher for free text, with its tables of how each key and pair changes the times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from biochord.arrays import Array
from biochord.component import Positive, Share
from biochord.decision import Cause
from biochord.errors import InputError, UnusableError
from biochord.matching.base import Ids, Samples, Template, VectorMatcher, mean_vectors
from biochord.matching.blocks import block
from biochord.matching.cohort_norm import ranked_impostors
from biochord.matching.plda import PLDA
from biochord.matching.rows import evenly, group_by_person, join_probes, mean_per_probe
from biochord.modalities.keystroke.gate import KEY_NUMBERS, typing_style

_LEAST_PAIRS = 150
_LEAST_DIFFERENT_PAIRS = 80
_PERSON_SHRINKAGE = 6  # In presses, as for `fit_table`.
_BACKGROUND_SHRINKAGE = 15
_STYLE_WEIGHT = 0.025
_COHORT_SIZE = 100
_TOP = 5  # The background people closest to a probe, whose mean score normalises it.

Table: TypeAlias = tuple[Array, Array]
"""Sorted codes of first keys, second keys and pairs, and each one's effect on the times."""

_ROUNDS = 3
# What was typed only once tells little about the person, and most about the text.
_LEAST_SEEN = 2


@dataclass(eq=False, repr=False, kw_only=True)
class FreeText(VectorMatcher):
    """Two likelihood ratios on what is left of the times after the background's key effects.

    The *pattern* asks whether the person's own table of keys and key pairs predicts the probe
    better than no table. The *style* asks the same of the probe's quantiles, spreads and
    correlations, by `PLDA`. Both use Student-t densities. The score of the closest background
    people is taken off their sum. `embed` gives the style alone, which tells nothing of the text.

    A template holds no order, no counts and nothing typed only once. Enrolment needs 150 key
    pairs, 80 of them different (about four sentences), so that its table does not spell them out.

    Args:
        cohort_share: How much of the closest background people's score is taken off. All of it
            suits users whose language or keyboard is not the background's.
        style_shrinkage: The style's `PLDA` shrinkage. More of it suits such users too.

    Attributes:
        table_: The background's effects of keys and pairs; `scale_` is the spread left, (4,).
        style_: The fitted `PLDA`.
        cohort_: The templates of at most 100 background people.
    """

    needs = "native"

    cohort_share: Share = 0.5
    style_shrinkage: Positive = 0.1

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        groups = group_by_person(samples, people)
        pairs = [join_probes(block(own, "pairs"))[0] for own in groups]
        codes = key_codes(np.concatenate(pairs))
        if len(groups) < 2 or not _hides_text(codes):
            raise InputError(
                "Free text needs two or more background people who typed varied text. "
                'For a password or one phrase, use Keystroke(text="fixed").'
            )
        times = np.concatenate([rows[:, 2:] - np.median(rows[:, 2:], axis=0) for rows in pairs])
        self.table_ = fit_table(codes, times, _BACKGROUND_SHRINKAGE)
        self.scale_ = 1.2 * np.median(np.abs(times - look_up(self.table_, codes)), axis=0) + 0.01
        typed = [self._read(own) for own in groups]
        self.style_ = PLDA(score="axes", shrinkage=self.style_shrinkage)
        self.style_.fit([styles for _, _, styles in typed], list(dict.fromkeys(people)))
        self.cohort_ = [
            self._template(*own) for own in evenly(typed, _COHORT_SIZE) if _hides_text(own[0])
        ]
        return self

    def embed(self, samples: Samples) -> Array:
        return self.style_.embed(list(self._read(samples)[2]))

    def enroll(self, samples: Samples) -> Template:
        codes, times, styles = self._read(samples)
        if not _hides_text(codes):
            # In a sentence, about every second pair is one that was not typed before.
            new = _LEAST_DIFFERENT_PAIRS - len(np.unique(codes[2]))
            raise UnusableError(
                f"Enrolling free text needs {_LEAST_PAIRS} key pairs, {_LEAST_DIFFERENT_PAIRS} of "
                f"them different; type about {max(_LEAST_PAIRS - codes.shape[1], 2 * new)} more "
                "keys, in different sentences.",
                Cause.TOO_LITTLE,
            )
        return self._template(codes, times, styles)

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        codes, times, styles = self._read(probes)
        centred, counts = join_probes([rows - np.median(rows, axis=0) for rows in times])
        anyones = surprise(centred / self.scale_)

        def pattern(template: Template) -> Array:
            expected = look_up(template["table"], codes)
            expected = expected - mean_per_probe(expected, counts).repeat(counts, axis=0)
            gains = anyones - surprise((centred - expected) / self.scale_)
            return np.asarray(mean_per_probe(gains, counts).mean(axis=1))

        everyone = [*templates, *self.cohort_]
        scores = np.column_stack([pattern(each) for each in everyone])
        scores += _STYLE_WEIGHT * self._compare_style(everyone, styles)
        closest = ranked_impostors(scores[:, len(templates) :])[:, :_TOP]
        usual = closest.sum(axis=1, keepdims=True) / _TOP
        normalised: Array = scores[:, : len(templates)] - self.cohort_share * usual
        return normalised

    def _template(self, codes: Array, times: list[Array], styles: Array) -> Template:
        table = fit_table(codes, np.concatenate(times), _PERSON_SHRINKAGE)
        return {"table": table} | self._enroll_style(styles)

    def _enroll_style(self, styles: Array) -> dict[str, Array]:
        return {"style": self.style_.enroll([styles])}

    def _compare_style(self, templates: Sequence[Template], styles: Array) -> Array:
        return self.style_.compare([template["style"] for template in templates], list(styles))

    def _read(self, samples: Samples) -> tuple[Array, list[Array], Array]:
        """All key codes, then each sample's times less the background's effects, and its style."""
        pairs, counts = join_probes(block(samples, "pairs"))
        codes = key_codes(pairs)
        times = np.split(pairs[:, 2:] - look_up(self.table_, codes), counts.cumsum()[:-1])
        residual_styles = np.array([typing_style(rows) for rows in times], dtype=np.float64)
        return codes, times, np.hstack([mean_vectors(block(samples, "style")), residual_styles])


def surprise(z: Array) -> Array:
    """Minus the log density of Student's t with four degrees of freedom, up to a constant."""
    surprise: Array = 2.5 * np.log1p(z**2 / 4)
    return surprise


def _hides_text(codes: Array) -> bool:
    return codes.shape[1] >= _LEAST_PAIRS and len(np.unique(codes[2])) >= _LEAST_DIFFERENT_PAIRS


def key_codes(pairs: Array) -> Array:
    """For rows of `times_by_pair`, the codes of the first key, second key and pair (3 x rows)."""
    first, second = pairs[:, :2].astype(np.int32).T
    return np.array([first * KEY_NUMBERS, second, first * KEY_NUMBERS + second])


def fit_table(codes: Array, times: Array, shrinkage: float) -> Table:
    """Fit times = level + first key + second key + pair by ridge backfitting.

    Each effect is shrunk as if `shrinkage` more presses had shown none, so a rare pair falls back
    on its keys, and a rare key on the level. Student-t weights keep hesitations from counting.
    """
    known, index, counts = np.unique(codes, return_inverse=True, return_counts=True)
    effects = np.zeros((len(known), times.shape[1]))
    for column, effect in zip(times.T, effects.T, strict=True):
        residuals, weights = column - np.median(column), np.ones(len(column))
        for _ in range(_ROUNDS):
            for rows in index.reshape(codes.shape):
                partial = residuals + effect[rows]
                total = np.bincount(rows, weights * partial)
                effect[rows] = (total / (np.bincount(rows, weights) + shrinkage))[rows]
                residuals = partial - effect[rows]
            spread = 1.48 * np.median(np.abs(residuals)) + 0.01
            weights = 5 / (4 + (residuals / spread) ** 2)
            residuals -= np.average(residuals, weights=weights)
    kept = counts >= _LEAST_SEEN
    return known[kept], effects[kept].astype(np.float32)


def look_up(table: Table, codes: Array) -> Array:
    """The summed effects for each row (rows x times). Unknown keys and pairs have none."""
    known, effects = table
    places = np.minimum(np.searchsorted(known, codes), len(known) - 1)
    summed: Array = (effects[places] * (known[places] == codes)[..., None]).sum(axis=0)
    return summed
