"""Continuous authentication from real Lab Streaming Layer outlets."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import biochord as bc
from biochord.service.streams.lsl import _Timeline

ISOLATED = ["unshare", "--map-root-user", "--net"]
SETTINGS = "[ports]\nIPv6 = disable\n[multicast]\nResolveScope = machine\n"


def test_an_outlet_plays_the_owner_then_a_stranger_or_stops(data, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a network namespace")
    rest, owner, stranger = (data / f"eegmat/Subject{n}.edf" for n in ("03_1", "03_2", "05_2"))
    store = bc.Store.create(tmp_path / "people.db", bc.starter("ecg", far=0.01))
    store.enroll("alice", bc.read(rest, "ecg"))
    (tmp_path / "lsl.cfg").write_text(SETTINGS)
    scene = [sys.executable, Path(__file__).with_name("lsl_scene.py"), store.path, owner, stranger]
    done = subprocess.run(
        [*ISOLATED, *scene],
        env=os.environ | {"LSLAPICFG": str(tmp_path / "lsl.cfg")},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 4, done.stderr
    lines = done.stdout.splitlines()
    assert any(line.startswith("trusted") for line in lines), done.stdout
    assert lines[-1].startswith("locked") and "does not match" in lines[-1]


@pytest.mark.parametrize("jitter", [0, 0.03])
@pytest.mark.parametrize("lost_chunks", [[], [40], [40, 41, 42, 97], list(range(20, 45))])
def test_lost_samples_are_a_gap_and_late_ones_are_not(jitter, lost_chunks):
    chunks = np.arange(2500).reshape(100, 25)
    late = np.random.default_rng(0).uniform(0, jitter, (100, 1))
    stamps, timeline, placed = 900 + chunks / 250 + late, _Timeline(250, 1), []
    for pull in range(0, 120, 3):
        got = [n for n in range(pull, min(pull + 3, 100)) if n not in lost_chunks]
        placed += timeline.place(chunks[got].reshape(-1, 1), stamps[got].ravel())[0].tolist()
    sent, known = np.delete(chunks, lost_chunks, 0).ravel(), np.flatnonzero(np.isfinite(placed))
    assert np.array(placed)[known].tolist() == sent.tolist()
    assert ((np.diff(known) > 1) == (np.diff(sent) > 1)).all()
    assert np.abs(known - sent).max() <= 2 * jitter * 250
