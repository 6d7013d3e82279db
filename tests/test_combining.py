import numpy as np
import pytest

import biochord as bc
from biochord.pipeline.cohort.extraction import extract_with
from biochord.pipeline.runner import Runner
from tests import toy

PEOPLE = toy.cohort(44)
FIRST, SECOND, NEW = (PEOPLE.subset(PEOPLE.people[a:b]) for a, b in ((0, 14), (14, 28), (28, 44)))
ENROLMENT, LATER = NEW.samples(NEW.people[0])


@pytest.fixture(scope="module")
def parts():
    return (
        bc.Authenticator([toy.Tones()], far=0.05, window=2).fit(FIRST),
        bc.Authenticator([toy.Hums()], far=0.05, window=3).fit(SECOND),
    )


def test_each_part_keeps_its_window_and_score_also_in_a_store(parts, tmp_path):
    auth = bc.combine(*parts, far=0.02)
    assert {k: len(v) for k, v in auth.observe(LATER).items()} == {"tones": 3, "hums": 2}
    bc.Store.create(tmp_path / "s.db", auth).enroll("ada", ENROLMENT)
    decision = bc.Store.open(tmp_path / "s.db").verify("ada", LATER)
    assert decision and auth.pretrained and not parts[0].pretrained
    for part, (label, evidence) in zip(parts, decision.evidence.items(), strict=True):
        alone = part.decide([part.make_templates(part.observe(ENROLMENT))], part.observe(LATER))
        assert evidence.score == pytest.approx(alone.evidence[label].score)


def test_joint_recordings_keep_the_far_of_parts_that_depend_on_each_other(parts):
    twin = bc.Authenticator({"twin": toy.Tones()}, far=0.05, window=2).fit(FIRST)
    assumed, measured = (bc.combine(parts[0], twin, far=0.05, people=p) for p in (None, NEW))
    trials = measured.trials_.showing(0.05)
    fars = [
        one.calibration_.decide(trials.scores, trials.quality).accepted[~trials.genuine].mean()
        for one in (assumed, measured)
    ]
    assert fars[1] <= 0.05 and np.greater(*fars)
    with pytest.raises(bc.InputError, match="was fitted on"):
        bc.combine(*parts, far=0.05, people=SECOND)


def test_what_cannot_be_combined_is_refused(parts):
    with pytest.raises(bc.InputError, match="different labels"):
        bc.combine(parts[0], parts[0], far=0.05)
    with pytest.raises(bc.errors.NotFittedError):
        bc.combine(parts[0], bc.Authenticator([toy.Hums()], far=0.05), far=0.05)
    with pytest.raises(bc.InputError, match="scores or decisions"):
        bc.combine(*parts, far=0.05, fusion="feature")
    with pytest.raises(bc.InputError, match="down to"):
        bc.combine(*parts, far=0.0001)


def test_a_model_knows_its_own_recordings_and_crops_of_them(parts):
    own, other = (people.entries[0].load()["tones"] for people in (FIRST, NEW))
    given = [own, own.crop(1, 6), other]
    model = parts[0].model_
    cohort = bc.Cohort.from_samples((i, 1, {"tones": one}) for i, one in enumerate(given))
    samples = extract_with(model.front_end, cohort, Runner(), distinct=False, marked=True)
    assert model.has_seen(samples) == [True, True, False]
