import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import biochord as bc
from biochord.matching import WhitenedCosine
from biochord.pipeline.model import Model
from tests import toy

PEOPLE = toy.cohort(24)


@pytest.fixture(scope="module")
def report():
    return bc.evaluate(toy.authenticator(), PEOPLE)


def triples(cohort):
    return [(entry.person, entry.session, entry.load()) for entry in cohort]


def test_trials_follow_the_protocol(report):
    scores = report.scores
    assert list(scores) == [
        *["fold", "claimed", "actual", "probe", "tones", "hums", "fused", "accepted"],
        *["tones_accepted", "hums_accepted", "net", "probe_session"],
    ]
    assert len(scores) == 3 * 8 * 8 * 3
    assert sorted(set(scores.query("fold == 1")["claimed"])) == PEOPLE.people[1::3]


def test_a_fold_is_what_fit_enroll_and_verify_give(report):
    tested = PEOPLE.people[::3]
    auth = toy.authenticator().fit(PEOPLE.subset(set(PEOPLE.people) - set(tested)))
    auth.enroll(tested[0], PEOPLE.samples(tested[0], "1"))
    rows = report.scores.query("claimed == @tested[0]").groupby("actual").first()
    for person, row in rows.iterrows():
        probe = {name: signal.crop(0, 2) for name, signal in PEOPLE.samples(person, "2")[0].items()}
        decision = auth.verify(tested[0], probe)
        assert decision.score == pytest.approx(row["fused"], abs=1e-4)
        assert decision.accepted == row["accepted"]


def test_the_table_counts_the_trials(report):
    genuine = report.scores["claimed"] == report.scores["actual"]
    for row, column in (("fused", "accepted"), ("hums", "hums_accepted")):
        assert report.table.loc[row, "far"] == report.scores[column][~genuine].mean()
        assert report.table.loc[row, "frr"] == pytest.approx(
            1 - report.scores[column][genuine].mean()
        )
    assert report.table["eer"].idxmin() == "fused"
    assert "simulated" in repr(report)


def test_shuffled_labels_give_chance():
    cohort = toy.cohort(60)
    other = dict(
        zip(cohort.people, np.random.default_rng(0).permutation(cohort.people), strict=True)
    )
    shuffled = [
        (p if session == "1" else other[p], session, s) for p, session, s in triples(cohort)
    ]
    table = bc.evaluate(toy.authenticator(), bc.Cohort.from_samples(shuffled)).table
    assert table["eer"].between(0.4, 0.6).all()


def test_no_matcher_scores_anyone_it_was_fitted_on():
    class Spy(WhitenedCosine):
        def fit(self, samples, people, sessions=None):
            self.seen_ = {sample.tobytes() for sample in samples}
            return super().fit(samples, people, sessions)

        def embed(self, samples):
            leaks.extend(sample.tobytes() in self.seen_ for sample in samples)
            return super().embed(samples)

    leaks = []
    bc.evaluate(bc.Authenticator([toy.Tones(matcher=Spy())], far=0.01, window=2), PEOPLE)
    assert len(leaks) > 1000
    assert not any(leaks)


def test_failures_keep_their_rows_and_count_as_rejections():
    samples = triples(PEOPLE)
    samples[0][2]["hums"] = toy.noise()
    samples[3][2]["tones"] = toy.noise()
    report = bc.evaluate(toy.authenticator(), bc.Cohort.from_samples(samples))
    failed = report.scores.query("claimed == 'p001' or actual == 'p002'")
    assert len(report.scores) == 576
    assert failed["fused"].isna().all()
    assert not failed["accepted"].any()
    assert report.table["fte"].tolist() == pytest.approx([0, 1 / 24, 1 / 24])
    assert report.table["fta"].tolist() == pytest.approx([1 / 24, 0, 1 / 24])
    assert report.unusable["person"].tolist() == ["p001", "p002"]


def test_a_copied_recording_is_refused_naming_both():
    entries = list(PEOPLE)
    entries[5] = replace(entries[5], load=entries[0].load)
    with pytest.raises(bc.InputError, match=r"p001/1.*p003/2.*same recording"):
        bc.evaluate(toy.authenticator(), bc.Cohort(entries))


def test_too_few_people_are_refused_before_any_is_read():
    unreadable = bc.Cohort(replace(entry, load=None) for entry in toy.cohort(15))
    with pytest.raises(bc.InputError, match=r"at least 11 .* got 10"):
        bc.evaluate(toy.authenticator(), unreadable)


