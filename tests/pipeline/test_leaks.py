import numpy as np
import pytest

import biochord as bc
from biochord.modalities import ECG, EEG, Gait, Keystroke, Precomputed, Voice
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.front_end import FrontEnd
from biochord.pipeline.runner import Runner

rng = np.random.default_rng


def guard(modality, first, second, session="2"):
    samples = [("ann", "1", {modality.name: first}), ("ann", session, {modality.name: second})]
    extract(FrontEnd({"it": modality}, {}, None), bc.Cohort.from_samples(samples), Runner())


def in_12_bits(signal):
    step = np.ptp(signal.data) / 4096
    return signal.replace(data=np.round(signal.data / step) * step)


COPIES = {
    "single precision": lambda s: s.replace(data=s.data.astype(np.float32)),
    "12 bits": in_12_bits,
    "gain and offset": lambda s: s.replace(data=s.data * 1.3 + 0.01),
    "resampled and cut": lambda s: in_12_bits(s.resample(s.rate * 1.5).crop(0.137 * s.duration)),
}


@pytest.mark.parametrize("modality", [ECG(), EEG(), Gait(), Voice()], ids=repr)
def test_a_saved_copy_is_refused_and_a_new_recording_is_not(modality):
    first, second = (modality.simulate(rng(0), rng(session), 20) for session in (1, 2))
    guard(modality, first, second)
    for copy in COPIES.values():
        with pytest.raises(bc.InputError, match=r"sample 1 .*sample 2 .*same recording"):
            guard(modality, first, copy(first))


def test_crops_may_touch_but_not_overlap_across_sessions():
    whole = ECG().simulate(rng(0), rng(1), 30)
    guard(ECG(), whole.crop(0, 15), whole.crop(15, 30))
    guard(ECG(), whole.crop(0, 15), whole.crop(5, 20), session="1")
    with pytest.raises(bc.InputError, match="overlap"):
        guard(ECG(), whole.crop(0, 15), whole.crop(13.5, 30))


def test_a_short_epoch_is_known_with_its_channels_in_another_order():
    epoch = EEG().simulate(rng(0), rng(1), 3)
    with pytest.raises(bc.InputError, match="same recording"):
        guard(EEG(), epoch, in_12_bits(epoch.pick(epoch.channels[::-1])))


def test_typing_is_known_on_another_clock_and_in_part():
    modality = Keystroke(text="free")
    typed, other = (modality.simulate(rng(0), rng(session), 20) for session in (1, 2))
    guard(modality, typed, other)
    press, release = np.round(np.array([typed.press, typed.release])[:, 7:] + 1000.0004, 3)
    with pytest.raises(bc.InputError, match="same recording"):
        guard(modality, typed, bc.Keystrokes(press, release, typed.keys[7:]))


def test_equal_features_are_refused_unless_chance_explains_them():
    rows = rng(0).normal(size=(5, 4))
    guard(Precomputed(), rows[:2], rows[2:])
    guard(Precomputed(), [1, 0, 3, 1], [1, 0, 3, 1])
    with pytest.raises(bc.InputError, match="same recording"):
        guard(Precomputed(), rows[:3], rows[2:].astype(np.float32))
