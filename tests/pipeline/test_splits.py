from itertools import combinations

import pytest

from biochord.pipeline.cohort.splits import cross_fitting


@pytest.mark.parametrize("count", [5, 11, 12, 21, 32])
def test_every_pair_of_a_small_background_is_held_out_together(count):
    people = [f"{number:02}" for number in range(count)]
    splits = cross_fitting(people, 0.01)
    met = {pair for split in splits for pair in combinations(split.test, 2)}
    assert met == set(combinations(people, 2))
    assert all(sorted(split.train + split.test) == people for split in splits)


def test_a_large_background_needs_one_round():
    assert len(cross_fitting([str(number) for number in range(600)], 0.01)) == 3
