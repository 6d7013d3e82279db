import copy

import numpy as np
import pytest
from sklearn.base import clone

import biochord as bc
from biochord import state
from biochord.errors import NotFittedError, PluginError, UnknownPersonError
from biochord.registry import FUSIONS
from tests import toy

PEOPLE = toy.cohort(30)
BACKGROUND, USERS = PEOPLE.subset(PEOPLE.people[:22]), PEOPLE.people[22:]
ALICE, BOB = USERS[:2]


def enrolled(**options):
    auth = toy.authenticator(**options).fit(BACKGROUND)
    for person in USERS:
        auth.enroll(person, PEOPLE.samples(person, "1"))
    return auth


def later(person):
    return PEOPLE.samples(person, "2")[0]


@pytest.fixture(scope="module")
def auth():
    return enrolled()


def test_accepts_the_owner_and_rejects_another(auth):
    mine, other = auth.verify(ALICE, later(ALICE)), auth.verify(ALICE, later(BOB))
    assert (mine.outcome, bool(mine), mine.accepted) == ("accept", True, True)
    assert (other.outcome, bool(other), other.accepted) == ("reject", False, False)
    assert other.score < mine.threshold <= mine.score
    assert other.llr < 0 < mine.llr
    assert sum(e.share for e in mine.evidence.values()) == pytest.approx(1)


def test_identify_ranks_by_the_scores_of_verify(auth):
    ranking = auth.identify(later(BOB))
    assert ranking.best == BOB
    assert ranking.scores.is_monotonic_decreasing
    expected = {person: auth.verify(person, later(BOB)).score for person in USERS}
    assert ranking.scores.to_dict() == pytest.approx(expected, abs=1e-4)
    with pytest.raises(TypeError):
        bool(ranking)


def test_junk_identifies_nobody(auth):
    ranking = auth.identify({"tones": toy.noise(), "hums": toy.noise()})
    assert ranking.best is None
    assert "press harder" in ranking.reason


def test_leaving_out_a_sensor_is_unusable(auth):
    decision = auth.verify(ALICE, {"tones": later(ALICE)["tones"]})
    assert (decision.outcome, decision.needs, bool(decision)) == ("unusable", ["hums"], False)


@pytest.mark.parametrize("value", [np.nan, np.inf, 0.0, 1e300])
def test_junk_values_never_accept(auth, value):
    junk = bc.Signal(np.full(600, value), toy.RATE, "mV")
    assert auth.verify(ALICE, dict(later(ALICE), hums=junk)).outcome == "unusable"


def test_a_long_sample_gets_the_mean_of_its_windows(auth):
    windows = zip(*(signal.windows(2) for signal in later(BOB).values()), strict=True)
    scores = [auth.verify(ALICE, {"tones": a, "hums": b}).score for a, b in windows]
    assert auth.verify(ALICE, later(BOB)).score == pytest.approx(np.mean(scores), abs=1e-4)


def test_a_short_sample_is_told_how_much_is_needed(auth):
    short = {name: signal.crop(0, 1.5) for name, signal in later(ALICE).items()}
    assert "at least 2 s" in auth.verify(ALICE, short).reason


def test_without_a_window_lengths_stay_near_the_backgrounds():
    auth = enrolled(window=None)
    long = toy.cohort(30, seconds=24).samples(ALICE, "2")[0]
    assert len(auth.observe(long)["tones"]) == 4
    short = {name: signal.crop(0, 2) for name, signal in long.items()}
    assert "at least 3 s" in auth.verify(ALICE, short).reason


def test_enrolling_changes_no_model_and_no_other_score(auth):
    auth = copy.deepcopy(auth)
    before = state.dumps(auth), auth.verify(ALICE, later(ALICE)).score
    auth.enroll("new", later(BOB))
    assert (state.dumps(auth), auth.verify(ALICE, later(ALICE)).score) == before
    assert auth.identify(later(BOB)).best == "new"


def test_a_failed_enrolment_keeps_the_old_template(auth):
    with pytest.raises(bc.UnusableError, match="hums: Only noise"):
        auth.enroll(ALICE, dict(later(BOB), hums=toy.noise()))
    assert auth.verify(ALICE, later(ALICE))


def test_min_modalities_accepts_a_subset():
    auth = enrolled(min_modalities=1)
    alone = [auth.verify(person, {"tones": later(person)["tones"]}) for person in USERS]
    assert sum(map(bool, alone)) >= 3
    assert alone[0].evidence["tones"].share == 1
    assert auth.verify(ALICE, {}).needs == ["tones", "hums"]


