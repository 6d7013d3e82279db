"""Keystroke dynamics, on a fixed text such as a password or on free text.

The times are hold, down-down and up-down: by position for a fixed text, and by key and key pair for
free text. A fixed text's template holds the times of the last 80 entries and no keys, and no one
else's data. That of free text holds a table of the keys and pairs typed at least twice, with no
order or counts.

In a fixed text, being faster than at enrolment costs less than being slower, since people speed up
with practice. Shift, Caps Lock and the other modifiers are ignored. A lost release, such as that of
the Enter that sent a form, counts as the entry's median hold and lowers its quality.

Where each person has their own password, scores allow for its length. If the background all typed
one phrase, an entry of the wrong length is never accepted.

If the background's passwords differ in length, no one in it tried another's. The matcher then
estimates such a try from the stranger's own pace and rhythm, and the threshold is set on those
estimates. An entry of the wrong length is scored in the same way, so it passes about as often as a
stranger of the same pace.

If they differ but have one length, their rhythms show it, and the threshold rises by what the same
estimate adds. Typing another text of the password's length gives a stranger no advantage.
"""

from collections.abc import Sequence
from statistics import mode
from typing import Any, Literal, Self

import numpy as np

from biochord.errors import InputError, UnusableError
from biochord.matching.base import Matcher
from biochord.modalities.base import Features, Modality
from biochord.modalities.keystroke import gate
from biochord.modalities.keystroke.fixed import FixedText
from biochord.modalities.keystroke.free import FreeText
from biochord.modalities.keystroke.simulation import SIMULATED_KEYS, TROUBLES, simulate_typing
from biochord.modalities.troubles import Trouble
from biochord.signals import Keystrokes

__all__ = ["FixedText", "FreeText", "Keystroke"]


_LEAST_FIXED = 6
_LEAST_FREE = 15
_LEAST_PAIRS = 8
_SENTENCE = 25
_CORRECTIONS = {"Backspace", "Delete"}


class Keystroke(Modality):
    """Recognises people by the rhythm of their typing. It does not check what was typed.

    Args:
        text: "fixed" for a password or phrase, shared or each person's own, or "free" for any
            text. "auto" takes "free" if the background typed differing texts of 25 keys or more.
        source: The key of the sample to read; "keystroke" by default.
        matcher: Replaces `FixedText` or `FreeText`. Any other gets the times of one shared text,
            or a summary of free text. The usual reference is `Distance("manhattan", scaled=True)`.

    Examples:
        >>> rng = np.random.default_rng
        >>> typing = Keystroke().simulate(rng(0), rng(1), seconds=3)
        >>> len(typing), Keystroke().extract(typing).values.shape
        (14, (40,))
    """

    name = "keystroke"
    continuous = False

    looks_free_ = False
    one_text_ = False
    length_: int | None = None

    def __init__(
        self,
        *,
        text: Literal["auto", "fixed", "free"] = "auto",
        source: str | None = None,
        matcher: Matcher | None = None,
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.text = text

    def configure(self, recordings: Sequence[Any]) -> Self:
        typed = [gate.without_modifiers(r) for r in recordings if isinstance(r, Keystrokes)]
        typed = [typing for typing in typed if len(typing) >= _LEAST_FIXED]
        texts = [tuple(typing.keys) for typing in typed if typing.keys]
        self.looks_free_ = len(set(texts)) > len(typed) / 2 and bool(
            np.median([len(text) for text in texts]) >= _SENTENCE
        )
        self.one_text_ = len(set(texts)) == 1
        one_text = not self._is_free and self.needs != "native"
        self.length_ = mode(map(len, typed)) if one_text and typed else None
        return self

    def extract(self, recording: Keystrokes) -> Features:
        if not isinstance(recording, Keystrokes):
            raise InputError(
                f"{self.sources[0]} must be Keystrokes, got {type(recording).__name__}. "
                "Use bc.read(path), or Keystrokes(press, release, keys)."
            )
        return self._free(recording) if self._is_free else self._fixed(recording)

    def default_matcher(self) -> Matcher:
        return FreeText() if self._is_free else FixedText(one_text=self.one_text_)

    def troubles(self) -> Sequence[Trouble]:
        return TROUBLES

    def is_real(self, recording: Keystrokes) -> bool:
        return not set(recording.keys or ()) <= SIMULATED_KEYS

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Keystrokes:
        return simulate_typing(person, session, free=self._is_free)

    @property
    def adapts(self) -> bool:
        """Not with free text, whose key pairs would tell what was typed at a login."""
        return not self._is_free

    @property
    def pools(self) -> bool:
        """Several sentences are one text, whose amount is its number of key pairs."""
        return self._is_free

    @property
    def _is_free(self) -> bool:
        self.check_ranges()
        return self.looks_free_ if self.text == "auto" else self.text == "free"

    def _fixed(self, recording: Keystrokes) -> Features:
        typing = gate.without_modifiers(recording)
        quality = gate.check_typing(typing, _LEAST_FIXED)
        if _CORRECTIONS.intersection(typing.keys or ()):
            raise UnusableError("A correction broke the rhythm; type the text again in one go.")
        if self.length_ not in (None, len(typing)):
            raise UnusableError("The text has another length than expected; type it again.")
        return Features(gate.times_by_position(typing), quality)

    def _free(self, typing: Keystrokes) -> Features:
        quality = gate.check_typing(typing, _LEAST_FREE)
        if typing.keys is None:
            raise UnusableError("Free text needs the key of each press; record the keys too.")
        pairs = gate.times_by_pair(typing)
        if len(np.unique(pairs[:, :2], axis=0)) < _LEAST_PAIRS:
            raise UnusableError("Too few different keys came in a row; type a whole sentence.")
        style = gate.typing_style(pairs[:, 2:])
        if self.needs in ("native", "embedding"):
            return Features({"style": style, "pairs": pairs}, quality, amount=len(pairs))
        return Features(style, quality, amount=len(pairs))
