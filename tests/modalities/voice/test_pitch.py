import numpy as np
import pytest
from scipy.signal import resample

from biochord.component import clone
from biochord.modalities import Voice
from biochord.modalities.hooks import make_matcher
from biochord.modalities.voice import WidestBand
from biochord.modalities.voice.speech import find_speech

rng = np.random.default_rng


def speech(person, session=0):
    return Voice().simulate(rng(person), rng([person, session, 1]), 3)


@pytest.fixture(scope="module")
def system():
    voice = Voice().configure([])
    values = [voice.extract(speech(p, s)).values for p in range(12) for s in range(2)]
    return voice, make_matcher(voice).fit(values, [str(i // 2) for i in range(24)])


@pytest.mark.parametrize("person", range(4))
def test_the_pitch_is_the_one_that_was_made(person):
    made = np.exp(
        rng(person).uniform(np.log(90), np.log(240)) + rng([person, 0, 1]).normal(0, 0.05)
    )
    assert np.median(find_speech(speech(person)).pitches) == pytest.approx(made, rel=0.06)


def test_faster_playback_raises_the_pitch_by_as_much(system):
    plain = speech(0)
    fast = plain.replace(data=resample(plain.data, round(plain.data.shape[1] / 1.2), axis=1))
    low, high = (system[0].extract(one).values["pitch"] for one in (plain, fast))
    assert high - low == pytest.approx(np.full(5, np.log(1.2)), abs=0.02)


def test_another_pitch_lowers_the_score_but_cannot_veto_it(system):
    voice, matcher = system
    own = voice.extract(speech(20)).values
    octave, absurd = (own | {"pitch": own["pitch"] + np.log(by)} for by in (2, 1000))
    same, higher, highest = matcher.compare([matcher.enroll([own])], [own, octave, absurd])[:, 0]
    assert higher < same - 0.2
    assert highest > same - 1.5


def test_vectors_and_checks_leave_the_pitch_out(system):
    voice, matcher = system
    own = voice.extract(speech(20)).values
    first, second = matcher.embed([own, own | {"pitch": own["pitch"] + 1}])
    assert first == pytest.approx(second, abs=1e-6)
    assert voice.vectors(own).keys() == Voice().vectors(own["cepstra"]).keys()


def test_an_earlier_model_and_another_matcher_keep_the_covariances_alone():
    earlier = Voice()
    again = clone(earlier).configure([])
    again.follow(earlier)
    for voice in (again, Voice(matcher=WidestBand()).configure([])):
        assert set(voice.extract(speech(0)).values) == {"narrow", "wide", "full"}
        assert isinstance(make_matcher(voice), WidestBand)
