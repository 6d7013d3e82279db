import numpy as np

from biochord import state
from biochord.matching import PLDA, BlockScores

RNG = np.random.default_rng(0)
ROWS = np.repeat(RNG.normal(size=(12, 7)), 2, axis=0) + 0.2 * RNG.normal(size=(24, 7))
PEOPLE = [str(i // 2) for i in range(24)]
SAMPLES = [{"a": row[:4], "b": row[4:]} for row in ROWS]


def scores(matcher, samples):
    matcher = state.loads(state.dumps(matcher.fit(samples, PEOPLE)))
    return matcher.compare([matcher.enroll([s]) for s in samples[::2]], samples[1::2])


def test_the_score_is_the_weighted_mean_of_the_floored_scores():
    a, b = scores(PLDA(), list(ROWS[:, :4])), scores(PLDA(), list(ROWS[:, 4:]))
    joint = BlockScores({"a": PLDA(), "b": PLDA()}, weights={"a": 3, "b": 1}, floors={"b": -2})
    assert (b < -2).any()
    np.testing.assert_allclose(scores(joint, SAMPLES), (3 * a + b.clip(-2)) / 4, atol=1e-5)


def test_a_block_with_a_floor_stays_out_of_the_embedding():
    joint = BlockScores({"a": PLDA(), "b": PLDA()}, floors={"b": -2}).fit(SAMPLES, PEOPLE)
    alone = PLDA().fit(list(ROWS[:, :4]), PEOPLE)
    np.testing.assert_allclose(joint.embed(SAMPLES), alone.embed(list(ROWS[:, :4])), atol=1e-6)
