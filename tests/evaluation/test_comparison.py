import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import permutation_test

import biochord as bc
from biochord.evaluation import compare_scores, evaluate_scores, plots
from biochord.registry import FUSIONS
from tests import toy

PEOPLE = toy.cohort(24)


@pytest.fixture(scope="module")
def comparison():
    return bc.compare(toy.authenticator(), PEOPLE)


def test_every_strategy_and_modality_is_ranked(comparison, tmp_path):
    assert set(comparison.table.index) == {*FUSIONS.names(), "tones", "hums"}
    assert comparison.table["eer"].is_monotonic_increasing
    assert 1 < comparison.table.loc["sequential", "sensors"] < 2
    assert comparison.table.loc["sum", "gain"] > 0
    assert comparison.recommended in comparison.save(tmp_path).read_text()
    assert len(json.loads((tmp_path / "report.json").read_text())["ranking"]) == 17


@pytest.mark.parametrize("fusion", ["feature", "signal", "majority"])
def test_a_strategy_scores_as_it_does_in_evaluate(comparison, fusion):
    alone = bc.evaluate(toy.authenticator(fusion=fusion), PEOPLE)
    pd.testing.assert_frame_equal(comparison.reports[fusion].scores, alone.scores)


def test_dropping_one_of_two_leaves_the_other(comparison):
    left = comparison.dropping.loc["tones", ["eer", "matcher_eer", "frr"]]
    assert left.tolist() == comparison.table.loc["hums", left.index].tolist()
    assert abs(comparison.correlation.loc[("impostor", "tones"), "hums"]) < 0.3


def test_the_headline_tests_the_frr_that_it_quotes(comparison):
    scores = comparison.reports[comparison.recommended].scores.query("claimed == actual")
    accepts = scores.groupby("actual")[["accepted", "tones_accepted", "hums_accepted"]].mean()
    best = accepts.iloc[:, 1:].mean().idxmax()
    pair = accepts["accepted"], accepts[best]
    peer = permutation_test(
        pair, lambda a, b, axis: (a - b).mean(axis), permutation_type="samples", random_state=0
    )
    row = comparison.table.loc[comparison.recommended]
    assert comparison.best_single == best.removesuffix("_accepted")
    assert row[["frr_gain", "frr_p"]].tolist() == pytest.approx(
        [peer.statistic, peer.pvalue], abs=0.02
    )
    assert f"{100 * peer.statistic:.2f} points lower" in comparison.answer()
    assert f"p = {row['frr_p']:.2g}" in comparison.answer()
    assert "correlation" not in repr(comparison)


def test_features_are_computed_once(monkeypatch):
    calls = []
    extract = toy.Tones.extract
    monkeypatch.setattr(toy.Tones, "extract", lambda *args: calls.append(1) or extract(*args))
    bc.compare(toy.authenticator(), PEOPLE, ["signal", "feature", "max"])
    assert len(calls) == 24 * 2 * 3 * 2


def test_a_level_that_cannot_run_is_skipped_with_its_reason():
    people = bc.datasets.simulated(18, [toy.Tones(), "keystroke"], seconds=4)
    auth = bc.Authenticator([toy.Tones(), "keystroke"], far=0.01, window=2)
    assert "Keystrokes" in bc.compare(auth, people, ["signal"]).skipped["signal"]


def test_plots_show_each_system_and_say_simulated(comparison):
    report = comparison.reports["weighted-sum"]
    for plot in (plots.det, plots.roc, plots.cmc):
        (axes,) = plot(report).axes
        assert [text.get_text() for text in axes.get_legend().texts] == ["tones", "hums", "fused"]
        assert "simulated" in axes.get_title()
        names = [text.get_text() for text in plot(comparison).axes[0].get_legend().texts]
        assert (names[0], names[3:]) == (comparison.recommended, ["tones alone", "hums alone"])
    with pytest.raises(bc.InputError, match="two modalities"):
        plots.boundary(comparison.reports["feature"])


def matrices(people=70):
    rng = np.random.default_rng(0)
    return {name: 3 * np.eye(people) + rng.normal(size=(people, people)) for name in "ab"}


def test_other_systems_trials_are_each_decided_once():
    report = evaluate_scores(bc.datasets.read_scores(matrices()), far=0.01)
    assert len(report.scores) == len(report.scores.drop_duplicates(["claimed", "actual"])) == 4900
    assert report.table.loc["fused", "far"] < 0.012
    assert report.table["eer"].idxmin() == "fused"


def test_another_systems_eer_is_that_of_its_file():
    scores = matrices()["a"]
    report = evaluate_scores(bc.datasets.read_scores({"\x1b[2J": scores}), far=0.01)
    own = np.eye(len(scores), dtype=bool)
    assert report.table["eer"].iloc[0] == bc.metrics.eer(scores[own], scores[~own])
    assert "\x1b" not in repr(report)


def test_a_persons_own_trials_never_shape_their_rule():
    changed = matrices()
    changed["a"][0, 1:] += 50
    before, after = (
        evaluate_scores(bc.datasets.read_scores(scores), far=0.01).scores.query("claimed == '1'")
        for scores in (matrices(), changed)
    )
    assert before["fused"].tolist() == after["fused"].tolist()


def test_scores_are_compared_under_the_rules_alone():
    comparison = compare_scores(bc.datasets.read_scores(matrices()), ["max", "feature"], far=0.01)
    assert list(comparison.reports) == ["weighted-sum", "max"]
    assert list(comparison.skipped) == ["feature"]
