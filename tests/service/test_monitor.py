import gc
import tracemalloc

import numpy as np
import pytest

import biochord as bc
from biochord.decision import Decision, Outcome
from biochord.service import Trust, TrustPolicy
from biochord.service.streams.feeds import WholeFeed
from tests.service.users import Chord, crop, failures, fit, junk, sample


@pytest.fixture(autouse=True)
def _enrolled(auth, clock):
    auth.enroll("carol", sample("carol", 0, 18))


def states(monitor, *parts, seconds=2):
    return [monitor.feed(chunk) for chunk in bc.play(*parts, seconds=seconds)]


def script(auth, monkeypatch, margins):
    """Make the windows score these margins over the threshold."""
    at, left = float(auth.calibration_.llr_line_.llr(auth.calibration_.cut_)), iter(margins)

    def decide(*_):
        margin = next(left)
        return Decision(Outcome.ACCEPT if margin >= 0 else Outcome.REJECT, "", llr=at + margin)

    monkeypatch.setattr(auth, "observe", lambda _: {})
    monkeypatch.setattr(auth, "decide", decide)


def test_a_takeover_is_challenged_and_then_locked_for_good(auth):
    seen = states(
        bc.Monitor(auth, "carol"), *(sample(p, seconds=20) for p in ("carol", "eve", "carol"))
    )
    assert seen[:10] == ["challenge"] * 2 + ["trusted"] * 8
    assert set(seen[17:]) == {"locked"}
    assert [bool(state) for state in Trust] == [True, False, False]


def test_chunks_of_any_size_and_order_give_the_same_windows(auth, monkeypatch):
    recorded = sample("carol", seconds=20)
    recorded["hums"] = recorded["hums"].resample(51.2)
    observe, windows = auth.observe, []
    monkeypatch.setattr(auth, "observe", lambda window: windows.append(window) or observe(window))
    bc.Monitor(auth, "carol").feed(recorded)
    alone = [{source: signal} for source, signal in recorded.items()]
    for chunks in (alone, bc.play(recorded, seconds=0.013), bc.play(*alone, seconds=7)):
        monitor = bc.Monitor(auth, "carol")
        for chunk in chunks:
            monitor.feed(chunk)
    assert len(windows) == 4 * 8
    for number, window in enumerate(windows):
        for source, signal in recorded.items():
            first = round(number % 8 * 2 * signal.rate)
            expected = signal.data[:, first : first + round(6 * signal.rate)]
            np.testing.assert_array_equal(window[source].data, expected)


def test_a_driver_may_reuse_its_buffer(auth):
    monitor, buffers = bc.Monitor(auth, "carol"), np.empty((2, 1, 10))
    for chunk in bc.play(sample("carol"), seconds=0.1):
        for buffer, (source, signal) in zip(buffers, chunk.items(), strict=True):
            buffer[:] = signal.data
            monitor.feed({source: signal.replace(data=buffer)})
    assert monitor.state == "trusted"


def test_a_held_recording_of_a_plug_ins_own_type_outlasts_the_buffer():
    feed, buffer = WholeFeed(lambda recording: True, 0), np.ones(3)
    feed.add(buffer, (0.0, 0.0))
    buffer[:] = 0
    assert feed.held.tolist() == [1, 1, 1]


@pytest.mark.parametrize("loss", ["silence", "junk", "one sensor", "one sensor is junk"])
def test_trust_runs_out_without_usable_signal(auth, clock, loss):
    monitor, own = bc.Monitor(auth, "carol"), sample("carol", seconds=100)
    assert monitor.feed(crop(own, 0, 10)) == "trusted"
    rest = {"junk": junk(90), "one sensor": {"tones": own["tones"].crop(10)}}
    rest["one sensor is junk"] = junk(90) | rest["one sensor"]
    seen = []
    for chunk in bc.play(rest.get(loss, own), seconds=2):
        clock.now += 2
        seen.append(monitor.state if loss == "silence" else monitor.feed(chunk))
    assert set(seen[12:29]) == {"challenge"} and set(seen[36:]) == {"locked"}


def test_one_sensor_fed_at_full_speed_does_not_keep_trust(auth):
    monitor = bc.Monitor(auth, "carol")
    assert monitor.feed(sample("carol"))
    assert not monitor.feed({"tones": sample("carol", seconds=30)["tones"]})


def test_a_burst_of_signal_buys_no_time(auth, clock):
    monitor = bc.Monitor(auth, "carol")
    assert monitor.feed(sample("carol", seconds=120))
    clock.now += 20
    assert monitor.state == "challenge"


def test_one_sensor_is_enough_if_the_authenticator_says_so():
    auth = fit(min_modalities=1)
    auth.enroll("carol", sample("carol"))
    alone = {"hums": sample("carol", seconds=30)["hums"]}
    assert set(states(bc.Monitor(auth, "carol"), sample("carol"), alone)[2:]) == {"trusted"}


def test_lucky_windows_do_not_add_up_to_trust(auth, monkeypatch):
    script(auth, monkeypatch, np.tile([-0.5, 0.9, 0.9, 0.9], 100))
    seen = states(bc.Monitor(auth, "carol"), junk(200))
    assert "trusted" not in seen and seen[-1] == "locked"


