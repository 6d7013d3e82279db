import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import biochord as bc
from biochord.datasets import chimeric, read_scores
from biochord.evaluation import Report, compare_scores, evaluate_scores, plots
from biochord.evaluation.folds import Fold, decide
from biochord.fusion import CalibratedRule, Sum
from biochord.fusion.trials import Trials
from tests import toy

PEOPLE = toy.cohort(18, seconds=4)
IDS = PEOPLE.people
FORGERIES = bc.Cohort.from_samples(
    [
        # Their session sorts first, so they would enrol if they were taken for real.
        *((p, "0", PEOPLE.samples(p, "2")[0], {"attack": "replay"}) for p in IDS),
        (IDS[0], "0", PEOPLE.samples(IDS[3], "2")[0], {"attack": "other"}),
        (IDS[1], "0", dict.fromkeys(["tones", "hums"], toy.noise(2)), {"Attack": "Other"}),
        ("nobody", "0", PEOPLE.samples(IDS[0], "1")[0], {"attack": "other"}),
    ]
)
ATTACKED = PEOPLE.with_attacks(FORGERIES)


@pytest.fixture(scope="module")
def report():
    return bc.evaluate(toy.authenticator(), ATTACKED)


def test_forgeries_change_nothing_for_real_people(report):
    plain = bc.evaluate(toy.authenticator(), PEOPLE)
    pd.testing.assert_frame_equal(report.table[plain.table.columns], plain.table)
    real = report.scores.query("attack == ''")
    pd.testing.assert_frame_equal(real[plain.scores.columns], plain.scores, check_dtype=False)
    assert "IAPAR" not in str(plain)
    assert "1 of 21 forgeries were not tried" in report.caveats[-1]


def test_a_replay_is_decided_as_its_original_was(report):
    scores, columns = report.scores, ["fold", "tones", "hums", "fused", "accepted"]
    replays, originals = (
        scores.query(rows).sort_values("claimed", kind="stable")[columns]
        for rows in ("attack == 'replay'", "claimed == actual")
    )
    np.testing.assert_allclose(replays, originals, atol=1e-4)
    kinds = report.attack_table.loc["fused"]
    assert kinds.loc["replay", "iapar"] == pytest.approx(1 - report.table.loc["fused", "frr"])
    assert kinds.loc["other", ["attacks", "attacks_unusable", "iapar"]].tolist() == [3, 1, 0]


def test_the_saved_files_hold_the_attacks(report, tmp_path):
    page = report.save(tmp_path).read_text()
    assert all(
        word in text for word in ("IAPAR", "SASV-EER", "replay") for text in (page, str(report))
    )
    assert "among the first few" in page
    saved = json.loads((tmp_path / "report.json").read_text())
    assert saved["attacks"]["hums"]["replay"]["attacks"] == 36
    table = read_scores(tmp_path / "scores.csv")
    assert table["attack"].tolist() == report.scores["attack"].tolist()
    assert list(table)[5:] == ["tones", "hums"]


def test_compare_measures_every_strategy_against_them(report):
    table = bc.compare(toy.authenticator(), ATTACKED, ["feature"]).table
    assert table["attacks"].tolist() == [39] * 4
    assert table.loc["weighted-sum", "sasv_eer"] == report.table.loc["fused", "sasv_eer"]


def test_other_cohorts_hold_them_apart():
    paired = chimeric({"tones": ATTACKED, "hums": PEOPLE})
    assert (len(paired.entries), paired.attacks) == (36, [])
    assert "21 forgeries were left out" in paired.caveats[-1]
    rows = {"person": "a", "session": 1, "x": [1.0, 2.0], "attack": [0, 1]}
    table = bc.Cohort.from_dataframe(pd.DataFrame(rows))
    assert [e.load()["features"].tolist() for e in (*table, *table.attacks)] == [[1], [2]]
    with pytest.raises(bc.InputError, match="Every sample is marked as a forgery"):
        toy.authenticator().fit(FORGERIES)


def sure_trials(claimed, actual, scores, penalty):
    values, ids = np.array(scores, float)[:, None], np.array([claimed, actual], dtype=object)
    found = toy.assessed(values, ones := np.ones_like(values), penalty)
    return Trials(*ids, np.arange(len(values)), values, ones, ones > 0, found.penalty, found.cause)


