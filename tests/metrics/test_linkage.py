import numpy as np
import pytest

from biochord import metrics


def test_alike_scores_stay_at_the_baseline():
    result = metrics.unlinkability(*np.random.default_rng(0).normal(size=(2, 400)))
    assert result.baseline > 0
    assert result.d_sys == pytest.approx(result.baseline, abs=0.04)


def test_half_overlapping_uniform_scores_give_a_half():
    mated, non_mated = np.random.default_rng(0).random((2, 4000))
    assert metrics.unlinkability(mated + 0.5, non_mated).d_sys == pytest.approx(0.5, abs=0.05)
