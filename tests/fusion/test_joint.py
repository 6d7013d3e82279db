import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import biochord as bc
from biochord.fusion import FeatureFusion, SignalFusion
from biochord.matching import Classifier
from tests import toy

PEOPLE = toy.cohort(30)
MEMBERS = [toy.Tones(), toy.Hums()]


def eers(modalities):
    scores = bc.evaluation.raw_scores(modalities, PEOPLE, window=2)
    genuine = scores["claimed"] == scores["actual"]
    return {k: bc.metrics.eer(scores[k][genuine], scores[k][~genuine]) for k in modalities}


def test_joint_features_beat_each_member():
    found = eers({"a": toy.Tones(), "b": toy.Hums(), "both": FeatureFusion(MEMBERS)})
    assert found["both"] < min(found["a"], found["b"]) / 1.5


@pytest.mark.parametrize(
    "joint",
    [
        *(FeatureFusion(MEMBERS, reduce=how, size=14) for how in ("pca", "lda", "cca", "select")),
        FeatureFusion(MEMBERS, matcher=Classifier(RandomForestClassifier(10))),
        SignalFusion(MEMBERS),
        SignalFusion(MEMBERS, mix=True, weights=[2, 1]),
    ],
    ids=range(7),
)
def test_every_variant_recognises_people(joint):
    assert eers({"joint": joint})["joint"] < 0.35


def test_a_long_block_of_noise_drowns_no_short_one():
    class Long(toy.Hums):
        def extract(self, recording):
            return np.random.default_rng(abs(int(1e6 * recording.data[0, 0]))).normal(
                size=(2, 3000)
            )

    assert eers({"joint": FeatureFusion([toy.Tones(), Long()])})["joint"] < 0.25


def test_levels_nest_under_a_vote():
    auth = bc.Authenticator(
        {"both": FeatureFusion(MEMBERS), "raw": SignalFusion(MEMBERS), "one": toy.Tones()},
        far=0.01,
        fusion="majority",
        window=2,
    ).fit(PEOPLE.subset(PEOPLE.people[1:]))
    first, second = PEOPLE.samples("p001")
    auth.enroll("p001", first)
    assert auth.verify("p001", second).score in (pytest.approx(2 / 3), 1)


def test_signals_are_aligned_in_time_and_brought_to_one_rate_and_scale():
    wave = lambda time: np.sin(2 * np.pi * 1.3 * time)  # noqa: E731
    sample = {
        "tones": bc.Signal(wave(np.arange(1000) / 100), 100, "mV"),
        "hums": bc.Signal(900 * wave(2 + np.arange(4000) / 400), 400, "uV", start=2),
    }
    joint = SignalFusion(MEMBERS).configure([sample])
    joined = joint.joined(joint.take(sample))
    assert (joined.rate, joined.duration) == (100, 8)
    assert joined.data[0] == pytest.approx(joined.data[1], abs=0.05)


def test_inputs_that_cannot_be_joined_are_refused():
    signal = toy.noise()
    with pytest.raises(bc.InputError, match="do not overlap"):
        SignalFusion(MEMBERS).take({"tones": signal, "hums": signal.replace(start=100)})
    with pytest.raises(bc.InputError, match="hums is Keystrokes"):
        SignalFusion(MEMBERS).take({"tones": signal, "hums": bc.Keystrokes([0], [1])})
