import numpy as np
import pytest

import biochord as bc
from biochord.arrays import unit_length
from biochord.modalities.ecg import ECG
from biochord.modalities.ecg.matcher import views


@pytest.fixture(scope="module")
def blocks(heart):
    return ECG().extract(heart()).values


def test_only_the_sizes_follow_the_gain(heart, blocks):
    signal = heart()
    before, after = views(blocks), views(ECG().extract(signal.replace(data=3 * signal.data)).values)
    assert after.pop("sizes") == pytest.approx(before["sizes"] + np.log(3), abs=1e-4)
    for name, rows in after.items():
        assert rows == pytest.approx(before[name], abs=1e-3)


def test_a_taller_r_leaves_p_and_t_as_they_were(blocks):
    cycle = blocks["cycle"].copy()
    cycle[:, 45:55] *= 1.5
    cycle[:, :150] = unit_length(cycle[:, :150] - cycle[:, :150].mean(axis=1, keepdims=True))
    assert np.abs(cycle - blocks["cycle"]).max() > 0.02
    assert views({**blocks, "cycle": cycle})["waves"] == pytest.approx(
        views(blocks)["waves"], abs=1e-5
    )


def test_a_flat_beat_has_finite_views(blocks):
    flat = {name: np.zeros_like(rows) for name, rows in blocks.items() if name != "mirrored"}
    assert all(np.isfinite(rows).all() for rows in views(flat).values())


def test_the_default_matcher_gives_vectors_that_tell_people_apart():
    ecg, people = ECG(), bc.datasets.simulated(20, ["ecg"])
    samples = [ecg.extract(entry.load()["ecg"]).values for entry in people]
    matcher = ecg.default_matcher().fit(samples[16:], [entry.person for entry in people][16:])
    vectors = matcher.embed(samples[:16])
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert ((vectors[::2] @ vectors[1::2].T).argmax(axis=1) == np.arange(8)).sum() >= 6
