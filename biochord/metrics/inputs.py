"""Checks on the arrays that the metrics take."""

import math

import numpy as np
from numpy.typing import ArrayLike

from biochord.arrays import Array
from biochord.errors import InputError


def as_scores(values: ArrayLike, kind: str) -> Array:
    """A flat float array with at least one trial; `kind` names it in messages."""
    try:
        scores = np.asarray(values, dtype=np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"The {kind} scores must be numbers: {error}") from error
    if not len(scores):
        raise InputError(f"There are no {kind} scores to take an error rate from.")
    return scores


def both_classes(
    genuine: ArrayLike, impostor: ArrayLike, *, compared_only: bool = False
) -> tuple[Array, Array]:
    """The genuine and impostor scores, optionally without the trials that have none."""
    mated, others = as_scores(genuine, "genuine"), as_scores(impostor, "impostor")
    return both_classes(finite(mated), finite(others)) if compared_only else (mated, others)


def finite(scores: Array) -> Array:
    """The scores of the trials that were compared."""
    return scores[np.isfinite(scores)]


def number_ids(ids: ArrayLike, trials: int, kind: str) -> tuple[Array, Array]:
    """The distinct ids as text, and each trial's index into them."""
    import pandas as pd

    # Hashing is many times faster than sorting text, and free for a categorical column.
    column = ids if isinstance(ids, pd.Series | pd.Categorical) else np.asarray(ids).ravel()
    index, distinct = pd.factorize(column)
    if len(index) != trials:
        raise InputError(f"Got {trials} trials, but {len(index)} {kind} ids.")
    if index.min() < 0:
        raise InputError(f"Trial {np.argmin(index)} has no {kind} id.")
    return np.asarray(distinct).astype(str), index


def as_trials(values: ArrayLike, claimed: ArrayLike, actual: ArrayLike) -> tuple[Array, ...]:
    """The trials' values, the sorted ids, and each claimed and actual person's index into those."""
    scores = as_scores(values, "trial")
    targets, target = number_ids(claimed, len(scores), "claimed")
    sources, source = number_ids(actual, len(scores), "actual")
    people = np.union1d(targets, sources)
    target, source = people.searchsorted(targets)[target], people.searchsorted(sources)[source]
    return scores, people, target, source


def check_fraction(value: float, name: str) -> None:
    """Refuse a rate outside 0 to 1, which was probably given in percent."""
    if not 0 <= value <= 1:
        raise InputError(f"{name} must be a fraction from 0 to 1 (0.01 is 1%), got {value!r}.")


def checked_threshold(threshold: float) -> float:
    """The threshold, unless it is NaN."""
    if math.isnan(threshold):
        raise InputError("The threshold is NaN.")
    return threshold


def passed(scores: Array, threshold: float) -> Array:
    """Whether each trial is accepted."""
    return np.isfinite(scores) & (scores >= checked_threshold(threshold))
