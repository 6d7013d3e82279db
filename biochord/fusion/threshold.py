"""A threshold that holds its FAR on people who were not there when it was set."""

import math

import numpy as np

from biochord.arrays import Array
from biochord.errors import InputError
from biochord.metrics.curves import just_above

LEAST_PEOPLE = 5
"""Cross-fitting needs some people to fit on, and two others to compare."""

# The tail is modelled from this many times the share of scores that may be accepted.
_TAIL_REACH = 8
_LEAST_TAIL = 8
# With this many impostor scores above the threshold, the scores themselves bound the model.
_ENOUGH_SEEN = 3


def people_needed(far: float) -> int:
    """The fewest background people whose n (n - 1) ordered pairs can show this FAR.

    Examples:
        >>> [people_needed(far) for far in (0.01, 0.001, 0.0001)]
        [11, 33, 101]
    """
    if isinstance(far, bool) or not isinstance(far, int | float | np.floating) or not 0 < far < 1:
        raise InputError(f"far must be a fraction between 0 and 1 (0.01 is 1%), got {far!r}.")
    return max(math.ceil((1 + math.sqrt(1 + 4 / max(far, 1e-300))) / 2 - 1e-9), LEAST_PEOPLE)


def check_support(far: float, people: int, described: str = "background people") -> None:
    """Refuse a FAR that so few people cannot show."""
    if people < (needed := people_needed(far)):
        lowest = 1 / max(people * (people - 1), 1)
        support = f", which supports a FAR down to {lowest:.2g}" if people >= LEAST_PEOPLE else ""
        raise InputError(
            f"A FAR of {far:g} needs at least {needed} {described}; got {people}{support}."
        )


def safe_threshold(impostor: Array, far: float, people: int, pairs: int) -> float:
    """The threshold for a FAR, with a margin for the small number of people.

    It aims at far / (1 + e), where e grows with the error of a FAR measured on
    this many people and ordered pairs. It is the higher of two estimates: the scores' own
    quantile, and that of an exponential tail, which can see past the highest score.
    """
    best_first = np.sort(impostor[np.isfinite(impostor)])[::-1]
    count = len(best_first)
    sparse = 1 / (far * pairs)
    allowed = count * far / (1 + max(math.sqrt(sparse + 2 / people) / 2, min(sparse, 1)))
    tail = min(max(round(_TAIL_REACH * allowed), _LEAST_TAIL), count // 2)
    quantile = float(best_first[int(allowed)])
    if tail <= allowed:
        return just_above(quantile)
    excess = float(np.mean(best_first[:tail] - best_first[tail]))
    modelled = best_first[tail] + excess * math.log(tail / allowed)
    if allowed >= _ENOUGH_SEEN:
        # Bounded scores, such as cosines, have no long tail: the model would pass their limit.
        modelled = min(modelled, best_first[int(allowed / 2)])
    return just_above(max(quantile, modelled))
