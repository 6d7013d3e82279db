"""Matching by the low-rank background of a person's frames, whatever they were doing."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from biochord.arrays import Array, unit_length
from biochord.component import Count
from biochord.errors import InputError, UnusableError
from biochord.matching.base import Ids, Matcher, Samples, Template
from biochord.matching.rows import feature_scale, join_probes, mean_per_probe, stack_rows

_MOST_OWN_ROWS, _MOST_BACKGROUND_ROWS = 300, 2000
_ROUNDS, _NARROWING = 50, 0.9  # Iterations, and the factor on the kernel's width in each.
# The kernel's width in robust standard deviations of the residual; 95% efficient if it is normal.
_WIDTH = 2.11


def low_rank_basis(rows: Array, rank: int) -> Array:
    """The row space of L in rows = L + sparse outliers + noise, with L of this rank.

    Like GoDec+ (Guo et al. 2018), it maximises correntropy: it alternates between the best L for
    the rows less the outliers, and taking r (1 - exp(-r² / 2 s²)) of each residual r as outlier.
    The width s narrows slowly, down to about twice the usual residual, to avoid local optima.

    Returns:
        Rank x dimensions, with orthonormal rows.

    Examples:
        >>> rows = np.outer(np.linspace(1, 2, 40), np.ones(16))
        >>> rows[3, 5] += 9
        >>> bool(np.allclose(np.abs(low_rank_basis(rows, 1)), 0.25, atol=1e-3))
        True
    """
    # Starting from clipped rows keeps one huge outlier from claiming a direction for good.
    limit = np.quantile(np.abs(rows), 0.95)
    cleaned = np.clip(rows, -limit, limit)
    basis: Array = np.linalg.svd(cleaned, full_matrices=False).Vh[:rank]
    width = float(limit)
    for _ in range(_ROUNDS):
        weights = cleaned @ basis.T
        background = weights @ basis
        residuals = rows - background
        spread = 1.4826 * float(np.median(np.abs(residuals)))
        width = max(_NARROWING * width, _WIDTH * spread, 1e-12)
        cleaned = background + residuals * np.exp(-0.5 * (residuals / width) ** 2)
        basis = np.linalg.qr(cleaned.T @ weights).Q.T
    return basis


class LowRankBackground(Matcher):
    """The share of a probe's energy that lies in the person's low-rank subspace, from 0 to 1.

    Task responses and artefacts come and go, and end in the sparse part that `low_rank_basis`
    drops. Features are standardised on the background people, and the share is averaged over a
    probe's rows. A row opposite to the person's mean counts as 0, and one longer than any enrolled
    row counts for less, so that a huge signal matches nobody. After Kong et al.

    Args:
        rank: Of each person's subspace. Enrolment needs more rows than this.

    Attributes:
        mean_: The background's mean row, and `scale_` each feature's spread, (features,).
    """

    def __init__(self, rank: Count = 2) -> None:
        self.rank = rank

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        rows = stack_rows(samples, _MOST_BACKGROUND_ROWS)
        if self.rank >= rows.shape[1]:
            raise InputError(f"rank must be from 1 to {rows.shape[1] - 1}, got {self.rank!r}.")
        self.mean_, self.scale_ = rows.mean(axis=0), feature_scale(rows)
        return self

    def enroll(self, samples: Samples) -> Template:
        """The basis, and last the direction of the mean row, as long as the longest row."""
        rows = self._standardize(stack_rows(samples, _MOST_OWN_ROWS))
        if len(rows) <= self.rank:
            raise UnusableError(
                f"Rank {self.rank} needs over {self.rank} frames to enrol, got {len(rows)}; "
                "record for longer."
            )
        extent = unit_length(rows.mean(axis=0)) * np.linalg.norm(rows, axis=1).max()
        return np.vstack([low_rank_basis(rows, self.rank), extent])

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        rows, counts = join_probes(probes)
        stacked, rows = np.asarray(templates), self._standardize(rows)
        parts = stacked @ unit_length(rows).T
        longest = np.linalg.norm(stacked[:, -1:], axis=2)
        damping = (longest / np.maximum(longest, np.linalg.norm(rows, axis=1))) ** 2
        shares = (parts[:, :-1] ** 2).sum(axis=1) * (parts[:, -1] > 0) * damping
        return mean_per_probe(shares.T, counts)

    def _standardize(self, rows: Array) -> Array:
        return np.asarray((rows - self.mean_) / self.scale_, np.float32)
