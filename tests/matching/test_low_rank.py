import numpy as np
import pytest
from scipy.linalg import subspace_angles

from biochord import state
from biochord.errors import UnusableError
from biochord.matching import LowRankBackground
from biochord.matching.low_rank import low_rank_basis


def frames(rng, basis, count=80):
    """Rows near a subspace, with a tenth of the entries hit by large outliers."""
    rows = rng.normal(2, 1, size=(count, len(basis))) @ basis
    return rows + rng.normal(size=rows.shape) * np.where(rng.random(rows.shape) < 0.1, 20, 0.05)


@pytest.mark.parametrize("seed", range(3))
def test_a_known_subspace_is_found_where_the_svd_fails(seed):
    rng = np.random.default_rng(seed)
    basis = rng.normal(size=(2, 40))
    rows = frames(rng, basis)
    assert subspace_angles(low_rank_basis(rows, 2).T, basis.T).max() < 0.02
    assert subspace_angles(np.linalg.svd(rows).Vh[:2].T, basis.T).max() > 0.3


def test_people_are_told_apart_after_storage():
    rng = np.random.default_rng(0)
    bases = rng.normal(size=(12, 2, 40))
    matcher = LowRankBackground().fit([frames(rng, b) for b in bases[3:]], list("abcdefghi"))
    matcher = state.loads(state.dumps(matcher))
    templates = [matcher.enroll([frames(rng, b)]) for b in bases[:3]]
    scores = matcher.compare(templates, [frames(rng, b) for b in bases[:3]])
    assert np.diag(scores).min() > 2 * scores[~np.eye(3, dtype=bool)].max()
    assert matcher.compare(templates[:1], [100 * frames(rng, bases[0])]) < 0.05
    assert np.isnan(matcher.compare(templates, [np.full(40, np.nan)])).all()
    with pytest.raises(UnusableError, match="got 2"):
        matcher.enroll([frames(rng, bases[0], 2)])
