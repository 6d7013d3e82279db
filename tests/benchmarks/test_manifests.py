"""The headline figures, guarded against regression."""

import json

import pandas as pd
import pytest

import biochord as bc
from biochord import benchmarks
from biochord.benchmarks import one_in_10k

# Genuine and impostor trials. The bounds on the figures stand with the benchmarks.
TRIALS = {
    "eegmat": (192, 1860),
    "eegmmidb": (288, 4320),
    "muse": (360, 3240),
    "innopolis": (94, 564),
    "ecg-id": (220, 6313),
    "heartprint": (309, 13287),
    "heartprint-years": (310, 7339),
    "motionsense": (254, 1778),
    "librispeech": (206, 1792),
    "blinks": (48, 720),
    "aalto-typing": (500, 16170),
    "bssr1": (517, 133128),
}
# What independent runs of the usual methods reach. A weaker peer would flatter the defaults.
USUAL_EER = {
    "ecg-id": 0.0682,
    "heartprint": 0.0821,
    "heartprint-years": 0.1687,
    "motionsense": 0.0157,
}

# `make benchmarks` runs these too.
SLOW_PEERS = ("eegmmidb", "muse", "innopolis", "librispeech")


@pytest.mark.parametrize("name", TRIALS)
def test_figures_hold_and_beat_the_peers(name, data, tmp_path, features, check_bounds):
    ((_, result),) = benchmarks.run(
        [name], data, out=tmp_path, peers=name not in SLOW_PEERS, cache=features
    )
    headline = next((f for f in result.figures if f.label.startswith("fused")), result.figures[0])
    assert name in SLOW_PEERS or headline.value < headline.peer[1] <= USUAL_EER.get(name, 0.25)
    assert json.loads((tmp_path / name / "figures.json").read_text())["figures"]

    scores = pd.read_csv(tmp_path / name / "scores.csv", dtype={"claimed": str, "actual": str})
    genuine = scores["claimed"] == scores["actual"]
    assert (genuine.sum(), (~genuine).sum()) == TRIALS[name]
    assert ((scores["net"] >= 0) == scores["accepted"]).all()
    compared = name == "blinks"
    eer = bc.metrics.eer(
        scores["fused"][genuine], scores["fused"][~genuine], compared_only=compared
    )
    assert eer <= headline.most
    check_bounds(result.figures)


def test_every_fusion_holds_its_far_on_real_people(data):
    people = bc.Cohort.from_manifest(data / "eegmat/manifest.csv")
    table = bc.compare(bc.Authenticator(["eeg", "ecg"], far=0.01, window=10), people).table
    assert len(table) == 17
    assert (table["far"] <= 0.02).all()
    assert (table["frr"].drop("signal") <= 0.15).all()
    best = table.loc[["feature", "weighted-sum", "logistic", "stacking"], "matcher_eer"]
    assert (best < table.loc[["eeg", "ecg"], "matcher_eer"].min()).all()


def test_recordings_without_a_heartbeat_are_failures(data):
    people = bc.Cohort.from_manifest(data / "eegmat/manifest-all.csv")
    gates_only = bc.Authenticator(["ecg"], far=0.01, window=10, troubles=False, forgeries=False)
    report = bc.evaluate(gates_only, people)
    assert set(report.unusable["person"]) == {f"Subject{n}" for n in ("02", "13", "20", "35")}
    assert report.table.loc["fused", ["fta", "fte"]].tolist() == pytest.approx([2 / 36, 2 / 36])


def test_a_publishers_folder_needs_no_manifest(data, tmp_path):
    (tmp_path / "motionsense").mkdir()
    for walk in (data / "motionsense").glob("wlk_*"):
        (tmp_path / "motionsense" / walk.name).symlink_to(walk)
    assert len(benchmarks.MANIFESTS["motionsense"].people(tmp_path).entries) == 72


def test_one_in_10k_has_its_people_and_one_probe_of_five_sentences(data):
    people = one_in_10k.people(data)
    hearts = sorted(file.stem for file in (data / "cinc2017").glob("*.edf"))[:500]
    assert sorted(person.split("+")[1] for person in people.people) == hearts
    *enrolment, probe = people.samples(people.people[0])
    assert len(enrolment) == 10
    sentences = bc.io.read_all(data / "aalto-more" / f"{people.people[0].split('+')[0]}.csv")
    assert probe["keystroke"].keys == [k for s in sentences[10:] for k in s["keystroke"].keys]
    assert (probe["ecg"].duration, people.caveats) == (12, ("chimeric",))
