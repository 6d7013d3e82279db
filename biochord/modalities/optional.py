"""The parts of a modality that most plug-ins leave as they are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.modalities.forgers import Forger, signal_cues
from biochord.modalities.troubles import Trouble, signal_troubles


class OptionalParts:
    """Troubles, forgery detection, simulation and landmarks, with the defaults of every `Modality`.

    Override any of them in a `Modality` subclass.
    """

    if TYPE_CHECKING:
        name: ClassVar[str]
        continuous: ClassVar[bool]

        def conform(self, recording: Any) -> Any: ...

    def troubles(self) -> Sequence[Trouble]:
        """What can happen to its recordings. `fit` learns the ordinary ones; `stress` tries all.

        By default, those that any continuous signal may meet.
        """
        return signal_troubles() if self.continuous else ()

    def forgers(self) -> Sequence[Forger]:
        """How a stolen recording can be made into a new one. `fit` learns to detect these.

        None by default. For a noise-like signal, give `signal_forgers()`.
        """
        return ()

    def cues(self, recording: Any) -> Array:
        """What sets a window apart from forgeries, as a vector that is equally long for all.

        By default, how far a signal is from steady Gaussian noise.
        """
        return signal_cues(self.conform(recording))

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Any:
        """A made-up recording: lasting traits come from `person`, all else from `session`."""
        raise InputError(f"The {self.name} modality has no simulator.")

    def is_real(self, recording: Any) -> bool:
        """Whether `simulate` cannot have made this recording. False if that is not plain."""
        return False

    def landmarks(self, recording: Any) -> dict[str, Array]:
        """Times in seconds of what was detected, by kind, such as `{"beats": ...}`, for plots."""
        return {}
