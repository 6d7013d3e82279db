import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from biochord import state
from biochord.errors import InputError
from biochord.matching import BestBlocks, Distance, Reduced

PEOPLE = [str(i // 4) for i in range(120)]


def test_reduced_is_scikit_learns_pca_of_the_background():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(125, 9)) @ rng.normal(size=(9, 9))
    matcher = state.loads(state.dumps(Reduced(Distance(), 3).fit(list(rows[:120]), PEOPLE)))
    new = make_pipeline(StandardScaler(), PCA(3)).fit(rows[:120]).transform(rows[120:])
    scores = matcher.compare([matcher.enroll([rows[120]])], list(rows[121:])).ravel()
    np.testing.assert_allclose(-scores, np.linalg.norm(new[1:] - new[0], axis=1), rtol=1e-4)


def test_informative_blocks_are_chosen_and_copies_are_not():
    rng = np.random.default_rng(0)

    def channel(noise):
        return np.repeat(rng.normal(size=(30, 5)), 4, axis=0) + noise * rng.normal(size=(120, 5))

    best = channel(0.2)
    blocks = {"noise": channel(50), "fair": channel(0.5), "best": best, "copy": best}
    samples = [{name: rows[i] for name, rows in blocks.items()} for i in range(120)]
    matcher = state.loads(state.dumps(BestBlocks(Distance(), 2).fit(samples, PEOPLE)))
    assert matcher.chosen_ == ["best", "fair"]
    spoiled = samples[0] | {"noise": np.full(5, 1e6)}
    assert matcher.compare([matcher.enroll(samples[:1])], [spoiled]) == 0


def test_choosing_needs_blocks_and_repeats():
    with pytest.raises(InputError, match="PerChannel"):
        BestBlocks(Distance()).fit([np.ones(3)] * 2, ["a", "b"])
    with pytest.raises(InputError, match="two samples"):
        BestBlocks(Distance()).fit([{"Cz": np.ones(3)}] * 2, ["a", "b"])
