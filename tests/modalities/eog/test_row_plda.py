import numpy as np
import pytest

from biochord.errors import InputError
from biochord.modalities.eog.matcher import RowPLDA


def rows(centre, count, seed):
    return centre + np.random.default_rng(seed).normal(0, 0.5, (count, 10))


@pytest.fixture(scope="module")
def matcher():
    centres = np.random.default_rng(0).normal(size=(60, 10))
    samples = [rows(centre, 8, seed) for seed, centre in enumerate(centres, 1)]
    return RowPLDA().fit(samples, [str(person) for person in range(60)])


def test_recovers_the_ratio_of_the_variances(matcher):
    # People vary by 1 and rows by 0.25.
    assert matcher.between_.mean() == pytest.approx(4, rel=0.35)


def test_more_rows_are_more_evidence_either_way(matcher):
    alice, bob = np.random.default_rng(100).normal(size=(2, 10))
    template = [matcher.enroll([rows(alice, 20, 101)])]
    probes = [np.tile(centre, (count, 1)) for centre in (alice, bob) for count in (1, 10)]
    one, many, one_other, many_other = matcher.compare(template, probes).ravel()
    assert many > one > 0 > one_other > many_other


def test_an_odd_row_hardly_moves_the_score(matcher):
    alice = np.random.default_rng(100).normal(size=10)
    template, clean = [matcher.enroll([rows(alice, 20, 101)])], rows(alice, 4, 102)
    scores = matcher.compare(template, [clean, np.vstack([clean, np.full(10, 1e6)])]).ravel()
    assert scores[1] == pytest.approx(scores[0], rel=0.1)


def test_refuses_a_background_without_repeats():
    with pytest.raises(InputError, match="several blinks"):
        RowPLDA().fit(list(np.eye(3)), ["a", "b", "c"])
