import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

from biochord.io import read

TONE = 0.3 * np.sin(np.arange(44100) * 0.1)


@pytest.mark.parametrize("ending", ["wav", "flac", "ogg", "mp3"])
def test_sound_is_read_whole_or_refused(tmp_path, write, refused, ending):
    soundfile.write(path := tmp_path / f"a.{ending}", np.c_[TONE, -TONE / 2], 22050)
    voice = read(path)["voice"]
    assert (voice.rate, voice.unit, voice.duration) == (22050, "a.u.", 2)
    assert_allclose(
        voice.data[:, 2000:-2000], np.array([TONE, -TONE / 2])[:, 2000:-2000], atol=0.03
    )
    assert read(path, start=0.5, stop=1)["voice"].duration == 0.5
    whole = path.read_bytes()
    refused(write(f"cut.{ending}", whole[: len(whole) * 4 // 5]), "truncated|damaged")


def test_a_streamed_wav_has_no_size_yet(tmp_path, write):
    soundfile.write(tmp_path / "a.wav", TONE, 22050)
    whole = (tmp_path / "a.wav").read_bytes()
    streamed = whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:]
    assert read(write("upload", streamed))["voice"].duration == 2


@pytest.mark.parametrize("name", ["memo.m4a", "renamed.wav"])
def test_m4a_gets_the_way_to_convert(write, refused, name):
    refused(write(name, b"\0\0\0\x20ftypM4A " + bytes(99)), "ffmpeg -i")


def test_text_is_no_sound(write, refused):
    refused(write("a.wav", "hello"), "no sound file")
