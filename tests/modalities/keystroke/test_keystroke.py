import numpy as np
import pytest

import biochord as bc
from biochord import metrics, state
from biochord.errors import InputError, UnusableError
from biochord.matching import Distance
from biochord.modalities import Features, Keystroke
from biochord.modalities.hooks import make_matcher
from biochord.modalities.keystroke import FixedText, FreeText
from biochord.modalities.keystroke.free import fit_table, key_codes, look_up
from biochord.modalities.keystroke.gate import times_by_pair, typing_style
from biochord.modalities.keystroke.simulation import simulate_typing
from biochord.signals import Keystrokes
from biochord.testing import check_modality

rng = np.random.default_rng


def typed(person, session=0, *, free=False, keys=None):
    typing = simulate_typing(rng(person), rng([person, session, 1]), free=free)
    return Keystrokes(typing.press[:keys], typing.release[:keys], typing.keys[:keys])


def times(typing):
    return Keystroke().extract(typing).values


def cohort(make, people=14, sessions=3):
    return bc.Cohort.from_samples(
        (p, s, {"keystroke": make(p, s)}) for p in range(people) for s in range(sessions)
    )


@pytest.mark.parametrize("text", ["auto", "free"])
def test_it_keeps_the_contract(text):
    check_modality(Keystroke(text=text))


def test_sentences_mean_free_text_and_passwords_or_one_phrase_fixed_text():
    def chosen(recordings):
        return type(make_matcher(Keystroke().configure([*recordings, None])))

    sentences = [typed(p, free=True, keys=40) for p in range(8)]
    assert chosen(sentences) is FreeText
    assert chosen(sentences[:1]) is FreeText
    assert chosen([typed(0)]) is FixedText
    assert chosen(sentences[:1] * 2) is chosen(sentences[:1] * 8) is FixedText
    assert chosen([typed(p, free=True, keys=8 + p) for p in range(8)]) is FixedText
    assert chosen([Keystrokes(s.press, s.release) for s in sentences]) is FixedText


def junk():
    human = typed(0, free=True, keys=30)
    press, release, keys = human.press, human.release, human.keys
    even = np.arange(30) * 0.15
    paused = even + 3 * (even > 2)
    return {
        "at least": Keystrokes(press[:4], release[:4], keys[:4]),
        "do not paste": Keystrokes(even / 100, even / 100 + 5e-4, keys),
        "machine": Keystrokes(even, even + release - press, keys),
        "as regular": Keystrokes(paused, paused + release - press, keys),
        "by hand": Keystrokes(press, press + 0.08, keys),
        "physical keyboard": Keystrokes(press, release, ["Process"] * 30),
        "key-up": Keystrokes(press, release * np.nan, keys),
        "in seconds": Keystrokes(press * 1000, release * 1000, keys),
        "no time": Keystrokes(np.append(press[1:], np.nan), release, keys),
    }


@pytest.mark.parametrize("text", ["fixed", "free"])
@pytest.mark.parametrize("advice", junk())
def test_junk_is_unusable_and_no_message_names_a_key(text, advice):
    reason = Keystroke(text=text).observe(junk()[advice])
    assert advice in reason
    assert "Key" not in reason


def test_bad_calls_say_what_to_do():
    with pytest.raises(InputError, match="must be Keystrokes"):
        Keystroke().observe("hunter2")
    with pytest.raises(InputError, match="auto, fixed, free"):
        Keystroke(text="loose").observe(typed(0))
    with pytest.raises(InputError, match='text="fixed"'):
        FreeText().fit(
            [Keystroke(text="free").extract(typed(0, free=True, keys=30)).values] * 2, "ab"
        )


def test_shift_is_ignored_a_lost_release_is_borne_and_a_correction_is_not():
    plain = typed(0)
    press, release, keys = plain.press, plain.release, plain.keys
    shifted = Keystrokes([0, *press], [0.5, *release], ["ShiftLeft", *keys])
    assert np.array_equal(times(shifted), times(plain))
    submitted = Keystroke().observe(Keystrokes(press, [*release[:-1], np.nan], keys))
    assert submitted.quality == pytest.approx(13 / 14)
    assert "correction" in Keystroke().observe(Keystrokes(press, release, [*keys[1:], "Backspace"]))


