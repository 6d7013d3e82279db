import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from biochord.errors import ReadError
from biochord.io import read
from biochord.io.text import parse_table

ECG = {"modality": "ecg", "rate": 250, "unit": "mV"}


def lines(*columns, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    marks=st.sampled_from(
        [(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", ","), (" ", ".")]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from([[], ["My study", ""], ["# exported 2026"], ["sep=;"], ["Subject,12"]]),
    case=st.sampled_from([str, str.lower]),
    quoted=st.booleans(),
    empty_row=st.integers(0, 40),
    rate=st.sampled_from([128, 250, 1000]),
    seed=st.integers(0, 99),
)
def test_however_a_table_is_saved_it_reads_the_same(
    write, marks, encoding, ending, above, case, quoted, empty_row, rate, seed
):
    separator, decimal = marks
    values = np.random.default_rng(seed).normal(0, 50, (2, 40)).round(3)
    rows = [
        [repr(float(v)).replace(".", decimal) for v in r]
        for r in np.c_[np.arange(40) / rate, values.T]
    ]
    rows.insert(0, [case(name) for name in ("Time (s)", "Fp1 (µV)", "ECG [mV]")])
    cell = '"{}"' if quoted and separator != " " else "{}"
    text = [separator.join(map(cell.format, row)) for row in rows]
    text.insert(empty_row + 1, separator * 2)
    sample = read(write("a.csv", ending.join([*above, *text, ""]), encoding))
    assert [(s.rate, s.unit) for s in sample.values()] == [(rate, "uV"), (rate, "mV")]
    assert_allclose([sample["eeg"].data[0], sample["ecg"].data[0]], values)


def test_what_is_missing_is_asked_for_at_once(write, refused):
    path = write("a.txt", lines([0.1, 0.3, -0.2]))
    refused(path, "modality=.*rate=.*unit=")
    assert "rate=" not in refused(path, "unit=", modality="ecg", rate=250)
    refused(path, "no unit of voltage", modality="ecg", rate=250, unit="g")
    assert read(path, **ECG)["ecg"].data.tolist() == [[0.1, 0.3, -0.2]]
    assert read(path, channels=["II"], **ECG)["ecg"].channels == ["II"]


def test_a_rate_above_the_table_is_used(write):
    path = write("a.txt", "# Sampling Rate (Hz):= 500.00\n# ecg_mV\n" + lines([0.1, 0.3]))
    assert read(path)["ecg"].rate == 500


def test_counters_and_markers_are_no_signal(write, noise):
    marks = ["go" if row == 50 else "" for row in range(100)]
    path = write(
        "a.csv", ",lead,battery,Marker\n" + lines(range(100), noise[0, :100], [9] * 100, marks)
    )
    ecg = read(path, **ECG)["ecg"]
    assert (ecg.channels, ecg.events) == (["lead"], [(0.2, "go")])


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("time", np.arange(500) / 250),
        ("time_ms", np.arange(500) * 4),
        ("timestamp", 1.7e9 + np.arange(500) / 250),
        ("timestamp", 1_700_000_000_000_000_000 + np.arange(500) * 4_000_000),
        (
            "Date time",
            np.datetime64("2026-03-04T23:59:59") + np.arange(500) * np.timedelta64(4, "ms"),
        ),
    ],
)
def test_the_time_column_gives_the_rate(write, noise, name, times):
    ecg = read(write("a.csv", f"{name},ecg (mV)\n" + lines(times, noise[0, :500])))["ecg"]
    assert ecg.rate == 250
    assert_allclose(ecg.data, noise[:1, :500])


def test_times_without_a_unit_give_no_rate(write, noise, refused):
    path = write("a.csv", "time,ecg (mV)\n" + lines(range(0, 400, 4), noise[0, :100]))
    refused(path, "rate=")
    assert read(path, rate=250)["ecg"].duration == 0.4


def test_a_lone_comma_is_never_guessed(write, refused):
    refused(write("a.csv", "57,992\n-3,25\n"), "two columns, or one number", **ECG)
    assert read(write("a.csv", "lead\n57,992\n-3,25\n"), **ECG)["ecg"].data.tolist() == [
        [57.992, -3.25]
    ]
    assert read(write("a.csv", "a,b\n57,992\n-3,25\n"), **ECG)["ecg"].data.shape == (2, 2)


def test_missing_values_stay_gaps(write):
    text = "a,b\n" + "1.5,2\n" * 5 + ",\n" * 6 + "#N/A,3\ninf,3\n1.5,2\n"
    gaps = np.isnan(read(write("a.csv", text), **ECG)["ecg"].data[0])
    assert_array_equal(np.flatnonzero(gaps), range(5, 13))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows of numbers"),
        ("<html><body>Not found</body></html>", "no rows of numbers"),
        ("a,b\n1.5,2\n1.5,oops\n" + "1.5,2\n" * 9, "row 2 of the data has no number in column 'b'"),
        ("1.5\noops\n" + "1.5\n" * 9, "row 2 of the data has no number"),
        ("a,b,c\n" + "1.5,2,3\n" * 9 + "1.5,2", "truncated"),
        ("a,b\n" + "1.5,2\n" * 30 + "1,5,2\n", "row 31 of the data has more cells"),
        (("1.5," * 99 + "2\n") * 2, "Each row must be one sample"),
        ("PK\3\4\0\0", "archive or a workbook"),
        ("\0\1\2", "not text"),
    ],
)
def test_bad_tables_are_named(write, refused, text, cause):
    refused(write("a.csv", text), cause, **ECG)


