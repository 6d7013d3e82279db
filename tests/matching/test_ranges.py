"""Every numeric setting of a matcher or an extractor has a declared range."""

import inspect
import re
from typing import Literal

import numpy as np
import pytest

from biochord import state
from biochord.component import Count, Range, typed_ranges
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
        if re.search(r"\b(int|float)\b", str(parameter.annotation))
        and not re.search("Sequence|Mapping|tuple|list", str(parameter.annotation))
    ]
    assert len(numbers) > 25
    assert [(kind, name) for kind, name in numbers if name not in typed_ranges(kind)] == []


class Mine(WhitenedCosine):
    ranges = {"step": Range(0)}

    def __init__(self, step=1, count: Count | None = None, side: Literal["a", "b"] = "a", rank=2):
        super().__init__(rank=rank)
        self.step, self.count, self.side = step, count, side


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("step", -1, "a number of at least 0"),
        ("count", 1.5, "a whole number of at least 1, or None"),
        ("side", "c", "one of a, b"),
        ("rank", 0, "a whole number of at least 1, or None"),
    ],
)
def test_a_plug_in_is_held_to_its_table_its_types_and_its_base(name, value, allowed):
    Mine().fit(SAMPLES, PEOPLE)
    with pytest.raises(InputError, match=f"Mine: {name} must be {allowed}, got"):
        Mine(**{name: value}).fit(SAMPLES, PEOPLE)


@pytest.mark.parametrize("shrinkage", [5, 0, -1, np.nan, "auto"])
def test_a_setting_out_of_range_is_named_even_under_a_wrapper(shrinkage):
    with pytest.raises(InputError, match="WhitenedCosine: shrinkage must be a number above 0"):
        CohortNorm(WhitenedCosine(shrinkage=shrinkage)).fit(SAMPLES, PEOPLE)


@pytest.mark.parametrize("weights", [{"a": -1}, {"a": 0}, {"b": 1}])
def test_blocks_need_a_share_each(weights):
    with pytest.raises(InputError, match="each of a a share"):
        Blocks({"a": WhitenedCosine()}, weights=weights).fit([{"a": s} for s in SAMPLES], PEOPLE)
