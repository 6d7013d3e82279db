"""The server under hard use, and what its operator sees."""

import io
import logging
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import mne
import numpy as np
import psutil
import pytest
import soundfile
import uvicorn
import wfdb
from fastapi import FastAPI, UploadFile
from prometheus_client.parser import text_string_to_metric_families

import biochord as bc
from biochord.io import FORMATS, Format, register_format
from biochord.service import Policy
from biochord.service.server import Limits, create_app, uploads
from biochord.service.storage import sqlite
from tests.service.served import Served, running
from tests.service.users import only_sqlite, sample, sql


def requests_counted(text):
    found = [one for family in text_string_to_metric_families(text) for one in family.samples]
    totals = [one for one in found if one.name == "biochord_requests_total"]
    return {(one.labels["route"], one.labels["status"]): one.value for one in totals}


@only_sqlite
def test_all_the_files_of_a_request_share_one_budget(serve):
    soundfile.write(silence := io.BytesIO(), np.zeros(16_000 * 120, "int16"), 16_000, format="FLAC")
    with serve(memory=80_000_000) as served:
        for files in ([("a.flac", silence.getvalue())] * 20, [("a.csv", b"1.5;2.5\n" * 1_000_000)]):
            answer = served.http.post(
                "/people/alice/verify",
                files=[("files", file) for file in files],
                data={"device": "door"},
                headers=served.headers(),
            )
            assert answer.status_code == 400 and "would pass the limit of 80 MB" in answer.text


@only_sqlite
def test_values_are_limited_in_requests_and_streams(serve):
    with serve(values=2000) as served:
        assert "2,000 values" in served.verify("alice", sample("alice", seconds=30)).text
        with served.stream("alice") as connection:
            for _ in range(3):
                connection.send('{"ecg": {"rate": 1e9, "data": [' + "0," * 1500 + "0]}}")
                answer = connection.recv(30)
            assert "Too much signal" in answer
    with pytest.raises(bc.InputError, match="120 s of voice"):
        Limits().check([{"voice": bc.Signal(np.zeros(70_000), 1000)}] * 2)


@only_sqlite
def test_a_stalled_client_is_dropped_and_frees_its_key(serve):
    with serve(stall=0.3, at_once=1) as served:
        start = b"POST /people/alice/verify HTTP/1.1\r\nHost: a\r\n"
        form = b"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 9999\r\n\r\n--b"
        key = f"Authorization: Bearer {served.keys['gate']}\r\n".encode()
        for sent, answer in [
            (b"", b""),
            (start, b""),
            (b"GET /health HTTP/1.1\r\nHost: a\r\n\r\n" + start, b"200"),
            (start + form, b"401"),
            (start + key + form, b"408"),
        ]:
            with socket.create_connection(("127.0.0.1", served.http.base_url.port), 30) as client:
                client.sendall(sent)
                assert client.makefile("rb").read()[9:12] == answer
        assert served.verify("alice", sample("alice")).json()["grant"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files in memory")
def test_uploads_of_every_layout_are_read_from_memory(tmp_path, monkeypatch):
    wave = sample("alice")["tones"].data
    raw = mne.io.RawArray(wave / 1000, mne.create_info(["ECG"], 100, "ecg"), verbose="error")
    raw.save(tmp_path / "a_raw.fif.gz", verbose="error")
    raw.export(tmp_path / "b.edf", verbose="error")
    wfdb.wrsamp("c", 100, ["mV"], ["ECG"], wave.T, fmt=["16"], write_dir=str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))

    def recognises(source):
        assert os.path.realpath(source.path).startswith("/memfd:")

    monkeypatch.setattr(FORMATS, "_registered", {})
    register_format("watching", Format(print, recognises=recognises))
    for names in (["a_raw.fif.gz"], ["b.edf"], ["c.dat", "c.hea"]):
        files = [UploadFile((tmp_path / name).open("rb"), filename=name) for name in names]
        (found,) = uploads.Upload(files=files).read(["ecg"], Policy(), Limits())
        assert np.corrcoef(found["ecg"].data, wave)[0, 1] > 0.999


@only_sqlite
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files in memory")
def test_a_large_or_refused_upload_leaves_nothing(serve, tmp_path, monkeypatch):
    np.save(file := io.BytesIO(), np.zeros((2, 200_000)))
    with serve() as served:
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
        assert "rate" in served.verify("alice", file.getvalue(), name="a.npy").json()["detail"]
    worker = worker_id(monkeypatch)
    held = [os.path.realpath(link) for link in Path(f"/proc/{worker}/fd").iterdir()]
    assert "memfd:upload" not in Path(f"/proc/{worker}/maps").read_text() + str(held)


def reading(read, monkeypatch, **limits):
    """An upload in a format of this function's, which goes to the worker by value."""
    monkeypatch.setattr(FORMATS, "_registered", {})
    register_format("odd", Format(read, suffixes=(".odd",)))
    upload = uploads.Upload(files=[UploadFile(io.BytesIO(b"1"), filename="a.odd")])
    return upload.read(["ecg"], Policy(), Limits(**limits))


def worker_id(monkeypatch):
    def read(_):
        return {"ecg": bc.Signal(np.full(500, os.getpid()), 100, "mV")}

    return int(reading(read, monkeypatch)[0]["ecg"].data[0, 0])


