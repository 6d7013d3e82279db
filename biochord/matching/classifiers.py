"""A scikit-learn or xgboost model per person, rebuilt from feature rows rather than pickled."""

import hashlib
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from biochord.arrays import Array
from biochord.component import Range, clone
from biochord.errors import InputError, UnusableError
from biochord.matching.base import Ids, Matcher, Samples, Template, seeded
from biochord.matching.rows import (
    evenly,
    feature_scale,
    group_by_person,
    join_probes,
    mean_per_probe,
    stack_rows,
)

_MOST_OWN_ROWS, _MOST_BACKGROUND_ROWS = 300, 1000  # Kept in a template, and in the matcher.
_MOST_MODELS = 128  # Fitted estimators kept in memory.
_OWN_RADII = 3  # A row this many times farther out than any enrolled one is not the person's.
_FLOOR_ROWS = 50  # Background rows whose lowest score such a far row gets.


class _Model(NamedTuple):
    """Rows farther than `reach` from `centre` score `floor`; past `horizon` they get no score."""

    estimator: Any
    centre: Array
    reach: float
    horizon: float
    floor: float


@dataclass(eq=False, repr=False)
class Classifier(Matcher):
    """One classifier per person: their rows against the background's.

    The score is the decision function, or else the probability, averaged over a probe's rows.

    Trees and linear models are confident far from all their data, so a row that is far from the
    person never reaches the model, and scores as the least alike stranger does. Far means three
    times as far as any enrolled row, kept between the distances of 25% and 99% of the background.
    A probe that lies wholly beyond twice the farthest stranger gets no score at all.

    A template is the person's rows (at most 300), and the matcher keeps at most 1,000 background
    rows. The model is refitted from them with a fixed seed; the last 128 are kept in memory.

    Args:
        estimator: An unfitted classifier, `Pipeline` or `GridSearchCV`.
        standardize: Give it features scaled to the background's mean and spread.

    Attributes:
        rows_: The background's rows, (rows, features), and `owners_` whose they are, (rows,).
        mean_: Their mean, and `scale_` their spread, (features,).

    Examples:
        >>> from sklearn.svm import SVC
        >>> rng = np.random.default_rng(0)
        >>> samples = [person + 0.1 * rng.normal(size=(8, 5)) for person in rng.normal(size=(9, 5))]
        >>> matcher = Classifier(SVC()).fit(samples[2:], list("abcdefg"))
        >>> matcher.compare([matcher.enroll([samples[0][:6]])], [samples[0][6:], samples[1]]) > 0
        array([[ True],
               [False]])
    """

    _score_methods = ("decision_function", "predict_proba")

    estimator: Any
    _: KW_ONLY
    standardize: bool = True

    def fit(self, samples: Samples, people: Ids, sessions: Ids | None = None) -> Self:
        if not any(hasattr(self.estimator, name) for name in self._score_methods):
            raise InputError(
                f"{type(self).__name__} needs an estimator with "
                f"{' or '.join(self._score_methods)}, got {type(self.estimator).__name__}."
            )
        groups = evenly(group_by_person(samples, people), _MOST_BACKGROUND_ROWS)
        blocks = [stack_rows(own, _MOST_BACKGROUND_ROWS // len(groups)) for own in groups]
        self.rows_ = np.concatenate(blocks, dtype=np.float32)
        self.mean_, self.scale_ = self.rows_.mean(axis=0), feature_scale(self.rows_)
        self.owners_ = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        self._models.clear()
        return self

    def enroll(self, samples: Samples) -> Template:
        rows = stack_rows(samples, _MOST_OWN_ROWS).astype(np.float32)
        if not np.isfinite(rows).all():
            raise UnusableError("The enrolment has features that are not finite; record again.")
        self._model(rows)  # Finds out now, not at the first probe, if these rows are too few.
        return rows

    def compare(self, templates: Sequence[Template], probes: Samples) -> Array:
        rows, counts = join_probes(probes)
        scaled, inputs = self._scaled(rows), self._inputs(rows)
        scores = np.full((len(rows), len(templates)), np.nan)
        outside = np.zeros_like(scores)
        for column, template in enumerate(templates):
            model = self._model(template)
            distances = np.linalg.norm(scaled - model.centre, axis=1)
            outside[:, column] = distances > model.horizon
            scores[distances > model.reach, column] = model.floor
            if (near := distances <= model.reach).any():
                scores[near, column] = self._score(model.estimator, inputs[near])
        return np.where(mean_per_probe(outside, counts) < 1, mean_per_probe(scores, counts), np.nan)

    def _train(self, estimator: Any, own: Array, others: Array) -> None:
        estimator.fit(np.vstack([others, own]), np.repeat([0, 1], [len(others), len(own)]))

    def _scaled(self, rows: Array) -> Array:
        scaled: Array = (rows.astype(np.float64) - self.mean_) / self.scale_
        return scaled

    def _inputs(self, rows: Array) -> Array:
        return self._scaled(rows) if self.standardize else rows.astype(np.float64)

    def _score(self, estimator: Any, rows: Array) -> Array:
        method = next(name for name in self._score_methods if hasattr(estimator, name))
        scores: Array = getattr(estimator, method)(rows)
        return scores if scores.ndim == 1 else scores[:, 1]

    @cached_property
    def _models(self) -> dict[bytes, _Model]:
        # Made on demand, since a matcher loaded from a store was never fitted in this process.
        return {}

    def _model(self, own: Array) -> _Model:
        key = hashlib.sha256(own.tobytes()).digest()
        model = self._models.pop(key, None) or self._build(own)
        self._models[key] = model
        for stale in list(self._models)[:-_MOST_MODELS]:
            self._models.pop(stale, None)
        return model

    def _build(self, own: Array) -> _Model:
        others = self._strangers(own)
        estimator = seeded(self.estimator)
        try:
            self._train(estimator, self._inputs(own), self._inputs(others))
            floor = self._score(estimator, self._inputs(stack_rows([others], _FLOOR_ROWS))).min()
        except InputError:
            raise
        except ValueError as error:
            raise UnusableError(
                f"{type(estimator).__name__} cannot be fitted on {len(own)} enrolled rows: {error}"
            ) from error
        centre = self._scaled(own).mean(axis=0)
        radius = np.linalg.norm(self._scaled(own) - centre, axis=1).max()
        distances = np.linalg.norm(self._scaled(others) - centre, axis=1)
        reach = np.clip(_OWN_RADII * radius, *np.quantile(distances, [0.25, 0.99]))
        return _Model(estimator, centre, float(reach), 2 * float(distances.max()), float(floor))

    def _strangers(self, own: Array) -> Array:
        """The background's rows, less those of the person who enrols with the same recording."""
        enrolled = {row.tobytes() for row in own}
        shared = np.bincount(self.owners_, [row.tobytes() in enrolled for row in self.rows_])
        # Rows of whole numbers or zeros also recur by chance, but then in several people alike.
        is_copy = shared > 2 * np.sort(shared)[-2:][0]
        strangers: Array = self.rows_[~is_copy[self.owners_]]
        return strangers


class OneClass(Classifier):
    """One model per person, of their rows alone; otherwise as `Classifier`.

    Args:
        estimator: An unfitted novelty detector or density, such as `OneClassSVM`,
            `IsolationForest` or `GaussianMixture`.
    """

    _score_methods = ("decision_function", "score_samples")

    def _train(self, estimator: Any, own: Array, others: Array) -> None:
        estimator.fit(own)


@dataclass(eq=False, repr=False, kw_only=True)
class SimilarityRemoval(Classifier):
    """A `Classifier` trained only on rows that it gets right, which may ask to record again.

    In each round the estimator is fitted on the person's and the background's rows, and those
    that it then puts on the wrong side are dropped. Probes are never filtered.

    Args:
        estimator: As for `Classifier`. Give it `class_weight="balanced"` if it takes one.
        rounds: Of removal, before the last fit.
        most_confused: A person who loses this share of their rows, or more, cannot enrol.
    """

    rounds: Annotated[int, Range(0, whole=True)] = 2
    most_confused: Annotated[float, Range(0, 1, above=True)] = 0.3

    def _train(self, estimator: Any, own: Array, others: Array) -> None:
        enrolled = len(own)
        for _ in range(self.rounds):
            judge = clone(estimator)
            super()._train(judge, own, others)
            own, others = own[judge.predict(own) == 1], others[judge.predict(others) == 0]
            confused = (enrolled - len(own)) / enrolled
            if confused >= self.most_confused:
                raise UnusableError(
                    f"{confused:.0%} of the enrolment is confused with other people; record again."
                )
        super()._train(estimator, own, others)
