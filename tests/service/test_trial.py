"""The server and the store behind the page of `biochord try`."""

import numpy as np
import pytest

import biochord as bc
from biochord.service.server.trial import FAR, TrialStore, page_server
from tests.service.browsing import ENROLMENT, PROBE, typed
from tests.service.served import running


def spoken(data, part):
    return [bc.read(f) for f in sorted((data / "librispeech/1188/133604").glob("*.flac"))[part]]


def test_the_page_refuses_other_hosts_and_origins(tmp_path):
    with running(page_server(tmp_path)) as http:
        assert http.get("/api/state").json()["people"] == []
        assert "default-src 'self'" in http.get("/").headers["Content-Security-Policy"]
        for headers in [
            {"Host": "other.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
        ]:
            assert http.get("/api/state", headers=headers).status_code == 403
            assert http.post("/api/erase?person=a", headers=headers).status_code == 403
        for name in ("", " ", "a\tb", "ali\u200dce", "a\x1b[31m"):
            assert http.get("/api/name", params={"person": name}).status_code == 409


def test_an_enrolment_that_fails_or_is_cut_off_leaves_nobody(data, tmp_path, monkeypatch):
    trial, typing = TrialStore(tmp_path), typed(data, 2115, ENROLMENT)
    brief = {"voice": spoken(data, slice(1))[0]["voice"].crop(0, 3)}
    faults = trial.enroll("ada", ["keystroke", "voice"], [*typing, brief])
    assert list(faults) == ["voice"] and faults["voice"].cause == "too little"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("biochord.service.people.enrolling.list_person", lambda *_: 1 / 0)
        trial.enroll("ada", ["keystroke"], typing)
    assert not trial.store.people
    assert not TrialStore(tmp_path).enroll("ada", ["keystroke"], typing)
    assert trial.store.generation == 1, "each set of sensors gets its model once"


def test_people_of_a_folder_with_a_store_for_each_set_are_kept(data, tmp_path):
    ada, bob = typed(data, 2013, ENROLMENT), typed(data, 2115, ENROLMENT) + spoken(data, slice(3))
    probe, scores = typed(data, 2013, PROBE), {}
    for sensors in (["keystroke"], ["keystroke", "voice"]):
        path = tmp_path / f"{'+'.join(sensors)}.db"
        with bc.Store.create(path, bc.starter(sensors, far=FAR)) as old:
            old.enroll("bob", bob)
            old.monitor("bob").close()
            if sensors == ["keystroke"]:
                old.enroll("ada", ada)
                old.verify("ada", probe[:2])
                (auth := bc.starter(sensors, far=FAR)).enroll("ada", ada)
                scores["ada"] = auth.verify("ada", probe[2:]).score

    (backup := tmp_path / "keystroke.db.backup").touch()
    trial = TrialStore(tmp_path)
    assert [file.name for file in tmp_path.glob("*.db")] == ["people.db"] and backup.exists()
    assert trial.standing("ada")["sensors"] == ["keystroke"]
    assert trial.standing("bob")["sensors"] == ["keystroke", "voice"]
    assert trial.standing("bob")["tries_left"] == 8
    assert list(trial.store.audit("ada")["action"]) == ["enroll", "verify"]
    assert trial.store.verify("ada", probe[:2]).replay
    assert np.isclose(trial.store.verify("ada", probe[2:]).score, scores["ada"])
    assert trial.store.verify("bob", typed(data, 2115, PROBE)).outcome == "unusable"
    assert trial.store.verify("bob", typed(data, 2115, PROBE), spoken(data, slice(4, 7)))
