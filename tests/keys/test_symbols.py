import numpy as np
import pytest
from scipy.stats import norm

from biochord.keys.schemes import BCH, REED_SOLOMON
from biochord.keys.symbols import (
    _CANDIDATES_EACH,
    choose_rows,
    critical_ratios,
    plan_rows,
    quantise,
    read_rows,
)
from biochord.matching.tokens import Projection, repeatable_tokens


def test_equiprobable_levels_are_cut_at_the_normal_quartiles():
    values = np.random.default_rng(0).normal(size=40_000)
    symbols = quantise(7 * values, [10_000] * 4)
    assert np.mean(symbols == np.digitize(values, norm.ppf([0.25, 0.5, 0.75]))) > 0.99


def test_the_critical_ratio_is_that_of_a_gaussian_channel():
    assert np.median(critical_ratios([128, 127], 30)) == pytest.approx(norm.isf(31 / 255), rel=0.03)


@pytest.mark.parametrize("gain", [0.8, 3, 8])
@repeatable_tokens()
def test_the_gain_sets_the_share_of_wrong_bits(gain):
    counts, rng = [128, 127], np.random.default_rng(0)
    repeats, amplitude = plan_rows(gain, 255)
    projection = Projection(b"token", 300, _CANDIDATES_EACH * 255 * repeats)
    enrolled, *others = np.linalg.qr(rng.normal(size=(300, 41)))[0].T
    values = projection.apply(enrolled)
    rows = choose_rows(values, counts, repeats, amplitude)
    # At this cosine the signal equals the noise.
    probes = (enrolled + gain * np.array(others)) / np.hypot(1, gain)
    wrong = read_rows(projection.apply(probes), rows, counts) != quantise(values[:255], counts)
    assert wrong.mean() == pytest.approx(norm.sf(1), abs=0.02)
    assert len(np.unique(rows)) == rows.size


def test_the_rows_stay_bounded_for_any_gain():
    assert plan_rows(1e6, 255) == (128, 1.5)


def test_bch_corrects_thirty_errors_and_no_more():
    word = BCH.random_word()
    assert np.array_equal(BCH.correct(word ^ (np.arange(255) < 30)), word)
    # All in the parity bits: the message looks right, yet decoding has failed.
    assert not np.array_equal(BCH.correct(word ^ (np.arange(255) >= 255 - 31)), word)


def test_the_vault_points_lie_on_a_polynomial_of_twelve_coefficients():
    word = REED_SOLOMON.random_word()
    known = np.arange(127) % 11 == 0
    assert known.sum() == 12
    assert np.array_equal(REED_SOLOMON.correct(word * known, erased=~known), word)
