import numpy as np
import pandas as pd
import pytest

import biochord as bc
from biochord import keys
from biochord.keys.embedding import Background
from biochord.keys.measuring import Prepared
from biochord.pipeline.runner import Runner
from tests.keys.vectors import SCHEMES, SIZE, Vectors, cohort


class Short(Vectors):
    """Strangers come nearer in few dimensions, which keeps the rows short and the test quick."""

    def extract(self, recording):
        return recording[:14]


@pytest.fixture(scope="module")
def prepared():
    return Prepared.of(keys.KeyCombining(Short(), far=0.03), cohort(60), Runner())


@pytest.mark.parametrize("name", SCHEMES)
def test_the_far_asked_holds_on_new_people_without_a_wide_margin(prepared, name):
    measured = prepared.measure(SCHEMES[name](Short()))
    assert 0.01 < measured.impostor <= 0.035
    assert measured.owner > 0.9
    assert 2**-measured.strength == pytest.approx(measured.impostor)
    stored, opened = measured.linkage
    assert stored.d_sys < stored.baseline + 0.1
    assert opened.d_sys > 0.7


def test_the_trials_are_those_of_evaluate_and_the_same_every_time():
    people, ids = cohort(18), ["fold", "claimed", "actual", "probe"]
    one, two = (keys.measure(keys.Quantisation(Vectors()), people) for _ in range(2))
    expected = bc.evaluate(bc.Authenticator(Vectors(), far=0.01), people).scores
    pd.testing.assert_frame_equal(one.scores[ids], expected[ids], check_dtype=False)
    pd.testing.assert_frame_equal(one.scores, two.scores)
    assert one.linkage == two.linkage


def test_unusable_samples_keep_their_rows_as_failures():
    junk = {("p001", "1"), ("p002", "2")}
    people = bc.Cohort.from_samples(
        (e.person, e.session, {"vectors": np.full(SIZE, np.nan)} if bad else e.load())
        for e in cohort(18)
        for bad in [(e.person, e.session) in junk]
    )
    scores = keys.measure(keys.Quantisation(Vectors()), people).scores
    failed = (scores["claimed"] == "p001") | (scores["actual"] == "p002")
    assert len(scores) == 108
    assert scores["fused"].isna().equals(failed)
    assert not scores["accepted"][failed].any()


def test_strangers_who_all_look_alike_make_the_scheme_strict():
    scheme = keys.FuzzyCommitment(Vectors())
    scheme.calibrate(Background(None, np.ones(1000), 0.01, (30, 870)))
    assert scheme.repeats_ == 1
    assert scheme.amplitude_ < 1e-3
