"""A store made by an earlier release gives the scores that it gave then."""

import json
import shutil

import pytest

import biochord as bc
from biochord.pipeline.replay import is_replay
from biochord.service.database import FORMAT
from tests.service.make_fixture import FIXTURES, KEY, scores, unpack


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_committed_store_scores_as_when_it_was_made(version, tmp_path):
    folder = FIXTURES / f"format-{version}"
    store = bc.Store.open(shutil.copy(folder / "people.db", tmp_path), key=KEY)
    probe = unpack((folder / "probe.bin").read_bytes())
    assert len(probe) == 6
    for person, expected in json.loads((folder / "scores.json").read_text()).items():
        assert scores(store.verify(person, probe)) == pytest.approx(expected, rel=1e-3, abs=1e-3)
    with store._ledger("carol", write=False) as book:
        marks = book.enrolment().marks
    assert all(is_replay(marks, [recording]) for recording in probe.items())
