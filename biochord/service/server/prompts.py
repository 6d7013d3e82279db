"""Fresh sentences to type or to say, and whether the typing or the speech follows them."""

import secrets
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any

from biochord.errors import InputError, MissingExtraError, UnusableError
from biochord.io.keys import IME, key_code
from biochord.modalities.voice import words
from biochord.service.store import Store
from biochord.signals import Keystrokes, Sample

SPOKEN_SENTENCES = {"enroll": 6, "verify": 2}
"""How many sentences a fresh spoken prompt has. Each takes about 3.5 s."""

# A sentence takes one phrase from each line, which makes 16 ** 4 of them.
_PHRASES = """\
My brother|The old teacher|Our neighbour|A young doctor|Her best friend|The new manager|\
His mother|A quiet student|The bus driver|Your cousin|That tall waiter|A tired farmer|\
Their daughter|The captain|One of the guests|Somebody
found|carried|painted|ordered|noticed|repaired|borrowed|left|brought|cleaned|counted|opened|\
wanted|sold|moved|described
three green chairs|the wooden boxes|some winter coats|all the letters|several small maps|\
those heavy books|the broken radios|four paper lamps|her silver rings|both front doors|\
the empty bottles|many strange tools|his leather shoes|nine blue plates|these old pictures|\
a few warm blankets
before the meeting|on the way home|near the station|during the storm|after lunch today|\
behind the school|in the morning|at the market|late last night|beside the river|\
over the weekend|without a word|for the first time|inside the garage|just in time|\
while it was raining"""

# The three rows of letter keys on QWERTY, QWERTZ, AZERTY, Dvorak and Colemak. Browsers name a key
# by what its place gives on QWERTY.
_LAYOUTS = (
    "qwertyuiopasdfghjkl;zxcvbnm,./ ",
    "qwertzuiopasdfghjkl;yxcvbnm,./ ",
    "azertyuiopqsdfghjklmwxcvbn,;:! ",
    "',.pyfgcrlaoeuidhtns;qjkxbmwvz ",
    "qwfpgjluy;arstdhneiozxcvbkm,./ ",
)
_PLACES = {key_code(character): place for place, character in enumerate(_LAYOUTS[0])}
# A shorter prompt would be matched by chance.
_LEAST_LETTERS, _LEAST_WORDS = 20, 4
# The share of a prompt's letters to be typed in order. Other English text reaches under half.
_LEAST_FOLLOWED = 0.8
# Key presses for each character of the prompt, and stray letters in a row. They leave room for
# corrections, but not for a recording of someone else beside the prompt.
_MOST_PRESSES, _MOST_STRAY_IN_A_ROW = 1.75, 25


class NotSpokenError(UnusableError):
    """The speech is missing, unusable, or of other words than its prompt."""


def fresh_prompt(sentences: int) -> str:
    """Random sentences, one to a line. No phrase comes twice."""
    pick = secrets.SystemRandom().sample
    columns = [pick(line.split("|"), sentences) for line in _PHRASES.splitlines()]
    return "\n".join(" ".join(phrases) + "." for phrases in zip(*columns, strict=True))


def checked_prompt(prompt: str) -> str:
    """A site's own prompt, if typing can be held against it."""
    if len(_letters(prompt).replace(" ", "")) < _LEAST_LETTERS:
        raise InputError(f"A prompt needs at least {_LEAST_LETTERS} letters from a to z.")
    return prompt


def check_followed(prompt: str, samples: Sequence[Sample]) -> list[Sample]:
    """The samples to score. Raises `UnusableError` unless their typing is the prompt, with typos.

    A long correction is left out of the check, and then out of the samples too. Otherwise a
    recording of someone else could be typed, erased, and still be scored.
    """
    if IME in _keys(samples):
        raise UnusableError("An on-screen keyboard hid the keys; use a physical keyboard.")
    corrected: list[Sample] = [{k: _without_erased(v) for k, v in one.items()} for one in samples]
    for candidate in (list(samples), corrected):
        if _follows(prompt, _keys(candidate)):
            return candidate
    raise UnusableError("The typing does not follow the prompt. Type the text that is shown.")


def spoken_prompt(asked: bool | str, purpose: str, store: Store) -> str:
    """The text that a token asks to hear: a fresh one, the site's own, or none."""
    if asked is False:
        return ""
    if "voice" not in store.sources:
        raise InputError("A spoken prompt is for voice, which this store does not read.")
    if not words.recogniser_installed():
        raise InputError(str(MissingExtraError("Checking a spoken prompt", "speech")))
    text = fresh_prompt(SPOKEN_SENTENCES[purpose]) if asked is True else asked
    if len(words.words_of(text)) < _LEAST_WORDS:
        raise InputError(f"A spoken prompt needs at least {_LEAST_WORDS} words or digits.")
    return text


def check_spoken(prompt: str, samples: Sequence[Sample]) -> None:
    """Raise `NotSpokenError` unless all the speech together is the prompt, give or take a slip."""
    try:
        said = words.says([sample["voice"] for sample in samples if "voice" in sample], prompt)
    except UnusableError as error:
        raise NotSpokenError(str(error)) from error
    if not said:
        raise NotSpokenError("The speech does not follow the prompt. Read the text that is shown.")


def _keys(samples: Sequence[Sample]) -> list[str]:
    typed = [one for sample in samples for one in sample.values() if isinstance(one, Keystrokes)]
    return [key for one in typed for key in one.keys or [""] * len(one)]


def _without_erased(recording: Any) -> Any:
    """Typing without each Backspace and the key that it erased. Other recordings pass."""
    if not isinstance(recording, Keystrokes) or not (keys := recording.keys):
        return recording
    kept: list[int] = []
    for index, key in enumerate(keys):
        if key != "Backspace":
            kept.append(index)
            continue
        while kept and keys[kept.pop()].startswith("Shift"):
            pass
    return Keystrokes(recording.press[kept], recording.release[kept], [keys[i] for i in kept])


def _follows(prompt: str, keys: Sequence[str]) -> bool:
    if sum(not key.startswith("Shift") for key in keys) > _MOST_PRESSES * len(prompt):
        return False
    wanted = _letters(prompt)
    for layout in _LAYOUTS:
        text = _letters("".join(layout[_PLACES[key]] for key in keys if key in _PLACES))
        blocks = SequenceMatcher(None, wanted, text, autojunk=False).get_matching_blocks()
        followed = sum(block.size for block in blocks) / len(wanted)
        ends = [0, *(block.b + block.size for block in blocks)]
        stray = max(block.b - end for block, end in zip(blocks, ends, strict=False))
        if followed >= _LEAST_FOLLOWED and stray <= _MOST_STRAY_IN_A_ROW:
            return True
    return False


def _letters(text: str) -> str:
    return "".join(c for c in text.lower() if "a" <= c <= "z" or c == " ")