def test_saved_files_are_repeatable_and_keep_ids_as_text(tmp_path):
    names = {"p001": "<b>x</b>", "p002": "=1+1", "p003": "$\\frac$"}
    samples = [(names.get(person, person), *rest) for person, *rest in triples(PEOPLE)]
    samples[0][2]["hums"] = toy.noise()
    for folder in "ab":
        bc.evaluate(toy.authenticator(), bc.Cohort.from_samples(samples)).save(tmp_path / folder)
    files = [{f.name: f.read_text() for f in (tmp_path / folder).iterdir()} for folder in "ab"]
    assert files[0] == files[1]
    assert "&lt;b&gt;x" in files[0]["report.html"]
    assert "<b>x" not in files[0]["report.html"]
    assert "'=1+1" in set(pd.read_csv(tmp_path / "a/scores.csv")["claimed"])
    assert json.loads(files[0]["report.json"])["rates"]["fused"]["genuine"] == 72


def test_an_interrupted_save_leaves_nothing_half_written(report, tmp_path, monkeypatch):
    def interrupt(*args, **options):
        raise KeyboardInterrupt

    (tmp_path / "scores.csv").write_text("earlier")
    monkeypatch.setattr("pathlib.Path.write_text", interrupt)
    with pytest.raises(KeyboardInterrupt):
        report.save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.fixture(scope="module")
def fitted():
    return toy.authenticator().fit(PEOPLE.subset(PEOPLE.people[8:]))


def test_a_fitted_model_is_tested_as_it_is_on_everyone(fitted, monkeypatch):
    tested = PEOPLE.subset(PEOPLE.people[:8])
    expected = bc.evaluate(fitted, tested, background=PEOPLE.subset(PEOPLE.people[8:]))
    monkeypatch.delattr(Model, "learn")
    report = bc.evaluate(fitted, tested, refit=False)
    pd.testing.assert_frame_equal(report.scores, expected.scores)
    assert "tested as it is" in repr(report)
    assert not fitted.templates


def test_a_model_is_not_tested_on_its_own_background(fitted, monkeypatch):
    renamed = bc.Cohort(
        replace(e, person=f"new {e.person}") for e in PEOPLE.subset(PEOPLE.people[5:9])
    )
    with pytest.raises(bc.InputError, match="fitted on 2 of these 8 recordings"):
        bc.evaluate(fitted, renamed, refit=False)
    monkeypatch.setattr(fitted.model_, "fingerprints_", [None])
    assert "too old to know" in repr(bc.evaluate(fitted, renamed, refit=False))


def test_refit_false_needs_a_fitted_model_and_no_background(fitted):
    with pytest.raises(bc.errors.NotFittedError):
        bc.evaluate(toy.authenticator(), PEOPLE, refit=False)
    with pytest.raises(bc.InputError, match="takes no background"):
        bc.evaluate(fitted, PEOPLE, refit=False, background=PEOPLE)


def test_a_starter_is_never_fitted_unasked(monkeypatch):
    monkeypatch.delattr(Model, "learn")
    auth, people = bc.starter("ecg", far=0.01), bc.datasets.simulated(4, ["ecg"], seconds=12)
    report = bc.evaluate(auth, people)
    assert report.decided.calibrations == [auth.calibration_]
    assert len(report.scores) == 16
    swept = bc.sweep(auth, people, "far", [0.01, 0.1])
    pd.testing.assert_frame_equal(swept[0.01].scores, report.scores)
    assert swept[0.1].scores["net"].max() > report.scores["net"].max()
    with pytest.raises(bc.InputError, match="needs a new fit"):
        bc.sweep(auth, people, "window", [5])


def test_a_starters_rules_are_compared_on_its_own_matchers(monkeypatch):
    monkeypatch.delattr(Model, "learn")
    auth, people = (
        bc.starter(["ecg", "keystroke"], far=0.01),
        bc.datasets.simulated(3, ["ecg", "keystroke"]),
    )
    comparison = bc.compare(auth, people, ["max", "feature"])
    assert (list(comparison.reports), list(comparison.skipped)) == (
        ["weighted-sum", "max"],
        ["feature"],
    )


def test_a_combined_model_is_tested_as_it_is(fitted):
    heart = bc.starter("ecg", far=0.01)
    people = bc.datasets.simulated(4, [toy.Tones(), toy.Hums(), "ecg"], seconds=12, seed=5)
    report = bc.evaluate(bc.combine(fitted, heart, far=0.01), people)
    assert report.table.index.tolist() == ["tones", "hums", "ecg", "fused"]
    assert "tested as it is" in repr(report)
    assert report.table.loc["fused", ["fta", "fte"]].tolist() == [0, 0]
