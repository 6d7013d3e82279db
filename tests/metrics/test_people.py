import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import top_k_accuracy_score

from biochord import metrics
from biochord.errors import InputError


def test_cmc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = np.arange(60) % 6
    scores = rng.normal(size=(60, 6)) + np.eye(6)[truth]
    curve = metrics.cmc(scores, np.tile(range(6), 60), truth.repeat(6), np.arange(60).repeat(6))
    expected = [top_k_accuracy_score(truth, scores, k=k) for k in range(1, 6)]
    np.testing.assert_allclose(curve, [*expected, 1])


def test_cmc_counts_ties_and_missing_scores_against_the_probe():
    curve = metrics.cmc([1, 1, 0, np.nan], list("abab"), list("aabb"), [1, 1, 1, 1])
    assert curve.tolist() == [0, 0.5]


@pytest.mark.parametrize("column", [list, pd.Categorical, pd.Series])
def test_person_rates_worked_by_hand(column):
    claimed, actual = column(list("bbbaaa")), column(list("bbaaab"))
    result = metrics.person_rates([3, 0, 2, 5, 4, 0], claimed, actual, threshold=1)
    assert result.person.tolist() == ["a", "b"]
    assert result.frr.tolist() == [0, 0.5]
    assert result.far.tolist() == [0, 1]
    assert result.far_as_impostor.tolist() == [1, 0]
    assert result.eer.tolist() == [0, 0.5]


@pytest.mark.parametrize("claimed", [["a"], ["a", None]])
def test_every_trial_needs_ids(claimed):
    with pytest.raises(InputError, match="claimed id"):
        metrics.person_rates([1, 2], claimed, ["a", "b"], 0)


def test_open_set_identification_worked_by_hand():
    # Probes by row, the people a, b and c by column. The stranger s has no template.
    scores = [[9, 2, 1], [6, 5, 3], [4, 1, 7], [8, 0, 0], [np.nan] * 3]
    claimed, actual = np.tile(list("abc"), 5), np.repeat(list("abcsa"), 3)
    curve = metrics.open_set(np.ravel(scores), claimed, actual, np.arange(5).repeat(3))
    # The best wrong candidates score 2, 6, 4, 8 and nothing; only 9 and 7 are found at rank 1.
    assert curve.thresholds[:-1].tolist() == [2, 4, 6, 7, 8, 9]
    assert curve.fpir.tolist() == pytest.approx([0.8, 0.6, 0.4, 0.2, 0.2, 0, 0])
    assert curve.fnir.tolist() == [0.5, 0.5, 0.5, 0.5, 0.75, 0.75, 1]


def test_the_zoo_worked_by_hand():
    claimed, actual = np.indices((8, 8)).reshape(2, -1)
    alike, common = np.array([9, 8, 1, 2, 5, 5, 5, 5]), np.array([0, 7, 1, 6, 3, 3, 4, 4])
    scores = np.where(claimed == actual, alike[claimed], common[claimed] + common[actual])
    zoo = metrics.zoo(scores, claimed, actual)
    assert zoo.animal.tolist() == ["dove", "chameleon", "phantom", "worm", "", "", "", ""]
    assert zoo.genuine.tolist() == alike.tolist()
    assert zoo.impostor[:2] == pytest.approx([0 + 28 / 7, 7 + 21 / 7])
