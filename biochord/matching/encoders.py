"""The place for a learned encoder: between a modality's features and the back end.

scikit-learn's transformers and perceptrons become encoders that are stored without pickle.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
from scipy.special import expit

from biochord.arrays import Array
from biochord.component import clone, parts_of
from biochord.errors import InputError, PluginError
from biochord.matching.base import (
    Encoder,
    Ids,
    Matcher,
    Needs,
    Samples,
    Template,
    VectorMatcher,
    as_rows,
    seeded,
)
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.onnx import Onnx
from biochord.matching.rows import evenly, labelled_rows
from biochord.matching.whitening import WhitenedCosine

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


class Encoded(VectorMatcher):
    """Scores an encoder's vectors, for any modality: `ECG(matcher=Encoded(encoder))`.

    The encoder is kept inside the model or store, without pickle:

    - An ONNX file is kept whole, up to 500 MB. It needs one input, and its weights inside. See
      `Onnx` for its shapes.
    - A trained `torch.nn.Module` gets rows x features, or a sequence with
      `Onnx(module, sequence=True)`. `fit` exports it to ONNX, which needs the "train" extra.
    - An unfitted scikit-learn transformer, `MLPClassifier` or pipeline is trained on rows, with the
      people as classes. A perceptron gives its last hidden layer. Its weights are kept if it is
      linear or a perceptron, and otherwise 1,000 rows, on which it is fitted again.
    - A fitted one must be linear or a perceptron, whose weights are kept. Other kinds are refused.

    To see the rows, take `as_rows(modality.extract(recording).values)`, with `as_rows` from
    `biochord.matching.base`.

    Args:
        encoder: An `Encoder`, the path of an ONNX file, a PyTorch module, or a scikit-learn
            transformer or perceptron, fitted or not.
        back_end: The matcher of those vectors; a whitened cosine with S-norm if None.
    """

    def __init__(self, encoder: Any, back_end: Matcher | None = None) -> None:
        self.encoder = _as_encoder(encoder)
        self.back_end = back_end

    @property
    def needs(self) -> Needs:
        return self.encoder.needs

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        self.encoder_: Encoder = clone(self.encoder).fit(samples, people, sessions)
        back_end = CohortNorm(WhitenedCosine()) if self.back_end is None else clone(self.back_end)
        self.back_end_: Matcher = back_end.fit(self._vectors(samples), people, sessions)
        return self

    def embed(self, samples: Samples) -> Array:
        if not isinstance(self.back_end_, VectorMatcher):
            raise PluginError(f"{type(self.back_end_).__name__} gives no vectors.")
        return self.back_end_.embed(self._vectors(samples))

    def enroll(self, samples: Samples) -> Template:
        return self.back_end_.enroll(self._vectors(samples))

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        return self.back_end_.compare(templates, self._vectors(probes))

    def _vectors(self, samples: Samples) -> Samples:
        vectors = np.asarray(self.encoder_.encode(samples), np.float32)
        if vectors.ndim != 2 or len(vectors) != len(samples):
            raise PluginError(
                f"{type(self.encoder).__name__} must give one vector for each of {len(samples)} "
                f"samples, got shape {vectors.shape}."
            )
        return list(vectors[:, None])


def _as_encoder(given: Any) -> Encoder:
    if isinstance(given, Encoder):
        return given
    if not isinstance(given, type):
        if isinstance(given, str | PathLike) or hasattr(given, "state_dict"):
            return Onnx(given)
        if hasattr(given, "get_params"):
            return from_sklearn(given)
    raise InputError(
        "Expected an Encoder, the path of an ONNX file, a PyTorch module or a scikit-learn "
        f"transformer; got {given!r:.60}."
    )


class Shared(Encoder):
    """One encoder for all copies of a matcher: the first `fit` trains it, and no later one does."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        # By a sample's id: the sample, which keeps that id in use, and its vector.
        self._vectors: dict[int, tuple[object, Array]] | None = None

    @property
    def needs(self) -> Needs:  # type: ignore[override]
        return self.encoder.needs

    def __sklearn_clone__(self) -> Self:
        return self

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        if not hasattr(self, "trained_"):
            self.trained_: Encoder = clone(self.encoder).fit(samples, people, sessions)
        return self

    def encode(self, samples: Samples) -> Array:
        known = {} if self._vectors is None else self._vectors
        if new := [sample for sample in samples if id(sample) not in known]:
            pairs = zip(new, self.trained_.encode(new), strict=True)
            known.update({id(sample): (sample, vector) for sample, vector in pairs})
        return np.array([known[id(sample)][1] for sample in samples])


@contextmanager
def sharing_encoders(matchers: object) -> Iterator[bool]:
    """Let all copies of these unfitted matchers train once, and meanwhile encode a window once.

    Yields:
        Whether any of the encoders learns.
    """
    users = [part for part in parts_of(matchers) if isinstance(part, Encoded)]
    shared = [Shared(user.encoder) for user in users]
    for user, encoder in zip(users, shared, strict=True):
        user.encoder, encoder._vectors = encoder, {}
    try:
        yield any(one.encoder.learns for one in shared)
    finally:
        for encoder in shared:
            encoder._vectors = None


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
