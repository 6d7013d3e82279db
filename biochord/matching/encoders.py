"""The place for a learned encoder: between a modality's features and the back end."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any, Self

import numpy as np

from biochord.arrays import Array
from biochord.component import clone, parts_of
from biochord.errors import InputError, PluginError
from biochord.matching.base import Encoder, Ids, Matcher, Needs, Samples, Template, VectorMatcher
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.onnx import Onnx
from biochord.matching.transformers import from_sklearn
from biochord.matching.whitening import WhitenedCosine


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
