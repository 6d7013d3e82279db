"""Protocols, groups, whole systems and their figures, on a table of features and a toy sensor."""

from dataclasses import replace

import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, LeaveOneGroupOut

import biochord as bc
from biochord.evaluation import identity_by_part, plots
from biochord.modalities import EEG, Precomputed
from biochord.pipeline.model import Model
from tests import toy

FEATURES = [f"x{i}" for i in range(8)]


def features():
    """24 people on three dates, with two tasks on each. The last date is by far the noisiest."""
    rng = np.random.default_rng(0)
    person, visit, task = np.indices((24, 3, 2)).reshape(3, -1)
    noise = rng.normal(size=(len(person), 8)) * np.array([0.3, 0.3, 1.2])[visit, None]
    return pd.DataFrame(rng.normal(size=(24, 8))[person] + noise, columns=FEATURES).assign(
        person=[f"p{number:02}" for number in person],
        session=np.array(["2026-01-01", "2026-01-08", "2026-03-02"])[visit],
        task=np.array(["rest", "sums_&_50%"])[task],
        sex=np.where(person % 2, "m", "f"),
        age=20 + 2 * person,
    )


PEOPLE = bc.Cohort.from_dataframe(features(), metadata=["age"])
AUTH = bc.Authenticator(Precomputed(), far=0.05)


def evaluate(**settings):
    return bc.evaluate(AUTH, PEOPLE, protocol=bc.Protocol(**settings))


@pytest.fixture(scope="module")
def report():
    return bc.evaluate(AUTH, PEOPLE)


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({"folds": 4}, [6] * 4),
        ({"folds": GroupKFold(2)}, [12, 12]),
        ({"folds": GroupShuffleSplit(2, test_size=5, random_state=0)}, [5, 5]),
        ({"test": PEOPLE.people[:7]}, [7]),
    ],
)
def test_who_is_tested(settings, sizes):
    scores = evaluate(**settings).scores
    assert scores.groupby("fold")["claimed"].nunique().tolist() == sizes
    assert len(scores) == 4 * sum(size**2 for size in sizes)
    for split in bc.Protocol(**settings).splits(PEOPLE, 0.05):
        assert sorted(split.train + split.test) == PEOPLE.people


def test_another_enrolment_is_what_verify_gives():
    tested = PEOPLE.people[:6]
    scores = evaluate(test=tested, enrol_session=-1, enrol_samples=1).scores
    assert set(scores["probe_session"]) == {"2026-01-01", "2026-01-08"}
    auth = bc.Authenticator(Precomputed(), far=0.05).fit(PEOPLE.subset(PEOPLE.people[6:]))
    for person in tested:
        auth.enroll(person, PEOPLE.samples(person, "2026-03-02")[0])
    samples = {entry.name: entry.load() for entry in PEOPLE}
    for row in scores[::5].itertuples():
        decision = auth.verify(row.claimed, samples[row.probe])
        assert (decision.score, decision.accepted) == (
            pytest.approx(row.fused, abs=1e-4),
            row.accepted,
        )
    named = evaluate(test=tested, enrol_session="2026-03-02", enrol_samples=1).scores
    pd.testing.assert_frame_equal(named, scores)


def test_every_probe_meets_a_gallery_of_the_size_asked():
    scores = evaluate(gallery=3).scores
    assert set(scores.groupby("probe").size()) == {3}
    assert scores["actual"].nunique() == 18


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 1}, "from 2"),
        ({"folds": 13}, "at least 26 people"),
        ({"folds": LeaveOneGroupOut()}, "each other's impostors"),
        ({"folds": [(PEOPLE.people[:20], PEOPLE.people[19:])]}, "p19 is in a background and in"),
        ({"folds": 4, "test": ["p00", "p01"]}, "only one of"),
        ({"test": ["nobody"]}, "Not in this cohort"),
        ({"enrol_session": "never"}, "'never'"),
        ({"enrol_samples": 0}, "enrol_samples must be"),
        ({"enrol_seconds": 5}, "needs a window"),
        ({"gallery": 9}, "needs 9 people, but a fold has 8"),
    ],
)
def test_a_protocol_that_cannot_run_is_refused_before_reading(settings, message):
    unreadable = bc.Cohort(replace(entry, load=None) for entry in PEOPLE)
    with pytest.raises(bc.InputError, match=message):
        bc.evaluate(AUTH, unreadable, protocol=bc.Protocol(**settings))


