import numpy as np
import pytest
from scipy.optimize import brentq
from sklearn.metrics import roc_curve

from biochord import metrics
from biochord.errors import InputError
from biochord.metrics.curves import crossing

NAN = np.nan


def scikit_learn_eer(genuine, impostor):
    labels = np.r_[np.ones(len(genuine)), np.zeros(len(impostor))]
    far, tar, _ = roc_curve(labels, np.r_[genuine, impostor])
    # Along far + tar the curve rises strictly, so vertical steps interpolate too.
    return brentq(lambda x: np.interp(1, far + tar, far) - x, -1, 2)


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_scikit_learn(seed, decimals):
    rng = np.random.default_rng(seed)
    genuine, impostor = rng.normal(2, 1, 37).round(decimals), rng.normal(size=211).round(decimals)
    assert metrics.eer(genuine, impostor) == pytest.approx(scikit_learn_eer(genuine, impostor))


@pytest.mark.parametrize(
    ("shift", "decimals", "missing"),
    [(3, 8, 0), (2, 0, 0), (30, 8, 0), (0, 8, 0), (3, 8, 0.01), (6, 8, 0.3), (3, 8, 1)],
)
def test_shortcut_for_many_scores_is_exact(shift, decimals, missing):
    rng = np.random.default_rng(0)
    genuine = rng.normal(shift, 1, 3000).round(decimals)
    impostor = rng.normal(size=110_000).round(decimals)
    genuine[rng.random(3000) < missing] = NAN
    impostor[:30] = [NAN, np.inf, -np.inf] * 10
    expected = crossing(*metrics.roc(genuine, impostor)[:2])
    assert metrics.eer(genuine, impostor) == pytest.approx(expected, abs=1e-12)


def test_all_tied_is_chance():
    assert metrics.eer([1, 1], [1, 1, 1]) == 0.5


def test_perfect_separation_has_a_threshold_inside_the_gap():
    assert metrics.eer([5, 6], [1, 2]) == 0
    assert metrics.eer_threshold([5, 6], [1, 2]) == 3.5


@pytest.mark.parametrize("missing", [NAN, np.inf])
def test_trials_without_a_score_are_rejections(missing):
    assert metrics.eer([5, 6, 7, missing], [1, 2]) == 0.25
    assert metrics.eer([5, 6, 7, missing], [1, 2], compared_only=True) == 0


@pytest.mark.parametrize(("genuine", "impostor"), [([], [1]), ([1], []), (["a"], [1])])
def test_needs_numbers_of_both_kinds(genuine, impostor):
    with pytest.raises(InputError):
        metrics.eer(genuine, impostor)


def test_points_out_distances():
    with pytest.warns(metrics.DistanceWarning, match="distances"):
        assert metrics.eer([1, 2], [5, 6]) == 1


@pytest.mark.parametrize(("name", "expected"), [("exp1", 0.080917), ("exp3", 0.117023)])
def test_pyeer_files(data, name, expected):
    lists = (
        np.loadtxt(data / f"score-files/pyeer/{name}_{kind}.txt") for kind in ("true", "false")
    )
    assert metrics.eer(*lists) == pytest.approx(expected, abs=5e-7)
