import json

import numpy as np
from typer.testing import CliRunner

from biochord.cli.app import app
from biochord.evaluation.inspection import inspect, plot
from biochord.modalities import ECG
from biochord.signals import Signal


def test_the_command_describes_gates_and_plots(tmp_path):
    ecg = ECG().simulate(np.random.default_rng(1), np.random.default_rng(2), 20)
    np.save(tmp_path / "a.npy", ecg.data)
    options = f"--modality ecg --rate {ecg.rate} --unit {ecg.unit} --stop 15 --plot".split()
    result = CliRunner().invoke(
        app, ["inspect", f"{tmp_path}/a.npy", *options, f"{tmp_path}/a.png"]
    )
    assert result.exit_code == 0
    for fact in (f"{ecg.rate:g} Hz", ecg.unit, "15.0 s", " beats", "passed"):
        assert fact in result.output
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_junk_is_reported_and_still_drawn(noise):
    noise[:, 256:512] = np.nan
    findings = inspect(
        {"ecg": Signal(noise[0], 256, "uV"), "eeg": Signal(noise * np.nan, 256, "uV")}
    )
    assert not any(finding.usable for finding in findings)
    assert "1 s of it in gaps" in str(findings[0])
    assert len(plot(findings).axes) == 2


def test_what_was_typed_is_not_shown(write):
    presses = [
        {"code": f"Key{key}", "down": i / 4, "up": i / 4 + 0.1} for i, key in enumerate("QZXJ" * 3)
    ]
    result = CliRunner().invoke(app, ["inspect", str(write("a.json", json.dumps(presses)))])
    assert "presses   12" in result.output
    assert not set("QZXJ") & set(result.output)
