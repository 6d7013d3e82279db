"""Cepstra of speech: MFCC frames, and the covariance of linear-frequency cepstra."""

import numpy as np
from scipy.fft import dct

from biochord.arrays import Array
from biochord.modalities.voice.speech import FREQUENCIES, RATE, Speech

_BAND_SPACING = 118
_FLOOR = 3e-7
_RIDGE = 0.2


def mfcc_frames(speech: Speech) -> Array:
    """20 MFCCs and their slopes for each frame of speech, less their mean (frames x 40)."""
    import librosa

    mel = librosa.feature.melspectrogram(S=speech.power.T, sr=RATE, n_mels=40, fmin=60, fmax=7600)
    cepstra = librosa.feature.mfcc(S=librosa.power_to_db(mel), n_mfcc=20).T
    frames = _with_slopes(cepstra)[speech.spoken]
    centred: Array = (frames - frames.mean(axis=0)).astype(np.float32)
    return centred


def cepstral_covariance(speech: Speech, highest: float, count: int) -> Array:
    """How the spectrum moves in speech, as log(C + 0.2 I) in a vector of count (2 count + 1).

    C is the covariance of `count` cepstra and their slopes, from evenly spaced bands up to
    `highest` Hz. A microphone or a gain adds a constant to cepstra, so C does not see it. The
    matrix logarithm makes plain distances suit covariances (Arsigny et al. 2006).
    """
    centres = np.arange(40 + _BAND_SPACING, highest - _BAND_SPACING, _BAND_SPACING)
    triangles = np.maximum(1 - np.abs(FREQUENCIES[:, None] - centres) / _BAND_SPACING, 0)
    energy = speech.power @ triangles.astype(np.float32)
    logs = np.log(energy / energy[speech.spoken].mean() + _FLOOR)
    # Higher cepstra vary less; this lifter gives all a variance near 1.
    cepstra = dct(logs, norm="ortho")[:, :count] * (np.arange(1, count + 1) / 30) ** 0.7
    variances, axes = np.linalg.eigh(np.cov(_with_slopes(cepstra)[speech.spoken].T))
    logarithm = axes * np.log(variances + _RIDGE) @ axes.T
    # Each term off the diagonal stands for two.
    weighted = logarithm * np.sqrt(2 - np.eye(2 * count))
    vector: Array = weighted[np.triu_indices(2 * count)].astype(np.float32)
    return vector


def _with_slopes(cepstra: Array) -> Array:
    padded = np.pad(cepstra, ((2, 2), (0, 0)), mode="edge")
    return np.hstack([cepstra, padded[4:] - padded[:-4]])
