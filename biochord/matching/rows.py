"""Gathering, thinning and scaling the feature rows that matchers keep."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from biochord.arrays import Array
from biochord.matching.base import Ids, Samples, as_rows

Item = TypeVar("Item")


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """At most this many items, evenly spaced, in their order."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(len(items), most)).astype(int)]


def group_by_person(samples: Sequence[Item], people: Ids) -> list[list[Item]]:
    """Each person's samples, with the people in order of appearance."""
    groups: dict[str, list[Item]] = {}
    for sample, person in zip(samples, people, strict=True):
        groups.setdefault(person, []).append(sample)
    return list(groups.values())


def labelled_rows(samples: Samples, people: Ids) -> tuple[Array, Array]:
    """All samples' rows in one array, and each row's person as a number from 0 up."""
    rows, counts = join_probes(samples)
    return rows, np.unique(people, return_inverse=True)[1].repeat(counts)


def stack_rows(samples: Samples, most: int) -> Array:
    """The samples' rows as one array, thinned evenly to at most this many."""
    return np.array(evenly([row for sample in samples for row in as_rows(sample)], most))


def feature_scale(rows: Array) -> Array:
    """Each feature's spread; infinite for one that never varied, so that it drops out."""
    spread = rows.std(axis=0, dtype=np.float64)
    return np.where(spread > 1e-9 * np.abs(rows).max(axis=0), spread, np.inf)


def join_probes(probes: Samples) -> tuple[Array, Array]:
    """All probes' rows in one array, and how many belong to each probe."""
    blocks = [as_rows(probe) for probe in probes]
    return np.concatenate(blocks), np.array([len(block) for block in blocks])


def mean_per_probe(row_scores: Array, counts: Array) -> Array:
    """From scores of the joined rows x templates to probes x templates."""
    return np.add.reduceat(row_scores, counts.cumsum() - counts) / counts[:, None]
