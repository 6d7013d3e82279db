"""Cohorts: from manifests, from public data sets, and simulated."""

from biochord.datasets.cohort import Cohort, Entry
from biochord.datasets.score_files import read_scores
from biochord.datasets.simulation import simulated

__all__ = ["Cohort", "Entry", "read_scores", "simulated"]
