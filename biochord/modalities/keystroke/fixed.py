"""The matcher for a fixed text, such as a password."""

from collections import Counter
from collections.abc import Sequence
from statistics import mode
from typing import Self

import numpy as np
from scipy.special import logsumexp

from biochord.arrays import Array, unit_length
from biochord.component import Count
from biochord.errors import InputError
from biochord.matching.base import Ids, Samples, Template, Values, VectorMatcher, as_rows
from biochord.matching.rows import evenly, group_by_person
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.keystroke.gate import check_repetitions

# Each of these is for hold, down-down and up-down times. Times are compressed by
# arcsinh(t / knee): a logarithm above the knee, and defined for overlapping keys too.
_KNEES = np.array([0.025, 0.05, 0.2], dtype=np.float32)
_OWN_SPREADS = np.array([0.11, 0.18, 0.11], dtype=np.float32)
_STRANGER_SPREADS = np.array([0.42, 0.72, 0.54], dtype=np.float32)
_WEIGHTS = np.array([1.7, 1.0, 1.0], dtype=np.float32)
# Practice shortens the gaps between keys, so being early counts less than being late.
_EARLY = np.array([1.0, 0.75, 0.75], dtype=np.float32)

_PRIOR_REPETITIONS = 8  # The usual spread counts as this many entries beside a person's own.
_STRANGER_WEIGHT = 0.7  # Of the distance to an even rhythm, in the score.
_LOOSENESS_WEIGHT = 0.3  # Of the log spread, so that loose templates accept no more strangers.
_RECENCY = 25  # Entries after which an older one weighs 1 / e.
_SOFTNESS = 0.1  # The temperature of the soft minimum over entries.
_TEXT_SHARE = 0.6  # The correlation of a typist's rhythm with the one that the text imposes.
_MOST_COMPARED = 24
# This over the number of keys is taken off: strangers match short texts by luck more often.
_SHORTNESS = 2.4


class FixedText(VectorMatcher):
    """A heavy-tailed distance to the recent repetitions, against a stranger of the same pace.

    With z a log time's difference from an enrolled repetition, in units of the person's own
    spread, the distance is the mean of log(1 + z^2): one hesitation costs little. The score is
    minus a soft minimum over the repetitions, plus the same kind of distance to an even rhythm,
    so that matching what is peculiar to the person counts most.

    A person's model holds only their own times, by position, so one repetition can enrol and
    everyone can have their own text. A probe of another length gets NaN, unless the background
    people had texts of different lengths too: then it stands in for a stranger's try at the text.
    `embed`, for feature fusion and protection, suits only a text that everyone shares.

    Args:
        memory: How many of the latest repetitions a template keeps; newer ones weigh more.
        one_text: Whether the background is known to share a text. If not, its rhythms tell.

    Attributes:
        own_texts_: Whether the background's texts differed in length.
        advantage_: What knowing the text adds to a stranger's score, if the background's texts were
            equally long but differed. The threshold allows for it.
        length_: The usual number of times, 3 keys - 2.
        cosine_: The fitted `WhitenedCosine` that embeds.

    Examples:
        >>> entry = np.array([0.1, 0.08, 0.12, 0.2, 0.4, 0.1, 0.32])
        >>> matcher = FixedText()
        >>> scores = matcher.compare([matcher.enroll([entry])], [1.05 * entry, 2 * entry])
        >>> scores.ravel() > -1
        array([ True, False])
    """

    needs = "native"
    own_texts_ = False

    def __init__(self, *, memory: Count = 80, one_text: bool = False) -> None:
        self.memory = memory
        self.one_text = one_text

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        entries = [_repetitions(own) for own in group_by_person(samples, people)]
        lengths = Counter(len(own[0]) for own in entries)
        self.own_texts_ = max(lengths.values()) < 0.8 * lengths.total()
        self.length_ = lengths.most_common(1)[0][0]
        if not (self.one_text or self.own_texts_):
            self.advantage_ = _advantage([own for own in entries if len(own[0]) == self.length_])
        self.cosine_ = WhitenedCosine().fit(self._vectors(samples), people)
        return self

    def embed(self, samples: Samples) -> Array:
        if self.own_texts_:
            raise InputError(
                "Texts of different lengths give no common vector. Have everyone type one "
                "phrase, or fuse keystrokes by score and leave them unprotected by BioHash or keys."
            )
        return self.cosine_.embed(self._vectors(samples))

    def enroll(self, samples: Samples) -> Template:
        """The latest repetitions' compressed times. Entries of an odd length are left out."""
        times = _repetitions(samples)[-self.memory :]
        check_repetitions(np.sinh(times) * _KNEES[_kinds(times.shape[1])])
        return times

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        rows = [_compress(as_rows(probe).mean(axis=0)) for probe in probes]
        lengths = np.array([len(row) for row in rows])
        scores = np.full((len(probes), len(templates)), np.nan)
        for length in np.unique(lengths):
            chosen = np.flatnonzero(lengths == length)
            times = np.array([rows[i] for i in chosen])
            for column, template in enumerate(templates):
                if template.shape[1] == length:
                    scores[chosen, column] = _likeness(template, times)
                elif self.own_texts_:
                    scores[chosen, column] = _likeness(template, _stand_in(template, times))
        return scores

    def _vectors(self, samples: Samples) -> list[Values]:
        rows = [_compress(as_rows(sample).mean(axis=0)) for sample in samples]
        return [r if len(r) == self.length_ else r[_backwards(len(r), self.length_)] for r in rows]


