"""Pretrained speaker networks in ONNX: Kaldi's filterbanks in, one vector out."""

import hashlib
import math
import os
from collections.abc import Sequence
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft
from scipy.ndimage import uniform_filter1d

from biochord.arrays import Array, unit_length
from biochord.component import Component
from biochord.errors import InputError, ReadError, StoreError
from biochord.matching.base import Encoder, Values, as_rows
from biochord.matching.onnx import Onnx
from biochord.modalities.voice.speech import FRAME, FREQUENCIES, HOP, RATE, Speech, triangles

_BANDS, _LOWEST_HZ = 80, 20
_EMPHASIS = 0.97
_POVEY_WINDOW, _HAMMING_WINDOW = np.hanning(FRAME) ** 0.85, np.hamming(FRAME)
# WeSpeaker's networks learned from 16-bit samples, and CAM++ from samples within -1 to 1.
_FULL_SCALE = 32768

_REPOSITORY = "csukuangfj/speaker-embedding-models"
_REVISION = "0743f301363dec56491a490f6d6cbc9d67f9a3bf"
_FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
_SHA256 = "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2"
_HOW_TO_GET = (
    f"Save https://huggingface.co/{_REPOSITORY}/resolve/{_REVISION}/{_FILE} in a folder, and set "
    "BIOCHORD_MODELS to that folder. Without BIOCHORD_MODELS, biochord downloads it."
)
# CAM++'s answer to `_made_up_input`, scaled to signed bytes, and the least cosine with it.
_KNOWN_ANSWER = bytes.fromhex(
    "3ee70be6bff58e020621d44699edbab51fa10fdb54f1132e1bb03921f700162de4b9d7acaaf205a8"
    "12fd130518061800d8f6e6102dd9abd142be10a71ebc06c630d2ce1e6df0ee04d4faef10101310da"
    "062795140d2c1d23eae3ebf1812a22d8c31005a912f4e0324df1b5f10436fbc4579a0b014201f4eb"
    "1332c9ef01f1e8de17246bfcdf130f081fdcedf4e000eb1715dcdf05e558d8d320ebb71bf70efeb4"
    "1f344201191bec3740c907e8eabbddf2f200e4fd172603ed39bcd7f805deca2e"
)
_LEAST_AGREEMENT = 0.99
# CAM++ pools blocks of this many frames, and its exports differ on an incomplete block.
_BLOCK = 200
# The most frames in one run of the network (30 s), which bounds its memory.
_MOST_FRAMES = 3000


class CamPlusPlus(Encoder):
    """3D-Speaker's CAM++ (Wang et al. 2023; Apache-2.0), which `Voice(encoder="cam++")` uses.

    A model or store keeps only its name. The file comes from the folder that `BIOCHORD_MODELS`
    names, or else from Hugging Face, and has to give a known answer.
    """

    learns = False
    needs = "frames"

    def encode(self, samples: Sequence[Values]) -> Array:
        """Unit vectors of 192 numbers, from each sample's `filterbanks`."""
        network, vectors = self.network(), []
        for bands in map(as_rows, samples):
            parts = map(_whole_blocks, np.array_split(bands, math.ceil(len(bands) / _MOST_FRAMES)))
            found = [network.run((part - part.mean(axis=0))[None])[0] for part in parts]
            vectors.append(unit_length(np.array(found)).mean(axis=0))
        return unit_length(np.array(vectors))

    def embed(self, speech: Speech) -> Array:
        """One utterance's vector, whatever its level and its long silences."""
        audio = speech.audio / (2 * np.abs(speech.audio).max())
        vector: Array = self.encode([filterbanks(audio, _POVEY_WINDOW)[speech.around]])[0]
        return vector

    def network(self) -> Onnx:
        """The network, loaded once in a process. A `ReadError` says how to get it."""
        return _checked_network(os.environ.get("BIOCHORD_MODELS", ""))

    def restored(self) -> None:
        try:
            self.network()
        except ReadError as error:
            raise StoreError(f"This model recognises voices with CAM++. {error}") from error


class WeSpeaker(Component):
    """From samples at 16 kHz to a speaker's vector, by a file in WeSpeaker's layout.

    Args:
        model: The ONNX file, whose input is 1 x frames x 80.
    """

    def __init__(self, model: str | PathLike[str] | Onnx) -> None:
        self.model = model if isinstance(model, Onnx) else Onnx(model)

    def __call__(self, audio: Array) -> Array:
        bands = filterbanks(audio * _FULL_SCALE, _HAMMING_WINDOW)
        return self.model.run((bands - bands.mean(axis=0))[None])


def filterbanks(audio: Array, window: Array) -> Array:
    """Frames x 80 log energies, as Kaldi's `fbank` gives them with no dither."""
    frames = sliding_window_view(audio, FRAME)[::HOP]
    frames = frames - frames.mean(axis=1, keepdims=True)
    frames = frames - _EMPHASIS * np.hstack([frames[:, :1], frames[:, :-1]])
    energy = np.abs(rfft(frames * window, 512)) ** 2 @ _mel_filters()
    logs: Array = np.log(np.maximum(energy, np.finfo(np.float32).eps))
    return logs


@cache
def _mel_filters() -> Array:
    lowest, highest = np.log1p(np.array([_LOWEST_HZ, RATE / 2]) / 700)
    edges, step = np.linspace(lowest, highest, _BANDS + 2, retstep=True)
    return triangles(np.log1p(FREQUENCIES / 700), edges[1:-1], float(step))


def _whole_blocks(bands: Array) -> Array:
    """The frames less their quietest stretches (up to a fifth, and 1 s), or else repeated."""
    count = _BLOCK * math.ceil(max(0.8 * len(bands), len(bands) - _BLOCK / 2) / _BLOCK)
    loudest = np.argsort(-uniform_filter1d(np.exp(bands).sum(axis=1), 31), kind="stable")
    return np.resize(bands[np.sort(loudest[:count])], (count, _BANDS))


@cache
def _checked_network(folder: str) -> Onnx:
    path = Path(folder, _FILE) if folder else _download()
    try:
        network = Onnx(path)
        answer = network.run(_made_up_input()).ravel()
    except InputError as error:
        raise ReadError(f"{error} {_HOW_TO_GET}") from error
    known = unit_length(np.frombuffer(_KNOWN_ANSWER, np.int8).astype(float))
    if answer.shape != known.shape or not unit_length(answer) @ known >= _LEAST_AGREEMENT:
        raise ReadError(f"{path} is another network: it fails a known-answer test. {_HOW_TO_GET}")
    return network


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = Path(hf_hub_download(_REPOSITORY, _FILE, revision=_REVISION))
    # The hub's errors, and those of its HTTP library, have no common base.
    except Exception as error:
        raise ReadError(f"Cannot download CAM++ ({error}). {_HOW_TO_GET}") from error
    if hashlib.sha256(path.read_bytes()).hexdigest() != _SHA256:
        path.resolve().unlink()
        raise ReadError(f"The download of CAM++ had a wrong hash, and was deleted. {_HOW_TO_GET}")
    return path


def _made_up_input() -> Array:
    """400 frames of gliding, swelling ripples in noise, from no random generator."""
    frame, band = np.ogrid[: 2 * _BLOCK, :_BANDS]
    ripples = np.sin(band * (0.9 + 0.2 * np.sin(frame / 17)))
    noise = np.sin((frame * _BANDS + band) ** 2)
    bands: Array = ripples + 3 * np.sin(frame / 5 + band / 19) + noise
    return bands[None]