@pytest.mark.parametrize("before", [0, 3, 60_000])
@pytest.mark.parametrize("ending", ["", "\n1\n"])
def test_a_line_may_have_99_999_characters(before, ending):
    def table(length):
        return parse_table("1\n" * before + "2".ljust(length) + ending, ",")

    assert table(99_999).numbers(0)[before] == 2
    with pytest.raises(ReadError, match="lines are too long"):
        table(100_000)


def test_npy(tmp_path, noise, write, refused):
    np.save(path := tmp_path / "a.npy", noise.astype("i2"))
    assert_array_equal(read(path, stop=1, **ECG)["ecg"].data, noise[:, :250].astype("i2"))
    refused(write("cut.npy", path.read_bytes()[:-2]), "truncated", **ECG)
    np.save(path, noise.T)
    refused(path, "transpose", **ECG)
    np.save(path, np.array([{}]))
    refused(path, "no plain array", **ECG)


@pytest.mark.parametrize("index", [True, False])
def test_what_pandas_writes_for_unnamed_columns(write, noise, index):
    ecg = read(write("a.csv", pd.DataFrame(noise[:2, :50].T).to_csv(index=index)), **ECG)["ecg"]
    assert ecg.channels == ["ch1", "ch2"]
    assert_allclose(ecg.data, noise[:2, :50])


def test_the_header_that_pandas_gives_one_column_is_no_sample(write, noise):
    values = 500 + noise[0, :50]
    ecg = read(write("a.csv", pd.Series(values).to_csv(index=False)), **ECG)["ecg"]
    assert_allclose(ecg.data[0], values)
    for kept in ([0.0, *values], [0, *range(500, 550)]):
        assert_allclose(read(write("b.csv", lines(kept)), **ECG)["ecg"].data[0], kept)


def test_times_of_arrival_do_not_bend_an_amplifiers_samples(write, noise):
    rows = np.arange(2560)
    arrived = 1.7e9 + rows // 10 / 25 + rows % 10 * 1e-5
    ecg = read(write("a.csv", "timestamp,ecg\n" + lines(arrived, noise[0])), **ECG)["ecg"]
    assert ecg.rate == 250
    assert_allclose(ecg.data, noise[:1])
