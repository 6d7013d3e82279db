"""How well protected templates of one person can be linked across keys."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.metrics.inputs import both_classes

_SHUFFLES = 100


class Unlinkability(NamedTuple):
    """`d_sys` from 0 (unlinkable) to 1, and the mean `baseline` that shuffled labels give."""

    d_sys: float
    baseline: float


def unlinkability(mated: ArrayLike, non_mated: ArrayLike, *, seed: int = 0) -> Unlinkability:
    """D_sys of Gomez-Barrero et al. 2018, from scores between templates under different keys.

    With LR(s) the ratio of the mated and non-mated densities, D(s) = max(0, 2 LR / (1 + LR) - 1),
    and D_sys is its mean over the mated scores. The densities are histograms with bins of equal
    count, so the scale and direction of the scores do not matter. Few scores bias D_sys upward:
    only what exceeds the baseline is evidence of linkage.

    Args:
        mated: Scores between two templates of one person.
        non_mated: Scores between templates of two people.
        seed: Seeds the shuffles.
    """
    same, different = both_classes(mated, non_mated, compared_only=True)
    bins = int(np.clip(np.sqrt(min(len(same), len(different))), 2, 100))
    # Edges from each class, or the rarer one could fall into a single bin.
    levels = np.linspace(0, 1, bins // 2 + 1)

    def d_sys(scores: Array) -> float:
        classes = scores[: len(same)], scores[len(same) :]
        edges = np.unique([np.quantile(part, levels) for part in classes])
        p, q = (
            np.bincount(np.searchsorted(edges, part), minlength=len(edges) + 1) / len(part)
            for part in classes
        )
        linked = p > q
        return float(np.sum(p[linked] * (p - q)[linked] / (p + q)[linked]))

    pooled, rng = np.concatenate([same, different]), np.random.default_rng(seed)
    shuffled = [d_sys(rng.permutation(pooled)) for _ in range(_SHUFFLES)]
    return Unlinkability(d_sys(pooled), float(np.mean(shuffled)))
