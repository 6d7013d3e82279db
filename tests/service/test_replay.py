import io

import numpy as np
import pytest
import soundfile
from scipy.signal import butter, sosfilt

import biochord as bc
from biochord.pipeline.replay import is_replay, mark, merge
from biochord.service.people.records import MOST_REJECTED, Memory
from tests.service.users import crop, failures, sample, sql


def requantised(signal, bits):
    centred = signal.data - signal.data.mean(axis=1, keepdims=True)
    return signal.replace(data=np.round(centred / np.abs(centred).max() * 2 ** (bits - 1)))


def as_mp3(signal):
    soundfile.write(file := io.BytesIO(), signal.data.T, int(signal.rate), format="MP3")
    file.seek(0)
    return bc.Signal(*soundfile.read(file))


def stretched(signal, factor):
    return signal.resample(signal.rate * factor).replace(rate=signal.rate)


def filtered(signal):
    """As a device would: causally, so that the phase turns, and well into the marked band."""
    band = (300, 1000) if signal.rate > 4000 else (0.5, min(30, 0.3 * signal.rate))
    sections = butter(2, band, "bandpass", fs=signal.rate, output="sos")
    return signal.replace(data=sosfilt(sections, signal.data - signal.data[:, :1]))


DISGUISES = {
    "filtered": filtered,
    "stretched": lambda s: stretched(s, 1.01),
    "squeezed": lambda s: stretched(s, 0.96),
    "filtered and stretched": lambda s: stretched(filtered(s), 1.01),
    "rescaled": lambda s: s.replace(data=-3.7 * s.data + 100),
    "cut": lambda s: s.crop(0.2371 * s.duration, 0.9 * s.duration),
    "resampled": lambda s: s.resample(s.rate * 1.28).crop(0.013),
    "downsampled": lambda s: s.resample(s.rate * (0.5 if s.rate > 200 else 0.9)),
    "requantised": lambda s: requantised(s, 10),
    "relabelled": lambda s: s.replace(rate=1.02 * s.rate),
    "reordered": lambda s: s.pick(s.channels[::-1]),
}
RETYPED = {
    "shifted": lambda k: bc.Keystrokes(k.press + 1.7e9, k.release + 1.7e9),
    "stretched": lambda k: bc.Keystrokes(k.press * 1.05, k.release * 1.05),
    "rounded": lambda k: bc.Keystrokes(
        *(np.round(t / 0.004) * 0.004 for t in (k.press, k.release))
    ),
    "cut": lambda k: bc.Keystrokes(k.press[1:], k.release[1:]),
}


def disguises_for(recording):
    if isinstance(recording, bc.Keystrokes):
        return RETYPED
    return DISGUISES | ({"mp3": as_mp3} if recording.rate > 4000 else {})


def check(recordings, shortest):
    """No recording is taken for an earlier one, and the first two are known in any disguise."""
    marks = [mark("x", recording, shortest) for recording in recordings]
    for number, recording in enumerate(recordings[1:], 1):
        assert not is_replay(merge(marks[:number]), [("x", recording)])
    for recording in recordings[:2]:
        for name, disguise in disguises_for(recording).items():
            assert is_replay(merge(marks), [("x", disguise(recording))]), name


@pytest.mark.parametrize("sensor", ["eeg", "ecg", "eog", "gait", "voice", "keystroke"])
def test_simulated_recordings(sensor):
    samples = bc.datasets.simulated(1, [sensor], sessions=4, seconds=10).samples("p001")
    check([one[sensor] for one in samples], None if sensor in ("voice", "keystroke") else 10)


@pytest.mark.parametrize(
    ("manifest", "sensor"),
    [
        ("eegmat/manifest.csv", "eeg"),
        ("eegmat/manifest.csv", "ecg"),
        ("muse/manifest.csv", "eog"),
        ("motionsense/manifest.csv", "gait"),
        ("librispeech/manifest.csv", "voice"),
    ],
)
def test_real_signals(data, manifest, sensor):
    people = bc.Cohort.from_manifest(data / manifest)
    for person in people.people[:3]:
        whole = [one[sensor] for one in people.samples(person) if sensor in one]
        if sensor == "voice":
            check(whole, None)
        else:
            check([window for signal in whole for window in signal.windows(10)][:12], 10)


def test_a_files_denoised_channel_is_known_from_its_raw_one_and_back(data):
    for person in range(1, 21):
        file = data / f"ecg-id/Person_{person:02}/rec_1.hea"
        pair = [
            bc.read(file, "ecg", channels=[name])["ecg"] for name in ("ECG I", "ECG I filtered")
        ]
        for used, copy in (pair, pair[::-1]):
            assert is_replay(mark("x", used, 10), [("x", copy)]), person


