"""The ECG paper's comparison of classifiers for identification among a closed set of people."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import ensemble, linear_model, neighbors, svm
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelPropagation
from sklearn.tree import DecisionTreeClassifier

from biochord.arrays import Array
from biochord.datasets.cohort import Cohort
from biochord.errors import InputError
from biochord.matching import Distance
from biochord.matching.base import as_rows
from biochord.modalities.base import Modality
from biochord.modalities.ecg import ECG
from biochord.modalities.plugins import by_label
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.cohort.splits import Split, Tested, returning_people
from biochord.pipeline.front_end import FrontEnd, usable_values
from biochord.pipeline.runner import Runner

_PENALTIES = [1, 10, 100, 1000]
SVM_GRID = [
    {"kernel": ["linear"], "C": _PENALTIES},
    {"kernel": ["rbf"], "C": _PENALTIES, "gamma": [1e-3, 1e-4]},
]
"""The paper's grid. A linear kernel has no gamma."""


class _Mixtures(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A mixture of two diagonal Gaussians per person; the likeliest person wins."""

    def fit(self, rows: Array, people: Array) -> Self:
        mixture = GaussianMixture(2, covariance_type="diag", reg_covar=0.05, random_state=0)
        self.classes_ = np.unique(people)
        self.mixtures_ = [clone(mixture).fit(rows[people == person]) for person in self.classes_]
        return self

    def predict(self, rows: Array) -> Any:
        return self.classes_[np.argmax([m.score_samples(rows) for m in self.mixtures_], axis=0)]


def classifiers() -> dict[str, Any]:
    """The paper's classifiers by name, unfitted and seeded."""
    return {
        "Bernoulli naive Bayes": BernoulliNB(),
        "decision tree": DecisionTreeClassifier(random_state=0),
        "extra trees": ensemble.ExtraTreesClassifier(random_state=0),
        "k-NN": neighbors.KNeighborsClassifier(),
        # The default Gaussian kernel underflows to 0 on this many standardised features.
        "label propagation": LabelPropagation(kernel="knn", n_neighbors=3),
        "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.01),
        "linear SVM": svm.LinearSVC(random_state=0),
        "logistic regression": linear_model.LogisticRegression(max_iter=1000),
        "nearest centroid": neighbors.NearestCentroid(),
        "random forest": ensemble.RandomForestClassifier(random_state=0),
        "ridge": linear_model.RidgeClassifier(),
        "ridge, cross-validated": linear_model.RidgeClassifierCV(),
        "Gaussian mixtures": _Mixtures(),
        "SVM": svm.SVC(gamma="auto"),
        "SVM, grid search": GridSearchCV(svm.SVC(), SVM_GRID, cv=3),
    }


def compare_classifiers(
    people: Cohort,
    modality: Modality | None = None,
    *,
    models: Mapping[str, Any] | None = None,
    window: float | None = None,
) -> pd.DataFrame:
    """Train each classifier on everyone's first session, and identify the later sessions.

    Scaling and grid search see the first session only.

    Args:
        people: Those with two or more sessions take part.
        modality: Gives a row of features per beat; `ECG("cardiocycle")` by default.
        models: Unfitted scikit-learn classifiers by name; `classifiers()` by default.
        window: Cut recordings into samples of this many seconds.

    Returns:
        A row per classifier, best first. "beats" is the share of beats given to the right person,
        and "samples" the share of samples, each by its beats' vote. An unusable sample is a miss.

    Examples:
        >>> people = bc.datasets.simulated(6, ["ecg"])
        >>> list(compare_classifiers(people, models={"k-NN": classifiers()["k-NN"]}).columns)
        ['beats', 'samples']
    """
    # With a matcher other than its default, ECG gives every window the same blocks.
    modalities = by_label([clone(modality or ECG("cardiocycle")).set_params(matcher=Distance())])
    (label,) = modalities
    if len(tested := returning_people(people)) < 2:
        raise InputError(f"Identification needs two people with two sessions, got {len(tested)}.")
    planned = FrontEnd(modalities, {}, window)
    front_end, extracted = extract(planned, people.subset(tested), Runner(progress=False))
    first, later = Tested.of(front_end, extracted, Split([], tested))
    train = [(p, as_rows(v)) for p, own in first.items() for v in usable_values(own, label)]
    test = [(one.person, as_rows(v)) for one in later for v in usable_values(one.windows, label)]
    attempts = sum(len(one.windows.get(label, [])) for one in later)
    if len({person for person, _ in train}) < 2 or not test:
        raise InputError(f"Too few people have usable {label} in their first and a later session.")

    rows, truth = _joined(test)
    ends = np.cumsum([len(beats) for _, beats in test])[:-1]
    results = {}
    for name, model in (classifiers() if models is None else models).items():
        guesses = make_pipeline(StandardScaler(), clone(model)).fit(*_joined(train)).predict(rows)
        votes = [pd.Series(own).mode()[0] for own in np.split(guesses, ends)]
        right = sum(vote == person for vote, (person, _) in zip(votes, test, strict=True))
        results[name] = {"beats": np.mean(guesses == truth), "samples": right / attempts}
    return pd.DataFrame.from_dict(results, orient="index").sort_values("beats", ascending=False)


def _joined(samples: list[tuple[str, Array]]) -> tuple[Array, Array]:
    people, blocks = zip(*samples, strict=True)
    return np.concatenate(blocks, dtype=float), np.repeat(people, [len(rows) for rows in blocks])
