import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import typer

import biochord as bc
from biochord.cli import main
from biochord.cli.app import app
from biochord.cli.evaluate import Costs
from biochord.registry import FUSIONS


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["biochord", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_every_command_has_help_with_an_example(run, command):
    code, text = run(command, "--help")
    assert code == 0
    assert re.search(rf"Examples?:\s+.*biochord\s+{command}", text, re.DOTALL)


def test_help_names_every_fusion(run):
    words = re.findall(r"[\w-]+", re.sub(r"-\n\s+", "-", run("evaluate", "--help")[1]))
    assert set(FUSIONS.names()) <= set(words)


def test_help_imports_no_numpy():
    code = "import sys, biochord.cli.app; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_demo_fuses_six_modalities_and_says_it_is_simulated(run, tmp_path):
    code, text = run("demo", "--people", 18, "--out", "out")
    rates = json.loads((tmp_path / "out/report.json").read_text())["rates"]
    assert (code, "simulated" in text) == (0, True)
    assert list(rates) == ["eeg", "ecg", "keystroke", "voice", "gait", "eog", "fused"]
    assert rates["fused"]["eer"] < np.mean([row["eer"] for row in rates.values()])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "absent.csv"], "absent.csv"),
        (["evaluate", "columns.csv"], "session"),
        (["evaluate", "columns.csv", "--out", "columns.csv/x"], "Cannot write"),
        (["fuse", "absent.txt"], "absent.txt"),
        (["benchmark", "nothing"], "choose from eegmat"),
        (["benchmark", "eegmat", "--data", "."], "manifest.csv"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(run, tmp_path, arguments, message):
    (tmp_path / "columns.csv").write_text("person,path\nann,a.edf\n")
    code, text = run(*arguments)
    assert (code, text[:7]) == (2, "Error: ")
    assert message in text


def test_fuse_reads_declared_distances_and_failure_codes(run, tmp_path):
    rng = np.random.default_rng(0)
    face, finger = (20 + 4 * np.eye(30) + rng.normal(size=(30, 30)) for _ in range(2))
    face[0] = -1
    np.savetxt("face.csv", face, delimiter=",")
    np.savetxt("finger.csv", 50 - finger, delimiter=",")
    options = ["--distances", "finger", "--failure-code=-1", "--min-modalities", 1, "--out", "out"]
    assert run("fuse", "face.csv", "finger.csv", *options)[0] == 0
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert (scores["face"].isna().sum(), scores["fused"].isna().sum()) == (30, 0)
    assert scores.query("claimed == actual")["accepted"].mean() > 0.9
    assert "finger looks like distances" in run("fuse", "face.csv", "finger.csv")[1]


def test_evaluate_takes_folds_a_column_a_starter_and_a_store(run, tmp_path):
    rows = ["person,session,path,modality,rate,unit,Time of day"]
    for number, entry in enumerate(bc.datasets.simulated(8, ["ecg"], seconds=10)):
        np.savetxt(tmp_path / f"{number}.txt", (ecg := entry.load()["ecg"]).data[0])
        when = "noon" if number % 4 < 2 else "night"
        rows.append(f"{entry.person},{entry.session},{number}.txt,ecg,{ecg.rate},mV,{when}")
    (tmp_path / "people.csv").write_text("\n".join(rows))
    options = ["--folds", 4, "--far", 0.1, "--by", "time_of_day", "--out", "out"]
    code, text = run("evaluate", "people.csv", *options)
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert (code, scores["fold"].nunique(), "night" in text) == (0, 4, True)
    assert set(scores.query("actual == 'p002'")["probe_time_of_day"]) == {"night"}

    bc.Store.create("people.db", bc.starter("ecg", far=0.02))
    for given in (["--starter", "ecg", "--far", 0.02], ["--store", "people.db"]):
        code, text = run("evaluate", "people.csv", *given)
        assert (code, "56 impostor trials, at a FAR of 2%" in text, "as it is" in text) == (
            0,
            True,
            True,
        )
    assert run("evaluate", "people.csv", "--store", "people.db", "--window", 5)[0] == 2


def test_fuse_takes_the_costs_of_the_a_dcf_and_prints_no_control_characters(
    run, tmp_path, monkeypatch
):
    monkeypatch.setattr(bc.evaluation.Report, "page", lambda *_: "")  # Its plots take the time.
    rng, people = np.random.default_rng(0), range(21)
    rows = [(c, a, "", 5 * (c == a)) for c in people for a in people]
    rows += [(c, c, "tts\x1b[2J", 4) for c in people]
    table = pd.DataFrame(rows, columns=["claimed", "actual", "attack", "asv"])
    table.assign(asv=table["asv"] + rng.normal(size=len(rows))).to_csv("asv.csv", index=False)
    options = ["--attack-prior", 0.2, "--attack-cost", 3, "--miss-cost", 2, "--out", "out"]
    code, text = run("fuse", "asv.csv", *options)
    rates = json.loads((tmp_path / "out/report.json").read_text())["rates"]["fused"]
    cost = 2 * 0.75 * rates["frr"] + 10 * 0.05 * rates["far"] + 3 * 0.2 * rates["iapar"]
    assert (code, rates["a_dcf"]) == (0, pytest.approx(cost / (0.5 + 0.6)))
    assert "\x1b" not in text
    assert run("fuse", "asv.csv", "--attack-prior", 1)[0] == 2


def test_the_costs_default_to_those_of_the_metric():
    assert Costs()._asdict() == vars(bc.metrics.AttackCosts())
