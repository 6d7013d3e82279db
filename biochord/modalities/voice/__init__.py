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

from biochord.modalities.voice.bands import WidestBand
from biochord.modalities.voice.modality import Voice

__all__ = ["Voice", "WidestBand"]
