"""Small files that would take much time are refused early. Work is counted in function calls."""

import re
import struct
import zipfile
from contextlib import suppress

import edfio
import numpy as np
import pytest
from scipy.io import savemat

import biochord as bc
from tests.io import fuzzing
from tests.io.fuzzing import at_most, repacked, written

BOOK = fuzzing.workbook()
DTD = '<!DOCTYPE a [<!ENTITY b "bbbbbbbb">]>'


def sheet(old, new):
    return repacked(BOOK, lambda name, part: part.replace(old, new) if "sheet1" in name else part)


def sheets(count, book):
    """The first sheet, listed many times."""

    def listed(found):
        return b"".join(found[0].replace(b'"Sheet"', b'"%d"' % n) for n in range(count))

    return repacked(book, lambda name, part: re.sub(rb"<sheet [^>]*>", listed, part))


def with_dtd(member, encoding):
    def change(name, part):
        text = re.sub(r"^<\?.*?\?>", "", part.decode())
        return (DTD + text).encode(encoding) if member in name else part

    return repacked(BOOK, change)


def edf(rates):
    signals = [edfio.EdfSignal(np.zeros(n), n, label="Cz", physical_dimension="uV") for n in rates]
    return edfio.Edf(signals).to_bytes()


def bzip2(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("x.npy", bytes(100))


MANY = {f"v{n}": np.ones(3) for n in range(2001)}
GAPPED = {"t_s": np.r_[np.arange(9) / 1000, 3000], **{f"v{n}": np.ones(10) for n in range(99)}}
RESETS = b"".join(fuzzing.xdf_chunk(4, struct.pack("<dd", n % 2, 0)) for n in range(99))
COSTLY = {
    "dtd.xlsx": (lambda: with_dtd("sheet1", "utf-8"), "DTD"),
    "wide-dtd.xlsx": (lambda: with_dtd("styles", "utf-16"), "DTD"),
    "sheets.xlsx": (lambda: sheets(999, BOOK), "XML elements"),
    "cells.xlsx": (lambda: sheet(b"</row>", b"<c/>" * 9999 + b"</row>"), "XML elements"),
    "tag.xlsx": (lambda: sheet(b"<sheetData", b"<sheetData" + b" " * 300_000), "one XML tag"),
    "text.xlsx": (lambda: sheet(b"<sheetData", b" " * 6_000_000 + b"<sheetData"), "bytes of XML"),
    "many.npz": (lambda: written(lambda file: np.savez(file, **MANY)), "2,000 variables"),
    "bzip2.npz": (lambda: written(bzip2), "packed in a way"),
    "gaps.npz": (lambda: written(lambda file: np.savez(file, **GAPPED)), "limit for gaps"),
    "many.mat": (lambda: written(lambda file: savemat(file, MANY)), "2,000 variables"),
    "old.mat": (lambda: written(lambda file: savemat(file, MANY, format="4")), "2,000 variables"),
    "fields.mat": (lambda: written(lambda file: savemat(file, {"s": MANY})), "2,000 variables"),
    "wide.npz": (
        lambda: written(lambda f: np.savez(f, *np.ones((99, 50, 50), "i1"))),
        "4,096 channels",
    ),
    "rates.edf": (lambda: edf(range(1, 70)), "64 sampling rates"),
    "upsampled.edf": (lambda: edf([50_000] + [1] * 30), "rates are made equal"),
    "dtd.xdf": (lambda: fuzzing.xdf(DTD.encode()), "DTD"),
    "streams.xdf": (lambda: b"XDF:" + fuzzing.xdf()[4:] * 20 + RESETS, "30 clock resets"),
    "segments.hea": (lambda: b"all/999 1 250 999\n" + b"r 1\n" * 999, "repeated segments"),
    "skew.hea": (lambda: b"r 1 250 9\nskew.hea 16:999999999 1/mV\n", "skew"),
    "ragged.csv": (lambda: ("1," * 199 + "2\n") * 120 + "1\n" * 9999, "made equal"),
    "timings.csv": (lambda: "H.a\tx\n" + "90\t1\n" * 2001, "separate samples"),
    "fields.json": (
        lambda: "[{" + ",".join(f'"{k}":1' for k in MANY) + "}" + ",{}" * 99 + "]",
        "cells",
    ),
    "scores.txt": (lambda: ("1 " * 999 + "\n") * 2 + "\n" * 9999, "made equal"),
    "manifest.csv": (lambda: "person,session,path" + ",a" * 999 + "\na,1,b" * 2000, "made equal"),
}


@pytest.fixture(scope="module", autouse=True)
def imported(tmp_path_factory):
    """Reads a file of each format, so that no import is counted as work."""
    assert not list(fuzzing.cases(tmp_path_factory.mktemp("whole"), []))


@pytest.mark.parametrize("name", COSTLY)
def test_a_costly_file_is_refused_early(write, name):
    make, cause = COSTLY[name]
    path = write(name, make())
    with at_most(1_500_000, 150), pytest.raises(bc.InputError, match=cause) as caught:
        fuzzing.read(path, {})
    assert name in str(caught.value)


@pytest.mark.parametrize(("row", "count"), [(1_900_000_000, 1), (1_000_000, 3)])
def test_far_rows_count_for_the_whole_workbook(write, refused, row, count):
    book = sheet(b"</sheetData>", b'<row r="%d"><c><v>1</v></c></row></sheetData>' % row)
    refused(write("far.xlsx", sheets(count, book)), "2,200,000 cells")


def test_a_formatted_cell_in_excels_last_row_is_no_fault(write):
    book = sheet(b"</sheetData>", b'<row r="1048576"><c s="0"/></row></sheetData>')
    assert bc.read(write("a.xlsx", book))["ecg"].data.shape == (1, 20)


def test_the_work_on_variables_grows_with_their_number_only(tmp_path):
    np.savez(tmp_path / "a.npz", fs=250, **{f"part{n}": fuzzing.WAVE[:9] for n in range(300)})
    with at_most(600_000, 20), pytest.raises(bc.InputError, match="several recordings"):
        bc.read(tmp_path / "a.npz", "ecg", unit="mV")


@pytest.mark.filterwarnings("ignore")
def test_damaged_files_are_read_or_refused_with_little_work(tmp_path):
    for _, path, options in fuzzing.cases(tmp_path, range(25)):
        with at_most(3_000_000, 300), suppress(bc.InputError):
            fuzzing.read(path, options)


def test_the_cells_of_a_matlab_file_are_counted(write, refused):
    empty = struct.pack("<II", 14, 0) * 50_001
    body = struct.pack("<IIIIIIIIHH4s", 6, 8, 1, 0, 5, 8, 1, 50_001, 1, 1, b"x") + empty
    header = b"MATLAB 5.0".ljust(124) + b"\0\1IM" + struct.pack("<II", 14, len(body))
    refused(write("a.mat", header + body), "50,000 arrays")
