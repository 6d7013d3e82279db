"""Whether speech says a given English text, by CMU's pocketsphinx.

The recogniser gets a grammar: the text's words in order, from which it may stray into single speech
sounds and come back at any word. Straying costs, so a word is heard where it fits the recording
about as well as the best free sequence of sounds does.
"""

import re
import threading
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError, MissingExtraError
from biochord.modalities.voice.speech import HOP, RATE, find_speech
from biochord.signals import Signal

# The sounds of English, as the recogniser's dictionary spells them.
_PHONES = (
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W "
    "Y Z ZH"
)
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Marks a stray sound among the grammar's words. No word of a text can begin with it.
_STRAY = "_"
# The grammar's probability of a stray sound. A lower one forgives more accent, and more words.
_STRAY_CHANCE = 1e-8
# The least share of the text's letters in words that were heard.
_LEAST_HEARD = 0.8
# The least share of the speech's time in those words. That leaves room for a slip, but not for a
# recording of someone else beside the text.
_LEAST_ON_TEXT = 0.7
# Longer speech than this, at a third of the usual pace, is refused without being decoded.
_MOST_SECONDS_A_LETTER = 0.3

# The one decoder of a process holds the grammar and the utterance that it works on.
_DECODING = threading.Lock()


def recogniser_installed() -> bool:
    """Whether the "speech" extra is there, without which nothing here can listen."""
    return find_spec("pocketsphinx") is not None


def words_of(text: str) -> list[str]:
    """The words to listen for. Raises `InputError` for any that the dictionary lacks."""
    spelt = re.sub("[0-9]", lambda digit: f" {_DIGITS[int(digit[0])]} ", text.lower())
    words = re.findall(r"[^\W_]+(?:'[^\W_]+)*", spelt.replace("\u2019", "'"))
    with _DECODING:
        unknown = [word for word in words if _decoder().lookup_word(word) is None]
    if unknown:
        raise InputError(f"A spoken prompt must be in common English words; got {unknown[0]!r}.")
    return words


def says(recordings: Sequence[Signal], text: str) -> bool:
    """Whether the recordings, one after another, say most of the text and little else.

    Only what the voice's matcher hears counts. Raises `UnusableError` if one holds no speech.
    """
    words, parts = words_of(text), []
    for speech in map(find_speech, recordings):
        kept = speech.audio[np.flatnonzero(speech.around.repeat(HOP))]
        parts.append(kept / np.abs(kept).max())
    letters = len("".join(words))
    if not 0 < sum(map(len, parts)) / RATE <= _MOST_SECONDS_A_LETTER * letters:
        return False
    heard = _decode(np.concatenate(parts), words)
    blocks = SequenceMatcher(None, words, [word for word, _ in heard], False).get_matching_blocks()
    said = [one for block in blocks for one in heard[block.b : block.b + block.size]]
    enough = sum(len(word) for word, _ in said) >= _LEAST_HEARD * letters
    return enough and sum(n for _, n in said) >= _LEAST_ON_TEXT * sum(n for _, n in heard)


def _decode(audio: Array, words: Sequence[str]) -> list[tuple[str, int]]:
    """The words and stray sounds on the grammar's best path, with their lengths in frames."""
    # In state i the first i words have been said. One more state stands for all straying.
    astray = len(words) + 1
    steps: list[tuple[Any, ...]] = [(at, astray, 1.0) for at in range(astray)]
    steps += [(astray, astray, _STRAY_CHANCE, _STRAY + phone) for phone in _PHONES.split()]
    for at, word in enumerate(words):
        steps += [(at, at + 1, 1.0, word), (astray, at + 1, _STRAY_CHANCE, word)]
    with _DECODING:
        decoder = _decoder()
        decoder.add_fsg("text", decoder.create_fsg("text", 0, astray, steps))
        decoder.activate_search("text")
        # Forgets the noise of the last recording.
        decoder.reinit_feat()
        decoder.start_utt()
        decoder.process_raw((audio * 2**14).astype(np.int16).tobytes(), full_utt=True)
        decoder.end_utt()
        # A word's second pronunciation is named as in "the(2)", and a pause as "<sil>".
        return [
            (one.word.partition("(")[0], one.end_frame + 1 - one.start_frame)
            for one in decoder.seg() or ()
            if one.word[:1].isalpha() or one.word.startswith(_STRAY)
        ]


@cache
def _decoder() -> Any:
    if not recogniser_installed():
        raise MissingExtraError("Checking a spoken prompt", "speech")
    from pocketsphinx import Decoder

    decoder = Decoder(lm=None, samprate=RATE, bestpath=False, loglevel="FATAL")
    for phone in _PHONES.split():
        decoder.add_word(_STRAY + phone, phone, update=False)
    return decoder
