import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import biochord as bc
from biochord import recipes, state
from biochord.errors import InputError
from biochord.evaluation import raw_scores
from biochord.matching import Distance
from biochord.modalities.ecg import ECG
from biochord.modalities.ecg.matcher import MIRRORED
from biochord.recipes.ecg import Informative
from biochord.recipes.ecg_identification import classifiers, compare_classifiers


@pytest.mark.parametrize("name", [name for name in recipes.names() if name.startswith("ecg-")])
def test_each_recipe_tells_people_apart(name):
    system = state.loads(state.dumps(recipes.get(name, far=0.05, window=8)))
    scores = raw_scores(system.modalities, bc.datasets.simulated(9, ["ecg"], seconds=8))
    genuine = scores["claimed"] == scores["actual"]
    assert bc.metrics.auc(scores["ecg"][genuine], scores["ecg"][~genuine]) > 0.7


def test_selection_hides_uninformative_features_from_the_matcher():
    rng = np.random.default_rng(0)
    samples = [rng.normal(size=(10, 3)) + np.array([0, 5 * person, 0]) for person in range(5)]
    matcher = Informative(Distance(), 1).fit(samples, list("abcde"))
    template = matcher.enroll([np.array([1.0, 2.0, 3.0])])
    assert matcher.compare([template], [np.array([50.0, 5.0, 50.0])]).item() == -3


def test_every_classifier_of_the_paper_beats_chance():
    models = classifiers() | {"chance": DummyClassifier()}
    table = compare_classifiers(bc.datasets.simulated(5, ["ecg"], seconds=10), models=models)
    assert table.loc["chance", "samples"] == 0.2
    assert table.drop("chance")["beats"].min() > 0.4


def test_later_sessions_are_not_trained_on():
    people = bc.datasets.simulated(4, ["ecg"], seconds=10)
    swapped = bc.Cohort.from_samples(
        (person, session, people.samples(people.people[number - session], str(session + 1))[0])
        for number, person in enumerate(people.people)
        for session in (0, 1)
    )
    table = compare_classifiers(swapped, models={"k-NN": classifiers()["k-NN"]})
    assert table.loc["k-NN", "samples"] == 0


def test_one_session_is_refused():
    with pytest.raises(InputError, match="two sessions"):
        compare_classifiers(bc.datasets.simulated(4, ["ecg"], sessions=1))


def test_a_lead_of_unclear_direction_has_as_many_features_as_the_others():
    people = bc.datasets.simulated(16, ["ecg"], seconds=10)
    assert any(MIRRORED in ECG().extract(entry.load()["ecg"]).values for entry in people)
    table = compare_classifiers(people, models={"k-NN": classifiers()["k-NN"]})
    assert table.loc["k-NN", "beats"] > 0.25
