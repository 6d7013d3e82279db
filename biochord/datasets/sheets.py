"""Finds the table in a file that someone saved from a spreadsheet."""

import csv
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from biochord.datasets.tables import column_key, unescape
from biochord.errors import ReadError
from biochord.io.text import read_text

MAX_BYTES = 100_000_000
MAX_ROWS = 500_000
_MAX_COLUMNS = 256
_TITLE_ROWS = 50
_WORKBOOKS = (".xlsx", ".xlsm")


class Sheet(NamedTuple):
    """A header, the rows below it by the number that a spreadsheet shows, and their separator."""

    columns: list[str]
    rows: dict[int, list[str]]
    separator: str


def read_sheet(path: Path, required: Collection[str]) -> Sheet:
    """The first table whose header has the required columns, as trimmed text without empty rows."""
    closest: list[str] = []
    try:
        readings = _worksheets(path) if path.suffix.lower() in _WORKBOOKS else _separated(path)
        for separator, lines in readings:
            numbered = enumerate(([_tidy(cell) for cell in line] for line in lines), 1)
            for _, cells in islice(numbered, _TITLE_ROWS):
                columns = [column_key(cell) for cell in cells]
                if set(required) <= set(columns):
                    return Sheet(columns, _filled_rows(path, numbered), separator)
                closest = max(closest, columns, key=lambda c: (len({*required} & {*c}), len(c)))
    except OSError as error:
        raise ReadError(f"Cannot read {path}: {error.strerror}.") from error
    except csv.Error as error:
        raise ReadError(f"{path} is no CSV table: {error}.") from error
    missing = ", ".join(repr(name) for name in required if name not in closest)
    found = f"its header has {', '.join(closest)[:200]}" if any(closest) else "it is empty"
    raise ReadError(f"{path} has no column {missing}: {found}. It needs {', '.join(required)}.")


def read_limited(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes."""
    try:
        _check_size(path, path.stat().st_size, limit)
        return read_text(path)
    except OSError as error:
        raise ReadError(f"Cannot read {path}: {error.strerror}.") from error


def _separated(path: Path) -> Iterator[tuple[str, Iterable[list[str]]]]:
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ReadError(f"Cannot read {path}: save it as .xlsx or .csv.")
    text = read_limited(path, MAX_BYTES)
    for separator in ",;\t|":
        lines = StringIO(text, newline="")
        yield separator, csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _worksheets(path: Path) -> Iterator[tuple[str, Iterable[list[str]]]]:
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()), MAX_BYTES)
        with path.open("rb") as file:
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = islice(sheet.iter_rows(), MAX_ROWS + _TITLE_ROWS + 1)
                yield "", [[_shown(cell) for cell in row[:_MAX_COLUMNS]] for row in rows]
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ReadError(f"{path} is no Excel workbook ({error}). Save it again.") from error


def _shown(cell: Any) -> str:
    """A cell as Excel shows it, where the number 1 in the format 000 is the id 001."""
    if isinstance(cell.value, int | float) and cell.value == int(cell.value):
        padded = set(cell.number_format) == {"0"}
        return str(int(cell.value)).zfill(len(cell.number_format) if padded else 0)
    return "" if cell.value is None else str(cell.value)


def _tidy(cell: str) -> str:
    return unescape(unicodedata.normalize("NFC", cell).strip())


def _filled_rows(path: Path, numbered: Iterable[tuple[int, list[str]]]) -> dict[int, list[str]]:
    rows = dict(islice(((n, cells) for n, cells in numbered if any(cells)), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise ReadError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
    return rows


def _check_size(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise ReadError(f"{path} holds {size / 1e6:.0f} MB; the limit is {limit / 1e6:.0f} MB.")
