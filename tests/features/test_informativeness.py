import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.stats import ttest_ind
from sklearn.feature_selection import SelectKBest

from biochord.errors import InputError
from biochord.features.informativeness import differences, informativeness, plot_differences
from biochord.matching import Distance
from biochord.recipes.ecg import Informative

RNG = np.random.default_rng(0)
PEOPLE = np.repeat(np.arange(12), RNG.integers(3, 12, 12))
ROWS = RNG.normal(size=(12, 3))[PEOPLE] * [0, 5, 1] + RNG.normal(size=(len(PEOPLE), 3))


@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_it_agrees_with_scipy(alpha):
    groups = [ROWS[person == PEOPLE] for person in range(12)]
    expected = np.array([[ttest_ind(a, b).pvalue < alpha for a in groups] for b in groups]).T
    np.testing.assert_array_equal(differences(ROWS, PEOPLE, alpha=alpha), expected)


def test_selection_ranks_by_separation():
    assert Informative(Distance(), 2).fit(ROWS, PEOPLE).chosen_.tolist() == [1, 2]
    assert SelectKBest(informativeness, k=1).fit(ROWS, PEOPLE).get_support(True).tolist() == [1]


def test_a_constant_tells_nobody_apart():
    assert informativeness(np.full((len(PEOPLE), 1), 0.1), PEOPLE) == 0


@pytest.mark.parametrize(
    ("rows", "people"),
    [(ROWS, PEOPLE[1:]), (ROWS * np.nan, PEOPLE), (ROWS[:3], [1, 1, 2]), (ROWS, 0 * PEOPLE)],
)
def test_bad_tables_are_refused(rows, people):
    with pytest.raises(InputError):
        differences(rows, people)


def test_the_plot_shows_each_matrix_and_their_sum():
    matrices = differences(ROWS, PEOPLE)
    figure = plot_differences(matrices, ["x", "y", "z"])
    shown = [axes.images[0].get_array() for axes in figure.axes if axes.images]
    plt.close(figure)
    np.testing.assert_array_equal(shown, [*matrices, matrices.sum(axis=0)])
