"""The headline figures, guarded against regression."""

import json

import pandas as pd
import pytest

import biochord as bc
from biochord import benchmarks

# Genuine and impostor trials, and an EER a little above today's: the bounds themselves are loose.
EXPECTED = {
    "eegmat": (192, 1860, 0.005),
    "eegmmidb": (288, 4320, 0.007),
    "muse": (360, 3240, 0.11),
    "ecg-id": (220, 6313, 0.015),
    "heartprint": (309, 13287, 0.045),
    "heartprint-years": (310, 7339, 0.075),
    "motionsense": (254, 1778, 0.006),
    "librispeech": (206, 1792, 0.055),
    "blinks": (48, 720, 0.1),
    "bssr1": (517, 133128, 0.004),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_figures_hold(name, data, tmp_path):
    ((_, result),) = benchmarks.run([name], data, out=tmp_path, peers=name == "ecg-id")
    assert [str(figure) for figure in result.figures if not figure.holds] == []
    assert all(f.value < f.peer[1] for f in result.figures if f.peer)
    assert json.loads((tmp_path / name / "figures.json").read_text())["figures"]

    scores = pd.read_csv(tmp_path / name / "scores.csv", dtype={"claimed": str, "actual": str})
    genuine = scores["claimed"] == scores["actual"]
    *counts, most = EXPECTED[name]
    assert [genuine.sum(), (~genuine).sum()] == counts
    assert bc.metrics.eer(scores["fused"][genuine], scores["fused"][~genuine]) <= most


def test_every_fusion_holds_its_far_on_real_people(data):
    people = bc.Cohort.from_manifest(data / "eegmat/manifest.csv")
    table = bc.compare(bc.Authenticator(["eeg", "ecg"], far=0.01, window=10), people).table
    assert len(table) == 17
    assert (table["far"] <= 0.02).all()
    assert (table["frr"].drop("signal") <= 0.15).all()
    best = table.loc[["feature", "weighted-sum", "logistic", "stacking"], "eer"]
    assert (best < table.loc[["eeg", "ecg"], "eer"].min()).all()


def test_recordings_without_a_heartbeat_are_failures(data):
    people = bc.Cohort.from_manifest(data / "eegmat/manifest-all.csv")
    report = bc.evaluate(bc.Authenticator(["ecg"], far=0.01, window=10), people)
    assert set(report.unusable["person"]) == {f"Subject{n}" for n in ("02", "13", "20", "35")}
    assert report.table.loc["fused", ["fta", "fte"]].tolist() == pytest.approx([2 / 36, 2 / 36])


def test_a_publishers_folder_needs_no_manifest(data, tmp_path):
    (tmp_path / "motionsense").mkdir()
    for walk in (data / "motionsense").glob("wlk_*"):
        (tmp_path / "motionsense" / walk.name).symlink_to(walk)
    assert len(benchmarks.MANIFESTS["motionsense"].people(tmp_path).entries) == 72
