"""What a store answers to a claim, and the advice that may be shown to the claimant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from biochord.decision import Cause, Decision, Outcome
from biochord.pipeline.wording import MISMATCH
from biochord.signals import Keystrokes

_MORE = "A little more is needed. Please go on."
_REPLAY = "This is a replay: the recording was used before. Record anew."
_TYPING = "Type at your usual pace, on the keyboard that you enrolled with."
_RECORDING = "Record anew, relaxed and undisturbed, with the device placed as when you enrolled."


@dataclass(frozen=True, repr=False)
class GuardedDecision(Decision):
    """A store's answer. What a guard refused is a "reject" without a score.

    Attributes:
        wait: If the try was not let in, the seconds until one will be; infinite when locked.
        person: If accepted, the id as it is enrolled, however the claim spelled it.
        attempt: A secret that stands for the try, to continue or to `confirm` it.
        tries_left: The failures that it now takes to lock the id. It shows when the owner last got
            in, so tell it to a claimant only after another factor.
    """

    wait: float = 0.0
    person: str = ""
    attempt: str = ""
    tries_left: int = 0
    _spoiled_by: str = ""
    _advice: str = ""

    @property
    def locked(self) -> bool:
        """Whether the try was refused unscored, for a while or until `unlock`."""
        return self.wait > 0

    @property
    def replay(self) -> bool:
        """Whether the recording was presented or enrolled before."""
        return self.cause == Cause.REPLAY

    @property
    def failed(self) -> list[str]:
        """The modalities that the `cause` applies to."""
        return self._spoiled_by.split(", ") if self._spoiled_by else super().failed

    @property
    def advice(self) -> str:
        """Words for the claimant. Unlike `reason`, they are the same for every kind of mismatch."""
        return self._advice or self.reason


MISMATCHED = GuardedDecision(Outcome.REJECT, MISMATCH, cause=Cause.MISMATCH)
BAD_CALL = GuardedDecision(Outcome.UNUSABLE, "", cause=Cause.UNUSABLE)


def refusal(wait: float) -> GuardedDecision:
    """The answer to a try that may not go ahead."""
    if math.isinf(wait):
        reason = "Locked after too many failures. An administrator has to unlock this person."
    else:
        reason = f"Too many tries. Wait {math.ceil(wait)} s and try again."
    return GuardedDecision(Outcome.REJECT, reason, cause=Cause.WAIT, wait=wait)


def spoiled(cause: Cause, modalities: str) -> GuardedDecision:
    """The answer to a try that holds a replay or a forgery."""
    reason = _REPLAY if cause == Cause.REPLAY else MISMATCH
    return GuardedDecision(Outcome.REJECT, reason, cause=cause, _spoiled_by=modalities)


def ask_for_more(decision: GuardedDecision, sources: list[str]) -> GuardedDecision:
    """The answer to a piece that leaves its try open. It tells nothing of why."""
    attempt, left = decision.attempt, decision.tries_left
    return GuardedDecision(Outcome.MORE, _MORE, needs=sources, attempt=attempt, tries_left=left)


def advised(decision: GuardedDecision, recordings: Sequence[Any]) -> GuardedDecision:
    """A rejection with advice that depends only on the kinds of recording that were sent."""
    if decision or decision.locked:
        return decision
    hints = [_TYPING if isinstance(one, Keystrokes) else _RECORDING for one in recordings]
    return replace(decision, _advice=" ".join([MISMATCH, *dict.fromkeys(hints or [_RECORDING])]))
