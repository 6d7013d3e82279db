"""Rows that arrive in packets are each a sample, and only lost packets are gaps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from biochord.io import read
from biochord.io.timestamps import by_timestamp, lost_rows


def arrivals(rate, size, seconds, lost=(), jitter=0.02, within=1e-5, seed=0):
    """The numbers of the samples that arrive, and when they do."""
    sent = np.arange(round(rate * seconds))
    packets = sent // size
    late = np.random.default_rng(seed).exponential(jitter / 2, packets[-1] + 1)
    times = (packets + 1) * size / rate + late[packets] + within * (sent % size)
    kept = ~np.isin(packets, lost)
    return sent[kept], 1.7e9 + np.maximum.accumulate(times[kept])


def lines(header, *columns):
    return "\n".join([*header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize("within", [0, 1e-5, 3e-4])
@pytest.mark.parametrize(("rate", "size"), [(130, 73), (250, 125), (256, 12), (500, 50), (200, 2)])
def test_every_row_is_a_sample_and_a_loss_is_a_gap(rate, size, within, given):
    count = 20 * rate // size
    half_a_second = np.arange(-(-rate // (2 * size)))
    for seed in range(5):
        lost = np.r_[count // 3 + half_a_second, count // 2 + half_a_second] if seed else []
        sent, times = arrivals(rate, size, 20, lost, min(0.02, size / rate / 4), within, seed)
        even = by_timestamp(times, sent[None] * 1.0, rate if given else None, steady=True)
        known = np.flatnonzero(np.isfinite(even.data[0]))
        assert even.rate == pytest.approx(rate, rel=0.005)
        assert_array_equal(even.data[0, known], sent)
        assert_array_equal(np.diff(known) > 1, np.diff(sent) > 1)
        assert np.abs(known - sent).max() < 0.05 * rate


@pytest.mark.parametrize("options", [{}, {"rate": 250}])
def test_brainflow(write, noise, options):
    sent, times = arrivals(250, 125, 5, lost=[4], jitter=0)
    rows = np.zeros((24, len(sent)))
    rows[0], rows[1:9], rows[22] = sent % 256, noise[0, sent], times
    eeg = read(write("a.csv", lines([], *rows)), **options)["eeg"]
    assert (eeg.rate, eeg.data.shape) == (250, (8, 1250))
    assert_array_equal(np.flatnonzero(np.isfinite(eeg.data[0])), sent)


@pytest.mark.parametrize("names", ["ecg (uV),a,b", "x (g),y (g),z (g)"])
def test_any_table(write, refused, noise, names):
    sent, times = arrivals(130, 73, 10)
    path = write("a.csv", lines([f"timestamp,{names}"], times, *noise[:3, sent].round(2)))
    for options in ({}, {"rate": 130}):
        (signal,) = read(path, **options).values()
        assert signal.rate == 130
        assert_array_equal(signal.data[0], noise[0, sent].round(2))
    refused(path, "130 Hz", rate=250)


def test_two_packets_do_not_show_the_rate(write, refused, noise):
    sent, times = arrivals(130, 73, 1)
    path = write("a.csv", lines(["timestamp,ecg (uV)"], times, noise[0, sent]))
    refused(path, "rate=")
    assert read(path, rate=130)["ecg"].duration == 1


def test_short_stretches_between_pauses_are_no_packets():
    times = np.arange(1000) / 1000 + np.arange(1000) // 200 * 2
    even = by_timestamp(times, np.sin(times)[None], None, steady=True)
    assert (even.rate, even.data.shape[1]) == (1000, 9000)


def test_a_steady_stream_shows_one_lost_sample():
    sent = np.r_[:500, 501:900, 950:2000]
    lost = lost_rows(5000 + sent / 500, 500, 0)
    assert_array_equal(np.arange(len(sent)) + np.cumsum(lost), sent)


@pytest.mark.parametrize(
    ("separator", "cell"),
    [(",", '"[{}]"'), (",", "[{}]"), (",", '"{}"'), (";", "{}"), ("\t", "({})")],
)
def test_a_packet_in_a_cell_is_named(write, refused, separator, cell):
    values = np.random.default_rng(0).integers(-99, 99, (200, 65)).tolist()
    rows = [f"{n / 2}{separator}" + cell.format(str(own)[1:-1]) for n, own in enumerate(values)]
    path = write("a.csv", "\n".join(["A watch", f"time{separator}ecg", *rows]))
    refused(path, "a cell holds a list", modality="ecg", rate=130, unit="uV")
