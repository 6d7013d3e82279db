import numpy as np

import biochord as bc
from tests import toy


def test_a_person_is_the_same_in_any_cohort_and_differs_by_seed_and_session():
    first, second = (sample["tones"].data for sample in toy.cohort(3).samples("p002"))
    assert np.array_equal(first, toy.cohort(50).samples("p002")[0]["tones"].data)
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, toy.cohort(3, seed=1).samples("p002")[0]["tones"].data)


def test_a_dropout_spoils_the_last_third():
    people = bc.datasets.simulated(18, [toy.Tones()], seconds=6, dropouts=1)
    report = bc.evaluate(bc.Authenticator([toy.Tones()], far=0.01, window=2), people)
    assert round(report.table.loc["fused", "fta"], 3) == 0.333
