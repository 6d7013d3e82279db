"""Two EEG methods as scikit-learn estimators for two classes, to go inside a `Classifier`."""

from typing import Self

import numpy as np
from scipy.linalg import eigh
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from biochord.arrays import Array
from biochord.component import Component, Count
from biochord.errors import InputError

_RANK_TOLERANCE = 1e-6


class CSP(TransformerMixin, Component, BaseEstimator):  # type: ignore[misc]
    """Common spatial patterns: the channel mixes whose power differs most between two classes.

    The filters w solve C1 w = l (C0 + C1) w for the classes' mean covariances, and those with l
    farthest from 1/2 are kept (Ramoser et al. 2000). Rows are flattened covariance matrices, as
    EEG's `Covariance` gives, and become log(w' C w). Use `Classifier(..., standardize=False)`.

    Args:
        components: How many filters; at most the rank of the channels.

    Attributes:
        filters_: w, (components, channels).
    """

    def __init__(self, components: Count = 6) -> None:
        self.components = components

    def fit(self, rows: Array, labels: Array) -> Self:
        """Learn the filters from rows of covariances and their classes."""
        matrices = _square(rows)
        first, second = (matrices[labels == label].mean(axis=0) for label in np.unique(labels))
        powers, axes = eigh(first + second)
        kept = powers > _RANK_TOLERANCE * powers[-1]
        whitener = axes[:, kept] / np.sqrt(powers[kept])
        shares, rotation = eigh(whitener.T @ second @ whitener)
        best = np.argsort(-np.abs(shares - 0.5))[: self.components]
        self.filters_ = (whitener @ rotation[:, best]).T
        return self

    def transform(self, rows: Array) -> Array:
        """Log power under each filter, as rows x components."""
        powers = np.vecdot(self.filters_ @ _square(rows), self.filters_)
        logarithms: Array = np.log(np.maximum(powers, _RANK_TOLERANCE))
        return logarithms


class HDCA(ClassifierMixin, Component, BaseEstimator):  # type: ignore[misc]
    """Hierarchical discriminant component analysis of single epochs (Parra et al. 2008).

    In each time slice, Fisher's discriminant mixes the channels into one number. A logistic
    regression then weighs the slices.

    Args:
        slices: How many slices a row holds, one after the other, as EEG's `Waveform` gives them.

    Attributes:
        spatial_: Each slice's weights, (slices, channels).
        temporal_: The fitted logistic regression.
    """

    def __init__(self, slices: Count = 8) -> None:
        self.slices = slices

    def fit(self, rows: Array, labels: Array) -> Self:
        """Learn the spatial and then the temporal weights."""
        if rows.shape[1] % self.slices:
            raise InputError(f"{rows.shape[1]} features do not split into {self.slices} slices.")
        fisher = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        parts = np.split(rows, self.slices, axis=1)
        self.spatial_ = np.array([fisher.fit(part, labels).coef_[0] for part in parts])
        self.temporal_ = LogisticRegression(class_weight="balanced").fit(self._mix(rows), labels)
        self.classes_ = self.temporal_.classes_
        return self

    def decision_function(self, rows: Array) -> Array:
        """The log odds of the second class."""
        return np.asarray(self.temporal_.decision_function(self._mix(rows)))

    def predict(self, rows: Array) -> Array:
        """The likelier class."""
        return np.asarray(self.temporal_.predict(self._mix(rows)))

    def _mix(self, rows: Array) -> Array:
        mixed: Array = np.vecdot(rows.reshape(len(rows), *self.spatial_.shape), self.spatial_)
        return mixed


def _square(rows: Array) -> Array:
    side = round(rows.shape[1] ** 0.5)
    if side**2 != rows.shape[1] or (rows[:, :: side + 1] < 0).any():
        raise InputError(
            "CSP needs covariance matrices as they are: use EEG's Covariance() features, "
            "and Classifier(..., standardize=False)."
        )
    return rows.reshape(len(rows), side, side)
