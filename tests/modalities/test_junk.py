"""Every gate refuses recordings with nobody in them, and passes people."""

import numpy as np
import pytest

import biochord as bc
from biochord.errors import UnusableError
from biochord.modalities.ecg import ECG
from biochord.modalities.eeg import EEG
from biochord.modalities.eog import EOG
from biochord.modalities.gait import Gait
from biochord.modalities.keystroke import FixedText, Keystroke
from biochord.modalities.voice import Voice
from tests.modalities import junk

rng = np.random.default_rng
NO_LIFE = ("sign of a brain", "test signal", "machine's", "only music", "the same time")


def usable(modality, recordings):
    return sum(not isinstance(modality.observe(recording), str) for recording in recordings)


def people(modality, count, seconds):
    return [modality.simulate(rng(seed), rng([seed, 1]), seconds) for seed in range(count)]


@pytest.mark.parametrize("wave", junk.WAVES)
@pytest.mark.parametrize("spread", ["apart", "shared", "scaled"])
def test_no_wave_passes_for_a_cap(wave, spread):
    assert not usable(EEG(), [junk.eeg(rng(seed), wave, spread, 19, 10) for seed in range(3)])


@pytest.mark.parametrize("wave", ["1/f noise", "low-passed noise"])
def test_steady_noise_mixed_as_by_a_scalp_is_unusable(wave):
    assert not usable(EEG(), [junk.eeg(rng(seed), wave, "mixed", 19, 30) for seed in range(3)])


@pytest.mark.parametrize("wave", junk.WAVES)
@pytest.mark.parametrize("channels", [2, 4])
def test_a_headband_on_the_table_is_unusable(wave, channels):
    made = [junk.eeg(rng(seed), wave, "apart", channels, 10) for seed in range(10)]
    assert usable(EEG(), made) <= 1


def test_a_steady_tone_is_no_rhythm():
    noise = junk.eeg(rng(0), "1/f noise", "shared", 2, 60)
    tone = 15 * np.sin(junk.TURN * 10.3 * np.arange(60 * 128) / 128)
    assert "no sign of a brain" in EEG().observe(noise.replace(data=noise.data + tone))


def test_a_gap_does_not_bring_noise_to_life():
    noise = junk.eeg(rng(0), "1/f noise", "apart", 4, 30)
    noise.data[:, 1000:2000] = np.nan
    assert "no sign of a brain" in EEG().observe(noise)


@pytest.mark.parametrize("pulse", [name for name in junk.PULSES if name != "a decaying tick"])
@pytest.mark.parametrize("jitter", [0, 0.03])
def test_pulses_are_no_heartbeats(pulse, jitter):
    made = [junk.ecg(rng(seed), pulse, jitter, 0.005 * seed, 10) for seed in range(5)]
    assert not usable(ECG(), made)


@pytest.mark.parametrize("noise", [0, 0.01, 0.04])
def test_a_beat_is_a_hearts_only_if_its_rhythm_varies(noise):
    assert not usable(ECG(), [junk.ecg(rng(seed), None, 0, noise, 10) for seed in range(10)])
    assert usable(ECG(), [junk.ecg(rng(seed), None, 0.005, noise, 10) for seed in range(10)]) == 10


@pytest.mark.parametrize(
    ("machine", "jitter"), [("washer", 0), ("piston", 0.02), ("pendulum", 0.02)]
)
@pytest.mark.parametrize("noise", [0.02, 0.1])
def test_machines_do_not_walk(machine, jitter, noise):
    made = [junk.gait(rng(seed), machine, jitter, noise, 10) for seed in range(5)]
    assert not usable(Gait(), made)


def test_real_walkers_raise_the_bar_for_a_machine_whose_speed_wanders(data):
    walks = [entry.load()["gait"] for entry in bc.datasets.motionsense().entries[:6]]
    made = [junk.gait(rng(seed), "washer", 0.01, 0.1, 10) for seed in range(10)]
    assert usable(Gait().configure(people(Gait(), 6, 10)), made) > 5
    assert not usable(Gait().configure(walks), made)


@pytest.mark.parametrize("macro", [name for name in junk.MACROS if "20%" not in name][:-1])
def test_one_entry_gives_away_a_simple_script(macro):
    assert not usable(Keystroke(), [junk.typing(rng(seed), macro, 11) for seed in range(10)])


def test_pauses_between_words_do_not_hide_an_auto_typer():
    typing = junk.typing(rng(0), "an auto-typer", 30)
    late = 0.3 * (np.arange(30) // 6)
    paused = bc.Keystrokes(typing.press + late, typing.release + late, typing.keys)
    assert "machine" in Keystroke().observe(paused)


@pytest.mark.parametrize("macro", ["Gaussian delays of 20%", "random gaps and holds"])
def test_random_delays_show_in_a_long_text_and_in_repetitions(macro):
    assert usable(Keystroke(), [junk.typing(rng(seed), macro, 100) for seed in range(10)]) <= 2
    seen = [Keystroke().observe(junk.typing(rng(seed), macro, 11)) for seed in range(10)]
    with pytest.raises(UnusableError, match="share no rhythm"):
        FixedText().enroll([entry.values for entry in seen if not isinstance(entry, str)])


@pytest.mark.parametrize("kind", junk.SOUNDS)
def test_other_sounds_are_no_speech(kind):
    for noise in (0.003, 0.1):
        assert "No speech" in Voice().observe(junk.sound(rng(0), kind, noise, 3))


@pytest.mark.parametrize(
    ("shape", "jitter"), [("a bell", 0.2), ("a triangle", 0.2), ("a lopsided bell", 0)]
)
def test_pulses_are_no_blinks(shape, jitter):
    for noise in (2, 10):
        assert "machine's" in EOG().observe(junk.eog(rng(0), shape, 2, jitter, noise, 20))


@pytest.mark.parametrize("modality", [EEG, ECG, EOG, Gait, Keystroke, Voice])
@pytest.mark.parametrize("seconds", [6, 20])
def test_simulated_people_pass(modality, seconds):
    made = people(modality(), 20, seconds)
    assert usable(modality().configure(made[:6]), made) == len(made)


@pytest.mark.parametrize(
    ("name", "modality", "seconds"),
    [
        ("eegmat", EEG, 2),
        ("eegmat", EEG, 10),
        ("muse", EEG, 10),
        ("innopolis", EEG, 5),
        ("bidmc", ECG, 10),
        ("ptbxl", ECG, None),
        ("wisdm", Gait, 5),
        ("muse", EOG, 20),
        ("neuroqwerty", Keystroke, None),
        ("speech-commands", Voice, None),
    ],
)
def test_real_people_show_signs_of_life(data, name, modality, seconds):
    entries = bc.Cohort.from_manifest(data / name / "manifest.csv").entries
    recordings = [entry.load()[modality.name] for entry in entries[:: 1 + len(entries) // 2000]]
    sensor = modality().configure(recordings[:8])
    if seconds:
        recordings = [part for whole in recordings for part in list(whole.windows(seconds))[:6]]
    seen = [sensor.observe(recording) for recording in recordings]
    lifeless = [why for why in seen if isinstance(why, str) and any(w in why for w in NO_LIFE)]
    assert len(lifeless) <= max(0.003 * len(seen), 1)
