"""Cohorts: from manifests, from public data sets, and simulated."""

from biochord.datasets.cohort import Cohort, Entry

__all__ = ["Cohort", "Entry"]
