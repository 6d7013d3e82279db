"""Excel workbooks, whose sheets are read as the text that Excel would save for them."""

import csv
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from io import StringIO
from pathlib import Path
from typing import Any

from biochord.errors import InputError, ReadError
from biochord.io import limits
from biochord.io.formats import Format, Source, identify
from biochord.io.streams import Stream
from biochord.io.text import read_text
from biochord.signals import MAX_CHANNELS

SUFFIXES = (".xlsx", ".xlsm")
# Bytes of a workbook once it is unpacked.
MAX_BYTES = 250_000_000

# Parsed XML takes this many times its text: as a rule, and at the worst, which a budget reckons
# with. Sheets are parsed a row at a time.
_STRING_COPIES, _TREE_COPIES = 4, 40
_LONGEST_ROW = 1_000_000


def sheet_texts(path: Path, limit: int) -> Iterator[str]:
    """The text of each sheet of a workbook, or that of any other file, of at most `limit` bytes."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ReadError("it is a workbook of another kind. Save it as .xlsx or .csv.")
    limits.check_bytes(path.stat().st_size, limit)
    if path.suffix.lower() in SUFFIXES:
        yield from (text for _, text in _sheets(path, limit))
    else:
        yield read_text(path)


def _sheets(path: Path, limit: int) -> Iterator[tuple[str, str]]:
    from openpyxl import load_workbook

    try:
        _check_archive(path, limit)
        with path.open("rb") as file:
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                yield sheet.title, _as_text(sheet.iter_rows(), limit)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ReadError(f"it is no Excel workbook ({error}). Save it again.") from error


def _check_archive(path: Path, limit: int) -> None:
    held = path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        limits.check_bytes(size := sum(member.file_size for member in members), limit)
        limits.check_unpacked(size, held)
        trees = 0
        for member in (m for m in members if m.filename.endswith((".xml", ".rels"))):
            with archive.open(member) as file:
                while piece := file.read(_LONGEST_ROW):
                    by_row = member.filename.startswith("xl/worksheets/") and b"row>" in piece
                    trees += 0 if by_row else len(piece)
    limits.check_unpacked(_STRING_COPIES * trees, held)
    limits.check_memory(_TREE_COPIES * size)


def _as_text(rows: Iterator[tuple[Any, ...]], limit: int) -> str:
    text, count = StringIO(), 0
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    for row in rows:
        # A sheet need not list its empty cells, and may repeat one long string in the others.
        if (count := count + len(row) + 1) > 2 * limits.MAX_FILLER_VALUES:
            raise ReadError(
                f"it has more than {2 * limits.MAX_FILLER_VALUES:,} cells, which is the limit."
            )
        limits.spend_memory(8 * writer.writerow([_shown(cell) for cell in row[: MAX_CHANNELS + 1]]))
        limits.check_bytes(text.tell(), limit)
    return text.getvalue()


def _shown(cell: Any) -> str:
    """A cell as Excel shows it, where the number 1 in the format 000 is the id 001."""
    value = cell.value
    if isinstance(value, int | float) and value == int(value):
        padded = set(cell.number_format) == {"0"}
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    if value is None or isinstance(value, float | datetime | time):
        return "" if value is None else str(value)
    return re.sub(r"[\t\r\n]", " ", str(value)[:4096])


def _read(source: Source) -> list[Any]:
    """The recording on each sheet. Sheets of notes beside the longest one are passed over."""
    sheets = dict(_sheets(source.path, MAX_BYTES))
    longest = max(sheets.values(), key=len, default="")
    named = {name.casefold() for name in source.channels or ()}
    found: list[Any] = []
    for name, text in sheets.items():
        needed = text is longest or name.casefold() in named
        if needed or 10 * len(text) > len(longest):
            own = replace(source, sheet=text)
            try:
                parts: Any = identify(own).read(own)
            except InputError as error:
                if needed:
                    raise ReadError(f"on sheet {name!r}, {error}") from error
            else:
                parts = parts if isinstance(parts, list) else [parts]
                found += [replace(p, part=name) if isinstance(p, Stream) else p for p in parts]
    return found


WORKBOOK = Format(_read, SUFFIXES)