def test_the_detectors_rates_by_hand():
    background, rule = toy.normal_trials(20, [5]), CalibratedRule(Sum(), far=0.01)
    real = sure_trials([*"abcda"], [*"abcdb"], [9, 9, 9, 9, 0], [bc.Cause.FORGERY, 0, 0, 0, 0])
    kinds = ["attack/loop"] * 4 + ["attack/noise"]
    fake = sure_trials(
        [*"aaaaa"],
        kinds,
        [10, 0, 10, 10, 10],
        [0, 0, bc.Cause.FORGERY, bc.Cause.UNUSABLE, bc.Cause.FORGERY],
    )
    with_attacks, without = (
        Report(decide(rule, [Fold(background, real, a)], ["x"]), ["x"], settings={"far": 0.01})
        for a in (fake, None)
    )
    names = ["bpcer", "frr", "apcer", "iapar", "iapar_worst", "a_dcf"]
    for row in ("x", "fused"):
        found = with_attacks.table.loc[row, names].tolist()
        assert found == pytest.approx([0.25, 0.25, 2 / 3, 0.2, 0.25, (0.225 + 0.2) / 0.9])
    assert with_attacks.attack_table.loc["fused", "apcer"].to_dict() == {"loop": 2 / 3, "noise": 0}
    assert with_attacks.scores["flagged"].tolist() == [1, 0, 0, 0, 0, 0, 0, 1, 0, 1]
    costs = bc.metrics.AttackCosts(0.1, 0.4, miss_cost=2, false_accept_cost=1, attack_cost=10)
    weighed = replace(with_attacks, costs=costs).table.loc["fused", "a_dcf"]
    assert weighed == pytest.approx(0.5 * 2 * 0.25 + 0.4 * 10 * 0.2)
    assert without.summary()["BPCER %"].tolist() == ["25.00"]


def checked_report():
    """x has the lower EER by its matcher, but the checks cost it three of its eight owners."""
    people, cause = np.array([*"abcdefgh"], dtype=object), np.zeros((16, 2), np.uint8)
    scores, penalty = np.repeat([[9.0, 9.0], [0.0, 0.0]], 8, axis=0), np.zeros((16, 2))
    scores[7, 1], penalty[0, 0] = -1, 30
    cause[1:3, 0] = bc.Cause.FORGERY.code, bc.Cause.UNUSABLE.code
    ids = np.tile(people, 2), np.r_[people, np.roll(people, 1)], np.arange(16)
    test = Trials(*ids, scores, np.ones((16, 2)), np.ones((16, 2), bool), penalty, cause)
    fold, settings = Fold(toy.normal_trials(20, [5, 5]), test), {"far": 0.01, "fusion": "sum"}
    decided = decide(CalibratedRule(Sum(), far=0.01), [fold, fold], ["x", "y"])
    return Report(decided, ["x", "y"], settings=settings)


def test_the_eer_and_the_curves_count_the_checks():
    report = checked_report()
    scores, table = report.scores, report.table
    assert ((scores["net"] >= 0) == scores["accepted"]).all()
    void = np.isin(scores.index % 16, [1, 2])
    assert scores["net"][void].max() < scores["net"][~void].min()
    for row in ("x", "fused"):
        assert table.loc[row, ["matcher_eer", "eer", "frr"]].tolist() == [0, 3 / 8, 3 / 8]
    assert report.best_single == "y"
    assert "25.00 points higher, which may be chance" in report.answer()
    lines = [line.get_xydata() for line in plots.det(report).axes[0].lines]
    for curve, (ring,) in zip(lines[::2], lines[1::2], strict=True):
        assert np.isclose(curve, ring).all(axis=1).any()


def score_table(seed):
    rng, people = np.random.default_rng(seed), [f"{seed}-{n}" for n in range(28)]
    rows = [(c, a, "", 6 * (c == a), 6) for c in people for a in people + [c] * 4]
    rows += [(c, c, "tts", 6, 0) for c in people * 5]
    table = pd.DataFrame(rows, columns=["claimed", "actual", "attack", "asv", "cm"])
    table[["asv", "cm"]] += rng.normal(size=(len(table), 2))
    return read_scores(
        table[["claimed", "actual", "attack", "cm", "asv"]].assign(probe=table.index)
    )


@pytest.mark.parametrize("background", [None, 1])
def test_a_forgery_score_stops_what_the_matcher_lets_in(background):
    known = background and score_table(background)
    report = evaluate_scores(score_table(0), far=0.01, background=known, forgery_score="cm")
    alone, fused = (report.table.loc[row] for row in ("asv", "fused"))
    assert alone["iapar"] > 0.9
    assert fused[["iapar", "frr", "far", "sasv_eer", "apcer", "bpcer"]].max(skipna=False) < 0.03
    assert fused[["genuine", "impostor", "attacks"]].tolist() == [140, 756, 140]


def test_attack_trials_move_no_threshold_of_other_rules():
    table = score_table(0)
    attacked, plain = (compare_scores(t, ["sum"], far=0.01) for t in (table, table[:896]))
    pd.testing.assert_frame_equal(attacked.table[plain.table.columns], plain.table)
    assert "cm tells forgeries from real samples" in str(attacked)


def test_probes_that_met_one_person_each_are_not_ranked(tmp_path):
    listed = evaluate_scores(score_table(0), far=0.01, forgery_score="cm")
    assert "among the first few" not in listed.save(tmp_path).read_text()


def test_a_background_must_suit_the_test():
    table = score_table(0)
    assert "both in the background" in str(evaluate_scores(table, far=0.01, background=table))
    for options, cause in [
        ({"background": table.drop(columns="cm")}, "Give the same ones"),
        ({"background": table[:896], "forgery_score": "cm"}, "cm needs both genuine and attack"),
        ({"forgery_score": "pad"}, "there is cm, asv"),
    ]:
        with pytest.raises(bc.InputError, match=cause):
            evaluate_scores(table, far=0.01, **options)
