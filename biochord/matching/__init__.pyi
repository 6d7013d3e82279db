from . import base as base
from .base import Encoder, Matcher, VectorMatcher
from .biohash import BioHash
from .blocks import Blocks, BlockScores
from .classifiers import Classifier, OneClass, SimilarityRemoval
from .cohort_norm import CohortNorm
from .discriminants import CSP, HDCA
from .distances import Distance, NearestNeighbours
from .distinctive import Distinctive
from .encoders import Encoded
from .gmm import GMMUBM, HMM
from .low_rank import LowRankBackground
from .onnx import Onnx
from .plda import PLDA
from .reduction import BestBlocks, Reduced
from .whitening import WhitenedCosine

__all__ = [
    "CSP",
    "GMMUBM",
    "HDCA",
    "HMM",
    "PLDA",
    "BestBlocks",
    "BioHash",
    "BlockScores",
    "Blocks",
    "Classifier",
    "CohortNorm",
    "Distance",
    "Distinctive",
    "Encoded",
    "Encoder",
    "LowRankBackground",
    "Matcher",
    "NearestNeighbours",
    "OneClass",
    "Onnx",
    "Reduced",
    "SimilarityRemoval",
    "VectorMatcher",
    "WhitenedCosine",
]
