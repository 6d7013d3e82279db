"""Every numeric setting of a matcher or an extractor has a declared range."""

import inspect

import numpy as np
import pytest

from biochord import state
from biochord.errors import InputError
from biochord.matching import Blocks, CohortNorm, Matcher, WhitenedCosine
from biochord.modalities.eeg.measures import RowExtractor

SAMPLES, PEOPLE = list(np.random.default_rng(0).normal(size=(8, 3))), list("aabbccdd")


def test_no_number_goes_unchecked():
    kinds = [state.find_part(tag) for tag, place in state.PLACES.items() if "fusion" not in place]
    numbers = [
        (kind, name)
        for kind in kinds
        if issubclass(kind, Matcher | RowExtractor)
        for name, parameter in inspect.signature(kind).parameters.items()
        if parameter.annotation in (int, float, int | None, float | None)
    ]
    assert len(numbers) > 25
    assert [(kind, name) for kind, name in numbers if name not in kind.ranges] == []


@pytest.mark.parametrize("shrinkage", [5, 0, -1, np.nan, "auto"])
def test_a_setting_out_of_range_is_named_even_under_a_wrapper(shrinkage):
    with pytest.raises(InputError, match="WhitenedCosine: shrinkage must be a number above 0"):
        CohortNorm(WhitenedCosine(shrinkage=shrinkage)).fit(SAMPLES, PEOPLE)


@pytest.mark.parametrize("weights", [{"a": -1}, {"a": 0}, {"b": 1}])
def test_blocks_need_a_share_each(weights):
    with pytest.raises(InputError, match="each of a a share"):
        Blocks({"a": WhitenedCosine()}, weights=weights).fit([{"a": s} for s in SAMPLES], PEOPLE)
