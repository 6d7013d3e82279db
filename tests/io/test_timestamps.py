import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from biochord.io import read
from biochord.io.timestamps import by_sample_clock

RANDOM = np.random.default_rng(0)
EVEN = np.arange(1000) / 50


@pytest.fixture
def walk(write):
    def save(times, stamps=None, header="timestamp,z (g),y (g),x (g)"):
        stamps = 1.7e9 + times if stamps is None else stamps
        rows = np.c_[stamps, 0 * times + 1, 0 * times, np.sin(2 * np.pi * 1.8 * times)]
        return write("walk.csv", "\n".join([header, *(",".join(map(str, row)) for row in rows)]))

    return save


@pytest.mark.parametrize(
    ("times", "stamps"),
    [
        (np.repeat(EVEN, 2), None),
        (np.cumsum(RANDOM.uniform(0.004, 0.036, 1000)) - 0.0, None),
        (np.r_[np.arange(1000) / 100, 10 + np.arange(250) / 25], None),
        (EVEN, 1.7e9 + np.repeat(EVEN[::5], 5)),
        (EVEN, 1.7e9 + np.floor(EVEN)),
        (EVEN[np.r_[:10, 11, 10, 12:1000]], None),
    ],
    ids=["repeated", "uneven", "slowing", "batched", "whole seconds", "swapped"],
)
def test_a_walk_keeps_its_pace(walk, times, stamps):
    gait = read(walk(times, stamps))["gait"]
    grid = times[0] + np.arange(gait.data.shape[1]) / gait.rate
    assert gait.channels == ["acc_x", "acc_y", "acc_z"]
    assert gait.duration == pytest.approx(np.ptp(times), abs=0.05)
    assert_allclose(gait.data[0, :-1], np.sin(2 * np.pi * 1.8 * grid[:-1]), atol=0.05)


def test_a_pause_is_a_gap(walk):
    gait = read(walk(np.r_[EVEN[:400], EVEN[600:]]))["gait"]
    assert [(part.start, part.duration) for part in gait.unbroken()] == [(0, 8), (12, 8)]


def test_times_collapsed_by_single_precision_give_no_rate(walk, refused):
    path = walk(EVEN * 20, (1.7e9 + EVEN * 20).astype("f4"))
    refused(path, "rate=")
    assert read(path, rate=2.5)["gait"].duration == 400


def test_impossible_times_are_refused(walk, refused):
    refused(walk(np.r_[EVEN, EVEN]), "runs backwards at row 1001")
    refused(walk(np.r_[EVEN, 1e9]), "limit")


def test_a_gyroscope_is_brought_to_radians(write):
    names = [f"Acceleration {a} (m/s²)" for a in "xyz"] + [f"gyro_{a} [deg/s]" for a in "xyz"]
    gait = read(write("a.csv", ",".join(names) + "\n0,0,9.8,180,0,90\n" * 9), rate=50)["gait"]
    assert gait.unit == "m/s^2"
    assert_allclose(gait.data[:, 0], [0, 0, 9.8, np.pi, 0, np.pi / 2])


def test_late_packets_are_no_gap_but_lost_ones_are():
    sent = np.r_[:2400, 2640:4800]
    arrived = (sent // 12 + 1) * 12 / 240
    arrived[1000:1100] = arrived[1100]
    even = by_sample_clock(arrived, sent[None].astype(float), 240)
    known = np.flatnonzero(np.isfinite(even.data[0]))
    assert_array_equal(known, sent)
