import json
import sys

import numpy as np
import pytest

import biochord as bc
from biochord.cli import main

OPTIONS = ["--modality", "ecg", "--rate", "250", "--unit", "mV"]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["biochord", *map(str, arguments), "--store", "s.db"])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    return run


def test_a_day_in_the_life_of_a_store(run, tmp_path, monkeypatch):
    rows = ["person,session,path,modality,rate,unit"]
    for entry in bc.datasets.simulated(13, ["ecg"], seconds=30):
        name = f"{entry.person}-{entry.session}.npy"
        np.save(name, entry.load()["ecg"].resample(250).data[0])
        rows.append(f"{entry.person},{entry.session},{name},ecg,250,mV")
    (tmp_path / "m.csv").write_text("\n".join(rows[:-2]))
    np.save("flat.npy", np.zeros(2500))
    np.save("long.npy", np.zeros(250 * 700, np.float32))

    def verify(file, *more, person="alice"):
        return run("verify", person, file, *OPTIONS, *more)

    assert run("list")[0] == run("fit", "m.csv")[0] == 2
    assert run("fit", "m.csv", "--far", 0.01, "--window", 10)[0] == 0
    assert "--overwrite" in run("fit", "missing.csv", "--far", 0.01)[1]
    assert run("enroll", "alice", "flat.npy", *OPTIONS)[0] == 3
    assert run("enroll", "alice", "p013-1.npy", *OPTIONS, "--stop", 20)[0] == 0
    assert run("enroll", "alice", "p013-2.npy", *OPTIONS)[0] == 2
    assert verify("p013-1.npy", "--start", 20) == (0, "accept: The sample matches.\n")
    assert verify("flat.npy")[0] == 3
    (tmp_path / "leads.csv").write_text("I,II,III\n" + "0,0,0\n" * 2500)
    assert {verify("leads.csv", "--channels", names)[0] for names in ("I,II", "I|II")} == {3}
    assert {verify(f)[0] for f in ("missing.npy", "long.npy")} == {2}
    assert verify("p013-2.npy", person="alcie")[0] == 2
    assert [verify("p013-1.npy", "--start", 3)[0] for _ in range(6)] == [1] * 5 + [4]
    assert run("list")[1].split()[-4:] == ["alice", "1", "5", "waiting"]
    attempt = verify("p013-2.npy")[1].split("attempt: ")[1].split()[0]
    assert [run("confirm", "alice", attempt)[0] for _ in range(2)] == [0, 2]
    status, shown = verify("p013-1.npy", "--extend")
    assert (status, shown.split()[0], shown.split()[-1]) == (6, "more:", "9")
    last = verify("p013-2.npy", "--attempt", shown.split()[-4], "--stop", 10, "--explain")
    assert last[0] == 1 and "cause: replay ecg" in last[1]
    assert run("unlock", "alice")[0] == run("rotate-key")[0] == 0
    store = bc.Store.open("s.db")
    with store._about("bob") as own:
        for _ in range(120):
            own.log("verify", "unknown", "")
    assert len(run("audit", "bob", "--json")[1].splitlines()) == 120

    with monkeypatch.context() as patch:
        patch.setattr(bc.Authenticator, "decide", lambda *_: 1 / 0)
        assert verify("p013-2.npy")[0] == 5
    assert run("serve")[0] == 2
    assert run("api-key", "desk", "--admin")[1].startswith("bc_")
    assert run("api-key") == (0, "desk (administrator)\n")
    for option, value, advice in [
        ("--max-body", "nan", "positive number"),
        ("--tls-key", "m.csv", "--tls-cert too"),
        ("--tls-cert", "m.csv", "as PEM"),
    ]:
        status, message = run("serve", "--port", 0, option, value)
        assert status == 2
        assert advice in message
    assert [run("api-key", "desk", "--withdraw")[0] for _ in range(2)] == [0, 2]
    assert [run("revoke", "alice")[0] for _ in range(2)] == [0, 2]
    assert json.loads(run("audit", "alice", "--last", 1, "--json")[1])["action"] == "revoke"
    assert json.loads(run("export", "alice")[1])["log"][0]["action"] == "enroll"
    assert [run("export", "alice", "--out", "alice.json")[0] for _ in range(2)] == [0, 2]
    assert (tmp_path / "alice.json").stat().st_mode & 0o777 == 0o600
    assert [run("erase", "alice")[0] for _ in range(2)] == [0, 2]
    assert "alice" not in run("audit")[1]
    assert run("key-path") == (0, f"The key is in {store.database.keys.file}\n")
    assert [run("move", "copy.db", "--keep")[0] for _ in range(2)] == [0, 2]
    assert run("move", "moved.db")[0] == 0
    assert [file.name for file in sorted(tmp_path.glob("*.db*"))] == ["copy.db", "moved.db"]


def test_configure_refit_drift_and_revert(run, tmp_path):
    rows = ["person,session,path,modality,rate,unit"]
    for entry in bc.datasets.simulated(8, ["ecg"], seconds=20):
        name = f"{entry.person}-{entry.session}.npy"
        np.save(name, entry.load()["ecg"].resample(250).data[0])
        rows.append(f"{entry.person},{entry.session},{name},ecg,250,mV")
    (tmp_path / "m.csv").write_text("\n".join(rows[:-2]))
    auth = bc.Authenticator(["ecg"], far=0.05, window=10, troubles=False).fit(
        bc.Cohort.from_manifest("m.csv")
    )
    bc.Store.create("s.db", auth)
    rest = rows[-2].split(",")[2]
    assert run("enroll", "alice", rest, *OPTIONS, "--stop", 10)[0] == 0

    status, shown = run("configure", "--far", 0.1, "--lock-at", 7, "--no-adapt")
    settings = dict(line.split() for line in shown.splitlines())
    assert (status, settings["far"], settings["lock-at"], settings["adapt"]) == (
        0,
        "0.1",
        "7",
        "False",
    )
    assert run("configure", "--far", 0.001)[0] == run("configure", "--lock-at", "x")[0] == 2
    assert (
        "0.1, from 7 background people. 1 of 1" in run("refit", "m.csv", "--modalities", "ecg")[1]
    )
    assert run("verify", "alice", rest, *OPTIONS, "--start", 10)[0] == 0
    assert run("drift", "alice")[1].splitlines()[1].split()[1] == "1"
    assert (run("revert", "alice")[0], run("revert", "bob")[0]) == (0, 2)
    assert "0 of 1" in run("refit", "m.csv", "--window", 20)[1]
    assert "ecg in the new layout" in run("list")[1]
