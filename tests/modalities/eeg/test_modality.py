import tracemalloc

import numpy as np
import pytest

import biochord as bc
from biochord import state
from biochord.errors import InputError
from biochord.matching import Blocks, Distance
from biochord.matching.cohort_norm import CohortNorm
from biochord.modalities.eeg import EEG
from biochord.modalities.eeg.extractors import band_profile, channel_pairs, mirrored_columns
from biochord.modalities.eeg.gate import screen
from biochord.modalities.eeg.montage import opposite_rows
from biochord.modalities.hooks import make_matcher
from biochord.testing import check_modality

rng = np.random.default_rng
TESTED = range(20, 40)


def rest(person, session=0):
    return EEG().simulate(rng(person), rng([person, session, 1]), 10)


def cap(channels, rate=128, seconds=10):
    sources = rng(0).normal(size=(channels, round(rate * seconds))).cumsum(axis=1)
    time = np.arange(sources.shape[1]) / rate
    alpha = 3 * np.sin(2 * np.pi * 10 * time + 3 * np.sin(time)) * np.sin(time) ** 2
    sources += np.outer(np.linspace(-1, 1, channels), alpha) + np.roll(sources, 1, axis=0)
    return bc.Signal(sources + 2 * sources.mean(axis=0), rate, "uV")


def fitted(eeg, matcher=None, change=lambda signal: signal):
    signals = [change(rest(person, session)) for person in range(20) for session in range(3)]
    eeg.configure(signals[:6])
    values = [eeg.observe(signal).values for signal in signals]
    return eeg, (matcher or make_matcher(eeg)).fit(values, [str(i // 3) for i in range(60)])


def trials(eeg, matcher, change=lambda signal: signal):
    first, second = ([eeg.observe(change(rest(p, s))).values for p in TESTED] for s in (0, 1))
    scores = matcher.compare([matcher.enroll([values]) for values in first], second)
    return scores.diagonal(), scores[~np.eye(len(scores), dtype=bool)]


@pytest.fixture(scope="module")
def system():
    return fitted(EEG())


def test_it_keeps_the_contract():
    check_modality("eeg")


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.pick(s.channels[::-1]),
        lambda s: s.replace(channels=[f"EEG {name.upper()}-REF" for name in s.channels]),
        lambda s: s.replace(channels=["Fp1", "Fp2", "C3", "C4", "T5", "T6", "O1", "O2"]),
        lambda s: s.replace(data=np.vstack([s.data, 0 * s.data[0]]), channels=[*s.channels, "X"]),
        lambda s: s.to_unit("V"),
        lambda s: s.resample(100),
        lambda s: s.resample(500),
        lambda s: s.resample(249.7),
        lambda s: s.replace(data=s.data + 2e5),
        lambda s: s.replace(data=s.data + 200 * np.sin(np.arange(1280) * np.pi * 49.95 / 64)),
        lambda s: s.replace(data=s.data + 200 * np.sin(np.arange(1280) * np.pi * 60.05 / 64)),
    ],
)
def test_the_same_recording_in_another_form_gives_the_same_vector(system, change):
    eeg, matcher = system
    plain, changed = matcher.embed([eeg.observe(s).values for s in (rest(30), change(rest(30)))])
    assert plain @ changed > 0.98


@pytest.mark.parametrize("dead", [[2], [0, 2, 5, 7]])
@pytest.mark.parametrize("by_vectors", [False, True])
def test_the_same_dead_channels_do_not_make_strangers_alike(system, dead, by_vectors):
    def unplugged(signal):
        signal.data[dead] = 0
        return signal

    eeg, matcher = fitted(EEG(), system[1].matcher) if by_vectors else system
    usual = trials(eeg, matcher)[1]
    genuine, impostor = trials(eeg, matcher, unplugged)
    assert (impostor > np.quantile(usual, 0.95)).mean() <= 0.06
    assert bc.metrics.eer(genuine, impostor) < 0.35


def test_a_few_missing_channels_are_named_and_left_out():
    whole = cap(20)
    eeg = EEG().configure([whole])
    with pytest.warns(UserWarning, match="lacks channel ch1, ch2;"):
        known = eeg.observe(whole.pick(whole.channels[2:])).values["known"]
    assert known.sum() == 18 + 18 * 17 / 2
    assert "lacks channel ch1, ch2, ch3;" in eeg.observe(whole.pick(whole.channels[3:]))


def test_an_unknown_unit_is_not_guessed(system):
    assert "unit=" in system[0].observe(rest(0).replace(unit=None))


def test_too_low_a_rate_is_refused_at_once():
    with pytest.raises(InputError, match="at least 90"):
        EEG().configure([rest(0).resample(64)])


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.pick(["O1"]),
        lambda s: s.pick(["O1", "O2"]),
        lambda s: s.pick(["Fp1", "C3", "C4", "O2"]),
        lambda s: s.crop(stop=3),
    ],
)
def test_few_channels_and_short_windows_beat_chance(change):
    assert bc.metrics.eer(*trials(*fitted(EEG(), change=change), change)) < 0.4


