import numpy as np
import pandas as pd
import pytest

import biochord as bc
from biochord.fusion import FeatureFusion, SignalFusion
from biochord.matching import BioHash, Blocks, CohortNorm, WhitenedCosine
from biochord.modalities.hooks import make_matcher
from biochord.pipeline.scoring import make_matchers
from tests.toy import Hums, Tones, cohort

PEOPLE = cohort(9, seconds=4)
BACKGROUND, (FIRST, LATER) = PEOPLE.subset(PEOPLE.people[1:]), PEOPLE.samples(PEOPLE.people[0])
HASHED = Tones(matcher=BioHash(bits=512))


@pytest.mark.parametrize(
    ("modalities", "fusion"),
    [
        ([Tones(), Hums()], FeatureFusion(matcher=BioHash())),
        ([Tones(), Hums()], FeatureFusion(matcher=BioHash(WhitenedCosine()))),
        ([Tones(), Hums()], SignalFusion(matcher=BioHash())),
        ([HASHED, Hums()], "feature"),
        (FeatureFusion([HASHED, Hums()]), "sum"),
        ({"hashed": HASHED, "plain": Tones()}, "sum"),
    ],
)
def test_no_plain_template_stands_beside_a_protected_one_of_its_sensor(modalities, fusion):
    auth = bc.Authenticator(modalities, fusion=fusion, far=0.1, window=2).fit(BACKGROUND)
    auth.enroll("ann", FIRST)
    assert all(template.dtype == np.uint8 for template in auth.templates["ann"].values())
    assert auth.verify("ann", FIRST).accepted


def test_the_innermost_wrapper_gets_the_default_matcher():
    matcher = make_matcher(Tones(matcher=BioHash(CohortNorm())))
    assert isinstance(matcher.matcher.matcher, WhitenedCosine)


def test_another_sensor_keeps_its_own_matcher():
    matchers = make_matchers({"tones": HASHED, "hums": Hums()})
    assert [matcher.protects for matcher in matchers.values()] == [True, False]


@pytest.mark.parametrize("matcher", [CohortNorm(BioHash()), Blocks({"all": BioHash()})])
def test_a_wrapper_that_would_keep_plain_data_is_refused(matcher):
    with pytest.raises(bc.InputError, match="Put BioHash outermost"):
        make_matchers({"tones": Tones(matcher=matcher)})


def test_evaluation_repeats_while_enrolment_never_does():
    auth = bc.Authenticator(HASHED, far=0.1, window=2)
    one, two = (bc.evaluate(auth, PEOPLE).scores for _ in range(2))
    pd.testing.assert_frame_equal(one, two)
    salts = set()
    for _ in range(2):
        auth.fit(BACKGROUND).enroll("ann", FIRST)
        salts |= {
            auth.templates["ann"]["tones"][:16].tobytes(),
            auth.model_.matchers_["tones"].secret_,
        }
    assert len(salts) == 4


def test_a_store_revokes_and_renews_a_protected_template(tmp_path):
    auth = bc.Authenticator(HASHED, far=0.1, window=2).fit(BACKGROUND)
    store = bc.Store.create(tmp_path / "people.db", auth)
    store.enroll("ann", FIRST)
    store.revoke("ann")
    assert not store.verify("ann", cohort(9, seconds=4, sessions=3).samples("p001")[2]).accepted
    store.enroll("ann", FIRST)
    assert bc.Store.open(tmp_path / "people.db").verify("ann", LATER).accepted
