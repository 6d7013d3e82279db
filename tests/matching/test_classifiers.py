import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from xgboost import XGBClassifier

from biochord import state
from biochord.errors import InputError, UnusableError
from biochord.matching import Classifier, OneClass, classifiers

rng = np.random.default_rng(0)
BACKGROUND = [c + 0.2 * rng.normal(size=(12, 6)) for c in rng.normal(size=(15, 6))]
PEOPLE = list(map(str, range(15)))
OWN = 2 + 0.2 * rng.normal(size=(30, 6))  # At the edge, where trees extrapolate to "genuine".

MATCHERS = [
    Classifier(SVC()),
    Classifier(LinearDiscriminantAnalysis()),
    Classifier(GaussianNB()),
    Classifier(KNeighborsClassifier(3)),
    Classifier(RandomForestClassifier(10)),
    Classifier(XGBClassifier(n_estimators=10, n_jobs=1)),
    Classifier(GridSearchCV(make_pipeline(PCA(4), SVC()), {"svc__C": [1, 10]}, cv=2)),
    OneClass(OneClassSVM(gamma=0.2)),
    OneClass(IsolationForest(n_estimators=10)),
    OneClass(GaussianMixture()),
]


@pytest.mark.parametrize("matcher", MATCHERS, ids=lambda m: type(m.estimator).__name__)
def test_only_the_person_scores_high_and_storage_changes_nothing(matcher):
    template = matcher.fit(BACKGROUND, PEOPLE).enroll([OWN[:24]])
    probes = [OWN[24:], rng.normal(size=(4, 6)), *(np.full(6, v) for v in (4.5, 1e6, np.nan))]
    scores = matcher.compare([template], probes).ravel()
    assert scores[0] > scores[1] >= scores[2] - 1e-9
    assert np.isnan(scores[3:]).all()
    loaded, template = state.loads(state.dumps((matcher, template)))
    np.testing.assert_array_equal(loaded.compare([template], probes).ravel(), scores)


def test_it_is_the_plain_svm_near_the_person():
    matcher, others = Classifier(SVC()).fit(BACKGROUND, PEOPLE), np.vstack(BACKGROUND)
    scale = StandardScaler().fit(others).transform
    peer = SVC().fit(scale(np.vstack([others, OWN[:24]])), [0] * 180 + [1] * 24)
    ours = matcher.compare([matcher.enroll([OWN[:24]])], list(OWN[24:])).ravel()
    np.testing.assert_allclose(ours, peer.decision_function(scale(OWN[24:])), atol=5e-3)


def test_a_background_person_is_not_trained_against_themselves():
    matcher = Classifier(KNeighborsClassifier(3)).fit(BACKGROUND, PEOPLE)
    assert matcher.compare([matcher.enroll([BACKGROUND[0][:6]])], [BACKGROUND[0][6:]]) == 1


def test_a_row_that_everyone_has_does_not_empty_the_background():
    matcher = Classifier(SVC()).fit([np.vstack([b, np.zeros(6)]) for b in BACKGROUND], PEOPLE)
    assert matcher.compare([matcher.enroll([OWN[:24], np.zeros(6)])], [OWN[24:]]) > 0


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(classifiers, "_MOST_MODELS", 2)
    matcher = Classifier(GaussianNB()).fit(BACKGROUND * 100, list(map(str, range(1500))))
    for shift in range(4):
        matcher.enroll([OWN + shift])
    assert len(matcher._models) == 2
    assert len(matcher.rows_) == 1000


def test_bad_use_is_explained():
    with pytest.raises(InputError, match="decision_function or predict_proba"):
        Classifier(PCA()).fit(BACKGROUND, PEOPLE)
    with pytest.raises(UnusableError, match="2 enrolled rows"):
        OneClass(GaussianMixture(4)).fit(BACKGROUND, PEOPLE).enroll([OWN[:2]])