def test_trials_carry_their_rows_columns(report):
    rows = features().loc[report.scores["probe"].str[4:].astype(int) - 1]
    for column in ("session", "task", "sex", "age"):
        assert report.scores[f"probe_{column}"].tolist() == rows[column].astype(str).tolist()


def test_rates_by_lapse_are_those_of_the_trials(report):
    groups, scores = report.by("lapse"), report.scores
    assert groups.table.index.tolist() == ["7", "60"]
    genuine = scores["claimed"] == scores["actual"]
    far, passed = (
        scores[k].groupby("probe_session")["accepted"].mean() for k in (~genuine, genuine)
    )
    assert groups.table["far"].tolist() == pytest.approx(far.tolist())
    assert groups.table["frr"].tolist() == pytest.approx((1 - passed).tolist())
    gap = groups.gap.loc["frr"]
    assert gap["highest"] == "60"
    assert 0 < gap["difference_low"] < gap["difference"] < gap["difference_high"]


def test_impostors_stay_within_a_trait_but_not_within_a_task(report):
    assert report.by("sex").table["impostor"].tolist() == [3 * 4 * 3 * 4] * 2
    assert report.by("sex", impostors="all").table["impostor"].tolist() == [12 * 7 * 4] * 2
    assert report.by("task").table["impostor"].tolist() == [24 * 7 * 2] * 2
    ages = report.by("age", [22, 24, 40, np.inf])
    assert ages.table["people"].to_dict() == {
        "22 to under 24": 1,
        "24 to under 40": 8,
        "40 or more": 14,
    }
    assert ages.summary().iloc[0]["FAR %"] == "-"
    assert "4 probes fall in no group" in repr(ages)
    assert report.by("age", 2).table["people"].tolist() == [12, 12]
    with pytest.raises(bc.InputError, match="session, task, sex, age, lapse"):
        report.by("height")


def test_several_columns_are_crossed(report):
    groups, scores = report.by(["sex", "age"], {"age": [20, 44, 70]}), report.scores
    assert groups.table["people"].to_dict() == {
        f"{sex}, {ages}": 6 for sex in "fm" for ages in ("20 to under 44", "44 to under 70")
    }
    # Even numbers are women, and the first twelve are young.
    young_women = PEOPLE.people[:12:2]
    among = scores[scores["claimed"].isin(young_women) & scores["actual"].isin(young_women)]
    first, genuine = groups.table.iloc[0], among["claimed"] == among["actual"]
    assert first[["frr", "impostor"]].tolist() == pytest.approx(
        [1 - among["accepted"][genuine].mean(), (~genuine).sum()]
    )
    assert len(report.by(["sex", "age"]).table) == 2 * 3
    assert report.by(["task", "age"], 2).table["people"].tolist() == [12] * 4
    assert "Gini" in groups.gap_summary() and "Gini" not in repr(groups)
    with pytest.raises(bc.InputError, match="bins only for those"):
        report.by(["sex"], {"age": 2})


def test_tied_groups_are_not_ranked(report):
    def gaps(rejected):
        net = np.where(report.decided.trials.genuine, 1.0, -1.0)
        net[np.isin(report.decided.trials.actual, rejected)] = -1
        return replace(report, decided=report.decided._replace(net=net)).by("age", [20, 36, 52, 68])

    even, odd = gaps([]), gaps(["p00", "p08"])
    assert even.gap[["highest", "lowest"]].isna().all(axis=None)
    assert "The FRR is the same in every group" in repr(even)
    assert even.gap_summary().loc["FRR", "Highest"] == "-"
    assert odd.gap.loc["frr", "highest"] == "20 to under 36 = 36 to under 52"


