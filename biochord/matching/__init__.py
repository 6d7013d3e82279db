"""Matchers: from plain arrays of features to templates and scores."""

from biochord.matching.base import Matcher, VectorMatcher
from biochord.matching.blocks import Blocks
from biochord.matching.whitening import WhitenedCosine

__all__ = ["Blocks", "Matcher", "VectorMatcher", "WhitenedCosine"]