def test_half_a_second_gives_as_many_features_as_ten(system):
    short, long = (system[0].observe(rest(0).crop(stop=stop)).values for stop in (0.5, 10))
    assert short["profile"].shape == long["profile"].shape


def test_a_huge_cap_needs_little_memory_and_uses_every_channel_alike():
    signal = cap(256, rate=500)
    tracemalloc.start()
    profile = EEG().observe(signal).values["profile"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert profile.nbytes < 60e3
    assert set(np.bincount(np.concatenate(channel_pairs(256)))) == {16}


def test_the_profile_of_signals_with_known_relations():
    wave = rng(0).normal(size=(9, 1, 45)) + 1j * rng(1).normal(size=(9, 1, 45))
    few = band_profile(wave * np.array([1, 2 * np.exp(-1j)])[:, None], np.ones((9, 2), bool))[0]
    np.testing.assert_allclose(few[:, 1] - few[:, 0], np.log(4), atol=1e-4)
    np.testing.assert_allclose(few[:, 2:], [[np.arctanh(np.cos(1)), 1]] * 10, atol=0.01)
    many = band_profile(wave * np.arange(1, 9)[:, None], np.ones((9, 8), bool))[0]
    np.testing.assert_allclose(many[:, 9], np.log((3 - 1) ** 2 / 3), atol=0.01)


def test_a_headsets_pairs_give_the_power_of_their_bipolar_derivations():
    spectra = rng(0).normal(size=(9, 3, 45)) + 1j * rng(1).normal(size=(9, 3, 45))
    profile = band_profile(spectra, np.ones((9, 3), bool))[0]
    left, _, right = spectra[..., 32:].swapaxes(0, 1)
    left, right, bipolar = (np.log((abs(x) ** 2).sum(axis=1)) for x in (left, right, left - right))
    assert profile[-1, -2] == pytest.approx(np.mean(bipolar - (left + right) / 2), abs=0.002)


def test_a_bad_channel_of_a_headset_changes_no_known_column():
    window = screen(rest(0).pick(["Fp1", "C3", "C4", "O2"]))
    whole = band_profile(window.spectra, window.good)[0]
    profile, known = band_profile(window.spectra, window.good & [True, False, True, True])
    assert known.sum() == 3 + 3 * 3
    np.testing.assert_allclose(profile, whole * known, atol=1e-5)


@pytest.mark.parametrize("names", [["C4", "C3"], ["C4", "O1", "P7", "C3", "O2"], rest(0).channels])
def test_mirrored_columns_equal_the_profile_of_a_mirrored_head(names):
    window, opposite = screen(rest(0).pick(names)), opposite_rows(names)
    order, signs = mirrored_columns(opposite)
    np.testing.assert_allclose(
        band_profile(window.spectra, window.good)[0][:, order] * signs,
        band_profile(window.spectra[:, opposite], window.good)[0],
        atol=1e-4,
    )


def test_a_large_background_makes_no_large_model():
    eeg = EEG().configure([cap(64)])
    values = eeg.observe(cap(64)).values
    changes = rng(0).standard_normal((50, *values["profile"].shape), dtype=np.float32)
    samples = [values | {"profile": values["profile"] + change} for change in changes] * 100
    matcher = make_matcher(eeg).fit(samples, [str(i // 5) for i in range(5000)])
    assert len(state.dumps(matcher)) < 30e6


def test_steps_and_features_plug_in_by_name_or_as_functions():
    eeg = EEG(
        prepare=["average-reference", lambda s: s.pick(["O1", "O2"])],
        features={"locking": "plv", "spread": lambda s: s.data.std(axis=1)},
    )
    values, data = eeg.observe(rest(0)).values, rest(0).data
    assert values["locking"].shape == (1, 6)
    np.testing.assert_allclose(values["spread"][0], (data - data.mean(axis=0))[6:].std(axis=1))
    assert isinstance(make_matcher(eeg), Blocks)


@pytest.mark.parametrize(
    "options", [{"features": "plf"}, {"features": []}, {"features": 3}, {"prepare": "car"}]
)
def test_a_wrong_part_is_refused_before_any_recording_is_judged(options):
    with pytest.raises(InputError):
        EEG(**options).configure([rest(0)])


@pytest.mark.parametrize("eeg", [EEG(features="plv"), EEG(matcher=Distance())])
def test_parts_that_cannot_leave_out_a_channel_refuse_a_dead_one(eeg):
    signal = rest(0)
    assert eeg.observe(signal).values.ndim == 2
    signal.data[2] = 0
    assert "flat or missing: C3" in eeg.observe(signal)


def test_a_wrapper_of_the_default_matcher_works():
    assert bc.metrics.eer(*trials(*fitted(EEG(matcher=CohortNorm())))) < 0.2


def test_a_dry_headset_is_scored_in_spite_of_its_railed_channels(data):
    people = bc.Cohort.from_manifest(data / "muse" / "manifest.csv")
    auth = bc.Authenticator(["eeg"], far=0.01, window=10, forgeries=False)
    eeg = bc.evaluate(auth, people).table.loc["eeg"]
    assert eeg.fta < 0.01
    assert eeg.matcher_eer < 0.11
    assert eeg.far < 0.02