@pytest.mark.parametrize(
    ("read", "limits", "words"),
    [
        (lambda _: re.match("(a*)*b", "a" * 99), {"reading": 0.3}, "over 0.3 s"),
        (lambda _: [b"1" * 400_000_000, time.sleep(30)], {"memory": 50_000_000}, "over 50 MB"),
        (lambda _: time.sleep(30), {"reading": 0.3}, "over 0.3 s"),
        (lambda _: os._exit(1), {}, "crashed"),
    ],
)
def test_a_worker_is_kept_until_it_hangs_swells_or_crashes(monkeypatch, read, limits, words):
    first = worker_id(monkeypatch)
    with pytest.raises(bc.InputError, match=r"Cannot read a\.odd"):
        reading(lambda _: 1 / 0, monkeypatch)
    assert worker_id(monkeypatch) == first != os.getpid()
    with pytest.raises(bc.InputError, match=words):
        reading(read, monkeypatch, **limits)
    assert not psutil.pid_exists(first)
    assert worker_id(monkeypatch) != first


def test_a_worker_that_died_while_idle_fails_no_request(monkeypatch):
    (worker := psutil.Process(worker_id(monkeypatch))).kill()
    os.waitid(os.P_PID, worker.pid, os.WEXITED | os.WNOWAIT)
    assert worker_id(monkeypatch) != worker.pid


def test_mounted_in_another_server_it_works_and_no_log_has_an_id(one_sensor, tmp_path, caplog):
    served, host = Served(bc.Store.create(tmp_path / "people.db", one_sensor)), FastAPI()
    host.mount("/bio", create_app(served.store))
    server = uvicorn.Server(uvicorn.Config(host, log_config=None, log_level="info"))
    with pytest.MonkeyPatch.context() as patch, caplog.at_level(logging.INFO):
        for name in ("uvicorn", "uvicorn.access"):
            patch.setattr(logging.getLogger(name), "handlers", [caplog.handler])
        with running(server) as served.http:
            for path in ("health", "public-key", "biochord.js", "openapi.json"):
                assert served.http.get(f"/bio/{path}").status_code == 200
            assert served.post("/bio/people/alice/enroll", sample("alice"), "admin").is_success
            assert served.post("/bio/people/alice/typo").status_code == 404
            assert served.http.get("/bio/audit?person=alice").status_code == 401
            with served.stream("alice", query="?device=door&visitor=alice", under="/bio"):
                pass
    logged = "\n".join(one.getMessage() for one in caplog.records if one.name != "httpx")
    assert '"POST /bio/people/' in logged and '"WebSocket /bio/' in logged
    assert "POST /people/{person}/enroll 201" in logged and "alice" not in logged


def test_metrics_count_and_health_tells(serve):
    with serve() as served:
        for person in ("alice", "eve"):
            served.verify("alice", sample(person))
        assert served.http.get("/metrics").status_code == 401
        text = served.http.get("/metrics", headers=served.headers()).text
        assert requests_counted(text)["/people/{person}/verify", "200"] == 2
        assert 'biochord_decisions_total{outcome="accept"} 1.0' in text and "alice" not in text
        sql(served.store, "DELETE FROM {sealed} WHERE name = 'clients'")
        assert served.http.get("/health").status_code == 503


def test_health_needs_a_database_that_can_be_written(serve, monkeypatch):
    with serve() as served:
        assert served.http.get("/health").status_code == 200
        if isinstance(served.store.path, Path):  # Root could write whatever the file's mode.
            monkeypatch.setattr(sqlite, "_SYNCHRONOUS", "OFF; PRAGMA query_only = ON")
        else:
            sql(served.store, "ALTER TABLE {sealed} ADD CHECK (false) NOT VALID")
        assert served.store.people == ["alice"]
        assert served.http.get("/health").status_code == 503


@only_sqlite
def test_many_askers_share_a_probe_of_health(serve, monkeypatch):
    with serve() as served, ThreadPoolExecutor(20) as pool:
        probes = []
        monkeypatch.setattr(
            served.store.database, "check_writable", lambda: probes.append(time.monotonic())
        )
        assert {one.status_code for one in pool.map(served.http.get, ["/health"] * 20)} == {200}
        assert len(probes) < 20


def test_workers_share_tokens_and_metrics(tmp_path):
    auth = bc.Authenticator(["keystroke"], far=0.01).fit(bc.datasets.simulated(14, ["keystroke"]))
    served = Served(bc.Store.create(tmp_path / "people.db", auth))
    command = [sys.executable, "-m", "biochord", "serve", "--store", served.store.path]
    with subprocess.Popen([*command, "--port=0", "--workers=2"], stdout=subprocess.PIPE) as server:
        try:
            address = re.search(r"http://\S+", server.stdout.readline().decode())[0]
            anew = {"Connection": "close"}
            served.http = httpx.Client(base_url=address, headers=anew, trust_env=False, timeout=90)
            token = served.token("alice").json()["token"]
            statuses = [served.post("/sample", client=token).status_code for _ in range(20)]
            assert statuses == [400] + [401] * 19
            counted = requests_counted(served.http.get("/metrics", headers=served.headers()).text)
            assert counted["/sample", "401"] == 19
        finally:
            server.terminate()
