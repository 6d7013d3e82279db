"""How far a window's features lie from those of the background's people, and in what direction."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from biochord.arrays import Array, mean_of
from biochord.component import Component
from biochord.matching.whitening import oas_shrinkage, principal_axes
from biochord.pipeline.calibration.constants import NOVELTY_ONSET

Blocks: TypeAlias = Mapping[str, Array]
"""One window's features, as `vectors_of` gives them."""

# The most principal axes that are kept. It bounds the size of a model.
_MOST_AXES = 64
# These three define the measures that stored references hold, and so never change: the share of
# features that count as the worst, and the units of a logarithm and of a trouble's effect.
_WORST_SHARE, _LOG_STEP, _TROUBLE_STEP = 0.005, 0.1, 0.05


class Novelty(Component):
    """For each block of features, a Gaussian whose covariance has low rank plus a constant.

    Args:
        lengths: The blocks to use, with their numbers of features.

    Attributes:
        blocks_: By name, the arrays that `_gaussian` describes.
    """

    def __init__(self, lengths: Mapping[str, int]) -> None:
        self.lengths = lengths

    def fit(
        self, clean: Sequence[Blocks], shifts: Sequence[Sequence[tuple[Blocks, Blocks]]]
    ) -> Self:
        """Learn from clean windows, and for each trouble from pairs of a copy and its original."""
        self.blocks_: dict[str, dict[str, Array]] = {}
        for name, length in self.lengths.items():
            block = self.blocks_[name] = _gaussian(self._rows(clean, name))
            moved = [
                known_mean(
                    self._rows([a for a, _ in own], name) - self._rows([b for _, b in own], name)
                )
                for own in shifts
            ]
            moves = np.nan_to_num(np.reshape(moved, (len(shifts), length))) * block["gain"]
            block["troubles"] = _solve(block, moves.astype(np.float32))
            block["sizes"] = np.einsum("tf,tf->t", block["troubles"], moves)
        vars(self).pop("_joined", None)
        return self

    def measure(self, windows: Sequence[Blocks]) -> Array:
        """Windows x measures, in steps that are too small to matter, and NaN where unknown.

        Each block gives two logarithms. That of the mean squared Mahalanobis distance sees a change
        to many features, and that of the worst errors in predicting one from the others sees a few.
        Then each trouble gives how much of its usual effect the window has, by Fisher's projection.
        """
        if not self.blocks_:
            return np.empty((len(windows), 0))
        every = self._joined
        vectors = np.concatenate([self._rows(windows, name) for name in self.blocks_], axis=1)
        known = np.isfinite(vectors)
        scaled = np.where(known, (vectors - every["mean"]) * every["gain"], 0).clip(-1e9, 1e9)
        solved, worst = np.empty_like(scaled), np.empty((len(windows), len(self.blocks_)))
        for i, (block, start) in enumerate(
            zip(self.blocks_.values(), every["starts"], strict=True)
        ):
            own = np.s_[:, start : start + len(block["mean"])]
            solved[own] = part = _solve(block, scaled[own]) * known[own]
            most = max(round(_WORST_SHARE * part.shape[1]), 1)
            worst[:, i] = mean_of(np.sort((part / block["precision"]) ** 2)[:, -most:], 1)
        counts = np.add.reduceat(known, every["starts"], axis=1, dtype=int)
        distance = np.add.reduceat(solved * scaled, every["starts"], axis=1) / np.maximum(counts, 1)
        logs = np.log(np.maximum([distance, worst], 1e-6)).transpose(1, 2, 0) / _LOG_STEP
        logs[counts == 0] = np.nan
        along = scaled @ every["troubles"].T / (counts @ every["sizes"] + 1e-20) / _TROUBLE_STEP
        return np.concatenate([logs.reshape(len(logs), 2 * len(self.blocks_)), along], axis=1)

    @cached_property
    def _joined(self) -> dict[str, Array]:
        """The blocks' arrays end to end, where each starts, and its `sizes` for one feature."""
        blocks = self.blocks_.values()
        return {k: np.hstack([one[k] for one in blocks]) for k in ("mean", "gain", "troubles")} | {
            "starts": np.cumsum([0, *(len(one["mean"]) for one in blocks)])[:-1],
            "sizes": np.array([one["sizes"] / len(one["mean"]) for one in blocks]),
        }

    def _rows(self, windows: Sequence[Blocks], name: str) -> Array:
        return stacked([window.get(name) for window in windows], self.lengths[name])


def usual_blocks(windows: Sequence[Blocks]) -> dict[str, int]:
    """The blocks that most windows have at one length."""
    shapes = Counter((name, len(vector)) for own in windows for name, vector in own.items())
    return dict(shape for shape, count in shapes.items() if 2 * count > len(windows))


def stacked(vectors: Sequence[Array | None], length: int) -> Array:
    """One row for each vector, which is NaN where it is missing or has another length."""
    rows = np.full((len(vectors), length), np.nan, np.float32)
    for row, vector in zip(rows, vectors, strict=True):
        if vector is not None and len(vector) == length:
            row[:] = vector
    return rows


def known_mean(rows: Array) -> Array:
    """Each column's mean without its NaN, or NaN if that leaves nothing."""
    known = np.isfinite(rows)
    counts = known.sum(axis=0)
    means: Array = rows.sum(axis=0, where=known) / np.where(counts, counts, np.nan)
    return means


def _gaussian(vectors: Array) -> dict[str, Array]:
    """The features' mean and gain (1 / spread), the principal axes with the share of each that the
    inverse covariance removes, and that matrix's diagonal."""
    mean = np.nan_to_num(known_mean(vectors))
    spread = np.nan_to_num(np.sqrt(known_mean((vectors - mean) ** 2)))
    varies = spread > 1e-5 * np.abs(mean) + 1e-20
    gain = varies / np.where(varies, spread, 1)
    # Winsorised, so that no odd window stretches the model.
    scaled = np.nan_to_num((vectors - mean) * gain).clip(-NOVELTY_ONSET, NOVELTY_ONSET).astype("f4")
    variances, axes = principal_axes(scaled)
    shrinkage = oas_shrinkage(variances, *scaled.shape)
    variances, axes = variances[:_MOST_AXES], axes[:_MOST_AXES]
    removed = 1 - shrinkage / (shrinkage + (1 - shrinkage) * variances)
    parts = {"mean": mean, "gain": gain, "axes": axes, "removed": removed}
    return {k: v.astype("f4") for k, v in (parts | {"precision": 1 - removed @ axes**2}).items()}


def _solve(block: Mapping[str, Array], scaled: Array) -> Array:
    solved: Array = scaled - (scaled @ block["axes"].T * block["removed"]) @ block["axes"]
    return solved
