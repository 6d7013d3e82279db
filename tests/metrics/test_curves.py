import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import det_curve, log_loss, roc_auc_score

from biochord import metrics

rng = np.random.default_rng(0)
GENUINE, IMPOSTOR = rng.normal(2, 1, 200).round(1), rng.normal(size=900).round(1)
LABELS, SCORES = np.repeat([1, 0], [200, 900]), np.r_[GENUINE, IMPOSTOR]


def test_auc_agrees_with_scikit_learn():
    assert metrics.auc(GENUINE, IMPOSTOR) == pytest.approx(roc_auc_score(LABELS, SCORES))


def test_auc_ranks_missing_scores_last():
    assert metrics.auc([3, np.nan], [1, np.nan]) == pytest.approx(2.5 / 4)


def test_det_agrees_with_scikit_learn():
    expected = norm.ppf(det_curve(LABELS, SCORES)[:2])
    expected = expected[:, np.isfinite(expected).all(axis=0)]
    np.testing.assert_allclose(metrics.det(GENUINE, IMPOSTOR), expected)


def test_min_dcf_agrees_with_scikit_learn():
    far, frr, _ = det_curve(LABELS, SCORES)
    expected = np.min(0.05 * frr + 0.95 * far) / 0.05
    assert metrics.min_dcf(GENUINE, IMPOSTOR, prior=0.05) == pytest.approx(expected)


def test_cllr_is_the_balanced_log_loss_in_bits():
    weights = np.where(LABELS, 1 / 200, 1 / 900)
    nats = log_loss(LABELS, 1 / (1 + np.exp(-SCORES)), sample_weight=weights)
    assert metrics.cllr(GENUINE, IMPOSTOR) == pytest.approx(nats / np.log(2))
    assert metrics.cllr([0], [np.nan]) == pytest.approx(1)
