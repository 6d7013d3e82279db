"""Speaker verification, whatever is said.

The default method has five steps:

1. Speech is found by its level above the recording's own noise.
2. The features are the logarithm of the covariance of its cepstra and their slopes. A microphone's
   response or a gain adds a constant to cepstra, so the covariance does not see it.
3. They are taken on three bands: up to 3.7 kHz (a telephone), 6.9 kHz (MP3 and calling software)
   and 7.7 kHz.
4. The matcher, `WidestBand`, scores a whitened cosine with S-norm on the widest band that both
   recordings fill.
5. The covariance does not see the pitch either. So five quantiles of its logarithm are scored by
   `PLDA`, and added with a weight of 0.05. They stay out of the vectors of `embed`.

With a `GMMUBM` or `HMM` as the matcher, the features are frames of 20 MFCCs and their slopes from
librosa, less their mean. `features="mfcc"` asks for them with any other matcher. Both matchers
adapt a model of the background to each person by MAP, and score the log-likelihood ratio per frame.
The HMM also learns which sound follows which. They are slower and less accurate than the default.
librosa compiles for some seconds on its first use.

An `encoder` sees only recordings that passed the gate. The cosine of CAM++ is the whole score. That
of any other, with S-norm, gives 70% of it, and the covariances give the rest. WeSpeaker's layout
has 80 Kaldi filterbanks in, and a vector out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array, true_runs, unit_length
from biochord.errors import InputError
from biochord.matching.base import Matcher, Values
from biochord.matching.blocks import BlockScores, block
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.gmm import GMMUBM
from biochord.matching.plda import PLDA
from biochord.matching.whitening import WhitenedCosine
from biochord.modalities.base import Features, Modality
from biochord.modalities.forgers import Forger
from biochord.modalities.hooks import block_means
from biochord.modalities.troubles import Trouble
from biochord.modalities.voice.bands import BandsAndPitch, WidestBand, band_covariances, mfcc_frames
from biochord.modalities.voice.encoders import CamPlusPlus, WeSpeaker
from biochord.modalities.voice.forgers import FORGERS, speech_cues
from biochord.modalities.voice.simulation import TROUBLES, simulate_speech
from biochord.modalities.voice.speech import HOP, RATE, Speech, find_speech
from biochord.signals import Signal

__all__ = ["Voice", "WidestBand"]

# Speech this far above its noise has a quality of 1.
_CLEAN_CONTRAST_DB = 35
_PITCH_QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
# The pitch score's weight and least value. Both are small, since a mood or a cold can move one
# person's pitch by half an octave.
_PITCH_WEIGHT, _PITCH_FLOOR = 0.05, -3.0


class Voice(Modality):
    """Recognises people by their voice, whatever they say. Takes any rate, mono or stereo.

    Args:
        features: "covariance" of cepstra, or "mfcc" frames, whose default matcher is `GMMUBM`.
            If left out: "mfcc" if `matcher` needs frames, as `GMMUBM` does, and else "covariance".
            Or a function from a mono `Signal` at 16 kHz, which has passed the gate, to features.
        encoder: A pretrained speaker encoder. "cam++" is the most accurate, and gives the whole
            score. Any other gives 70% of it: the path of an ONNX file in WeSpeaker's layout, or a
            function from mono float32 samples at 16 kHz to one embedding. To keep a function in a
            store, mark it `@biochord.storable`.
        source: The key of the sample to read; "voice" by default.
        matcher: Replaces the default matcher, which alone also reads the pitch.

    Examples:
        >>> rng = np.random.default_rng
        >>> speech = Voice().simulate(rng(0), rng(1), seconds=3)
        >>> Voice().extract(speech).values["wide"].shape
        (1176,)
    """

    name = "voice"
    continuous = False
    bandwidth = 7700
    least_enrolment = 5.0  # Seconds of speech: two short sentences.
    simulate = staticmethod(simulate_speech)

    covariances_: Callable[[Speech], Values] | None = None
    """Set only in a model of format 1, whose matcher reads other features."""
    revision_ = 1
    """Which default method was fitted: 1 scores the covariances alone, and 2 adds the pitch."""

    def __init__(
        self,
        *,
        features: Literal["covariance", "mfcc"] | Callable[[Signal], Any] | None = None,
        encoder: Callable[[Array], ArrayLike] | CamPlusPlus | str | PathLike[str] | None = None,
        source: str | None = None,
        matcher: Matcher | None = None,
    ) -> None:
        super().__init__(source=source, matcher=matcher)
        self.features = features
        if isinstance(encoder, str) and encoder.lower() == "cam++":
            encoder = CamPlusPlus()
        self.encoder = WeSpeaker(encoder) if isinstance(encoder, str | PathLike) else encoder

    def configure(self, recordings: Sequence[Signal]) -> Self:
        self.revision_ = 2
        return self

    def follow(self, earlier: Self) -> None:
        if earlier.revision_ == 1:
            del self.revision_

    def extract(self, recording: Signal) -> Features:
        if not isinstance(recording, Signal):
            raise InputError(
                f"{self.sources[0]} must be a Signal, got {type(recording).__name__}. "
                "Use bc.read(path), or Signal(samples, rate=...)."
            )
        speech = find_speech(recording)
        quality = min(speech.contrast / _CLEAN_CONTRAST_DB, 1)
        # The speech is at hand, so the cues cost little here. A subclass may have others.
        cues = speech_cues(speech) if type(self).cues is Voice.cues else np.empty(0)
        found = self._values(speech)
        found = found if isinstance(found, Features) else Features(found, quality)
        return replace(found, cues=cues, amount=float(speech.spoken.sum()) * HOP / RATE)

    def default_matcher(self) -> Matcher:
        if isinstance(self.encoder, CamPlusPlus):
            return WhitenedCosine(shrinkage=0.9, standardize=False)
        if self.encoder is not None:
            cosine = CohortNorm(WhitenedCosine(shrinkage=0.9, standardize=False))
            parts = {"encoder": cosine, "cepstra": WidestBand()}
            return BlockScores(parts, weights={"encoder": 0.7, "cepstra": 0.3})
        if callable(self.features):
            return WhitenedCosine()
        if self._takes_pitch:
            return BandsAndPitch(
                {"cepstra": WidestBand(), "pitch": PLDA()},
                weights={"cepstra": 1, "pitch": _PITCH_WEIGHT},
                floors={"pitch": _PITCH_FLOOR},
            )
        return GMMUBM() if self._takes_frames else WidestBand()

    def landmarks(self, recording: Signal) -> dict[str, Array]:
        runs = np.array(true_runs(find_speech(recording).spoken)) * HOP / RATE
        return {"speech starts": runs[:, 0], "speech ends": runs[:, 1]}

    def troubles(self) -> Sequence[Trouble]:
        return TROUBLES

    def forgers(self) -> Sequence[Forger]:
        return FORGERS

    def cues(self, recording: Signal) -> Array:
        return speech_cues(find_speech(recording))

    def conform(self, recording: Signal) -> Signal:
        return Signal(recording.data.mean(axis=0), recording.rate).resample(RATE)

    def vectors(self, values: Values) -> dict[str, Array]:
        if self._takes_pitch:
            # An unusual pitch is a trait of the speaker, and no sign of trouble.
            (values,) = block([values], "cepstra")
        return {name: vector for name, vector in block_means(values).items() if vector.any()}

    @property
    def pools(self) -> bool:
        """Whether several utterances' features may be scored as one, which a user's may not."""
        return not callable(self.features)

    def _values(self, speech: Speech) -> Any:
        frames = self._takes_frames
        if isinstance(self.encoder, CamPlusPlus):
            return self.encoder.embed(speech)
        if callable(self.features):
            return self.features(Signal(speech.audio, RATE))
        values = mfcc_frames(speech) if frames else (self.covariances_ or band_covariances)(speech)
        if self.encoder is not None:
            return {"encoder": _embedding(self.encoder, speech), "cepstra": values}
        if self._takes_pitch:
            pitch = np.quantile(np.log(speech.pitches), _PITCH_QUANTILES).astype(np.float32)
            return {"cepstra": values, "pitch": pitch}
        return values

    @property
    def _takes_pitch(self) -> bool:
        default = self.needs in ("native", "embedding") and self.encoder is None
        default = default and not callable(self.features)
        return default and not self._takes_frames and self.revision_ > 1

    @property
    def _takes_frames(self) -> bool:
        if not callable(self.features) and self.features not in (None, "covariance", "mfcc"):
            raise InputError(
                f"features must be one of covariance, mfcc or a function, got {self.features!r}."
            )
        known = callable(self.encoder) or isinstance(self.encoder, CamPlusPlus)
        if self.encoder is not None and (self.features or not known):
            raise InputError('encoder must be a function, a path or "cam++", without features.')
        return self.features == "mfcc" if self.features else self.needs == "frames"


def _embedding(encoder: Callable[[Array], ArrayLike], speech: Speech) -> Array:
    vector = np.squeeze(np.asarray(encoder(speech.audio), dtype=np.float32))
    if vector.ndim != 1:
        raise InputError(f"The encoder must return one vector, got shape {vector.shape}.")
    return unit_length(vector)
