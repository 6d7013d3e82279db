"""CAM++: its front end, where its file comes from, and that nothing stands in for it."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

import biochord as bc
from biochord import state
from biochord.cli.app import app
from biochord.errors import ReadError, StoreError
from biochord.matching.onnx import Onnx
from biochord.modalities import Voice
from biochord.modalities.voice import encoders
from biochord.modalities.voice.encoders import CamPlusPlus, filterbanks
from biochord.modalities.voice.forgers import FORGERS
from tests.service.make_fixture import probe

rng = np.random.default_rng


def vector(recording):
    return Voice(encoder="CAM++").extract(recording).values


def test_the_filterbanks_are_kaldis():
    """Against kaldi-native-fbank 1.23, with its Povey window and no dither."""
    found = filterbanks(rng(0).uniform(-0.5, 0.5, 720), encoders._POVEY_WINDOW)
    assert found[2, [0, 1, 30, 79]] == pytest.approx([-4.606, -4.8555, 1.0347, 5.6132], abs=1e-3)


def test_the_network_gets_whole_blocks_of_bounded_length_less_their_mean(monkeypatch):
    class Network:
        def run(self, batch):
            assert np.abs(batch.mean(axis=1)).max() < 1e-6
            seen.append(batch.shape[1])
            return np.ones((1, 192))

    seen = []
    monkeypatch.setattr(CamPlusPlus, "network", lambda self: Network())
    CamPlusPlus().encode([rng(0).normal(size=(n, 80)) for n in (70, 250, 251, 498, 501, 5900)])
    assert seen == [200, 200, 400, 400, 600, 3000, 3000]


def test_level_rate_and_silence_matter_little_and_the_speaker_much(models, data):
    first, again, other = (
        bc.read(data / f"ravdess/03-01-01-01-{name}.flac")["voice"]
        for name in ("01-01-01", "02-01-01", "01-01-03")
    )
    padded = first.replace(data=np.pad(first.data / 100, ((0, 0), (80000, 80000)))).resample(44100)
    cosines = np.array([vector(one) for one in (padded, again, other)]) @ vector(first)
    assert cosines[0] > 0.9 and cosines[1] > 0.6 and cosines[2] < 0.5


def test_without_the_file_nothing_starts_or_opens(models, monkeypatch, tmp_path):
    stored = state.dumps(Voice(encoder="cam++"))
    assert len(stored) < 2000
    monkeypatch.setenv("BIOCHORD_MODELS", str(tmp_path))
    with pytest.raises(ReadError, match=r"Save https://huggingface\.co/.* BIOCHORD_MODELS"):
        bc.starter("voice", far=0.01, encoder="cam++")
    with pytest.raises(StoreError, match=r"with CAM\+\+.* BIOCHORD_MODELS"):
        state.loads(stored)
    (tmp_path / encoders._FILE).write_bytes((models / encoders._FILE).read_bytes()[:9999])
    with pytest.raises(ReadError, match=r"damaged.* BIOCHORD_MODELS"):
        Voice(encoder="cam++").observe(Voice().simulate(rng(0), rng(1), 3))


def test_other_weights_fail_the_known_answer(models, monkeypatch, tmp_path):
    network = onnx.load(models / encoders._FILE)
    layer = max(network.graph.initializer, key=lambda weights: len(weights.raw_data))
    layer.raw_data = np.frombuffer(layer.raw_data, np.float32)[::-1].tobytes()
    onnx.save(network, tmp_path / encoders._FILE)
    monkeypatch.setenv("BIOCHORD_MODELS", str(tmp_path))
    with pytest.raises(ReadError, match="known-answer"):
        CamPlusPlus().network()


DOWNLOADS = """
import os, sys
from biochord.errors import ReadError
from biochord.modalities.voice import encoders

def fails(message):
    try:
        encoders.CamPlusPlus().network()
    except ReadError as error:
        return message in str(error) and "BIOCHORD_MODELS" in str(error)

assert fails("Cannot download")
assert fails("wrong hash")
encoders._SHA256 = sys.argv[1]
assert "onnxruntime" not in sys.modules and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
encoders.CamPlusPlus().network()
encoders._download()
"""


def test_a_download_is_pinned_checked_and_made_once(models, tmp_path):
    """From a stand-in for the hub, which lacks the file at first. Our export has another hash."""
    content, asked = (models / encoders._FILE).read_bytes(), []
    digest = hashlib.sha256(content).hexdigest()
    pinned = f"/{encoders._REPOSITORY}/resolve/{encoders._REVISION}/{encoders._FILE}"

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.extend([self.command] * (self.path == pinned))
            found = self.path == pinned and len(asked) > 1
            self.send_response(200 if found else 403)
            self.send_header("X-Repo-Commit", encoders._REVISION)
            self.send_header("ETag", f'"{digest}"')
            self.send_header("Content-Length", str(len(content) * found))
            self.end_headers()
            if found and self.command == "GET":
                self.wfile.write(content)

        do_GET = do_HEAD

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        env = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "ORT_"))} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "BIOCHORD_MODELS": "",
            "no_proxy": "127.0.0.1",
            "TQDM_POSITION": "-1",  # Shows the bar outside a terminal.
        }
        command = [sys.executable, "-c", DOWNLOADS, digest]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        hub.shutdown()
    assert done.returncode == 0, done.stderr
    assert asked == ["HEAD", "HEAD", "GET", "HEAD", "GET"]
    assert "100%" in done.stderr


def test_onnx_runtimes_own_switch_for_telemetry_is_called(monkeypatch):
    calls = []
    monkeypatch.setattr("onnxruntime.disable_telemetry_events", lambda: calls.append("off"))
    with pytest.raises(ReadError):
        Onnx(__file__)
    assert calls == ["off"]


def test_a_stored_model_scores_as_it_did(models):
    """Fitted on eight simulated speakers. If this fails, mend the code and leave the file be."""
    auth = bc.Authenticator.load(Path(__file__).with_name("cam.model"))
    voice = probe()["voice"]
    first, second = ({"voice": half} for half in (voice.crop(0, 1.8), voice.crop(1.8)))
    auth.enroll("alice", first)
    assert auth.verify("alice", second).score == pytest.approx(0.396, abs=0.01)


def test_the_starter_in_a_store_with_replays_forgeries_and_a_stream(models, data, tmp_path):
    path = str(tmp_path / "people.db")
    fit = ["fit", "--starter", "voice", "--encoder", "cam++", "--far", "0.01", "--store", path]
    assert CliRunner().invoke(app, fit).exit_code == 0
    people = bc.Cohort.from_manifest(data / "ravdess/manifest.csv")
    own, store = people.samples("04"), bc.Store.open(path)
    store.enroll("ann", own[:4])
    assert store.verify("ann", own[4]).accepted
    assert store.verify("ann", own[4]).cause is bc.Cause.REPLAY
    assert store.verify("ann", {"voice": FORGERS[0].apply(own[5]["voice"], rng(0))}).forged
    assert store.verify("ann", own[6]).accepted
    assert store.verify("ann", people.samples("06")[4]).outcome == "reject"
    assert store.monitor("ann").feed(own[7]) == "trusted"
    assert bc.starter(["keystroke", "voice"], far=0.01, encoder="cam++").sources[1] == "voice"