def test_chimeric_people_have_no_lapse(report):
    with pytest.raises(bc.InputError, match="Chimeric people have no time lapse"):
        replace(report, caveats=["chimeric"]).by(["sex", "Lapse"])


def test_control_characters_in_cells_are_shown_as_text(report):
    probes = report.probes.assign(task=report.probes["task"] + "\x1b]0;x\x07\n")
    text = repr(replace(report, probes=probes).by("task\x1b"))
    assert text.replace("\n", "").isprintable()
    assert r"rest\x1b]0;x\x07\n" in text


def test_a_sweep_of_the_far_shows_no_tests(report):
    assert "Holm" in repr(bc.evaluation.Systems({1: report, 2: report}, "window"))
    assert "Holm" not in repr(bc.evaluation.Systems({0.1: report, 0.2: report}, "far"))


def test_latex_is_escaped(report):
    assert r"& FAR \% & FRR \%" in report.summary()[["FAR %", "FRR %"]].to_latex()
    assert r"sums\_\&\_50\%" in report.by("task").summary().to_latex()


def test_systems_are_tested_in_pairs_on_the_same_trials():
    sources = {"all": FEATURES, "few": FEATURES[:2]}
    people = bc.Cohort.from_dataframe(features(), features=sources)
    reads = {"all": "all", "few": "few", "again": "all"}
    systems = bc.compare_systems(
        {name: bc.Authenticator(Precomputed(source=s), far=0.2) for name, s in reads.items()},
        people,
        protocol=bc.Protocol(
            GroupShuffleSplit(1, test_size=12, random_state=np.random.RandomState(0))
        ),
    )
    assert systems.same_trials
    eer, tests = systems.table["eer"], systems.tests
    assert tests["difference"].tolist() == [eer["all"] - eer["few"], 0, eer["few"] - eer["all"]]
    assert tests["p"].iloc[0] < 0.05
    frr = systems.table["frr"]
    assert tests["frr_difference"].iloc[:2].tolist() == pytest.approx([frr["all"] - frr["few"], 0])
    assert tests["frr_p_holm"].iloc[1] == 1
    assert tests["p_holm"].tolist() == pytest.approx(
        [3 * tests["p"].iloc[0], 1, 3 * tests["p"].iloc[0]]
    )
    with pytest.raises(bc.InputError, match="same people"):
        bc.compare_systems({"half": systems["all"], "whole": AUTH}, PEOPLE)


def test_a_sweep_of_the_enrolment_fits_once(monkeypatch):
    people = toy.cohort(16)
    auth, protocol = (
        bc.Authenticator(toy.Tones(), far=0.05, window=2),
        bc.Protocol(test=people.people[:5]),
    )
    fits, learn = [], Model.learn
    monkeypatch.setattr(Model, "learn", lambda *given: fits.append(1) or learn(*given))
    swept = bc.sweep(auth, people, "enrol_seconds", [2, 6], protocol=protocol)
    assert len(fits) == 1
    pd.testing.assert_frame_equal(
        swept[6].scores, bc.evaluate(auth, people, protocol=protocol).scores
    )
    fitted = auth.fit(people.subset(people.people[5:]))
    first, later = (sample["tones"].crop(0, 2) for sample in people.samples("p001"))
    fitted.enroll("p001", {"tones": first})
    expected = fitted.verify("p001", {"tones": later}).score
    assert swept[2].scores["fused"][0] == pytest.approx(expected, abs=1e-4)

    windows = bc.sweep(auth, people, "window", [2, 3], protocol=protocol)
    assert windows.table["genuine"].tolist() == [15, 10]
    assert "different trials" in repr(windows)
    assert plots.rates(windows).axes[0].get_xlabel() == "window"


def eeg_with_identity_at(site):
    """One made-up head for everyone, except for the gain of each frequency at one electrode."""
    for person, session in np.ndindex(12, 2):
        signal = EEG().simulate(
            np.random.default_rng(0), np.random.default_rng([person, session]), 8
        )
        row, traits = signal.channels.index(site), np.random.default_rng(person).normal(size=12)
        spectrum = np.fft.rfft(signal.data[row])
        hertz = np.arange(len(spectrum)) / signal.duration
        signal.data[row] = np.fft.irfft(
            spectrum * np.exp(np.interp(hertz, np.arange(12) * 4, traits / 2))
        )
        yield person, session, {"eeg": signal}


