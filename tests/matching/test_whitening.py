import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power

from biochord import state
from biochord.arrays import unit_length
from biochord.matching import Blocks, WhitenedCosine

PEOPLE = np.repeat(np.arange(10), [2, 3, 4, 5, 6] * 2)
NAMES = [str(person) for person in PEOPLE]


def background(dimensions):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(10, dimensions))[PEOPLE] + rng.normal(size=(len(PEOPLE), dimensions))
    return rows * rng.uniform(0.5, 3, dimensions) + 7


@pytest.mark.parametrize("dimensions", [5, 90])
@pytest.mark.parametrize("standardize", [True, False])
def test_it_equals_the_formula_with_a_full_matrix(dimensions, standardize):
    rows = background(dimensions)
    centres = np.array([rows[person == PEOPLE].mean(axis=0) for person in range(10)])
    scale = rows.std(axis=0) if standardize else 1
    within = np.cov(((rows - centres[PEOPLE]) / scale).T, bias=True)
    shrunk = 0.7 * within + 0.3 * np.trace(within) / dimensions * np.eye(dimensions)
    white = (rows - centres.mean(axis=0)) / scale @ fractional_matrix_power(shrunk, -0.5).real
    matcher = WhitenedCosine(shrinkage=0.3, standardize=standardize).fit(list(rows), NAMES)
    np.testing.assert_allclose(matcher.embed(list(rows)), unit_length(white), atol=1e-4)


@pytest.mark.parametrize("change", [lambda x: x + 1e7, lambda x: 1e-9 * x, np.float32])
def test_offset_unit_and_precision_change_nothing(change):
    rows = background(8)
    plain, changed = (
        WhitenedCosine().fit(list(x), NAMES).embed(list(x)) for x in (rows, change(rows))
    )
    np.testing.assert_allclose(changed, plain, atol=1e-4)


def test_a_feature_that_never_varied_has_no_say():
    rows = background(8).astype(np.float32)
    rows[:, 0] = 0.1
    matcher = WhitenedCosine().fit(list(rows), NAMES)
    odd = rows[0] + 100 * np.eye(8)[0]
    assert matcher.compare([matcher.enroll([rows[0]])], [odd]) == pytest.approx(1, abs=1e-5)


def test_one_sample_from_each_person_is_enough():
    rows = list(background(8)[:6])
    matcher = WhitenedCosine().fit(rows, list("abcdef"))
    assert matcher.compare([matcher.enroll(rows[:1])], rows).argmax() == 0


def test_blocks_give_the_weighted_mean_of_their_cosines_and_can_be_stored():
    blocks = {"short": background(3), "long": background(90)}
    weights = {"short": 0.25, "long": 0.75}
    expected = 0
    for name, rows in blocks.items():
        vectors = WhitenedCosine().fit(list(rows), NAMES).embed(list(rows))
        expected += weights[name] * vectors @ vectors[0]
    samples = [{name: rows[i] for name, rows in blocks.items()} for i in range(len(NAMES))]
    joined = Blocks(dict.fromkeys(blocks, WhitenedCosine()), weights=weights).fit(samples, NAMES)
    joined = state.loads(state.dumps(joined))
    scores = joined.compare([joined.enroll(samples[:1])], samples)
    np.testing.assert_allclose(scores.ravel(), expected, atol=1e-5)
