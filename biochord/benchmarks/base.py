"""What a named benchmark gives back."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Figure:
    """One measured number, beside the peer method's from the same run.

    Attributes:
        label: What was measured, such as "ecg EER".
        value: A fraction, not a percentage.
        interval: Its 95% interval over people, if there is one.
        allowed: The range that `value` must lie in; CI fails outside it.
        peer: The peer method's name and its figure on the same trials.
    """

    label: str
    value: float
    interval: tuple[float, float] | None = None
    allowed: tuple[float, float] = (0.0, 1.0)
    peer: tuple[str, float] | None = None

    @property
    def holds(self) -> bool:
        """Whether the value lies in the allowed range."""
        return self.allowed[0] <= self.value <= self.allowed[1]


@dataclass(frozen=True)
class Result:
    """A benchmark's figures, and the trials of the default system for `scores.csv`."""

    figures: list[Figure]
    scores: pd.DataFrame
