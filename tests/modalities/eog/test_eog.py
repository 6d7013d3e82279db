import numpy as np
import pytest
from scipy.special import expit

import biochord as bc
from biochord.modalities import EOG, Features
from biochord.modalities.eog.blinks import blink_features, find_blinks, find_saccades
from biochord.testing import check_modality

RATE = 256
TIME = np.arange(10 * RATE) / RATE
AT = [1.5, 4.2, 8.0]
BLINKS = sum(200 * np.exp(-(((TIME - at) / 0.08) ** 2)) for at in AT)


def headset(gains, seed=0):
    noise = np.random.default_rng(seed).normal(0, 6, (len(gains), len(TIME)))
    return bc.Signal(np.outer(list(gains.values()), BLINKS) + noise, RATE, "uV", list(gains))


def coloured(rng, slope):
    spectrum = np.fft.rfft(rng.normal(size=len(TIME)))
    noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** slope)
    return noise / noise.std()


@pytest.fixture(scope="module")
def eyes():
    return headset({"Fp1": 1.0, "Fp2": 0.9})


@pytest.fixture(scope="module")
def eog(eyes):
    return EOG().configure([eyes])


def test_keeps_the_contract():
    check_modality("eog")


@pytest.mark.parametrize("rate", [32, 100, 250.3, 1000])
def test_finds_the_blinks_at_any_rate(eyes, rate):
    signal = eyes.resample(rate)
    np.testing.assert_allclose(EOG().landmarks(signal)["blinks"], AT, atol=0.015)
    assert len(EOG().extract(signal).values) == len(AT)


def test_timing_of_a_gaussian_blink():
    # exp(-(t / 9)^2) falls to a half at t = 9 sqrt(ln 2), on either side.
    wave = 150 * np.exp(-(((np.arange(640) - 300.4) / 9) ** 2))
    row = blink_features(wave, np.empty((0, 640)), find_blinks(wave))[0]
    closing, opening = np.exp(row[-13:-3]).reshape(2, 5) - 0.5
    assert np.exp(row[0]) == pytest.approx(150, rel=0.05)
    np.testing.assert_allclose([closing[2], opening[2]], 9 * np.log(2) ** 0.5, rtol=0.05)


@pytest.mark.parametrize(
    "change",
    [
        lambda eyes: eyes.replace(data=-eyes.data),
        lambda eyes: eyes.replace(data=eyes.data + 40_000),
        lambda eyes: eyes.to_unit("V"),
        lambda eyes: eyes.pick(["fp2", "fp1"]),
        lambda eyes: eyes.resample(1024),
    ],
)
def test_polarity_offset_unit_order_and_rate_leave_the_features(eog, eyes, change):
    np.testing.assert_allclose(
        eog.extract(change(eyes)).values, eog.extract(eyes).values, atol=0.02
    )


@pytest.mark.parametrize(
    ("gains", "carriers"),
    [
        ({"O1": 0.0, "Cz": 0.2, "F7": 0.4, "Fp1": 1.0, "Fp2": 1.0}, {"Fp1", "Fp2"}),
        ({"TP9": -1.0, "AF7": 0.1, "AF8": 0.1, "TP10": -1.0}, {"TP9", "TP10"}),
        ({"ch1": 0.0, "ch2": 0.1, "ch3": -1.0}, {"ch3"}),
        ({"above": 1.0, "below": -0.9}, {"above", "below"}),
        ({"HEOG": 0.1, "VEOG": 1.0}, {"VEOG"}),
    ],
)
def test_picks_the_channels_that_carry_the_blinks(gains, carriers):
    signal = headset(gains)
    junk = [signal.replace(data=0 * signal.data), signal.replace(data=np.nan * signal.data)]
    eog = EOG(source="eeg").configure([*junk, signal, signal.crop(0, 0)])
    assert set(eog.montage_.channels_[: len(eog.montage_.vertical_)]) == carriers
    np.testing.assert_allclose(eog.landmarks(eog.take({"eeg": signal}))["blinks"], AT, atol=0.015)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda eyes: eyes.pick(["Fp1"]), "Missing channel Fp2"),
        (lambda eyes: eyes.replace(unit=None), "unit is unknown"),
        (lambda eyes: eyes.resample(64), "EOG(muscle=False)"),
        (lambda eyes: eyes.crop(1, 2), "needs 2 s"),
        (lambda eyes: eyes.replace(data=eyes.data * [[1], [0]]), "flat line"),
        (lambda eyes: eyes.crop(4.8, 7.6), "No blink"),
    ],
)
def test_what_is_wrong_is_named(eog, eyes, change, message):
    assert message in eog.observe(change(eyes))


def test_without_muscle_a_slow_probe_is_taken(eyes):
    assert isinstance(EOG(muscle=False).configure([eyes]).observe(eyes.resample(64)), Features)