def test_waiting_does_not_wear_off_evidence_against():
    policy = TrustPolicy()
    assert policy.fade(-3, 1000) == -3
    assert policy.fade(4, policy.half_life) == 2


def test_memory_stays_flat_over_a_day(auth, monkeypatch):
    script(auth, monkeypatch, iter(lambda: 5, None))
    monitor, minutes = bc.Monitor(auth, "carol", TrustPolicy(hop=3)), junk(600)
    held = []
    for number in range(6 * 24):
        if number == 6 * 24 - 6:
            tracemalloc.start()
        assert monitor.feed(minutes)
        if number % 46 == 5 or tracemalloc.is_tracing():
            gc.collect(0)
            held.append((len(gc.get_objects()), tracemalloc.get_traced_memory()[0]))
    tracemalloc.stop()
    assert monitor.seconds == 86_400
    assert held[-1][0] - held[0][0] < 1000
    assert held[-1][1] - held[-5][1] < 20_000


def test_bad_chunks_are_named(auth):
    monitor, chunk = bc.Monitor(auth, "carol"), crop(sample("carol"), 0, 1)
    monitor.feed(chunk)
    for bad, message in [
        ({"tones": chunk["tones"].resample(50)}, "changed"),
        ({"tones": np.zeros(5)}, "must be a Signal"),
        ({"tone": chunk["tones"]}, "tones or hums"),
    ]:
        with pytest.raises(bc.InputError, match=message):
            monitor.feed(bad)


def test_typing_stands_beside_a_signal_for_a_while():
    sensors = [Chord(), "keystroke"]
    people = bc.datasets.simulated(12, sensors, seconds=12)
    auth = bc.Authenticator(sensors, far=0.05, window=6).fit(people)
    typed = people.samples("p001")[0]["keystroke"]
    auth.enroll("carol", {"tones": sample("carol")["tones"], "keystroke": typed})
    monitor = bc.Monitor(auth, "carol")
    assert set(states(monitor, {"tones": sample("carol", seconds=10)["tones"]})) == {"challenge"}
    for at in range(len(typed)):
        one = slice(at, at + 1)
        keys = typed.keys and typed.keys[one]
        monitor.feed({"keystroke": bc.Keystrokes(typed.press[one], typed.release[one], keys)})
    monitor.feed({"keystroke": typed})
    seen = states(monitor, {"tones": sample("carol", seconds=90)["tones"]})
    assert seen[10] == "trusted" and seen[-1] == "challenge"


def test_small_chunks_of_an_utterance_are_gathered():
    feed, sound = WholeFeed(lambda _: True, shortest=1.0), junk(3)["tones"]
    for chunk in sound.windows(0.25):
        feed.add(chunk, (0.0, 0.0))
    np.testing.assert_array_equal(feed.held.data, sound.crop(0, 2).data)


class TestUnderTheGuards:
    def test_trust_ends_a_run_of_failures(self, store):
        store.verify("alice", sample("eve"))
        with store.monitor("alice") as monitor:
            assert failures(store) == 2
            assert set(states(monitor, sample("alice", seconds=40))[2:]) == {"trusted"}
        assert failures(store) == 0 and not monitor

    @pytest.mark.parametrize("people", [[], ["eve"], ["alice", "eve"]])
    def test_a_stream_that_is_locked_or_never_trusted_is_one_failure(self, store, people):
        with store.monitor("alice") as monitor:
            states(monitor, *(sample(person, seconds=20) for person in people))
        assert failures(store) == 1

    def test_streams_cannot_get_round_the_wait(self, store):
        monitors = [store.monitor("alice") for _ in range(6)]
        assert [monitor.wait for monitor in monitors] == [0] * 5 + [30]
        assert monitors[-1].feed(sample("alice")) == "locked"
        assert store.verify("alice", sample("alice")).locked

    def test_an_unknown_id_is_never_trusted(self, store):
        for person in ("alice", "bob"):
            assert "trusted" not in states(store.monitor("nobody"), sample(person, seconds=20))

    def test_streams_and_verify_know_each_others_recordings(self, store):
        streamed, verified = sample("alice", seconds=30), sample("alice", seconds=12)
        assert store.monitor("alice").feed(streamed) and store.verify("alice", verified)
        assert store.verify("alice", crop(streamed, 13.3, 19.3)).replay
        for again in (streamed, verified, sample("alice", 0, 18)):
            seen = states(store.monitor("alice"), crop(again, 0.77))
            assert "trusted" not in seen and seen[-1] == "locked"

    @pytest.mark.parametrize("seconds", [5, 12])
    def test_a_loop_is_a_replay(self, store, seconds):
        monitor = store.monitor("alice")
        assert states(monitor, *[sample("alice", seconds=seconds)] * 4)[-1] == "locked"
        assert "replay" in monitor.reason
        assert list(store.audit(last=1)["outcome"]) == ["replay"]

    def test_revoking_or_locking_ends_a_trusted_stream(self, auth, tmp_path):
        store = bc.Store.create(tmp_path / "s.db", auth, policy=bc.service.Policy(lock_at=2))
        for end in (
            lambda: [store.verify("carol", sample("eve")) for _ in range(2)],
            lambda: store.revoke("carol"),
        ):
            store.unlock("carol")
            assert (monitor := store.monitor("carol")).feed(sample("carol"))
            end()
            assert monitor.feed(sample("carol", seconds=2)) == "locked"