def test_a_fixed_text_template_is_the_same_whatever_the_keys():
    plain = typed(0)
    other = Keystrokes(plain.press, plain.release, ["Digit1"] * len(plain))
    assert state.dumps(FixedText().enroll([times(plain)])) == state.dumps(
        FixedText().enroll([times(other)])
    )


def test_a_pause_of_three_seconds_costs_far_less_than_being_someone_else():
    matcher, late = FixedText(), 3.0 * (np.arange(14) > 6)
    template = matcher.enroll([times(typed(0, s)) for s in range(1, 6)])
    paused = Keystrokes(typed(0).press + late, typed(0).release + late)
    probes = [typed(0), paused, *(typed(p) for p in range(1, 20))]
    fluent, hesitant, *strangers = matcher.compare([template], list(map(times, probes))).ravel()
    assert 0 < fluent - hesitant < 0.4 * (fluent - np.median(strangers))


def test_an_entry_of_another_length_neither_enrols_nor_scores():
    matcher, short = FixedText(), times(typed(0, keys=13))
    template = matcher.enroll([times(typed(0, 1)), times(typed(0, 2)), short])
    assert template.shape == (2, 40)
    assert np.isnan(matcher.compare([template], [short])).all()
    general = Keystroke(matcher=Distance("manhattan")).configure([typed(0), typed(1)])
    assert "another length" in general.observe(typed(0, keys=13))


def test_the_vector_of_a_wrong_length_is_a_strangers_and_own_texts_have_none():
    people = np.repeat(range(20), 3)
    matcher = FixedText().fit([times(typed(p, i)) for i, p in enumerate(people)], people)
    enrolled, again, short = matcher.embed(
        [times(typed(50)), times(typed(50, 1)), times(typed(50, keys=13))]
    )
    assert enrolled @ again > enrolled @ short + 0.3
    matcher.fit([times(typed(p, i, keys=7 + p % 7)) for i, p in enumerate(people)], people)
    with pytest.raises(InputError, match="one phrase"):
        matcher.embed([times(typed(50))])


@pytest.mark.parametrize("own_texts", [False, True])
def test_people_enrol_passwords_of_their_own_length(own_texts, known_miss):
    background = cohort(lambda p, s: typed(p, s, keys=7 + p % 7 if own_texts else None))
    auth = bc.Authenticator(["keystroke"], far=0.05).fit(background)
    for person, keys in ((100, 9), (101, 12)):
        auth.enroll(str(person), *({"keystroke": typed(person, s, keys=keys)} for s in range(5)))
    accepted = []
    for person, keys in ((100, 9), (101, 12)):
        own = [{"keystroke": typed(person, s, keys=keys)} for s in range(5, 15)]
        accepted.append(sum(auth.verify(str(person), one).accepted for one in own))
        assert auth.identify(own[0]).scores.index[0] == str(person)
        assert not auth.verify(str(person), {"keystroke": typed(person, 9, keys=keys - 1)})
        strangers = [{"keystroke": typed(p, keys=keys)} for p in range(200, 220)]
        assert sum(auth.verify(str(person), one).accepted for one in strangers) <= 3
    if own_texts:
        assert min(accepted) >= 4
        known_miss("one owner gets in 4 times of 10")
    assert min(accepted) >= 5


