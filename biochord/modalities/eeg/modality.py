"""The EEG modality."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from biochord.errors import UnusableError
from biochord.matching.base import Matcher
from biochord.matching.blocks import Blocks
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.base import Features, Modality
from biochord.modalities.eeg.gate import good_channels
from biochord.modalities.eeg.montage import conform, usual_layout
from biochord.modalities.eeg.parts import FeatureChoice, StepChoice, chosen_extractors, chosen_steps
from biochord.modalities.eeg.simulate import simulate_eeg
from biochord.signals import Signal


class EEG(Modality):
    """Recognises people by the spectra of their EEG and the coupling between its channels."""

    name = "eeg"

    def __init__(
        self,
        *,
        features: FeatureChoice | None = None,
        prepare: StepChoice = (),
        source: str | None = None,
        matcher: Matcher | None = None,
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.features = features
        self.prepare = prepare

    def configure(self, recordings: Sequence[Signal]) -> Self:
        self.channels_, self.rate_, self.unit_ = usual_layout(recordings)
        return self

    def clean(self, signal: Signal) -> Signal:
        """The signal in the configured layout, past the gate, with bad channels repaired."""
        if hasattr(self, "channels_"):
            signal = conform(signal, self.channels_, self.unit_).resample(self.rate_)
        if signal.duration < 0.49:
            raise UnusableError("EEG needs at least 0.5 s; record for longer.")
        good = good_channels(signal)
        if good.mean() < 0.5:
            raise UnusableError("Most EEG channels are flat or noise; check the electrodes.")
        data = np.nan_to_num(signal.data, posinf=0, neginf=0)
        data[~good] = data[good].mean(axis=0)
        return signal.replace(data=data)

    def extract(self, recording: Signal) -> Features:
        signal = self.clean(recording)
        for step in chosen_steps(self.prepare):
            signal = step(signal)
        extractors = chosen_extractors(self._choice())
        blocks = {name: extract(signal) for name, extract in extractors.items()}
        return Features(blocks if len(blocks) > 1 else blocks.popitem()[1])

    def default_matcher(self) -> Matcher:
        names = chosen_extractors(self._choice())
        return Blocks({n: WhitenedCosine() for n in names}) if len(names) > 1 else WhitenedCosine()

    def _choice(self) -> FeatureChoice:
        if self.features is not None:
            return self.features
        return ["spectrum", "plv"] if len(getattr(self, "channels_", ())) > 1 else "spectrum"

    def simulate(
        self, person: np.random.Generator, session: np.random.Generator, seconds: float
    ) -> Signal:
        return simulate_eeg(person, session, seconds)
