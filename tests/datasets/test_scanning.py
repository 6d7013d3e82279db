import numpy as np
import pytest
import wfdb
from typer.testing import CliRunner

from biochord.cli.app import app
from biochord.datasets import Cohort, scan
from biochord.errors import InputError


def touch(folder, *files):
    for number, file in enumerate(files):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / file, number + np.sin(np.arange(100)), fmt="%.3f")


@pytest.mark.parametrize(
    ("pattern", "file", "expected"),
    [
        ("{person}/{session}/*.txt", "=1+1/2/a.TXT", ("=1+1", "2")),
        ("{person}_{session}.txt", "mary_ann_2.txt", ("mary_ann", "2")),
        ("{person}_{session}_*.txt", "001_2_eyes_open.txt", ("001", "2")),
        ("**/{person}/{person}R{session}.txt", "a/b/R1/R1R02.txt", ("R1", "02")),
        ("day ({session})\\{person}.t?t", "day (3)/Zoë.txt", ("Zoë", "3")),
    ],
)
def test_patterns(tmp_path, pattern, file, expected):
    touch(tmp_path / "in", file, ".hidden_1_x.txt", "notes.md")
    cohort = scan(tmp_path / "in", pattern, tmp_path / "out/m.csv")
    assert [(entry.person, entry.session) for entry in cohort] == [expected]


def test_a_recording_of_several_files_gets_one_row(tmp_path):
    (tmp_path / "p/1").mkdir(parents=True)
    (tmp_path / "p/loop").symlink_to(tmp_path)
    signal = np.sin(np.arange(500.0))[:, None]
    wfdb.wrsamp("r", 250, ["mV"], ["ECG"], signal, fmt=["16"], write_dir=str(tmp_path / "p/1"))
    scan(tmp_path, "{person}/{session}/*", tmp_path / "m.csv")
    assert (tmp_path / "m.csv").read_text() == "person,session,path\np,1,p/1/r.hea\n"


@pytest.mark.parametrize(
    ("pattern", "name", "cause"),
    [
        ("{person}/*", "new.csv", "needs {person} and {session}"),
        ("{subject}/{session}", "new.csv", "Unknown field"),
        ("{person}/{session}.edf", "new.csv", "It holds: .*p/1.txt"),
        ("{person}/{session}.txt", "old.csv", "exists"),
    ],
)
def test_refusals(tmp_path, pattern, name, cause):
    touch(tmp_path, "p/1.txt", "old.csv")
    with pytest.raises(InputError, match=cause):
        scan(tmp_path, pattern, tmp_path / name)


def test_command(tmp_path):
    touch(tmp_path, "p/1/a.txt", "p/2/a.txt")
    options = [str(tmp_path), "--modality", "ecg", "--rate", "50", "--unit", "mV"]
    assert "1 people, 2 sessions" in CliRunner().invoke(app, ["scan", *options]).output
    assert Cohort.from_manifest(tmp_path / "manifest.csv").samples("p")[0]["ecg"].duration == 2
    CliRunner().invoke(app, ["scan", *options, "--stop", "1.5", "--overwrite"])
    assert Cohort.from_manifest(tmp_path / "manifest.csv").samples("p")[0]["ecg"].duration == 1.5
