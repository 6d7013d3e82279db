"""Excel workbooks, whose sheets are read as the text that Excel would save for them."""

import csv
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time
from io import StringIO
from pathlib import Path
from typing import IO, Any

from biochord.errors import InputError, ReadError
from biochord.io import limits
from biochord.io.formats import Format, Source, Stream, identify
from biochord.io.text import read_text
from biochord.signals import MAX_CHANNELS

SUFFIXES = (".xlsx", ".xlsm")
# Bytes of a workbook once it is unpacked; and its sheets.
MAX_BYTES, MAX_SHEETS = 250_000_000, 200
# What any workbook may have, and what it may have for each byte of its file if that is more: bytes
# of XML or text, XML elements, and cells with the empty ones. A sheet's XML is counted twice, since
# openpyxl opens it twice. Real workbooks stay under half of each.
_BYTES, _ELEMENTS, _CELLS = (5_000_000, 80), (50_000, 4), (2_200_000, 10)
_MOST_CELLS = 20_000_000
# Memory for parsed XML, as a multiple of its text: as a rule, and at the worst.
_STRING_COPIES, _TREE_COPIES = 4, 40
# An element of a part that is read whole, such as the styles, costs this many of a sheet's.
_WHOLE_PART_COST = 5


class _Archive(zipfile.ZipFile):
    """Checks each part before openpyxl parses it, and adds up the work for the whole file.

    Many sheets can point to one part, under any name, so parts are counted as they are opened.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.held = path.stat().st_size
        self.unpacked = self.elements = self.kept = 0

    def check(self, count: int, allowed: tuple[int, int], what: str) -> None:
        limits.check_count(count, max(allowed[0], allowed[1] * self.held), what)

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        with self.open(name, cost=_WHOLE_PART_COST) as part:
            return part.read()

    def open(self, name: Any, *_: Any, cost: int = 1, **__: Any) -> IO[bytes]:
        self.unpacked += self.getinfo(name).file_size
        self.check(self.unpacked, _BYTES, "bytes of XML")
        with super().open(name) as part:
            for piece in limits.checked_xml(part):
                self.elements += cost * (piece.count(b"<") - piece.count(b"</"))
                self.check(self.elements, _ELEMENTS, "XML elements")
                # Rows are parsed one at a time, and all else stays in memory.
                self.kept += len(piece) * (cost > 1 or b"row>" not in piece)
                limits.check_unpacked(_STRING_COPIES * self.kept, self.held)
        return super().open(name)


def sheet_texts(path: Path, limit: int) -> list[str]:
    """The text of each sheet of a workbook, or that of any other file, of at most `limit` bytes."""
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ReadError("it is a workbook of another kind. Save it as .xlsx or .csv.")
    is_workbook = path.suffix.lower() in SUFFIXES
    return list(_sheets(path, limit).values()) if is_workbook else [read_text(path, limit)]


def _sheets(path: Path, limit: int) -> dict[str, str]:
    from openpyxl.reader.excel import ExcelReader

    try:
        limits.check_memory(_TREE_COPIES * limits.check_archive(path, limit))
        with path.open("rb") as file, _Archive(path) as archive:
            reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            reader.archive = archive
            reader.read()
            limits.check_count(len(reader.wb.worksheets), MAX_SHEETS, "sheets")
            return dict(_texts(reader.wb.worksheets, archive, limit))
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError) as error:
        # openpyxl wraps whatever goes wrong while it opens a workbook.
        own = error if isinstance(error, ReadError) else error.__cause__ or error
        if isinstance(own, ReadError):
            raise own from None
        raise ReadError(f"it is no Excel workbook ({own}). Save it again.") from error


def _texts(sheets: list[Any], archive: _Archive, limit: int) -> Iterator[tuple[str, str]]:
    """Each sheet's name and text. A sheet may skip empty rows, and repeat one long string."""
    cells = size = 0
    most = min(_MOST_CELLS, max(_CELLS[0], _CELLS[1] * archive.held))
    for sheet in sheets:
        sheet.reset_dimensions()
        text, empty = StringIO(), 0
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        for row in sheet.iter_rows():
            limits.check_count(cells := cells + len(row) + 1, most, "cells, with the empty ones")
            if not row:
                empty += 1
                continue
            shown = [_shown(cell) for cell in row[: MAX_CHANNELS + 1]]
            written = text.write("\n" * empty) + writer.writerow(shown)
            limits.spend_memory(8 * written)
            limits.check_bytes(size := size + written, limit)
            archive.check(size, _BYTES, "characters")
            empty = 0
        yield sheet.title, text.getvalue()


def _shown(cell: Any) -> str:
    """A cell as Excel shows it, where the number 1 in the format 000 is the id 001."""
    value = cell.value
    if value is None or isinstance(value, datetime | time):
        return "" if value is None else str(value)
    if isinstance(value, int | float) and value == int(value):
        padded = set(digits := cell.number_format[:100]) == {"0"}
        return str(int(value)).zfill(len(digits) if padded else 0)
    return str(value) if isinstance(value, float) else re.sub(r"[\t\r\n]", " ", str(value)[:4096])


def _read(source: Source) -> list[Any]:
    """The recording on each sheet. Sheets of notes beside the longest one are passed over."""
    sheets = _sheets(source.path, MAX_BYTES)
    wanted = {name.casefold() for name in source.channels or ()}
    named = {name: text for name, text in sheets.items() if name.casefold() in wanted}
    longest = max(sheets.values(), key=len, default="")
    found: list[Any] = []
    for name, text in (named or sheets).items():
        if named or 10 * len(text) >= len(longest):
            own = replace(source, sheet=text)
            try:
                parts: Any = identify(own).read(own)
            except InputError as error:
                if named or text is longest:
                    raise ReadError(f"on sheet {name!r}, {error}") from error
            else:
                parts = parts if isinstance(parts, list) else [parts]
                found += [replace(p, part=name) if isinstance(p, Stream) else p for p in parts]
    return found


WORKBOOK = Format(_read, SUFFIXES)