def test_own_passwords_in_the_background_hold_the_far_for_strangers_who_know_one(data):
    people = bc.datasets.cmu_keystroke(data / "cmu-keystroke")
    spans = [slice(0, 8), slice(2, 11), slice(1, 11), slice(4, 11), slice(0, 11), slice(3, 9)]

    def part(sample, span):
        return Keystrokes(sample["keystroke"].press[span], sample["keystroke"].release[span])

    typing = [[people.samples(p, s)[-6:] for s in "56"] for p in people.people]
    auth = bc.Authenticator(["keystroke"], far=0.01).fit(
        bc.Cohort.from_samples(
            (p, s, {"keystroke": part(sample, spans[p % 6])})
            for p in range(30)
            for s in range(2)
            for sample in typing[p][s]
        )
    )
    accepted = np.zeros((21, 21))
    for claimed, (enrolment, _) in enumerate(typing[30:]):
        span = spans[claimed % 6]
        auth.enroll(str(claimed), *({"keystroke": part(one, span)} for one in enrolment))
        for actual, (_, later) in enumerate(typing[30:]):
            tries = [auth.verify(str(claimed), {"keystroke": part(one, span)}) for one in later[:3]]
            accepted[claimed, actual] = np.mean([one.accepted for one in tries])
    assert accepted[~np.eye(21, dtype=bool)].mean() <= 0.02
    assert accepted.diagonal().mean() > 0.2


def test_a_table_finds_a_slow_pair_despite_pauses_and_forgets_what_came_once():
    pairs = np.vstack([rng(0).integers(1, 5, (2000, 2)), [[8, 9]]])
    slow = (pairs == [1, 2]).all(axis=1)
    seconds = 0.5 * slow + rng(1).normal(0, 0.1, len(pairs)) + 5 * (np.arange(len(pairs)) % 20 == 0)
    effects = look_up(fit_table(key_codes(pairs), seconds[:, None], 6), key_codes(pairs)).ravel()
    assert effects[slow].mean() - effects[~slow].mean() == pytest.approx(0.5, abs=0.05)
    assert effects[-1] == 0


def test_the_quantiles_of_the_style_are_numpys():
    rows = times_by_pair(typed(0, free=True, keys=31))[:, 2:]
    expected = np.quantile(rows[:, 1:], [0.1, 0.25, 0.5, 0.75, 0.9], axis=0).ravel()
    assert typing_style(rows)[:15] == pytest.approx(expected, abs=1e-5)


@pytest.fixture(scope="module")
def sentences():
    modality = Keystroke(text="free")
    return [[modality.extract(typed(p, s, free=True)).values for s in range(2)] for p in range(24)]


@pytest.fixture(scope="module")
def free(sentences):
    return FreeText().fit([s for own in sentences[:12] for s in own], np.repeat(range(12), 2))


@pytest.mark.parametrize("group", [slice(12), slice(12, 24)], ids=["background", "new"])
def test_free_text_tells_people_apart(free, sentences, group):
    templates = [free.enroll(own[:1]) for own in sentences[group]]
    scores = free.compare(templates, [own[1] for own in sentences[group]])
    own = np.eye(12, dtype=bool)
    assert metrics.eer(scores[own], scores[~own]) < 0.1


@pytest.mark.parametrize("repeats", [1, 20])
def test_one_sentence_however_often_does_not_enrol(free, repeats):
    sentence = Keystroke(text="free").observe(typed(0, free=True, keys=45))
    assert isinstance(sentence, Features)
    with pytest.raises(UnusableError, match="different sentences"):
        free.enroll([sentence.values] * repeats)


def test_one_text_from_each_background_person_is_enough(sentences):
    matcher = FreeText().fit([own[0] for own in sentences[:7]], "abcdefg")
    templates = [matcher.enroll(own[:1]) for own in sentences[12:]]
    scores, own = matcher.compare(templates, [o[1] for o in sentences[12:]]), np.eye(12, dtype=bool)
    assert metrics.eer(scores[own], scores[~own]) < 0.2


def test_free_text_needs_keys_that_vary():
    typing, modality = typed(0, free=True), Keystroke(text="free")
    assert "record the keys" in modality.observe(Keystrokes(typing.press, typing.release))
    drumming = Keystrokes(typing.press, typing.release, ["KeyA"] * len(typing))
    assert "different keys" in modality.observe(drumming)
