import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tenseal

import biochord as bc
from biochord import encrypted
from biochord.encrypted import MessageError
from biochord.encrypted.messages import unseal
from biochord.errors import (
    AlreadyEnrolledError,
    MissingExtraError,
    StoreError,
    UnknownPersonError,
)
from biochord.model_file import read_model
from tests import toy
from tests.encrypted.tries import opened, probe_of, score_of, verify

ROOT = Path(bc.__file__).parents[1]


@pytest.fixture
def clock(monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return now


def test_the_answer_is_accept_or_reject_and_nothing_more(roles, owner, stranger):
    answers = [roles.key_holder.answer(score_of(roles, sample)) for sample in (owner, stranger)]
    assert len(answers[0]) == len(answers[1])
    notes = [
        unseal("answer", roles.sensor.note_key, opened(roles, "answer", a).note) for a in answers
    ]
    assert set(notes[0]) == {"person", "ticket", "verdict"}
    assert [note["verdict"].tolist() for note in notes] == [[1, 0], [0, 0]]
    accepted, rejected = (roles.sensor.decision("ada", answer) for answer in answers)
    assert (accepted.outcome, accepted.person, rejected.outcome) == ("accept", "ada", "reject")
    assert np.isnan([accepted.score, accepted.llr]).all() and not accepted.evidence


def test_a_score_and_an_answer_serve_once_and_one_person(roles, owner):
    probe = probe_of(roles, owner)
    answer = roles.key_holder.answer(roles.matcher.compare(probe))
    with pytest.raises(MessageError, match="answered already"):
        roles.key_holder.answer(roles.matcher.compare(probe))
    with pytest.raises(MessageError, match="another person"):
        roles.sensor.decision("bob", answer)
    assert roles.sensor.decision("ada", answer)
    with pytest.raises(MessageError, match="used already"):
        roles.sensor.decision("ada", answer)


def test_a_clock_that_is_set_back_revives_no_probe(roles, owner, clock):
    used, late = score_of(roles, owner), score_of(roles, owner)
    roles.key_holder.answer(used)
    clock[0] += 301
    with pytest.raises(MessageError, match="over 300 s old"):
        roles.key_holder.answer(late)
    clock[0] -= 301
    with pytest.raises(MessageError, match="clocks"):
        roles.key_holder.answer(used)


def test_failures_bring_a_wait_and_then_a_lock_that_survives_a_restart(
    roles, owner, stranger, clock, tmp_path
):
    assert roles.key_holder.policy.lock_at == 10
    roles.key_holder.policy = bc.service.Policy(free_failures=2, lock_at=3)
    assert not verify(roles, stranger) and verify(roles, owner)
    assert [verify(roles, sample).wait for sample in (stranger, stranger, owner)] == [0, 0, 30]
    clock[0] += 31
    roles.key_holder.answer(score := score_of(roles, stranger))
    roles.key_holder.save(tmp_path / "holder")
    roles = roles._replace(key_holder=encrypted.KeyHolder.load(tmp_path / "holder"))
    with pytest.raises(MessageError, match="answered already"):
        roles.key_holder.answer(score)
    clock[0] += 1000
    assert not (locked := verify(roles, owner)) and locked.wait == np.inf
    roles.key_holder.unlock("ada")
    assert verify(roles, owner)


def test_the_gate_runs_before_anything_is_sent(roles, owner):
    with pytest.raises(bc.UnusableError, match="tones: Only noise"):
        probe_of(roles, owner | {"tones": toy.noise()})
    with pytest.raises(bc.UnusableError, match="Cannot enrol"):
        roles.sensor.enroll("bob", {"hums": owner["hums"]})


class FlagsAll:
    def detect(self, probes, enrolled):
        return np.ones((len(probes), len(enrolled)), bool)


def test_a_forgery_is_a_counted_rejection_like_any_other(roles, owner, stranger, monkeypatch):
    roles.key_holder.policy = bc.service.Policy(lock_at=2)
    usual = verify(roles, stranger)
    clean = opened(roles, "probe", probe_of(roles, owner))
    with monkeypatch.context() as patch:
        patch.setattr(roles.sensor.auth.model_, "detectors_", {"hums": FlagsAll()})
        forged = opened(roles, "probe", probe_of(roles, owner))
        assert (forged.header, len(forged.note)) == (clean.header, len(clean.note))
        assert repr(verify(roles, owner)) == repr(usual)
    assert verify(roles, owner).wait == np.inf


def test_a_spoiled_modality_makes_no_forgery_a_free_retry(roles, auth, owner, monkeypatch):
    roles.key_holder.policy = bc.service.Policy(lock_at=1)
    tones = auth.model_.conditions_["tones"]
    toy.calibrate_as(monkeypatch, lambda known: None if known is tones else 0.0)
    with pytest.raises(bc.UnusableError, match=r"^tones: Spoiled\.$"):
        probe_of(roles, owner)
    monkeypatch.setattr(auth.model_, "detectors_", {"hums": FlagsAll()})
    assert (told := verify(roles, owner)).outcome == "reject" and not told.wait
    assert verify(roles, owner).wait == np.inf


def test_an_id_that_would_steer_a_terminal_is_refused_and_shown_escaped(roles, owner):
    hostile = "ada\x1b[2J\nroot"
    calls = [lambda: roles.sensor.enroll(hostile, owner), lambda: roles.matcher.claim(hostile)]
    for call in (*calls, lambda: roles.sensor.probe(hostile, roles.matcher.claim("ada"), owner)):
        with pytest.raises(bc.InputError) as refused:
            call()
        assert str(refused.value).isprintable() and "\\x1b" in str(refused.value)


def test_people_are_enrolled_once_and_can_be_revoked(roles, owner):
    with pytest.raises(AlreadyEnrolledError, match="replace=True"):
        roles.matcher.enroll(roles.sensor.enroll(" ada", owner))
    probe = probe_of(roles, owner)
    roles.matcher.revoke("ada")
    with pytest.raises(UnknownPersonError):
        roles.matcher.claim("ada")
    with pytest.raises(UnknownPersonError):
        roles.matcher.compare(probe)


def test_the_matchers_state_holds_no_secret_key_and_no_plain_template(
    roles, auth, people, keys, owner, tmp_path
):
    roles.matcher.save(path := tmp_path / "matcher")
    kept, content = read_model(path, "encrypted matcher", dict), path.read_bytes()
    assert set(kept) == {"key_set", "evaluation_keys", "verifying_key", "templates"}
    held = {"key_set", "evaluation_keys", "_keys", "verifying_key", "templates"}
    assert set(vars(roles.matcher)) == held
    assert roles.matcher.evaluation_keys == roles.matcher._keys.data
    context = tenseal.context_from(kept["evaluation_keys"].tobytes(), n_threads=1)
    assert not context.has_secret_key()
    for ciphertext in opened(roles, "enrolment", kept["templates"]["ada"].tobytes()).ciphertexts:
        with pytest.raises(ValueError, match="secret_key"):
            tenseal.ckks_vector_from(context, ciphertext).decrypt()

    reference = auth.make_templates(auth.observe(people.samples(people.people[0])[0]))
    plain = [
        numbers[:3].astype(kind).tobytes()
        for numbers in (*reference.values(), *reference.conditions.values())
        for kind in ("<f4", "<f8")
    ]
    for secret in (
        keys.secret[5000:5032],
        roles.sensor.note_key,
        roles.sensor.signing_key,
        *plain,
    ):
        assert secret not in content
    assert verify(roles._replace(matcher=encrypted.EncryptedMatcher.load(path)), owner)
    with pytest.raises(StoreError, match="is no encrypted sensor"):
        encrypted.Sensor.load(path)


def test_a_missing_extra_is_named(auth, monkeypatch):
    monkeypatch.setitem(sys.modules, "tenseal", None)
    with pytest.raises(MissingExtraError, match=r"\[encrypted\]"):
        encrypted.setup(auth)


def test_the_example_runs_the_roles_as_three_processes():
    script = ROOT / "examples/encrypted/three_roles.py"
    lines = subprocess.check_output([sys.executable, script], text=True, timeout=300).splitlines()
    assert len({line.split()[-1] for line in lines if ": process " in line}) == 3
    assert lines[-4:-2] == ["ada: accept", "a stranger: reject"]
    assert "answered already" in lines[-2] and "damaged" in lines[-1]
