"""A store made by an earlier release gives the scores that it gave then."""

import json
import shutil

import pandas as pd
import pytest

import biochord as bc
from biochord.pipeline.replay import is_replay
from tests.service.make_fixture import (
    FIXTURES,
    KEY,
    SYSTEMS,
    later_life,
    pooled_scores,
    probe,
    scores,
    unpack,
)


def test_six_modalities_and_their_replay_marks_come_across(tmp_path):
    folder = FIXTURES / "format-1"
    store = bc.Store.open(shutil.copy(folder / "people.db", tmp_path), key=KEY)
    sample = unpack((folder / "probe.bin").read_bytes())
    assert len(sample) == 6
    for person, expected in json.loads((folder / "scores.json").read_text()).items():
        assert scores(store.verify(person, sample)) == pytest.approx(expected, rel=1e-3, abs=1e-3)
    with store._about("carol", write=False) as own:
        marks = own.enrolment().marks
    assert all(is_replay(marks, [recording]) for recording in sample.items())


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("format-*")), ids=lambda path: path.name)
def test_each_kind_of_system_decides_as_when_it_was_stored(folder, system, tmp_path):
    store = bc.Store.open(shutil.copy(folder / f"{system}.db", tmp_path), key=KEY)
    assert store.people == ["alice", "bob"]
    stored = json.loads((folder / "decisions.json").read_text())[system]
    for person, (outcome, expected) in stored.items():
        decision = store.verify(person, probe())
        assert decision.outcome == outcome
        assert scores(decision) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_adapted_people_older_models_and_a_saved_model_serve_as_when_they_were_stored():
    def flat(found):
        """Lists become mappings, so that every number gets a path of its own."""
        if not isinstance(found, list | dict):
            return found
        parts = found.items() if isinstance(found, dict) else enumerate(found)
        return {str(name): flat(part) for name, part in parts}

    folder = FIXTURES / "format-2"
    stored = json.loads((folder / "generations.json").read_text())
    assert stored["models"] == {"alice": 0, "bob": 1} and any(stored["learned"])
    assert stored["moved"] == {"alice": 2, "bob": 2}
    now, then = (pd.json_normalize(flat(one)).iloc[0] for one in (later_life(folder), stored))
    for path, value in then.items():
        assert now[path] == (
            value if isinstance(value, str) else pytest.approx(value, 1e-3, 1e-3)
        ), path


def test_a_combined_model_pools_as_when_it_was_stored():
    path = FIXTURES / "combined/combined.model"
    stored = json.loads(path.with_suffix(".json").read_text())
    assert pooled_scores(path) == [pytest.approx(one, rel=1e-3, abs=1e-3) for one in stored]
    model = bc.Authenticator.load(path).model_
    assert len(model.pooling_["keystroke"].amounts_) > 1 and model.has_seen([]) == []
