"""Voice with Resemblyzer's pretrained speaker encoder, beside the default.

Usage: python encoder.py MANIFEST
"""

import sys
from functools import cache

import numpy as np
from resemblyzer import VoiceEncoder, preprocess_wav

import biochord as bc
from biochord.modalities import Voice


@cache
def network() -> VoiceEncoder:
    return VoiceEncoder("cpu", verbose=False)


@bc.storable
def embed(audio: np.ndarray) -> np.ndarray:
    """256 numbers for mono speech at 16 kHz."""
    return network().embed_utterance(preprocess_wav(audio))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    people = bc.Cohort.from_manifest(sys.argv[1])
    for name, voice in {"default": Voice(), "Resemblyzer": Voice(encoder=embed)}.items():
        report = bc.evaluate(bc.Authenticator({"voice": voice}, far=0.01), people)
        rates = report.table.loc["voice"]
        print(f"{name}: EER {rates.eer:.2%}, FAR {rates.far:.2%}, FRR {rates.frr:.2%}", flush=True)
