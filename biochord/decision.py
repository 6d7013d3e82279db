"""What `verify` and `identify` answer."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import pandas as pd


class Outcome(StrEnum):
    """The answers. Each compares equal to its name in lower case."""

    ACCEPT = "accept"
    REJECT = "reject"
    UNUSABLE = "unusable"
    MORE = "more"
    """Only from a store, to a try that may be continued."""

    def __repr__(self) -> str:
        return repr(self.value)


class Cause(StrEnum):
    """Why a claim was not accepted. It is for the operator: never show it to the claimant."""

    MISMATCH = "mismatch"
    """The score is too low."""
    CONDITIONS = "conditions"
    """The way it was recorded makes strangers score higher, so the score was not enough."""
    TOO_LITTLE = "too little"
    """The recording is too short."""
    UNUSABLE = "unusable"
    """The recording is missing, or failed a quality gate."""
    FORGERY = "forgery"
    """The recording was made by a machine."""
    REPLAY = "replay"
    """The recording was presented before."""
    WAIT = "wait"
    """There were too many tries, so this one was not scored."""

    @property
    def code(self) -> int:
        """The number that stands for it in arrays, where 0 is no cause."""
        return _CAUSES.index(self)

    @staticmethod
    def of(code: int) -> "Cause | None":
        """The cause with this `code`."""
        return _CAUSES[code]

    def __repr__(self) -> str:
        return repr(self.value)


_CAUSES = (None, *Cause)


class Refusal(str):
    """What to tell the person whose recording cannot be used. It is text, with a `cause`."""

    cause: Cause

    def __new__(cls, advice: str, cause: Cause | None = None) -> Self:
        refusal = super().__new__(cls, advice)
        refusal.cause = cause or getattr(advice, "cause", Cause.UNUSABLE)
        return refusal


@dataclass(frozen=True)
class Evidence:
    """One modality's part in a decision.

    Attributes:
        score: Its matcher's score; NaN if there is none.
        threshold: What this modality alone would need, at the same FAR.
        quality: Of the recording, from 0 to 1; NaN if it was missing or unusable.
        share: Its weight in the fused score. The shares of a decision sum to 1.
        reason: Why there is no score; empty if there is one.
        cause: Why this modality alone would not accept; None if it would.
    """

    score: float
    threshold: float
    quality: float
    share: float
    reason: str = ""
    cause: Cause | None = None


@dataclass(frozen=True)
class Decision:
    """The answer to one claim. It is true only when accepted.

    Attributes:
        outcome: "accept", "reject" or "unusable".
        reason: Why, in words that the person can act on.
        score: The fused score; NaN when unusable. Never show it to the claimant.
        threshold: The least score that is accepted.
        llr: The calibrated natural-log likelihood ratio of a true claim.
        evidence: Each modality's part, by label.
        needs: The sensors to record (again) when the outcome is "unusable".
        cause: Why it was not accepted; None if it was. Never show that to the claimant either.
    """

    outcome: Outcome
    reason: str
    score: float = math.nan
    threshold: float = math.nan
    llr: float = math.nan
    evidence: dict[str, Evidence] = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)
    cause: Cause | None = field(default=None, kw_only=True)

    @property
    def forged(self) -> bool:
        """Whether it was rejected as a forgery."""
        return self.cause == Cause.FORGERY

    @property
    def failed(self) -> list[str]:
        """The modalities that the `cause` applies to."""
        return [label for label, e in self.evidence.items() if e.cause and e.cause == self.cause]

    @property
    def accepted(self) -> bool:
        """Whether the outcome is "accept"."""
        return self.outcome == Outcome.ACCEPT

    def __bool__(self) -> bool:
        return self.accepted

    def __repr__(self) -> str:
        scored = math.isfinite(self.score)
        summary = f"score {self.score:.3g}, threshold {self.threshold:.3g}. " if scored else ""
        width = max(map(len, self.evidence), default=0)
        parts = [
            f"\n  {label:<{width}}  score {e.score:.3g}, quality {e.quality:.2f}, "
            f"share {e.share:.0%}"
            for label, e in self.evidence.items()
            if math.isfinite(e.score)
        ]
        return f"{self.outcome}: {summary}{self.reason}{''.join(parts)}"


@dataclass(frozen=True)
class Identification:
    """A ranking of the enrolled people. It is no decision: someone comes first for a stranger too.

    Attributes:
        scores: Person to fused score, best first and NaN last. Empty for an unusable sample.
        reason: Why the sample is unusable; empty if it is not.
    """

    scores: "pd.Series"
    reason: str = ""

    @property
    def best(self) -> str | None:
        """The most alike person; None if nobody could be scored."""
        return str(self.scores.index[0]) if len(self.scores) else None

    def __bool__(self) -> bool:
        raise TypeError("An identification only ranks people. Use verify to let someone in.")

    def __repr__(self) -> str:
        return f"unusable: {self.reason}" if self.reason else self.scores.head().to_string()
