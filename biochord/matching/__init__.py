"""Matchers: from plain arrays of features to templates and scores."""

from biochord.matching.base import Matcher, VectorMatcher
from biochord.matching.blocks import Blocks
from biochord.matching.classifiers import Classifier, OneClass
from biochord.matching.cohort_norm import CohortNorm
from biochord.matching.distances import Distance, NearestNeighbours
from biochord.matching.whitening import WhitenedCosine

__all__ = [
    "Blocks",
    "Classifier",
    "CohortNorm",
    "Distance",
    "Matcher",
    "NearestNeighbours",
    "OneClass",
    "VectorMatcher",
    "WhitenedCosine",
]
