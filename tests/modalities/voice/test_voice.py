import numpy as np
import pytest
import soundfile
from scipy.linalg import expm
from scipy.signal import chirp, lfilter, sawtooth

import biochord as bc
from biochord import metrics
from biochord.errors import InputError
from biochord.matching import GMMUBM, HMM, CohortNorm
from biochord.modalities import Voice
from biochord.modalities.voice import WidestBand
from biochord.modalities.voice.bands import cepstral_covariance
from biochord.modalities.voice.simulation import TROUBLES
from biochord.modalities.voice.speech import find_speech, reaches
from biochord.signals import Signal
from biochord.testing import check_modality

rng = np.random.default_rng
TIME = np.arange(48000) / 16000
HISS = rng(0).normal(size=len(TIME))


def sine(hertz):
    return np.sin(2 * np.pi * hertz * TIME)


JUNK = {
    "silence": 0 * TIME,
    "hiss": HISS,
    "rumble": lfilter([1], [1, -0.995], HISS),
    "hum": sine(50) + 0.5 * sine(150) + 0.01 * HISS,
    "tone": sine(440),
    "beeps": sine(440) * (sine(2) > 0),
    "beeps in hiss": sine(440) * (sine(2) > 0) + 0.1 * HISS,
    "dialling": (sine(697) + sine(np.repeat([1209, 1477, 1336], 16000))) * (sine(4) > 0),
    "buzzer": sawtooth(2 * np.pi * 120 * TIME) * (sine(2) > 0) + 1e-3 * HISS,
    "bursts of hiss": HISS * (1 + sine(3)) ** 2,
    "siren": chirp(TIME, 100, 3, 3000) * (1 + sine(3)) ** 2 + 1e-3 * HISS,
    "clicks": (HISS > 3.4) + 1e-4 * HISS,
}


def speech(person=0, session=0):
    return Voice().simulate(rng(person), rng([person, session, 1]), 3)


def covariance(recording):
    return cepstral_covariance(find_speech(recording), 7700, 24)


def test_it_keeps_the_contract():
    check_modality("voice")


@pytest.mark.parametrize("kind", JUNK)
def test_sounds_that_are_no_speech_are_unusable(kind):
    assert isinstance(Voice().observe(Signal(0.1 * JUNK[kind], 16000)), str)


def test_each_refusal_says_what_to_do():
    good = speech()
    short = Voice().observe(good.crop(0, 0.5))
    assert "few seconds" in short and short.cause is bc.Cause.TOO_LITTLE
    assert "16000 Hz" in Voice().observe(good.resample(2000))
    assert "cancel out" in Voice().observe(Signal([good.data[0], -good.data[0]], 16000))
    assert "600 s" in Voice().observe(Signal(np.resize(HISS, 601 * 8000), 8000))


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.resample(44100),
        lambda s: s.replace(data=s.data * 0.01),
        lambda s: s.replace(data=(s.data * 2**15).astype(np.int16)),
        lambda s: Signal([s.data[0], 0 * s.data[0]], s.rate),
        lambda s: s.replace(data=lfilter([1, -0.6], [1], s.data) + 0.2),
        lambda s: s.replace(data=np.pad(s.data, ((0, 0), (80000, 80000)))),
        lambda s: s.replace(data=np.insert(s.data, [16000] * 800, np.nan, axis=1)),
    ],
    ids=["rate", "gain", "int16", "stereo", "microphone", "long silence", "gap"],
)
def test_the_way_of_recording_matters_far_less_than_the_take(change):
    original = covariance(speech())
    another_take = np.linalg.norm(covariance(speech(0, 1)) - original)
    assert np.linalg.norm(covariance(change(speech())) - original) < 0.5 * another_take


def test_the_vector_is_the_logarithm_of_a_covariance_and_its_ridge():
    upper = np.zeros((48, 48))
    upper[np.triu_indices(48)] = covariance(speech())
    logarithm = (upper + upper.T) / np.sqrt(2 + 2 * np.eye(48))
    assert 0.2 <= np.linalg.eigvalsh(expm(logarithm)).min() < 0.25


def test_speech_is_found_where_it_is():
    padded = np.pad(speech().data[0], 32000) + 2e-4 * rng(0).normal(size=112000)
    marks = Voice().landmarks(Signal(padded, 16000))
    assert marks["speech starts"][0] == pytest.approx(2, abs=0.2)
    assert marks["speech ends"][-1] == pytest.approx(5, abs=0.2)


def test_a_telephone_is_noticed_at_any_saved_rate():
    telephone = speech().resample(8000)
    upsampled = telephone.resample(48000)
    rounded = upsampled.replace(data=np.round(upsampled.data * 2**11))
    assert reaches(find_speech(speech()), 7700)
    assert not any(reaches(find_speech(one), 6900) for one in (telephone, upsampled, rounded))


