"""What signal-level and feature-level fusion share: they are modalities with several members."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from biochord.component import clone
from biochord.decision import Cause, Refusal
from biochord.errors import InputError, UnusableError
from biochord.modalities.base import Features, Modality
from biochord.modalities.hooks import sensors_of
from biochord.modalities.plugins import ModalitySpec, by_label
from biochord.signals import Sample


class JointModality(Modality):
    """A modality whose recording is a sample for its members. Each member keeps its gate."""

    members: ModalitySpec | None

    @property
    def parts(self) -> dict[str, Modality]:
        """The members by label."""
        if hasattr(self, "members_"):
            return self.members_
        if self.members is None:
            raise InputError(f"Give {type(self).__name__} its members, or pass it as fusion=.")
        return by_label(self.members)

    @property
    def continuous(self) -> bool:  # type: ignore[override]
        """Whether any member is cut into windows."""
        return any(member.continuous for member in self.parts.values())

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s for member in self.parts.values() for s in member.sources))

    @property
    def member_sensors(self) -> list[Modality]:
        """The modalities that read the recordings, at any depth of fusion."""
        return [sensor for member in self.parts.values() for sensor in sensors_of(member)]

    def with_members(self, modalities: Mapping[str, Modality]) -> Self:
        """An unfitted copy, which joins these modalities unless it has members of its own."""
        copy: Self = clone(self)
        return copy if copy.members else copy.set_params(members=modalities)

    def take(self, sample: Sample) -> Sample:
        return {source: sample[source] for source in self.sources}

    def configure(self, recordings: Sequence[Sample]) -> Self:
        self.members_: dict[str, Modality] = {
            label: member.configure([member.take(sample) for sample in recordings])
            for label, member in self.parts.items()
        }
        return self

    def extract(self, recording: Sample) -> Features:
        found = {label: m.observe(m.take(recording)) for label, m in self.parts.items()}
        joined = self.join(found, recording)
        if isinstance(joined, str):
            raise UnusableError(joined)
        return joined

    def join(self, found: Mapping[str, Features | str], window: Sample) -> Features | str:
        """One window's features from its members', or the reason why one of them is unusable."""
        usable = {label: seen for label, seen in found.items() if isinstance(seen, Features)}
        if len(usable) < len(found):
            refused = {label: Refusal(why) for label, why in found.items() if isinstance(why, str)}
            causes = [why.cause for why in refused.values()]
            advice = " ".join(f"{label}: {why}" for label, why in refused.items())
            return Refusal(advice, Cause.FORGERY if Cause.FORGERY in causes else causes[0])
        joined = self.merge(usable, window)
        if isinstance(joined, str):
            return joined
        quality = min(seen.quality for seen in usable.values())
        conditions = np.hstack([seen.conditions for seen in usable.values()])
        cues = np.hstack([seen.cues for seen in usable.values()])
        return Features(joined.values, quality, conditions, cues)

    @abstractmethod
    def merge(self, found: Mapping[str, Features], window: Sample) -> Features | str:
        """The joint features of a window that passed every member's gate."""
