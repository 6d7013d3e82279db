"""Matchers: from plain arrays of features to templates and scores."""

from biochord.matching.base import Matcher, VectorMatcher
from biochord.matching.biohash import BioHash
from biochord.matching.block_scores import BlockScores
from biochord.matching.blocks import Blocks
from biochord.matching.classifiers import Classifier, OneClass
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.discriminants import CSP, HDCA
from biochord.matching.distances import Distance, NearestNeighbours
from biochord.matching.distinctive import Distinctive
from biochord.matching.gmm import GMMUBM
from biochord.matching.hmm import HMM
from biochord.matching.low_rank import LowRankBackground
from biochord.matching.plda import PLDA
from biochord.matching.reduction import BestBlocks, Reduced
from biochord.matching.similarity import SimilarityRemoval
from biochord.matching.whitening import WhitenedCosine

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
    "LowRankBackground",
    "Matcher",
    "NearestNeighbours",
    "OneClass",
    "Reduced",
    "SimilarityRemoval",
    "VectorMatcher",
    "WhitenedCosine",
]