def _kinds(length: int) -> Array:
    """0, 1 or 2 for each hold, down-down and up-down time in a vector of that length."""
    keys, rest = divmod(length + 2, 3)
    if rest or keys < 2:
        raise InputError(f"FixedText needs the 3 n - 2 times of n keys, got {length} values.")
    return np.repeat([0, 1, 2], [keys, keys - 1, keys - 1])


def _compress(seconds: Array) -> Array:
    return np.arcsinh(seconds / _KNEES[_kinds(len(seconds))], dtype=np.float32)


def _repetitions(samples: Samples) -> Array:
    rows = [row for sample in samples for row in as_rows(sample)]
    usual = mode(len(row) for row in reversed(rows))
    return np.array([_compress(row) for row in rows if len(row) == usual])


def _pace(times: Array) -> Array:
    """Each time replaced by the mean of its kind: an even rhythm at the same speed."""
    kinds = _kinds(times.shape[-1])
    return np.stack([times[..., kinds == k].mean(axis=-1) for k in range(3)], axis=-1)[..., kinds]


def _likeness(repetitions: Array, probes: Array) -> Array:
    count, kinds = len(repetitions), _kinds(probes.shape[1])
    weights, usual = _WEIGHTS[kinds] / _WEIGHTS[kinds].sum(), _OWN_SPREADS[kinds]
    centre = np.median(repetitions, axis=0)
    deviation = np.abs(repetitions - centre).sum(axis=0) / usual
    looseness = ((deviation + _PRIOR_REPETITIONS) / (count - 1 + _PRIOR_REPETITIONS)) ** 0.8

    z = (probes[:, None] - repetitions) / (usual * looseness)
    distances = np.log1p(np.maximum(z, -z * _EARLY[kinds]) ** 2) @ weights
    recency = np.exp(np.arange(count) / _RECENCY)
    nearness = _SOFTNESS * logsumexp(-distances / _SOFTNESS, b=recency / recency.sum(), axis=1)
    peculiarity = np.log1p(((probes - _pace(centre)) / _STRANGER_SPREADS[kinds]) ** 2) @ weights
    handicap = _LOOSENESS_WEIGHT * np.log(looseness) @ weights + _SHORTNESS / (kinds == 0).sum()
    score: Array = nearness + _STRANGER_WEIGHT * peculiarity - handicap
    return score


def _advantage(entries: Sequence[Array]) -> float:
    """People who type one text share much of its rhythm. If these do not, what would that add?"""
    entries = evenly(entries, _MOST_COMPARED)
    centres = np.array([np.median(own, axis=0) for own in entries])
    rhythms = unit_length(centres - _pace(centres))
    strangers = ~np.eye(len(entries), dtype=bool)
    if len(entries) < 3 or (rhythms @ rhythms.T)[strangers].mean() > _TEXT_SHARE**2 / 2:
        return 0.0
    probes = np.array([own[-1] for own in entries])
    blind = np.array([_likeness(own, probes) for own in entries])
    informed = np.array([_likeness(own, _stand_in(own, probes)) for own in entries])
    added = np.quantile(informed[strangers], 0.95) - np.quantile(blind[strangers], 0.95)
    return max(float(added), 0)


def _backwards(length: int, wanted: int) -> Array:
    """Indices that refit times to another length.

    They run backwards, so that the owner's text with a key more or less is just another text.
    """
    theirs, counts = _kinds(length), np.bincount(_kinds(wanted))
    return np.concatenate(
        [np.resize(np.flatnonzero(theirs == kind)[::-1], n) for kind, n in enumerate(counts)]
    )


def _stand_in(repetitions: Array, probes: Array) -> Array:
    """How the typists of another text might type the enrolled one.

    They keep their own pace. Part of any rhythm comes from the text, so they get that share of
    the enrolled rhythm, and the rest from their own.
    """
    centre = np.median(repetitions, axis=0)
    places = _backwards(probes.shape[1], len(centre))
    pace = _pace(probes)[:, places]
    rhythm = _TEXT_SHARE * (centre - _pace(centre))
    guess: Array = pace + rhythm + (1 - _TEXT_SHARE**2) ** 0.5 * (probes[:, places] - pace)
    return guess