@pytest.mark.parametrize("intervals", [[0.8], [0.55, 1.05], [0.7] * 5 + [1.4]])
def test_a_rhythm_that_repeats_is_no_replay(intervals):
    """A pacemaker, bigeminy and a skipped beat, with the little jitter that each has."""
    rng, time = np.random.default_rng(0), np.arange(5000) / 500

    def record():
        jitter = rng.normal(0, 0.0002 if len(intervals) == 1 else 0.006, 18)
        beats = rng.uniform() + np.cumsum(np.resize(intervals, 18) + jitter)
        wave = np.exp(-(((time[:, None] - beats) / 0.012) ** 2)).sum(axis=1)
        return bc.Signal(wave + rng.normal(0, 0.02, len(time)), 500, "mV")

    marks = merge(mark("x", record(), 10) for _ in range(40))
    assert not any(is_replay(marks, [("x", record())]) for _ in range(20))


def test_a_password_typed_again_is_no_replay(data):
    people = bc.datasets.cmu_keystroke(data / "cmu-keystroke")
    for person in people.people[:3]:
        check([one["keystroke"] for one in people.samples(person)[-150:]], None)


def test_a_store_rejects_and_counts_replays(store):
    probe = sample("alice", seconds=12)
    assert store.verify("alice", probe)
    store = bc.Store.open(store.path)
    louder = {source: signal.replace(data=2 * signal.data) for source, signal in probe.items()}
    for again in (
        crop(louder, 3.21, 9.5),
        sample("alice") | {"hums": probe["hums"]},
        [sample("alice"), probe],
        crop(sample("alice", 0, 18), 7.07, 14),
    ):
        decision = store.verify("alice", again)
        assert decision.replay and decision.outcome == "reject" and np.isnan(decision.score)
    assert failures(store) == 4


def test_another_stretch_of_the_file_is_no_replay(store):
    file = sample("carol", seconds=24)
    store.enroll("carol", crop(file, stop=12))
    assert store.verify("carol", crop(file, 12, 18)) and store.verify("carol", crop(file, 18))


def test_an_unusable_sample_may_be_completed(store):
    probe = sample("alice")
    assert store.verify("alice", {"tones": probe["tones"]}).needs == ["hums"]
    assert store.verify("alice", probe)


def test_an_enrolment_from_before_the_store_is_known_cut_and_rescaled(auth, tmp_path):
    auth.enroll("carol", first := sample("carol", 0, 18))
    copy = {name: s.replace(data=1.1 * s.data) for name, s in crop(first, 3.3, 12).items()}
    assert auth.verify("carol", copy)
    assert bc.Store.create(tmp_path / "s.db", auth).verify("carol", copy).replay


def test_a_replaced_enrolment_is_still_known(store):
    store.enroll("alice", sample("alice"), overwrite=True)
    assert store.verify("alice", sample("alice", 0, 18)).replay


def test_marks_expire_even_if_the_person_never_returns(store, clock):
    # A recording that a template learned from keeps its marks, as an enrolled one does.
    store.configure(adapt=False)
    assert store.verify("alice", probe := sample("alice"))
    clock.now += 29 * 86_400
    assert store.verify("alice", probe).replay
    clock.now += 32 * 86_400
    store.unlock("bob")
    assert not sql(store, "SELECT name FROM {sealed} WHERE name LIKE 'marks/%'")
    assert store.verify("alice", probe)
    assert store.verify("alice", sample("alice", 0, 18)).replay


def test_rejected_tries_cannot_push_out_an_accepted_one():
    memory, own = Memory(), sample("alice")["tones"]
    memory.add(mark("x", own, 6), True, 1.0)
    noise = np.random.default_rng(0).integers(1 << 16, size=(50_000, 8), dtype=np.uint16)
    memory.add({("x", "fast"): noise}, False, 1.0)
    assert [len(rows) for rows in memory.marks[False].values()] == [MOST_REJECTED]
    assert is_replay(merge(memory.marks), [("x", own)])


def test_short_windows_are_known_when_cut():
    signal = sample("alice", seconds=20)["tones"]
    assert is_replay(mark("x", signal, 2), [("x", signal.crop(7.13, 9.13))])


def test_what_all_recordings_share_is_no_mark():
    hum = np.sin(2 * np.pi * 16.7 * np.arange(600) / 100)
    one, other = (
        bc.Signal([sample("alice")["tones"].data[0], hum, 0 * hum], 100) for _ in range(2)
    )
    assert not is_replay(mark("x", one, 6), [("x", other)])


def test_other_kinds_of_recording_are_known_by_their_hash():
    marks = mark("x", {"strokes": np.arange(5)}, None)
    assert is_replay(marks, [("x", {"strokes": np.arange(5)})])
    assert not is_replay(marks, [("x", {"strokes": np.arange(6)})])


def test_revoking_keeps_the_marks(store):
    assert store.verify("alice", probe := sample("alice"))
    store.revoke("alice")
    store.enroll("alice", sample("alice"))
    assert store.verify("alice", probe).replay
    assert store.verify("alice", sample("alice", 0, 18)).replay
