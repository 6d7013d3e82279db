"""Control characters in users' files are shown as escapes, in every output."""

import numpy as np
import pytest

import biochord as bc
from biochord.cli import main
from biochord.evaluation import inspection

CLEAR = "\x1b[2J\x9b\u202e"


def is_text(shown):
    return shown.replace("\n", "").isprintable() and r"\x1b[2J" in shown


def test_labels_and_errors_stay_text_in_python():
    signal = bc.Signal(np.zeros(5000), 500, "mV", [f"lead{CLEAR}"])
    assert is_text(repr(signal)) and is_text(str(inspection.inspect({"ecg": signal})[0]))
    with pytest.raises(bc.InputError) as refusal:
        bc.read(f"missing{CLEAR}.csv")
    assert is_text(str(refusal.value))


def test_whatever_a_command_prints_stays_text(tmp_path, monkeypatch, capsys):
    folder = tmp_path / f"cache{CLEAR}"
    folder.mkdir()
    monkeypatch.setattr("sys.argv", ["biochord", "clear-cache", str(folder)])
    with pytest.raises(SystemExit, match="0"):
        main()
    assert is_text(capsys.readouterr().out)
