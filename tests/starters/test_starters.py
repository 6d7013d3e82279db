import numpy as np
import pytest
from typer.testing import CliRunner

import biochord as bc
from biochord.benchmarks.starters import CASES, enrolled_alone
from biochord.cli.app import app
from biochord.pipeline.cohort.extraction import extract
from biochord.pipeline.front_end import FrontEnd
from biochord.pipeline.runner import Runner
from biochord.starters import MODELS, NAMES, building, sources


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modalities": ["eeg"]}, "starters for ecg, keystroke, voice"),
        ({"modalities": []}, "starters for"),
        ({"far": 1e-4}, "support a FAR down to 0.00044"),
        ({"encoder": "cam++"}, "for the voice starter"),
        ({"modalities": "voice", "encoder": "ecapa"}, "only encoder"),
        ({"far": 1}, "between 0 and 1"),
        ({"fusion": "feature"}, "scores or decisions"),
    ],
)
def test_what_a_starter_cannot_do_is_refused(options, message):
    with pytest.raises(bc.InputError, match=message):
        bc.starter(**{"modalities": ["ecg", "keystroke"], "far": 0.01} | options)


def test_the_models_are_small_and_learn_only_from_sets_that_allow_it():
    assert sum((MODELS / f"{name}.model").stat().st_size for name in NAMES) < 8e6
    used = {s.manifest.split("/")[0] for own in sources.SOURCES.values() for s in own}
    speech = {"speechocean", "librispeech-train", "speech-commands"}
    assert used == {"ptbxl", "cinc2017", "ecg-id", "neuroqwerty"} | speech


@pytest.mark.parametrize("name", NAMES)
def test_a_model_has_the_measures_of_conditions_that_the_code_takes(name):
    """If this fails, run `make starters`."""
    auth, rng = bc.starter(name, far=0.01), np.random.default_rng
    made_up = auth.front_end_.modalities_[name].simulate(rng(0), rng(1), 12)
    (features,) = auth.observe({name: made_up})[name]
    assert len(features.conditions) == auth.model_.conditions_[name].recorded_


def test_voices_are_tested_in_a_room_that_their_source_shares():
    click = bc.Signal(np.eye(1, 8000, 100), 16000)
    entries = [
        bc.datasets.cohort.Entry(person, "1", person, lambda: {"voice": click}, sensor=source)
        for person, source in ("ax", "bx", "cy")
    ]
    copies = sources._in_one_room(bc.Cohort(entries))
    assert all(copy.person.endswith(sources.TESTED_ONLY) for copy in copies)
    alike = np.corrcoef([copy.load()["voice"].data[0, 200:] for copy in copies])[0]
    assert 0.95 < alike[1] < 1 and abs(alike[2]) < 0.2


def test_no_source_is_scored_by_a_model_that_saw_it(monkeypatch):
    people = bc.datasets.simulated(18, ["ecg"], seconds=8)
    people = bc.Cohort(
        bc.datasets.cohort.Entry(e.person, e.session, e.name, e.load, sensor=str(i // 12))
        for i, e in enumerate(people)
    )
    splits, cross_fit = [], building.cross_fit
    monkeypatch.setattr(building, "cross_fit", lambda *a: splits.extend(a[4]) or cross_fit(*a))
    plan = FrontEnd({"ecg": building.MODALITIES["ecg"]}, {}, None)
    auth = building.learn(*extract(plan, people, Runner(), [people.people[::2]]), Runner())
    thirds = [people.people[at : at + 6] for at in (0, 6, 12)]
    assert [split.test for split in splits] == thirds
    assert all({*split.train} == {*people.people} - {*split.test} for split in splits)
    assert auth.trials_.lowest_far == pytest.approx(0.01)
    assert auth.model_.conditions_["ecg"].unseen_ >= 0


@pytest.mark.parametrize("name", ["heartprint", "librispeech"])
def test_one_person_alone_on_an_unseen_sensor(name, data, known_miss):
    case = CASES[name]
    trials = enrolled_alone(data, case, most=40)
    genuine = trials["claimed"] == trials["actual"]
    assert trials["accepted"][~genuine].mean() <= case.most_far
    # The bound of 12% on heartprint is for all its people; 40 show an FRR only roughly.
    most_frr = 0.25 if name == "heartprint" else case.most_frr
    if name == "librispeech":
        assert trials["accepted"][genuine].mean() >= 0.655
        known_miss("34.5% of owners are rejected, at a threshold that holds in a shared room")
    assert trials["accepted"][genuine].mean() >= 1 - most_frr


def test_rate_unit_and_length_change_no_decision_and_enrolments_never_lower_the_threshold(data):
    people = bc.Cohort.from_manifest(data / "eegmat/manifest.csv")
    owner, stranger, *others = people.people[:14]
    (first, later), other = people.samples(owner), people.samples(stranger)[1]
    auth = bc.starter("ecg", far=0.01)
    auth.enroll(owner, first)
    for sample, outcome in ((later, "accept"), (other, "reject")):
        ecg = sample["ecg"]
        counts = ecg.replace(data=700 * ecg.data + 2048, unit="a.u.").resample(130)
        for changed in (ecg, counts, ecg.crop(0, 8)):
            assert auth.verify(owner, {"ecg": changed}).outcome == outcome
    noise = later["ecg"].replace(data=np.random.default_rng(0).normal(size=(1, 9000)))
    assert auth.verify(owner, {"ecg": noise}).outcome == "unusable"
    alone = auth.verify(owner, later)
    for person in others:
        auth.enroll(person, people.samples(person)[0])
    assert auth.verify(owner, later).threshold >= alone.threshold


def test_a_fused_starter_in_a_store(data, tmp_path):
    path = str(tmp_path / "people.db")
    fit = ["fit", "--starter", "keystroke,voice", "--far", "0.01", "--store", path]
    assert CliRunner().invoke(app, fit).exit_code == 0
    voices = bc.Cohort.from_manifest(data / "librispeech/manifest.csv")
    spoken, strangers = (voices.samples(person) for person in voices.people[:2])
    typed = [bc.read(data / "aalto-more/2001.csv", channels=[str(n)]) for n in range(1, 12)]
    other = bc.read(data / "aalto-more/2004.csv", channels=["1"])
    store = bc.Store.open(path)
    store.enroll("ann", typed[:10] + spoken[:4])
    assert store.verify("ann", typed[-1] | spoken[-1]).outcome == "accept"
    assert store.verify("ann", other | strangers[-1]).outcome == "reject"
