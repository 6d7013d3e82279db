"""Spoken prompts, on actors who each say two sentences that share four of their six words."""

import json

import numpy as np
import pytest
import soundfile

import biochord as bc
from biochord.io.reading import read_files
from biochord.modalities.voice import words
from biochord.service.server.prompts import _PHRASES, NotSpokenError, check_spoken
from tests.service.served import serving
from tests.service.test_tokens import open_stream

KIDS, DOGS = "Kids are talking by the door.", "Dogs are sitting by the door."


def path(data, text, actor=4):
    return data / f"ravdess/03-01-01-01-0{1 + (text == DOGS)}-01-{actor:02}.flac"


def speech(data, text, actor=4):
    return bc.read(path(data, text, actor))["voice"]


def joined(*parts):
    return bc.Signal(np.hstack([one.data / one.data.std() * gain for one, gain in parts]), 16000)


def test_any_fresh_prompt_can_be_listened_for():
    assert len(words.words_of(_PHRASES)) == len(_PHRASES.replace("|", " ").split())
    assert words.words_of("It\u2019s 42, well-known") == ["it's", "four", "two", "well", "known"]


@pytest.mark.parametrize("actor", [3])
def test_each_sentence_passes_its_own_prompt_alone(data, actor):
    for said, other in ((KIDS, DOGS), (DOGS, KIDS)):
        recording = speech(data, said, actor).resample(48000)
        assert words.says([recording], said) and not words.says([recording], other)


def test_the_prompt_cannot_carry_in_a_stolen_recording(data):
    reader, stolen = speech(data, KIDS, 3), speech(data, DOGS)
    # Too quiet for the matcher, which would hear the stolen voice alone.
    hidden = joined((reader, 1e-3), (stolen, 0.1))
    for recordings in ([reader, stolen], [joined((reader, 0.1), (stolen, 0.1))], [hidden], []):
        assert not words.says(recordings, KIDS)
    assert words.says([reader, stolen], KIDS + DOGS)
    assert not words.says([reader], KIDS + DOGS)
    with pytest.raises(NotSpokenError, match="No speech"):
        check_spoken(KIDS, [{"voice": bc.Signal(np.sin(np.arange(48000) / 9), 16000)}])


def test_far_too_much_speech_is_refused_without_decoding(data, monkeypatch):
    monkeypatch.setattr(words, "_decode", None)
    assert not words.says([speech(data, KIDS)] * 5, KIDS)


def test_a_token_with_a_spoken_prompt(data, tmp_path, monkeypatch):
    store = bc.Store.create(tmp_path / "a.db", bc.starter("voice", far=0.01))
    store.enroll("ann", [bc.read(calm) for calm in sorted(data.glob("ravdess/03-01-02-*-04.flac"))])
    with serving(store) as served:

        def answer(prompt, said, *purpose):
            token = served.token("ann", *purpose, spoken_prompt=prompt).json()["token"]
            return served.post(
                "/sample", path(data, said).read_bytes(), token, "a.flac", modality=""
            )

        wrong = answer(KIDS, DOGS).json()
        assert (wrong["outcome"], wrong["needs"]) == ("try-again", ["voice"])
        assert answer(KIDS, DOGS, "enroll", "admin").status_code == 422
        assert answer(KIDS, KIDS).json()["outcome"] == "accept"

        first, second = (served.token("ann", spoken_prompt=True).json() for _ in range(2))
        assert first["spoken_prompt"] != second["spoken_prompt"] and first["prompt"] is None
        with open_stream(served, first["token"]) as connection:
            chunk = {"data": speech(data, DOGS).data.tolist(), "rate": 16000}
            connection.send(json.dumps({"voice": chunk}))
            assert "prompt" in json.loads(connection.recv(30))["detail"]

        for text, cause in [("", "4 words"), ("1 2 3", "4 words"), (KIDS + " Xqzt", "'xqzt'")]:
            assert cause in served.token("ann", spoken_prompt=text).json()["detail"]
        monkeypatch.setattr(words, "find_spec", lambda name: None)
        refused = served.token("ann", spoken_prompt=True)
        assert refused.status_code == 400 and ".[speech]" in refused.json()["detail"]


def test_a_store_without_voice_issues_none(serve):
    with serve() as served:
        assert "does not read" in served.token("alice", spoken_prompt=True).json()["detail"]


def test_files_of_another_sensor_may_outnumber_the_spoken_ones(tmp_path):
    files = [tmp_path / name for name in ("voice.wav", "first.json", "second.json")]
    soundfile.write(files[0], np.sin(np.arange(48000) / 9), 16000)
    events = [
        {"type": kind, "code": "KeyA", "timeStamp": 200 * press + delay}
        for press in range(20)
        for kind, delay in (("keydown", 0), ("keyup", 80))
    ]
    for file in files[1:]:
        file.write_text(json.dumps(events))
    samples = read_files(files, longest=60)
    assert [list(sample) for sample in samples] == [["voice", "keystroke"], ["keystroke"]]