@pytest.mark.parametrize("matcher", [GMMUBM(), HMM(), CohortNorm(GMMUBM())])
def test_models_of_frames_get_mfccs(matcher):
    frames = Voice(matcher=matcher).extract(speech()).values
    assert frames.shape == (find_speech(speech()).spoken.sum(), 40)
    assert frames.mean(axis=0) == pytest.approx(0, abs=1e-2)


def test_an_encoder_gets_mono_at_16_khz_and_never_junk():
    seen = []

    def encoder(audio):
        seen.append(audio)
        return [3.0, 4.0]

    stereo = speech().resample(48000)
    stereo = Signal(np.tile(stereo.data, (2, 1)) * 2**15, 48000)
    assert Voice(encoder=encoder).extract(stereo).values["encoder"] == pytest.approx([0.6, 0.8])
    assert isinstance(Voice(encoder=encoder).observe(Signal(HISS, 16000)), str)
    (audio,) = seen
    assert (audio.shape, audio.dtype) == ((48000,), np.float32)
    assert np.abs(audio).max() < 1.01


@bc.storable
def spectrum_encoder(audio):
    return np.log(np.abs(np.fft.rfft(audio[:32000].reshape(-1, 64))).mean(axis=0))


def test_an_encoder_keeps_the_contract():
    check_modality(Voice(encoder=spectrum_encoder))


@bc.storable
def spectrum_features(signal):
    assert (signal.rate, len(signal.data)) == (16000, 1)
    return spectrum_encoder(signal.data[0])


def test_a_users_features_come_after_the_gate_and_keep_the_contract():
    voice = Voice(features=spectrum_features)
    assert voice.configure([]).extract(speech().resample(48000)).values.shape == (33,)
    assert isinstance(voice.observe(Signal(HISS, 16000)), str)
    check_modality(voice)


def test_bad_encoders_and_settings_fail_closed():
    assert "no valid features" in Voice(encoder=lambda audio: [np.nan, 1]).observe(speech())
    for wrong, message in [
        (Voice(encoder=lambda audio: np.ones((3, 4))), "one vector"),
        (Voice(encoder=3), "must be a function"),
        (Voice(features="plp"), "must be one of"),
    ]:
        with pytest.raises(InputError, match=message):
            wrong.observe(speech())


@pytest.fixture(scope="module")
def readers(data):
    """Two recordings from each reader's first chapter, then two from the last."""
    people = bc.Cohort.from_manifest(data / "librispeech/manifest.csv")
    entries = [list(people.subset([person])) for person in people.people]
    return [[entry.load()["voice"] for entry in own[:2] + own[-2:]] for own in entries]


@pytest.fixture(scope="module")
def fitted(readers):
    values = [Voice().extract(one).values for own in readers[:26] for one in own]
    return WidestBand().fit(values, np.repeat(range(26), 4))


def trials(matcher, readers, change_enrolment, change_probe):
    def values(recording):
        return Voice().extract(recording).values

    tested = list(enumerate(readers[26:]))
    templates = [
        matcher.enroll([values(change_enrolment(r, i)) for r in own[:2]]) for i, own in tested
    ]
    scores = matcher.compare(templates, [values(change_probe(own[3], i + 50)) for i, own in tested])
    return scores.diagonal(), scores[~np.eye(len(tested), dtype=bool)]


def same(recording, seed):
    return recording


def mp3(recording, seed):
    return TROUBLES[0].apply(recording, rng(seed))


def telephone(recording, seed):
    return recording.resample(8000)


@pytest.mark.parametrize("channel", [telephone, mp3])
def test_a_band_that_both_lack_does_not_make_them_match(fitted, readers, channel, known_miss):
    """The matcher alone, with no troubled copies and no checks. On a dead band, all would pass."""
    threshold = metrics.threshold_at_far(trials(fitted, readers, same, same)[1], 0.02)
    strangers = (trials(fitted, readers, channel, channel)[1] >= threshold).mean()
    assert metrics.eer(*trials(fitted, readers, same, channel)) < 0.25
    if channel is telephone:
        assert strangers < 0.125
        known_miss("12% of strangers match over a shared telephone band")
    assert strangers < 0.08


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_a_reader_is_recognised_from_a_stereo_file_at_44_khz(fitted, readers, suffix, tmp_path):
    path = tmp_path / f"probe.{suffix}"
    soundfile.write(path, np.tile(readers[30][2].resample(44100).data.T, 2), 44100)
    templates = [fitted.enroll([Voice().extract(own[3]).values]) for own in readers[28:33]]
    assert fitted.compare(templates, [Voice().extract(bc.read(path)["voice"]).values]).argmax() == 2
