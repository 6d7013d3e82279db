"""The usual speaker verification without a pretrained model."""

from biochord.matching.gmm import GMMUBM
from biochord.modalities.base import Modality
from biochord.modalities.voice import Voice

PEERS: dict[str, Modality] = {"GMM-UBM on MFCCs": Voice(features="mfcc", matcher=GMMUBM())}
