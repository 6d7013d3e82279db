import numpy as np
import pytest

import biochord as bc
from biochord.matching import PLDA, BlockScores
from biochord.modalities.ecg import ECG
from biochord.modalities.ecg.matcher import MIRRORED, EitherWayUp
from biochord.pipeline.pooling import _by_layout


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(20, 6)), 2, axis=0) + 0.1 * rng.normal(size=(40, 6))
    matcher = EitherWayUp(BlockScores({"x": PLDA()}))
    return matcher.fit([{"x": row} for row in rows], [str(i // 2) for i in range(40)]), rows[0]


def test_only_a_doubtful_probe_gets_a_second_chance(fitted):
    matcher, row = fitted
    probes = [{"x": row}, {"x": -row, MIRRORED: {"x": row}}, {"x": -row}]
    own, doubtful, clear = matcher.compare([matcher.enroll(probes[:1])], probes).ravel()
    assert doubtful == pytest.approx(own, abs=1e-3)
    assert clear < own - 1


def test_enrolled_windows_are_turned_to_agree(fitted):
    matcher, row = fitted
    mixed = [{"x": -row, MIRRORED: {"x": row}}, {"x": row}]
    assert matcher.enroll(mixed) == pytest.approx(matcher.enroll(mixed[1:]), abs=1e-5)


def test_a_clear_lead_has_no_mirror(heart):
    assert MIRRORED not in ECG().extract(heart()).values


def test_chest_leads_of_patients_match_when_their_direction_flips(data):
    flips = 0
    for path in sorted((data / "ludb").glob("*.hea"))[:50]:
        lead, ecg = bc.read(path, "ecg")["ecg"].pick(["v1"]), ECG().configure([])
        halves = [ecg.observe(half) for half in lead.windows(5)]
        if any(isinstance(half, str) for half in halves):
            continue
        first, second = (half.values for half in halves)
        ways = [second, *([second[MIRRORED]] if MIRRORED in second else [])]
        likeness = [first["qrs"].mean(axis=0) @ way["qrs"].mean(axis=0) for way in ways]
        if likeness[0] < 0.8 < max(likeness):
            flips += 1
            assert len(_by_layout(halves)) == 2, "opposite ways up must not be pooled"
    assert flips >= 2
