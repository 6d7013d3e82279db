"""Several windows as one probe, on the scale of scores that the threshold was set on.

Pooled features are less noisy than each window's, so the owner scores higher. Strangers' scores
move too, so `fit` measures them for several amounts of evidence, and a straight line takes each
back to the strangers' scores of single windows. The FAR then holds at every length.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from biochord.arrays import Array
from biochord.component import Component
from biochord.matching.base import Matcher, Template, Values, arrays_in
from biochord.modalities.base import Features

SIZES = (2, 3, 5)
"""The numbers of windows that `fit` pools."""

# The line matches the strangers' mean score, and the mean of this share of their highest scores.
_TAIL_SHARE = 0.03
# The fewest scores in that tail, and the fewest in all, from which a line is trusted.
_LEAST_TAIL, _LEAST_SCORES = 10, 50
# A window up to this quantile of the background's amounts is an ordinary one, and is not corrected.
_ORDINARY = 0.9


class Pool(NamedTuple):
    """Windows as one. A probe's score is the sum of `gain * score + offset` over its pools."""

    values: Values
    gain: float
    offset: float


class Pooling(Component):
    """How strangers' scores change with the amount of evidence, for one modality.

    Attributes:
        amounts_: Rising, in the unit of `Features.amount`. The first is the largest ordinary one.
        lines_: Amounts x 2: the gain and the offset that take a score to the ordinary scale.
    """

    def fit(self, amounts: Sequence[float], measured: Iterable[Sequence[Array]]) -> Self:
        """Learn from people whom the matcher never saw.

        Args:
            amounts: Of the background's windows.
            measured: For each size, the pools' amounts, their impostor scores, and the impostor
                scores of the same windows one by one.
        """
        knots, lines = [float(np.quantile(amounts, _ORDINARY))], [(1.0, 0.0)]
        for pools, pooled, single in measured:
            if len(pooled) >= _LEAST_SCORES and np.median(pools) > knots[-1] > 0:
                share = max(_TAIL_SHARE, _LEAST_TAIL / len(pooled))
                (mean, tail), (usual, usual_tail) = (_level(s, share) for s in (pooled, single))
                if tail > mean and usual_tail > usual:
                    gain = (usual_tail - usual) / (tail - mean)
                    knots.append(float(np.median(pools)))
                    lines.append((gain, usual - gain * mean))
        self.amounts_, self.lines_ = np.array(knots), np.array(lines)
        return self

    def pools(self, windows: Sequence[Features]) -> list[Pool]:
        """The windows in pools of up to about the largest amount measured, weighed by amount."""
        ordinary = len(windows) == 1 and windows[0].amount <= self.amounts_[0]
        if ordinary or len(self.amounts_) < 2 or not all(window.amount > 0 for window in windows):
            return one_by_one(windows)
        # The same window given twice is no further evidence.
        windows = list({_content(window.values): window for window in windows}.values())
        total, pools = sum(window.amount for window in windows), []
        for alike in _by_layout(windows):
            count = round(sum(window.amount for window in alike) / self.amounts_[-1])
            for part in np.array_split(np.arange(len(alike)), min(max(count, 1), len(alike))):
                amount = sum(alike[i].amount for i in part)
                gain, offset = (
                    amount / total * np.interp(np.log(amount), np.log(self.amounts_), column)
                    for column in self.lines_.T
                )
                pools.append(Pool(joined([alike[i].values for i in part]), gain, offset))
        return pools


def one_by_one(windows: Sequence[Features]) -> list[Pool]:
    """The mean of the windows' scores, for a model that has not learned to pool them."""
    return [Pool(window.values, 1 / len(windows), 0.0) for window in windows]


def joined(values: Sequence[Any]) -> Values:
    """Several windows' features as one window's: each block's rows, one window after another."""
    if len(values) == 1:
        return values[0]  # type: ignore[no-any-return]
    if isinstance(values[0], Mapping):
        return {name: joined([one[name] for one in values]) for name in values[0]}
    return np.concatenate(values)


def score_pools(
    matcher: Matcher,
    templates: Sequence[Template],
    people: Sequence[Sequence[Features]],
    strangers: Array,
) -> dict[int, list[Array]]:
    """By size, what `Pooling.fit` learns from, for people whom the matcher never saw.

    Args:
        matcher: A fitted one.
        templates: What to score against.
        people: Each one's windows, in the order recorded.
        strangers: People x templates: which pairs are impostor trials.
    """
    firsts = [max(_by_layout(own), key=len, default=[])[: SIZES[-1]] for own in people]
    rows = [row for row, own in enumerate(firsts) if len(own) >= SIZES[0]]
    if not rows or not len(templates):
        return {}
    scores = matcher.compare(templates, [one.values for row in rows for one in firsts[row]])
    ends = np.cumsum([len(firsts[row]) for row in rows])
    singly, found = dict(zip(rows, np.split(scores, ends[:-1]), strict=True)), {}
    for size in SIZES:
        if having := [row for row in rows if len(firsts[row]) >= size]:
            pools = [firsts[row][:size] for row in having]
            pooled = matcher.compare(templates, [joined([w.values for w in p]) for p in pools])
            kept = strangers[having] & np.isfinite(pooled)
            single = np.array([singly[row][:size].T for row in having])[kept]
            amounts = np.array([sum(window.amount for window in pool) for pool in pools])
            found[size] = [amounts, pooled[kept], single[np.isfinite(single)]]
    return found


def _by_layout(windows: Sequence[Features]) -> list[list[Features]]:
    """Only windows with the same blocks can be joined. A block of zeros stands for none."""
    groups: dict[Any, list[Features]] = {}
    for window in windows:
        groups.setdefault(_layout(window.values), []).append(window)
    return list(groups.values())


def _layout(values: Values) -> Any:
    if isinstance(values, Mapping):
        return tuple((name, _layout(block)) for name, block in values.items())
    return values.shape[1:], bool(values.any())


def _content(values: Values) -> bytes:
    return b"".join(block.tobytes() for block in arrays_in(values))


def _level(scores: Array, share: float) -> tuple[float, float]:
    """The mean of the scores, and that of the highest `share` of them."""
    return float(scores.mean()), float(scores[scores >= np.quantile(scores, 1 - share)].mean())
