"""scikit-learn's transformers and perceptrons as encoders that are stored without pickle."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.matching.base import Encoder, Ids, Samples, as_rows, seeded
from biochord.matching.rows import evenly, labelled_rows

_MOST_ROWS, _MOST_KEPT_ROWS = 20_000, 1000  # Rows to fit on, and to store for a later refit.
_PROBED_AT_ONCE = 512  # Unit vectors sent through a step in one call, to bound the memory.
_ACTIVATIONS: dict[str, Any] = {
    "identity": np.asarray,
    "relu": lambda rows: rows.clip(0),
    "tanh": np.tanh,
    "logistic": expit,
}

Layer = tuple[Array, Array, str]
"""Weights (inputs x outputs), biases (outputs,) and the name of an activation."""


class Layers(Encoder):
    """The numbers of an estimator that was fitted elsewhere. A window is the mean of its rows.

    Args:
        layers: As `layers_of` gives them.
    """

    learns = False

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers = layers

    def encode(self, samples: Samples) -> Array:
        return np.array([self.transform(as_rows(sample)).mean(axis=0) for sample in samples])

    def transform(self, rows: Array) -> Array:
        """Rows x features through every layer."""
        if rows.shape[1] != (wanted := len(self.layers[0][0])):
            raise InputError(f"The encoder takes {wanted} features a row, got {rows.shape[1]}.")
        for weights, biases, activation in self.layers:
            rows = _ACTIVATIONS[activation](rows @ weights + biases)
        return rows

    def __repr__(self) -> str:
        return f"Layers({' to '.join(str(len(biases)) for _, biases, _ in self.layers)})"


class Transformer(Encoder):
    """An unfitted scikit-learn transformer, perceptron or pipeline, with the people as classes.

    Linear steps and perceptrons are kept as their weights. For anything else, 1,000 rows are kept,
    and the estimator is fitted on them again, with the same seed, when it is first needed.

    Args:
        estimator: A perceptron gives its last hidden layer.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        rows, owners = labelled_rows(samples, people)
        few, many = (evenly(range(len(rows)), most) for most in (_MOST_KEPT_ROWS, _MOST_ROWS))
        self.rows_: tuple[Array, Array] | None = rows[few], owners[few]
        vars(self).pop("_fitted", None)
        layers = layers_of(self._fitted)
        if layers and len(many) > len(few):
            layers = layers_of(self._fit(rows[many], owners[many]))
        self.layers_ = Layers(layers) if layers else None
        self.rows_ = None if layers else self.rows_
        return self

    def encode(self, samples: Samples) -> Array:
        if self.layers_:
            return self.layers_.encode(samples)
        return np.array([_transform(self._fitted, as_rows(s)).mean(axis=0) for s in samples])

    @cached_property
    def _fitted(self) -> Any:
        return self._fit(*self.rows_ or ())

    def _fit(self, rows: Array, owners: Array) -> Any:
        try:
            return seeded(self.estimator).fit(rows.astype(np.float64), owners)
        except ValueError as error:
            name = type(self.estimator).__name__
            raise InputError(f"{name} cannot be fitted: {error}") from error


def from_sklearn(estimator: Any) -> Encoder:
    """`Transformer` for an unfitted estimator, and `Layers` for a fitted one."""
    name, last = type(estimator).__name__, _steps(estimator)[-1]
    if not hasattr(last, "transform") and not hasattr(last, "hidden_layer_sizes"):
        raise InputError(
            f"{name} has no `transform`, so it is no encoder. For a model of each person, use "
            f"matching.Classifier({name}())."
        )
    if not hasattr(estimator, "n_features_in_"):
        return Transformer(estimator)
    if not (layers := layers_of(estimator)):
        raise InputError(
            f"A fitted {name} cannot be stored without pickle: only linear steps and perceptrons "
            "can. Give it unfitted, or as an ONNX file."
        )
    return Layers(layers)


def layers_of(fitted: Any) -> list[Layer]:
    """The same map as weights; empty unless every step is affine or a perceptron."""
    layers: list[Layer] = []
    for step in _steps(fitted):
        if hasattr(step, "coefs_"):
            layers += _hidden(step)
        elif layer := _affine(step, len(layers[-1][1]) if layers else fitted.n_features_in_):
            layers.append(layer)
        else:
            return []
    return layers


def _steps(estimator: Any) -> list[Any]:
    if not hasattr(estimator, "steps"):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [inner for _, step in estimator.steps for inner in _steps(step)]


def _hidden(perceptron: Any) -> list[Layer]:
    pairs = zip(perceptron.coefs_[:-1], perceptron.intercepts_[:-1], strict=True)
    return [(weights, biases, perceptron.activation) for weights, biases in pairs]


def _transform(fitted: Any, rows: Array) -> Array:
    rows = rows.astype(np.float64)
    for step in _steps(fitted):
        found = (Layers(_hidden(step)) if hasattr(step, "coefs_") else step).transform(rows)
        rows = found.toarray() if hasattr(found, "toarray") else np.asarray(found)
    return rows


def _affine(step: Any, width: int) -> Layer | None:
    """A step's weights, from its outputs for the unit vectors; None unless the step is affine."""
    points = np.random.default_rng(0).normal(size=(8, width)) * np.logspace(-3, 4, 8)[:, None]
    try:
        origin, once, opposite = (_transform(step, k * points) for k in (0, 1, -2))
    except ValueError:
        return None
    size = np.abs(once).max(axis=1, keepdims=True) + np.abs(origin).max()
    if not (np.abs(2 * once + opposite - 3 * origin) <= 1e-5 * size).all():
        return None
    starts = range(0, width, _PROBED_AT_ONCE)
    units = (np.eye(min(_PROBED_AT_ONCE, width - at), width, at) for at in starts)
    weights = np.concatenate([_transform(step, rows) for rows in units]) - origin[0]
    same = np.abs(points @ weights + origin - once) <= 1e-3 * size
    return (weights, origin[0], "identity") if same.all() and weights.any() else None