@pytest.mark.parametrize("filling", [np.nan, 1000.0])
def test_blinks_beside_a_gap_or_railed_stretch_keep_their_times(eog, eyes, filling):
    broken = eyes.replace(data=np.where(np.abs(TIME - 4.5) < 1.5, filling, eyes.data))
    np.testing.assert_allclose(eog.landmarks(broken)["blinks"], [1.5, 8.0], atol=0.015)


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_unusable(eog, eyes, seed):
    rng = np.random.default_rng(seed)
    white = coloured(rng, 0)
    junk = {
        "white": white,
        "pink": coloured(rng, 0.5),
        "drift": coloured(rng, 1),
        "hum": np.sin(2 * np.pi * 50 * TIME + seed),
        "sway": np.sin(2 * np.pi * (0.5 + seed) * TIME),
        "spikes": rng.standard_cauchy(len(TIME)),
        "burst": white * (1 + 30 * (np.abs(TIME - 5) < 0.5)),
        "huge": 1e120 * white,
        "tiny": 1e-200 * white,
        "half flat": white * (TIME > 5),
        "step": 0.02 * white + (TIME > 5),
    }
    for kind, wave in junk.items():
        assert isinstance(eog.observe(eyes.replace(data=[50 * wave] * 2)), str), kind


def test_a_burst_of_slow_noise_is_no_blink():
    gain = 1 + 30 * (np.abs(TIME - 5) < 0.5)
    for seed in range(40):
        burst = bc.Signal(gain * coloured(np.random.default_rng(seed), 0.5), RATE).resample(128)
        assert not len(find_blinks(burst.data[0]).times), seed


def test_a_saccade_lasts_its_size_over_its_top_speed():
    # The logistic step of time constant c has the top speed 1 / (4 c).
    time = TIME[::2]
    gaze = 150 * (expit((time - 3) / 0.015) - expit((time - 6) / 0.015))
    gaze += np.random.default_rng(0).normal(0, 1, len(time))
    found = find_saccades(gaze, np.empty(0))
    np.testing.assert_allclose(found.times, [3, 6], atol=0.01)
    np.testing.assert_allclose(found.durations, 4 * 0.015, rtol=0.1)
    assert len(find_saccades(gaze, np.array([6.1])).times) == 1


@pytest.mark.parametrize(
    ("gains", "sideways"),
    [
        ({"VEOG": 1.0, "HEOG": 0.1}, [0, 1]),
        ({"EOG left": 1.0, "EOG right": 1.0}, [0.5, -0.5]),
        ({"Fp1": 1.0, "F7": 0.3, "F8": 0.3}, [0, 0.5, -0.5]),
    ],
)
def test_saccades_come_from_a_horizontal_channel_or_a_pair(gains, sideways):
    still = headset(gains)
    looking = still.replace(data=still.data + np.outer(sideways, 200 * expit((TIME - 6) / 0.02)))
    eog = EOG().configure([still])
    np.testing.assert_allclose(eog.landmarks(looking)["saccades"], [6], atol=0.02)
    assert eog.extract(looking).values[0, -1] > eog.extract(still).values[0, -1] == 0


def test_no_saccades_without_a_horizontal_channel(eog, eyes):
    assert list(eog.landmarks(eyes)) == ["blinks"]


def test_real_blinks_agree_with_mne_and_closed_eyes_have_few(data):
    import mne

    ours, theirs, shared, closed = 0, 0, 0, 0
    for person in ("S003", "S007", "S022", "S024", "S026", "S044"):
        opened, shut = (data / f"eegmmidb/{person}/{person}R0{run}.edf" for run in (1, 2))
        eog = EOG(source="eeg").configure([bc.read(opened)["eeg"]])
        found = eog.landmarks(bc.read(opened)["eeg"])["blinks"]
        raw = mne.io.read_raw_edf(opened, preload=True, verbose="error")
        marks = mne.preprocessing.find_eog_events(raw, ch_name="Fp1.", verbose="error")[:, 0] / 160
        ours, theirs = ours + len(found), theirs + len(marks)
        shared += (np.abs(found[:, None] - marks).min(axis=1) < 0.05).sum()
        closed += len(eog.landmarks(bc.read(shut)["eeg"])["blinks"])
    assert shared > 0.95 * ours
    assert shared > 0.85 * theirs
    assert closed < 0.1 * ours


def test_a_muse_headset_shows_its_blinks_behind_the_ears(data):
    paths = sorted(data.glob("muse/*/session1.csv"))[:5]
    recordings = [bc.read(path, "eeg", rate=256, unit="uV", stop=60)["eeg"] for path in paths]
    eog = EOG(source="eeg").configure(recordings)
    assert set(eog.montage_.channels_[:2]) == {"TP9", "TP10"}
    assert all(isinstance(eog.observe(recording), Features) for recording in recordings)
