import numpy as np
import pytest

import biochord as bc
from biochord import state
from biochord.modalities.ecg import ECG
from biochord.modalities.ecg.features import rate_corrected
from biochord.modalities.ecg.simulation import EXERCISE
from biochord.pipeline.adaptation import same_features
from biochord.pipeline.front_end import FrontEnd


def pulse(per_minute, seconds=10):
    intervals = 60 / per_minute + np.random.default_rng(0).normal(0, 0.004, per_minute)
    peaks = 0.3 + intervals.cumsum()
    return peaks[peaks < seconds - 0.3]


@pytest.mark.parametrize(
    ("per_minute", "t_lag"), [(125, 0.2), (140, 0.19), (160, 0.16), (185, 0.15)]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_fast_heart_has_its_t_waves(drawn, per_minute, t_lag, sign):
    peaks = pulse(per_minute)
    signal = drawn(peaks, 10, t_lag=t_lag)
    found = ECG().landmarks(signal.replace(data=sign * signal.data))
    assert found["T"] == pytest.approx(peaks + t_lag, abs=0.02)


def test_t_waves_follow_a_pulse_that_doubles(drawn):
    slow, fast = pulse(70), 10 + pulse(150)
    data = drawn(slow, 20).data + drawn(fast, 20, t_lag=0.17).data
    found = ECG().landmarks(bc.Signal(data, 500, "mV"))["T"]
    assert found == pytest.approx(np.append(slow + 0.26, fast + 0.17), abs=0.02)


def test_a_t_wave_that_follows_bazett_keeps_its_corrected_time(drawn):
    timings = []
    for per_minute in (60, 90):
        signal = drawn(pulse(per_minute), 10, t_lag=0.27 * (60 / per_minute) ** 0.5)
        blocks = ECG("shape").extract(signal).values
        timings.append([blocks["t"][0, -2], rate_corrected(blocks)["t"][0, -1]])
    plain, corrected = np.ptp(timings, axis=0)
    assert plain > 0.08 and corrected < 0.01


def test_the_next_beat_is_not_taken_for_noise_but_by_a_stored_model(drawn):
    signal = drawn(pulse(160), 10, t_lag=0.16)
    ecg = ECG().configure([signal])
    stored = state.loads(state.dumps(ecg))
    del stored.revision_
    # The first cue is the log power of what is left away from the QRS complex.
    assert ecg.cues(signal)[0] < stored.cues(signal)[0] - 1
    resting = drawn(pulse(70), 10)
    assert np.array_equal(ecg.cues(resting), stored.cues(resting))


def test_features_of_the_first_revision_move_to_a_new_model(heart):
    old, new = (FrontEnd({"ecg": ECG()}, {}, 10).configure([{"ecg": heart()}]) for _ in range(2))
    del old.modalities_["ecg"].revision_
    assert same_features(old, new) == {"ecg": "ecg"}


def test_a_faster_copy_has_more_beats_and_the_same_qrs(heart):
    ecg, rest = ECG("shape"), heart()
    fast = EXERCISE[0].apply(rest, np.random.default_rng(0))
    before, after = (ecg.extract(one).values["qrs"] for one in (rest, fast))
    slow, quick = (len(ecg.landmarks(one)["beats"]) for one in (rest, fast))
    assert fast.duration == rest.duration and 1.2 < quick / slow < 2
    assert np.corrcoef(before.mean(axis=0), after.mean(axis=0))[0, 1] > 0.99