def test_sequential_asks_on_only_while_unsure():
    auth = enrolled(fusion="sequential")
    first = {(a, b): auth.verify(a, {"tones": later(b)["tones"]}) for a in USERS for b in USERS}
    assert {decision.outcome for decision in first.values()} == {"accept", "reject", "unusable"}
    for (claimed, actual), early in first.items():
        final = auth.verify(claimed, later(actual))
        if early.outcome == "unusable":
            assert (early.needs, final.needs) == (["hums"], [])
        else:
            assert final.outcome == early.outcome


@pytest.mark.parametrize("fusion", FUSIONS.names())
def test_every_fusion_decides_alike_after_a_reload_and_refuses_junk(fusion):
    auth = enrolled(fusion=fusion)
    reloaded = state.loads(state.dumps(auth))
    reloaded.enroll(ALICE, PEOPLE.samples(ALICE, "1"))
    for person in (ALICE, BOB):
        assert (
            reloaded.verify(ALICE, later(person)).score == auth.verify(ALICE, later(person)).score
        )
    junk = auth.verify(ALICE, dict(later(ALICE), tones=toy.noise()))
    assert (junk.outcome, junk.needs) == ("unusable", ["tones"])


def test_people_with_one_session_can_be_the_background():
    auth = toy.authenticator().fit(toy.cohort(12, sessions=1))
    auth.enroll(ALICE, PEOPLE.samples(ALICE, "1"))
    assert auth.verify(ALICE, later(ALICE)).outcome != "unusable"
    with pytest.raises(bc.InputError, match="window"):
        toy.authenticator(window=None).fit(toy.cohort(12, sessions=1))


def test_an_exception_in_a_plug_in_is_named_and_never_accepts(auth, monkeypatch):
    monkeypatch.setattr(toy.Hums, "extract", lambda self, signal: 1 / 0)
    with pytest.raises(PluginError, match=r"hums.*ZeroDivisionError"):
        auth.verify(ALICE, later(ALICE))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"far": 0.0001}, "needs at least 101 background people; got 22"),
        ({"far": 1}, "fraction"),
        ({"far": float("nan")}, "fraction"),
        ({"window": 0}, "window"),
        ({"window": 60}, "record at least 60 s"),
        ({"fusion": "best"}, "choose from"),
        ({"min_modalities": 3}, "from 1 to 2"),
        ({"min_modalities": 1, "fusion": "feature"}, "every modality"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, message):
    with pytest.raises(bc.InputError, match=message):
        toy.authenticator(**options).fit(BACKGROUND)


def test_calls_out_of_order_are_refused(auth):
    with pytest.raises(NotFittedError):
        clone(auth).enroll(ALICE, later(ALICE))
    with pytest.raises(UnknownPersonError):
        auth.verify("nobody", later(ALICE))
    with pytest.raises(TypeError, match="far"):
        bc.Authenticator(["ecg"])
    with pytest.raises(bc.InputError, match="none has that; found tones, hums"):
        bc.Authenticator(["ecg"], far=0.01).fit(BACKGROUND)


def test_changing_a_setting_drops_the_fit(auth):
    with pytest.raises(NotFittedError):
        copy.deepcopy(auth).set_params(far=0.005).verify(ALICE, later(ALICE))


def through_another_sensor(sample):
    """Everyone's recordings with one and the same strong colouring."""
    gains = np.repeat(np.exp(0.6 * np.random.default_rng(1).normal(size=51)), 6)[2:303]
    return {k: s.replace(data=np.fft.irfft(np.fft.rfft(s.data) * gains)) for k, s in sample.items()}


@pytest.mark.parametrize("stored", [False, True])
def test_a_sensor_unlike_the_backgrounds_does_not_let_strangers_in(auth, stored, tmp_path):
    auth = copy.deepcopy(auth)
    for person in USERS:
        auth.enroll(person, through_another_sensor(PEOPLE.samples(person, "1")[0]))
    probes = {person: through_another_sensor(later(person)) for person in USERS}
    pairs = [(a, b) for a in USERS for b in USERS[:4] if a != b]
    unaided = [auth.decide([auth.templates[a]], auth.observe(probes[b])) for a, b in pairs]
    assert sum(map(bool, unaided)) > 0.8 * len(pairs)
    guarded = bc.Store.create(tmp_path / "people.db", auth) if stored else auth
    decisions = [guarded.verify(a, probes[b]) for a, b in pairs]
    assert sum(map(bool, decisions)) <= 1
    assert "unlike the background's" in decisions[0].reason
    assert decisions[0].score < decisions[0].threshold


def test_a_person_under_several_ids_still_gets_in():
    auth = toy.authenticator().fit(BACKGROUND)
    for name in "abcd":
        auth.enroll(name, PEOPLE.samples(ALICE, "1"))
    assert auth.verify("a", later(ALICE))
