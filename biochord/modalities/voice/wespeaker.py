"""Speaker models in WeSpeaker's ONNX layout: Kaldi's filterbanks in, one vector out."""

from functools import cache
from os import PathLike

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from biochord.arrays import Array
from biochord.component import Component
from biochord.matching.onnx import Onnx
from biochord.modalities.voice.speech import FRAME, FREQUENCIES, HOP, RATE, triangles

_BANDS, _LOWEST_HZ = 80, 20
_EMPHASIS = 0.97
_FULL_SCALE = 32768


class WeSpeaker(Component):
    """From samples at 16 kHz to a speaker's vector, for `Voice(encoder=...)`.

    Args:
        model: The ONNX file, whose input is 1 x frames x 80.
    """

    def __init__(self, model: str | PathLike[str] | Onnx) -> None:
        self.model = model if isinstance(model, Onnx) else Onnx(model)

    def __call__(self, audio: Array) -> Array:
        bands = filterbanks(audio)
        return self.model.run((bands - bands.mean(axis=0))[None])


def filterbanks(audio: Array) -> Array:
    """Frames x 80 log energies, as Kaldi's `fbank` with a Hamming window and no dither."""
    frames = sliding_window_view(audio * _FULL_SCALE, FRAME)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - _EMPHASIS * np.hstack([frames[:, :1], frames[:, :-1]])
    energy = np.abs(rfft(frames * np.hamming(FRAME), 512)) ** 2 @ _mel_filters()
    logs: Array = np.log(np.maximum(energy, np.finfo(np.float32).eps))
    return logs


@cache
def _mel_filters() -> Array:
    lowest, highest = np.log1p(np.array([_LOWEST_HZ, RATE / 2]) / 700)
    edges, step = np.linspace(lowest, highest, _BANDS + 2, retstep=True)
    return triangles(np.log1p(FREQUENCIES / 700), edges[1:-1], float(step))
