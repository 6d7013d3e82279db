"""What only the pipeline asks of a modality. A plug-in needs none of it.

Each function has a default that suits a plain sensor. A few built-in sensors and the fusions need
another answer, and give it through the attribute that the function names.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from biochord.arrays import Array, mean_of
from biochord.component import clone
from biochord.errors import UnusableError
from biochord.matching.base import Matcher, Values
from biochord.modalities.base import Modality


def sensors_of(modality: Modality) -> list[Modality]:
    """The modalities that read the recordings: this one, or a fusion's `member_sensors`."""
    return getattr(modality, "member_sensors", [modality])


def make_matcher(modality: Modality) -> Matcher:
    """A fresh, unfitted matcher: the default, or a copy of the one given.

    A wrapper that was given nothing to wrap, such as `BioHash()`, gets the default. Feature fusion
    has `on_joined_vectors`, for a given matcher that takes only rows of numbers.
    """
    if modality.matcher is None:
        return modality.default_matcher()
    if hasattr(modality, "on_joined_vectors") and modality.needs not in ("native", "embedding"):
        wrapped: Matcher = modality.on_joined_vectors(modality.matcher)
        return wrapped
    matcher = innermost = clone(modality.matcher)
    while isinstance(inner := getattr(innermost, "matcher", False), Matcher):
        innermost = inner
    if inner is None:
        innermost.set_params(matcher=modality.default_matcher())
    return matcher


def vectors_of(modality: Modality, values: Values) -> dict[str, Array]:
    """By block, a window's features as one vector: the modality's `vectors`, or `block_means`.

    The novelty score learns from these what is usual. NaN is unknown, and a block whose length
    varies is skipped.
    """
    return getattr(modality, "vectors", block_means)(values)


def block_means(values: Values) -> dict[str, Array]:
    """The mean row of each block of features."""
    if not isinstance(values, Mapping):
        return {"": mean_of(np.atleast_2d(values), 0)}
    return {
        f"{name}/{inner}": vector
        for name, block in values.items()
        for inner, vector in block_means(block).items()
    }


def why_junk(modality: Modality, recording: Any) -> str:
    """Why `screen_whole` refuses a whole recording whose windows are too short to show it."""
    try:
        if hasattr(modality, "screen_whole"):
            modality.screen_whole(recording)
    except UnusableError as error:
        return error.refusal
    return ""


def follow_earlier(modality: Modality, earlier: Modality) -> None:
    """In a refit, let `follow` keep an earlier model's layout, so that kept features serve on."""
    if hasattr(modality, "follow"):
        modality.follow(earlier)


def may_adapt(modality: Modality) -> bool:
    """Whether a store may keep the features of logins: unless a sensor's `adapts` is false."""
    return all(getattr(sensor, "adapts", True) for sensor in sensors_of(modality))


def may_pool(modality: Modality) -> bool:
    """Whether several windows' rows of features, joined, stand for one longer window: `pools`."""
    return bool(getattr(modality, "pools", False))


def least_enrolment(modality: Modality) -> float:
    """The seconds that make a reliable template: `least_enrolment`. By default, any will do."""
    return float(getattr(modality, "least_enrolment", 0.0))