def test_the_channel_that_carries_identity_is_found():
    people = bc.Cohort.from_samples(eeg_with_identity_at("C3"))
    table = identity_by_part("eeg", people, window=2)
    channels = table.loc["channel", "eer"]
    assert channels["C3"] < 0.1 < 0.25 < channels.drop("C3").min()
    assert {text.get_text() for text in plots.scalp(table).axes[0].texts} == set(channels.index)
    headband = table.loc["channel"][:4].set_axis(["TP9", "AF7", "AF8", "TP10"])
    assert len(plots.scalp(pd.concat({"channel": headband}, names=["kind"])).axes[0].texts) == 4
    assert plots.parts(table).axes[0].get_yticklabels()[0].get_text() == "1-3 Hz"

    auth = bc.Authenticator("eeg", far=0.2, window=2, troubles=False)
    kept = {"with": ["C3", "O1", "O2"], "without": ["C4", "O1", "O2"]}
    eer = bc.sweep(auth, people, "channels", kept, protocol=bc.Protocol(test=range(6))).table["eer"]
    assert eer["with"] + 0.15 < eer["without"]


def test_the_plots_take_several_reports(report):
    both = {"$a$": report, "b": evaluate(folds=2)}
    for plot in (plots.det, plots.roc, plots.cmc, plots.open_set):
        legend = plot(both).axes[0].get_legend()
        assert [text.get_text() for text in legend.texts] == [r"\$a\$", "b"]
    assert len(plots.det(both, bands=True).axes[0].collections) == 2
    assert sum(len(line.get_xdata()) for line in plots.zoo(report).axes[0].lines[:-4]) == 24
    plt.close("all")


def test_a_table_with_a_giveaway_or_without_its_ids_is_refused():
    with pytest.raises(bc.InputError, match="'age' never changes within a person"):
        bc.Cohort.from_dataframe(features())
    with pytest.raises(bc.InputError, match="no column 'subject'"):
        bc.Cohort.from_dataframe(features(), person="subject")
    indexed = bc.Cohort.from_dataframe(
        features().set_index(["person", "session"]), features=FEATURES
    )
    assert [entry.extra for entry in indexed] == [entry.extra for entry in PEOPLE]


def test_epochs_and_moabb_runs_are_samples():
    data = np.random.default_rng(0).normal(size=(3, 2, 200)) * 1e-5
    info = mne.create_info(["Cz", "Pz"], 100, "eeg")
    epochs = mne.EpochsArray(data, info, metadata=pd.DataFrame({"Cue": list("lrl")}), verbose=False)
    entries = bc.Cohort.from_samples([("ann", 1, epochs), ("bob", 1, {"eeg": epochs[:2]})]).entries
    assert [entry.extra["cue"] for entry in entries] == list("lrllr")
    assert entries[2].load()["eeg"].data == pytest.approx(1e6 * data[2])

    raw = mne.io.RawArray(data[0], info, verbose=False)
    cohort = bc.Cohort.from_moabb({1: {"1test": {"0": raw}, "0train": {"0": raw, "1": raw}}})
    assert [entry.name for entry in cohort] == ["1/0train/0", "1/0train/1", "1/1test/0"]
    with pytest.raises(bc.InputError, match="met a RawArray"):
        bc.Cohort.from_moabb({1: {"0train": raw}})


def test_one_sensors_surplus_windows_are_no_failures_of_another():
    short, long = (
        bc.datasets.simulated(12, [m], seconds=s) for m, s in ((toy.Tones(), 3), (toy.Hums(), 12))
    )
    scores = bc.evaluation.raw_scores(
        [toy.Tones(), toy.Hums()], bc.datasets.chimeric([short, long]), window=2
    )
    assert len(scores) == 12 * 4
    assert scores[["tones", "hums"]].notna().all(axis=None)
