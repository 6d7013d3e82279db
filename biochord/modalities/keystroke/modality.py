"""The keystroke modality."""

import numpy as np

from biochord.errors import UnusableError
from biochord.matching.base import Matcher, Values
from biochord.modalities.base import Modality
from biochord.modalities.keystroke.fixed import FixedText
from biochord.modalities.keystroke.simulator import simulate_typing
from biochord.signals import Keystrokes


class Keystroke(Modality):
    """Recognises people by the rhythm of their typing."""

    name = "keystroke"
    continuous = False

    def extract(self, recording: Keystrokes) -> Values:
        if len(recording) < 6 or "Process" in (recording.keys or ()):
            raise UnusableError("Type at least 6 keys on a physical keyboard.")
        hold, gap = recording.release - recording.press, np.diff(recording.press)
        return np.concatenate([hold, gap, gap - hold[:-1]])

    def default_matcher(self) -> Matcher:
        return FixedText()

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Keystrokes:
        return simulate_typing(person, session)
