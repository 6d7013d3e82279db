import numpy as np
import pytest

from biochord import metrics
from biochord.errors import InputError


def test_rates_worked_by_hand():
    result = metrics.rates([3, 2, 1, np.nan], [2, 0, 0, 0, np.inf], threshold=2)
    assert (result.fmr, result.far, result.fnmr, result.frr) == (1 / 4, 1 / 5, 1 / 3, 2 / 4)
    assert result.hter == pytest.approx(0.35)


@pytest.mark.parametrize("far", [0, 0.01, 0.29, 1])
@pytest.mark.parametrize("decimals", [0, 8])
def test_threshold_holds_the_far_at_the_lowest_frr(far, decimals):
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(2, 1, 50).round(decimals), rng.normal(size=100).round(decimals)
    threshold = metrics.threshold_at_far(impostor, far, genuine)
    assert np.isfinite(threshold)
    assert np.mean(impostor >= threshold) <= far
    allowed = [t for t in [*genuine, np.inf] if np.mean(impostor >= t) <= far]
    assert metrics.frr_at_far(genuine, impostor, far) == np.mean(genuine < min(allowed))


def test_refuses_a_far_in_percent():
    with pytest.raises(InputError, match="fraction"):
        metrics.frr_at_far([1], [0], 5)


@pytest.mark.parametrize(
    ("name", "threshold", "fmr", "fnmr"),
    [
        ("dev-1", -8.025286e-03, 31 / 495, 28 / 451),
        ("test-1", -8.025286e-03, 27 / 479, 29 / 473),
        ("dev-2", 1.652567e-02, 23 / 501, 20 / 446),
        ("test-2", 1.652567e-02, 16 / 480, 33 / 471),
    ],
)
def test_bobs_stored_report(data, name, threshold, fmr, fnmr):
    labels, scores = np.loadtxt(data / f"score-files/bob.measure/{name}.txt").T
    result = metrics.rates(scores[labels == 1], scores[labels == -1], threshold)
    assert (result.fmr, result.fnmr) == (fmr, fnmr)
